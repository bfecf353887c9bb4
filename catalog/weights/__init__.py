"""Rows of a model's embedding and head, and what their geometry says. NumPy is imported only to read rows."""
