"""One module for each part of the site. A page function takes a `Visit` and gives a `Page`."""
