"""Writes a file's cells to disk as a typed table."""
