"""The tables in which feeds keep their facts. Times are epoch seconds."""

from sqlite_utils import Migrations

feed_migrations = Migrations("feeds")
