"""Formats of nested records: JSON, JSON Lines and XML."""
