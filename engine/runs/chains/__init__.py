"""Pipelines that run `after` others, and what becomes of them when those publish again."""
