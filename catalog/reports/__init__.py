"""One module per question: a connection in, rows out."""
