"""The state's tables, one module a format. A change to them is a new format."""

from sqlite_utils import Database

from gatepost.engine.store.migrations import format_1, format_2


def upgrade(db: Database) -> None:
    """Applies each migration that this database has not had."""
    for group in (*format_1.GROUPS, format_2.migrations):
        group.apply(db)
