"""Decides which type a column of text holds, and how to convert it."""
