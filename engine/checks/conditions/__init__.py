"""Turns the condition of a `custom` check or a `where` into SQL that misses no bad row."""
