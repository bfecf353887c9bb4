"""Text files in which other toolkits list their tokens."""
