"""The `match` check, which reconciles two tables."""

from gatepost.engine.checks.match.check import Match

__all__ = ["Match"]
