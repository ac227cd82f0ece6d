"""The tables that hold what members have begun to change, and have not published."""

from sqlite_utils import Database, Migrations

draft_migrations = Migrations("drafts")


@draft_migrations()
def first_tables(db: Database) -> None:
    db.execute(
        "create table drafts (member text not null, pipeline text not null, "
        "changes text not null, primary key (member, pipeline))"
    )
    db.execute(
        "create table open_forms (key text primary key, member text not null, "
        "content text not null, opened_at text not null)"
    )
    db.execute("create index open_forms_by_age on open_forms (opened_at)")
