"""Text as people paste and save it: encodings, wrappings, rows and literals."""
