"""Heuristics for text that a person pasted or a script dumped. No real format imports this package."""
