"""Zip, tar, .nemo and compressed files, read where they lie. Nothing is unpacked to disk."""
