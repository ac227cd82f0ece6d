"""Checks: each names the aggregates it needs, then judges the numbers."""
