"""Runs a user's SELECT, and follows what it does to each column's spelling, order and privacy."""

from gatepost.engine.tables.query.duplicates import remove_duplicates
from gatepost.engine.tables.query.names import prepare, tables_named
from gatepost.engine.tables.query.run import run_query, traced_again

__all__ = ["prepare", "remove_duplicates", "run_query", "tables_named", "traced_again"]
