"""The files that transformers and tokenizers save in a model's folder."""
