"""The `Catalog` class, and the flows that join the stages behind it."""
