"""HTML pages. The server and the offline report are made of the same ones."""
