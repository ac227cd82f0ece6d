"""The `query` check, which runs a SELECT that looks for problems."""

from gatepost.engine.checks.query.check import Query

__all__ = ["Query"]
