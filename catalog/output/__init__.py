"""Rows in, text out: tables for people, formats for programs, and the HTML page."""
