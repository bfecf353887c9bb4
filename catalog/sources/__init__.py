"""Where files live: folders, the Hub, its cache, Ollama and standard input."""
