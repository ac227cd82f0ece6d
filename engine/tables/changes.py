"""Compares two tables row by row, and sets the rows that differ side by side."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import timedelta
from pathlib import Path

from gatepost.engine.tables.keys import key_columns, placed
from gatepost.engine.tables.pages import MASK
from gatepost.engine.tables.session import DEFAULT_TIMEOUT, Session, literal, quoted, session
from gatepost.engine.tables.spelling import spelled_sql, without_trailing_zeros
from gatepost.engine.tables.table import ROW_NUMBER, Column, Kind, Table, copy_name

CHANGE = "gatepost_change"
"""The column that says `added`, `removed` or `changed`."""
CHANGED_IN = "gatepost_changed_in"
"""The column that lists the columns in which a row changed."""
BETWEEN_NAMES = ", "
_CELLS_A_PASS = 12_500_000
"""Larger tables are compared in several passes, each over a share of the rows, to bound memory."""
_MOST_PASSES = 16


@dataclass(frozen=True)
class RowChanges:
    added: int
    removed: int
    changed: int | None
    """None where whole rows were compared."""
    by_column: Mapping[str, int] = field(default_factory=dict)
    """How many rows changed in each column, the most first."""
    key: Sequence[str] = ()
    repeated_keys: int = 0
    """Keys that several rows share in either table. Their rows are compared whole."""

    @property
    def total(self) -> int:
        return self.added + self.removed + (self.changed or 0)


def before_name(column: str) -> str:
    return f"{column} (before)"


def compare(
    before: Table,
    after: Table,
    key: Sequence[str],
    into: Path,
    timeout: timedelta = DEFAULT_TIMEOUT,
) -> tuple[RowChanges, Table]:
    """Returns the counts, and a table with the two places of each row that differs, and where.

    It compares the columns that both tables have, and ignores the order of rows.
    """
    keys = [column.name for column in key_columns(after, key)]
    shared = [name for name in after.names if name in before.names]
    keys = keys if set(keys) <= set(shared) else []
    with session({"old": before, "new": after}, files=[into], timeout=timeout) as opened:
        _make_views(opened, before, after, shared)
        values = {name: f"v{index}" for index, name in enumerate(shared)}
        named = [values[name] for name in keys]
        others = {name: value for name, value in values.items() if name not in keys}
        cells = max(before.rows, after.rows) * len(shared)
        passes = min(max(-(-cells // _CELLS_A_PASS), 1), _MOST_PASSES)
        opened.fetch("CREATE TABLE pairs (old BIGINT, new BIGINT, changed_in INTEGER[])")
        repeated = 0
        if keys:
            repeated = _pair_by_key(opened, named, [*others.values()], passes)
        if repeated or not keys:
            among = f"SEMI JOIN repeats r ON {_equal(named, 's', 'r')}" if keys else ""
            _pair_whole_rows(opened, [*values.values()] or ["v"], among, passes)
        [(added, removed, changed)] = opened.fetch(
            "SELECT count(*) - count(old), count(*) - count(new), count(old + new) FROM pairs"
        )
        counts = opened.fetch(
            "SELECT c, count(*) FROM (SELECT unnest(changed_in) c FROM pairs) GROUP BY c ORDER BY c"
        )
        names = f"[{', '.join(map(literal, others))}]::VARCHAR[]"
        listed = f"[({names})[c + 1] FOR c IN changed_in]"
        pairs = opened.save(f"SELECT old, new, {listed} AS changed_in FROM pairs", into)
    by_column = Counter({[*others][index]: rows for index, rows in counts}).most_common()
    found = RowChanges(added, removed, changed if keys else None, dict(by_column), keys, repeated)
    return found, pairs


def _make_views(opened: Session, before: Table, after: Table, shared: Sequence[str]) -> None:
    """Makes `was` and `now`, whose columns are equal only where the cells would go out alike."""
    old_types, new_types = opened.types("FROM old"), opened.types("FROM new")
    pairs = [
        _alike(before.column(name), after.column(name), old_types[name] == new_types[name])
        for name in shared
    ]
    for side, (view, table) in enumerate((("was", before), ("now", after))):
        # With no column in common, no row is the same.
        values = (
            ", ".join(f"{pair[side]} AS v{i}" for i, pair in enumerate(pairs)) or f"{side} AS v"
        )
        rows = f"SELECT {ROW_NUMBER} AS n, {values} FROM {placed(opened, table)}"
        opened.fetch(f"CREATE VIEW {view} AS {rows}")


def _alike(old: Column, new: Column, is_same_type: bool) -> tuple[str, str]:
    name = quoted(new.name)
    if is_same_type and old.spelling == new.spelling != "copy":
        return name, name
    if old.numeric and new.numeric and not (old.may_be_codes or new.may_be_codes):
        # A computed 1.5 is 1.50, whichever type the day's other values gave its column.
        return without_trailing_zeros(name), without_trailing_zeros(name)
    return spelled_sql(old), spelled_sql(new)


def _equal(values: Sequence[str], ours: str, theirs: str) -> str:
    return " AND ".join(f"{ours}.{v} IS NOT DISTINCT FROM {theirs}.{v}" for v in values)


def _share(values: Sequence[str], number: int, passes: int) -> str:
    # The top bits, since the database places rows in its own hash table by the low ones.
    part = f"WHERE (hash({', '.join(f's.{v}' for v in values)}) >> 32) % {passes} = {number}"
    return part if passes > 1 else ""


def _pair_by_key(opened: Session, keys: Sequence[str], others: Sequence[str], passes: int) -> int:
    """Pairs the rows whose key is theirs alone. Returns how many keys are not."""
    listed = ", ".join(keys)
    repeats = (f"SELECT {listed} FROM {v} GROUP BY ALL HAVING count(*) > 1" for v in ("was", "now"))
    [(repeated,)] = opened.fetch(f"CREATE TABLE repeats AS {' UNION '.join(repeats)}")
    alone = f"ANTI JOIN repeats r ON {_equal(keys, 's', 'r')}" if repeated else ""
    differs = [f"o.{value} IS DISTINCT FROM w.{value}" for value in others]
    places = ", ".join(f"if({test}, {index}, NULL)" for index, test in enumerate(differs))
    changed_in = f"list_filter([{places}]::INTEGER[], lambda c: c IS NOT NULL)"
    for number in range(passes):
        rows = f"s {alone} {_share(keys, number, passes)}"
        opened.fetch(
            f"""
            INSERT INTO pairs
            SELECT o.n, w.n, CASE WHEN o.n + w.n IS NOT NULL THEN {changed_in} END
            FROM (FROM was {rows}) o FULL JOIN (FROM now {rows}) w ON {_equal(keys, "o", "w")}
            WHERE {" OR ".join(["o.n + w.n IS NULL", *differs])}
            """
        )
    return int(repeated)


def _pair_whole_rows(opened: Session, values: Sequence[str], among: str, passes: int) -> None:
    """A row that is there twice, and was there once, counts as one added."""
    for number in range(passes):
        rows = f"s {among} {_share(values, number, passes)}"
        opened.fetch(
            f"""
            INSERT INTO pairs
            SELECT if(net < 0, old, NULL), if(net > 0, new, NULL), NULL FROM (
                SELECT *, unnest(range(abs(net))) FROM (
                    SELECT sum(side)::BIGINT AS net,
                           max(if(side < 0, n, NULL)) AS old, max(if(side > 0, n, NULL)) AS new
                    FROM (SELECT *, -1 AS side FROM was {rows}
                          UNION ALL SELECT *, 1 FROM now {rows})
                    GROUP BY {", ".join(values)} HAVING net <> 0))
            """
        )


def side_by_side(
    before: Table, after: Table, changes: RowChanges, pairs: Table, into: Path, zone: str = "UTC"
) -> Table:
    """Returns a row for each difference: the changed ones, then the added, then the removed.

    Each column in which a row changed comes with another, which has what that row held before.
    """
    both = "p.old + p.new IS NOT NULL"
    kind = f"CASE WHEN {both} THEN 'changed' WHEN p.old IS NULL THEN 'added' ELSE 'removed' END"
    cells, columns = [f"{kind} AS {CHANGE}"], [Column(CHANGE, Kind.TEXT)]
    titles = {name: _title(before, after, name) for name in after.names}
    if changes.by_column:
        cases = " ".join(f"WHEN {literal(n)} THEN {literal(titles[n])}" for n in changes.by_column)
        names = f"[CASE c {cases} END FOR c IN p.changed_in]"
        cells.append(f"array_to_string({names}, {literal(BETWEEN_NAMES)}) AS {CHANGED_IN}")
        columns.append(Column(CHANGED_IN, Kind.TEXT))
    for name in dict.fromkeys([*changes.key, *changes.by_column, *after.names]):
        sides = _sides(before, after, name)
        now = [("p.new IS NOT NULL", sides[0], "w"), *(("true", old, "o") for old in sides[1:])]
        shown = {titles[name]: now}
        if name in changes.by_column:
            shown = {before_name(titles[name]): [(both, sides[1], "o")], **shown}
        for title, sources in shown.items():
            column, sql = _chosen(title, sources)
            columns.append(replace(column, private=any(side.private for side in sides)))
            cells.append(sql)
    with session({"old": before, "new": after, "pairs": pairs}, files=[into], zone=zone) as opened:
        query = f"""
            SELECT {", ".join(cells)} FROM pairs p
            LEFT JOIN {placed(opened, before)} o ON o.{ROW_NUMBER} = p.old
            LEFT JOIN {placed(opened, after)} w ON w.{ROW_NUMBER} = p.new
            ORDER BY p.new IS NULL, p.old IS NULL, p.new, p.old
        """
        return replace(opened.save(query, into), columns=tuple(columns))


def _sides(before: Table, after: Table, name: str) -> list[Column]:
    return [table.column(name) for table in (after, before) if name in table.names]


def _title(before: Table, after: Table, name: str) -> str:
    """A private column's name is masked too, if it may be one of its cells."""
    sides = _sides(before, after, name)
    is_hidden = any(side.private for side in sides) and sides[0].doubtful
    return f"{MASK} {after.names.index(name) + 1}" if is_hidden else name


def _chosen(title: str, cases: Sequence[tuple[str, Column, str]]) -> tuple[Column, str]:
    """Returns a column that takes each cell from the first case that holds, and its select list.

    A case is a condition, a column and that column's table.
    """
    sources = [column for _, column, _ in cases]
    text = " ".join(f"WHEN {test} THEN {spelled_sql(c, table)}" for test, c, table in cases)
    kinds = {column.kind for column in sources}
    kind = Kind.NUMBER if kinds == {Kind.INTEGER, Kind.NUMBER} else sources[0].kind
    if kind in (Kind.TEXT, Kind.OTHER) or (len(kinds) > 1 and not all(c.numeric for c in sources)):
        return Column(title, Kind.TEXT), f"CASE {text} END AS {quoted(title)}"
    value = " ".join(f"WHEN {test} THEN {table}.{quoted(c.name)}" for test, c, table in cases)
    column = Column(title, kind, any(c.floating for c in sources), spelling="copy")
    sql = f"CASE {value} END AS {quoted(title)}, CASE {text} END AS {quoted(copy_name(title))}"
    return column, sql
