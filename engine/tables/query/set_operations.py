"""Gives both sides of a UNION, INTERSECT or EXCEPT the same copies, in the same order."""

from collections.abc import Collection, Sequence

from sqlglot import exp
from sqlglot.errors import SqlglotError

from gatepost.engine.errors import GatepostError
from gatepost.engine.tables.query.copies import Passed, copied
from gatepost.engine.tables.query.origins import NULL, Origin, Survey, merged, require_exact_join
from gatepost.engine.tables.query.scopes import may_gain_columns
from gatepost.engine.tables.sql import only_text, parse
from gatepost.engine.tables.table import Kind, copy_name

Origins = list[Origin | None]


def combine(
    union: exp.SetOperation, left: Origins, right: Origins, survey: Survey
) -> tuple[Origins, str | None]:
    """Returns the origins of its results and, if it was rewritten, a column that needed that."""
    names, others = (side.named_selects[: len(left)] for side in (union.this, union.expression))
    if len(left) != len(right) or (union.args.pop("by_name", None) and names != others):
        raise SqlglotError("The sides' columns differ.")
    compared = not isinstance(union, exp.Union) or bool(union.args.get("distinct"))
    pairs = list(zip(left, right, strict=True))
    as_text = [i for i, pair in enumerate(pairs) if _becomes_text(pair, survey, compared=compared)]
    results = [
        None if place in as_text else merged(pair, survey, compared=compared)
        for place, pair in enumerate(pairs)
    ]
    changed = [*as_text, *copied(results), *copied(left), *copied(right)]
    if not (changed and may_gain_columns(union)):
        return results, None
    _order_by_place(union, names)
    for key, own in ("this", left), ("expression", right):
        cells = _cells(own, results, as_text, compared=compared)
        aliases = [*names, *(copy_name(names[place]) for place in copied(results))]
        stored = [*(f"c{place}" for place in range(len(own))), *(f"t{p}" for p in copied(own))]
        side = exp.Subquery(
            this=union.args[key], alias=exp.TableAlias(this=exp.to_identifier("side"))
        )
        side.args["alias"].set("columns", [*map(exp.to_identifier, stored)])
        selects = [
            parse(sql).as_(name, quoted=True) for sql, name in zip(cells, aliases, strict=True)
        ]
        union.set(key, exp.Select(expressions=selects, from_=exp.From(this=side)))
    return results, names[changed[0]]


def _order_by_place(union: exp.SetOperation, names: Sequence[str]) -> None:
    """Numbers each key of ORDER BY that only a side knows, since a SELECT around it hides that."""
    known = [one for side in _selects(union) for one in enumerate(side.selects[: len(names)], 1)]
    for ordered in order.expressions if (order := union.args.get("order")) else ():
        key = ordered.this
        name = key.name if isinstance(key, exp.Column) and not key.table else None
        places = (n for n, s in known if key == s.unalias() or name in (s.alias, s.unalias().name))
        if name not in names and not key.is_int and (place := next(places, None)):
            ordered.set("this", exp.Literal.number(place))


def _selects(query: exp.Expr) -> list[exp.Select]:
    if isinstance(query := query.unnest(), exp.SetOperation):
        return [*_selects(query.this), *_selects(query.expression)]
    return [query] if isinstance(query, exp.Select) else []


def _becomes_text(pair: Sequence[Origin | None], survey: Survey, *, compared: bool) -> bool:
    """Whether numbers meet text, and may become the text that they were delivered as."""
    known = [one for one in pair if one and not one.column.untyped]
    if sum(one.column.kind is Kind.TEXT for one in known) != 1 or not known[1:]:
        return False
    text, typed = sorted(known, key=lambda one: one.column.kind is not Kind.TEXT)
    # Beside ISO dates or whole numbers, text that reads two ways is no more doubtful than it was.
    is_harmless = typed.column.spelling == "plain" and typed.column.kind is not Kind.NUMBER
    if text.column.ambiguity and (compared or not is_harmless):
        raise GatepostError(text.column.ambiguity)
    if compared:
        require_exact_join(text, typed, survey)
    if typed.column.spelling in (None, "plain"):
        return False
    if typed.column.numeric and survey.share_convention(typed.sources, with_computed=True):
        return True
    if compared and text.column.mixed:
        raise only_text(text.column)
    return False


def _cells(own: Origins, wanted: Origins, as_text: Collection[int], *, compared: bool) -> list[str]:
    """Returns SQL for one side's values, and then for the copies that are `wanted`."""
    values, copies = [], []
    for place, (origin, whole) in enumerate(zip(own, wanted, strict=True)):
        one = Passed(origin or NULL, f"side.c{place}", f"side.t{place}")
        text = one.text_in(whole) if whole else one.text
        text = one.if_present(text) if compared else text
        values.append(text if place in as_text else one.value)
        copies.append(text)
    return [*values, *(copies[place] for place in copied(wanted))]
