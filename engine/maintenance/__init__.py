"""Backups, the removal of old data, and what goes into an evidence pack."""
