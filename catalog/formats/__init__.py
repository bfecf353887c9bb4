"""One module per file format: bytes in, claims out. No database."""
