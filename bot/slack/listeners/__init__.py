"""Answers commands, clicks and forms: one engine call each, and a private reply."""
