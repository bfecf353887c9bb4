"""The `Catalog` class: the front end for Python programs."""
