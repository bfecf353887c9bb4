"""`catalog serve`: the catalog in a browser."""
