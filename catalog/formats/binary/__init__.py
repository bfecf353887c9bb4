"""Binary files: GGUF, safetensors, SentencePiece and llama2.c."""
