"""Publishes to a table. The rows and the record of what it holds commit together."""

import json
from collections.abc import Iterable, Sequence
from contextlib import nullcontext
from dataclasses import astuple, dataclass
from datetime import datetime
from pathlib import Path
from typing import TYPE_CHECKING, Any

from gatepost.engine.connectors.postgres.connection import table_sql
from gatepost.engine.connectors.postgres.staged import stage_file, stage_table
from gatepost.engine.english import count, suggestion
from gatepost.engine.errors import GatepostError
from gatepost.engine.tables.session import literal, quoted
from gatepost.engine.tables.table import Table, matching_names

if TYPE_CHECKING:
    import psycopg

    Connection = psycopg.Connection[Any]

BATCH_COLUMN = "gatepost_batch"
RECORDS = "gatepost_destinations"
_LONGEST_NAME = 63
_LOCK_PATIENCE = "5s"


@dataclass(frozen=True)
class TableRecord:
    """Which data a table, or one appended batch of it, holds."""

    batch: str | None
    captured_at: datetime
    captured: int
    run: int

    @property
    def mark(self) -> str:
        return f"run {self.run}, captured at {self.captured_at.timestamp():.6f}"


def _in_batches(labels: Iterable[str]) -> str:
    return f"{BATCH_COLUMN} in ({', '.join(map(literal, labels)) or 'null'})"


def is_in(identity: str, database: str) -> bool:
    """Whether the table with this `identity` is in a database of this name, on any server."""
    return identity.split(" ", 2)[-1].startswith(f"{database} ")


class LockedTable:
    """A table to publish to, locked against other publishers until the transaction ends."""

    def __init__(self, connection: "Connection", table: str, label: str | None) -> None:
        """`label` marks appended rows. Without one, the whole table is replaced."""
        self._db, self._label, self._name = connection, label, table
        [(schema, name)] = connection.execute(
            """
            select coalesce(
                (select nspname from pg_class c join pg_namespace n on n.oid = relnamespace
                 where c.oid = to_regclass(%(table)s)),
                parts[cardinality(parts) - 1], current_schema()), parts[cardinality(parts)]
            from parse_ident(%(table)s) as parts
            """,
            {"table": table_sql(table)},
        )
        if schema is None:
            raise GatepostError(
                f"This user has no default schema. Write {table} as SCHEMA.{table}."
            )
        self._table, self._records = (f"{quoted(schema)}.{quoted(n)}" for n in (name, RECORDS))
        self._of_table = f"table_name = {literal(name)}"
        self._key = f"{self._of_table} and label = {literal(label or '')}"
        self.spare_appended = False
        """Replacing leaves the rows that were appended since, as a withdrawal must."""
        [(place,)] = connection.execute(
            "select concat_ws(' ', oid, datname, (pg_control_system()).system_identifier) "
            "from pg_database where datname = current_database()"
        )
        self.identity = f"postgres {place} {self._table} {label or ''}"
        """The same however the database's address and the table's name are spelt."""
        self._bare_name = name
        self._lock(self._table)
        if not self._exists(self._records):
            self._lock(self._records)
            connection.execute(
                f"""
                create table if not exists {self._records} (
                    table_name text, label text, batch text, captured_at timestamptz not null,
                    captured bigint not null, run bigint not null, primary key (table_name, label))
                """
            )

    def _lock(self, name: str) -> None:
        self._db.execute("select pg_advisory_xact_lock(hashtextextended(%s, 0))", [name])

    def _exists(self, table: str) -> bool:
        [(found,)] = self._db.execute("select to_regclass(%s) is not null", [table])
        return bool(found)

    def _by_label(self) -> dict[str, TableRecord]:
        """Returns the table's records. That of its last replacement has an empty label."""
        columns = "label, batch, captured_at, captured, run"
        rows = self._db.execute(f"select {columns} from {self._records} where {self._of_table}")
        return {label: TableRecord(*facts) for label, *facts in rows}

    def holds(self) -> TableRecord | None:
        query = f"select batch, captured_at, captured, run from {self._records} where {self._key}"
        row = self._db.execute(query).fetchone()
        return TableRecord(*row) if row else None

    def appended(self) -> list[TableRecord]:
        """Returns the records of the appended batches that replacing the table would remove."""
        return [] if self._label else [rec for label, rec in self._by_label().items() if label]

    def has_rows_of_others(self, *, shut_out_writers: bool = False) -> bool:
        """Whether any of its rows may have been added or updated since it was published.

        A row's `xmin` is the transaction that wrote it, and the record was written in ours.
        """
        kind = "select relkind from pg_class where oid = to_regclass(%s)"
        if (found := self._db.execute(kind, [self._table]).fetchone()) not in [("r",), ("p",)]:
            # A view does not say who wrote its rows.
            return found is not None
        if shut_out_writers:
            self._db.execute(f"lock table {self._table} in share row exclusive mode")
        ours = f"select xmin from {self._records} where {self._key}"
        own = self._own_rows(spare_appended=True)
        others = f"select 1 from {self._table} where {own} and not xmin = ({ours}) limit 1"
        return bool(self._db.execute(others).rowcount)

    def write(self, tables: Sequence[Table], contents: TableRecord, scratch: Path) -> None:
        """Replaces what it holds with the rows of all these tables."""
        for index, table in enumerate(tables):
            self._require_fit_names(table.names)
            types = stage_table(self._db, table, scratch / f"rows-{index}.csv")
            self._make_ready()
            if index == 0:
                self.clear()
            self._insert_staged(types)
        self._insert_record(self._label or "", astuple(contents))

    def save(self, into: Path) -> bool:
        """Copies the rows that `write` would replace, less the batches that other runs appended.

        The file's first line has their columns, their records, and whether others wrote some of
        them. Returns whether there was anything to save.
        """
        held = self.holds()
        if not self._exists(self._table) or (self._label and not held):
            return False
        records = {
            label: astuple(record)
            for label, record in self._by_label().items()
            if label == self._label or (record == held and not self._label)
        }
        types = {name: type_ for name, (type_, _) in self._columns(stored_only=True).items()}
        own = self._own_rows(spare_appended=True)
        if self._label:
            types.pop(BATCH_COLUMN, None)
        elif BATCH_COLUMN in types:
            own += f" or {_in_batches(records)}"
        rows = f"select {', '.join(map(quoted, types))} from {self._table} where {own}"
        facts = [types, records, bool(held) and self.has_rows_of_others()]
        with self._db.cursor() as cursor, into.open("wb") as file:
            file.write(f"{json.dumps(facts, default=str)}\n".encode())
            with cursor.copy(f"copy ({rows}) to stdout") as copy:
                file.writelines(copy)
            return bool(held or cursor.rowcount)

    def restore(self, saved: Path) -> None:
        """Replaces what it holds with what `save` copied, less any column that is gone since."""
        with saved.open("rb") as file:
            types, records, mixed = json.loads(file.readline())
            stage_file(self._db, types, file, "format text")
        self._make_ready()
        self.clear()
        newer, there = self._by_label(), self._columns(stored_only=True)
        if BATCH_COLUMN in types:
            self._db.execute(f"delete from pg_temp.staged where {_in_batches(newer)}")
        self._insert_staged({n: t for n, t in types.items() if n in there}, keep_identities=True)
        # A savepoint has an `xmin` of its own, so that mixed rows do not pass for the run's now.
        with self._db.transaction() if mixed else nullcontext():
            for label in records.keys() - newer.keys():
                self._insert_record(label, records[label])

    def _make_ready(self) -> None:
        """Creates the table like the staged rows if it is missing, and its column of batches."""
        if not self._exists(self._table):
            self._db.execute(f"create table {self._table} (like pg_temp.staged)")
            # Without this or a key, no row can be deleted from a table that is replicated.
            self._db.execute(self._to_identify_rows)
        if self._label and BATCH_COLUMN not in self._columns():
            self._add_batch_column()

    def _insert_record(self, label: str, contents: Sequence[object]) -> None:
        facts = (self._bare_name, label, *contents)
        record = ", ".join("null" if fact is None else literal(str(fact)) for fact in facts)
        self._db.execute(f"insert into {self._records} values ({record})")

    @property
    def _to_identify_rows(self) -> str:
        return f"alter table {self._table} replica identity full"

    def _add_batch_column(self) -> None:
        from psycopg import errors

        statement = f"alter table {self._table} add column {BATCH_COLUMN} text"
        # While this waits for one long reader, every later reader waits behind it.
        self._db.execute(f"set local lock_timeout = '{_LOCK_PATIENCE}'")
        try:
            self._db.execute(statement)
        except (errors.InsufficientPrivilege, errors.LockNotAvailable) as error:
            busy = isinstance(error, errors.LockNotAvailable)
            raise GatepostError(
                f"`append` needs a column that {self._name} lacks, and "
                f"{'the table is in use' if busy else 'this user may not add it'}. "
                f"Have its owner run: {statement}"
            ) from None
        self._db.execute("set local lock_timeout to default")

    def _delete_rows(self, condition: str) -> None:
        from psycopg import errors

        try:
            # DELETE, because readers with an older snapshot would see a TRUNCATEd table as empty.
            self._db.execute(f"delete from {self._table} where {condition}")
        except errors.ObjectNotInPrerequisiteState as error:
            if "REPLICA IDENTITY" not in (error.diag.message_hint or ""):
                raise
            raise GatepostError(
                f"{self._name} is replicated and has no key, so its rows cannot be replaced. "
                f"Have its owner add a primary key, or run: {self._to_identify_rows}"
            ) from None

    def clear(self) -> None:
        """Deletes every row, or only those of its appended batch."""
        own = self._own_rows(spare_appended=self.spare_appended)
        if self._exists(self._table):
            self._delete_rows(own)
        records = self._of_table if own == "true" else self._key
        self._db.execute(f"delete from {self._records} where {records}")

    def _own_rows(self, *, spare_appended: bool) -> str:
        if self._label:
            return f"{BATCH_COLUMN} = {literal(self._label)}" if self.holds() else "false"
        return f"{BATCH_COLUMN} is null" if spare_appended and self.appended() else "true"

    def commit(self) -> None:
        self._db.commit()

    def rollback(self) -> None:
        self._db.rollback()

    def _insert_staged(self, types: dict[str, str], *, keep_identities: bool = False) -> None:
        targets = self._columns()
        names, values = [], []
        for name, own_type in types.items():
            target = self._match(name, targets)
            type_, converts = targets[target]
            if converts and type_ != own_type:
                self._require_unchanged(name, own_type, type_)
            names.append(quoted(target))
            values.append(f"{quoted(name)}::{type_}")
        if self._label:
            names, values = [*names, BATCH_COLUMN], [*values, literal(self._label)]
        self._db.execute(
            f"insert into {self._table} ({', '.join(names)}) "
            f"{'overriding system value' if keep_identities else ''} "
            f"select {', '.join(values)} from pg_temp.staged"
        )
        self._db.execute("drop table pg_temp.staged")

    def _require_fit_names(self, names: Sequence[str]) -> None:
        for name in names:
            if len(name.encode()) > _LONGEST_NAME or (self._label and name == BATCH_COLUMN):
                raise GatepostError(f'PostgreSQL cannot have the column "{name}" here. Rename it.')

    def _columns(self, *, stored_only: bool = False) -> dict[str, tuple[str, bool]]:
        """Returns each column's type, and whether that type rounds or cuts without a word.

        `stored_only` leaves out those that the database computes.
        """
        rows = self._db.execute(
            """
            select attname, format_type(atttypid, atttypmod), typcategory in ('N', 'D', 'S', 'B')
            from pg_attribute join pg_type t on t.oid = atttypid
            where attrelid = to_regclass(%s) and attnum > 0 and not attisdropped
              and not (%s and attgenerated != '')
            order by attnum
            """,
            [self._table, stored_only],
        )
        return {name: (type_, converts) for name, type_, converts in rows}

    def _match(self, name: str, targets: dict[str, tuple[str, bool]]) -> str:
        if len(found := matching_names(name, targets)) == 1:
            return found[0]
        raise GatepostError(
            f'{self._name} has no column "{name}". {suggestion(name, targets)} '
            "Add it there, or leave it out in a `sql` step."
        )

    def _require_unchanged(self, name: str, own_type: str, type_: str) -> None:
        value = quoted(name)
        # A real is read back by its digits, as sources read it.
        back = f"{value}::{type_}{'::text' if type_ == 'real' else ''}::{own_type}"
        [(changed,)] = self._db.execute(
            f"select count(*) from pg_temp.staged where {back} <> {value}"
        )
        if changed:
            raise GatepostError(
                f'{count(changed, "value")} of "{name}" would change in {self._name}, where it is '
                f"{type_}. Widen that column, or round in a `sql` step."
            )
