"""Makes a pipeline of each table that a dbt project tests."""

import re
from collections.abc import Iterator
from dataclasses import replace
from datetime import timedelta
from pathlib import Path

from sqlglot import exp

from gatepost.engine.config.yaml_reader import Raw
from gatepost.engine.english import count, listing
from gatepost.engine.errors import GatepostError
from gatepost.engine.importers.dbt import expectations, shape_tests  # noqa: F401 - they register
from gatepost.engine.importers.dbt.core_tests import CONVERTERS, EXPECTATIONS
from gatepost.engine.importers.dbt.manifest import Node, column_types, read_manifest
from gatepost.engine.importers.dbt.tables import REFERENCE, Scope, Warehouse
from gatepost.engine.importers.pipelines import Conversion, NewPipeline, Unconvertible
from gatepost.engine.importers.rules import Rows, Rule, column_of_type

_SAYS_NOTHING = re.compile(r"\{#.*?#\}|\{\{-?\s*config\(.*?\)\s*-?\}\}", re.DOTALL)
_IGNORES_CASE = ("mysql", "tsql", "fabric")
_LONGEST_ID = 150


def convert_dbt(path: Path, database: str) -> Conversion:
    """`database` is the `env:NAME` that will hold the warehouse's address."""
    manifest = read_manifest(path)
    importer = _Importer(Warehouse(manifest, database), column_types(manifest, path))
    for test in manifest.tests:
        importer.add_test(test)
    for source in manifest.sources.values():
        importer.add_freshness(source)
    conversion = importer.conversion
    conversion.pipelines = [pipeline for pipeline in importer.pipelines.values() if pipeline.checks]
    if manifest.unit_tests:
        number = count(len(manifest.unit_tests), "unit test")
        conversion.notes.append(f"Keep {number} in dbt, since those test SQL and not data.")
    files = [name for key, name in importer.warehouse.names.items() if manifest.tables[key].is_file]
    if files := [n for n in files if any(n in (p.name, *p.inputs) for p in conversion.pipelines)]:
        conversion.notes.append(
            f"dbt keeps {listing(files)} in files, which cannot be read through the database. "
            "Put each file's path in place of its table, under `source` or `inputs`."
        )
    if importer.warehouse.dialect in _IGNORES_CASE:
        conversion.notes.append(
            "Checks tell `a` from `A`, which your database may not. Then `unique` finds fewer "
            "duplicates than in dbt, and lists of values are stricter."
        )
    return conversion


class _Importer:
    def __init__(self, warehouse: Warehouse, types: dict[str, dict[str, str]]) -> None:
        self.warehouse, self._types = warehouse, types
        self.pipelines: dict[str, NewPipeline] = {}
        name = warehouse.manifest.metadata.project_name
        self.conversion = Conversion(name or "dbt", f"the dbt project {name or ''}".strip())

    def add_test(self, test: Node) -> None:
        try:
            name = self.warehouse.names[self.warehouse.tested_by(test).unique_id]
        except Unconvertible:
            name = None
        with self.conversion.converting(test.name, name):
            table = self.warehouse.tested_by(test)
            try:
                self._add(scope := Scope(self.warehouse, test, table), self._by_name(scope))
            except GatepostError as problem:
                scope = Scope(self.warehouse, test, table)
                self._add(scope, Rule(scope.query(self._compiled(test, problem))))

    def add_freshness(self, source: Node) -> None:
        stated = source.freshness
        limits = {
            warn: age
            for warn, age in ((False, stated.error_after), (True, stated.warn_after))
            if age and age.count is not None and age.period
        } if stated else {}  # fmt: skip
        if not (stated and limits):
            return
        id_ = f"source_freshness_{source.source_name}_{source.name}"
        with self.conversion.converting(id_, self.warehouse.names[source.unique_id]):
            if not source.loaded_at_field:
                raise Unconvertible("it has no `loaded_at_field`, and a run sees only the rows")
            scope = Scope(self.warehouse, source, source)
            rows, checks = Rows().where(scope.optional_sql(stated.filter)), []
            for warn, age in limits.items():
                rule = rows.fresh(
                    scope.sql(source.loaded_at_field),
                    timedelta(**{f"{age.period}s": age.count or 0}),
                )
                checks.append(rule.check(_id(id_, warn and len(limits) > 1), warn=warn))
            self._keep(scope, checks)

    def _by_name(self, scope: Scope) -> Rule:
        """Converts a test from what its author wrote, with no need for dbt to have compiled it."""
        test, manifest = scope.test, self.warehouse.manifest
        if not (generic := test.test_metadata):
            return Rule(scope.query(self._without_jinja(test)))
        package = manifest.package_of(test)
        if not (converter := CONVERTERS.get((package, generic.name))):
            raise Unconvertible(f"it runs the macro {package}.{generic.name}")
        filters = {key for key in test.depends_on.macros if key.endswith(".get_where_subquery")}
        has_marker = re.search(r"\b__\w+__\b", test.config.where or "")
        if has_marker and filters - {"macro.dbt.get_where_subquery"}:
            raise Unconvertible("its `where` is filled in by the project's own macro")
        arguments = {key: value for key, value in generic.arguments.items() if key != "model"}
        known = (
            column_of_type(*typed) for typed in self._types.get(scope.table.unique_id, {}).items()
        )
        rows = Rows({column.name.lower(): column for column in known if column})
        rows = rows.where(scope.optional_sql(test.config.where))
        if package == EXPECTATIONS:
            rows = rows.where(scope.optional_sql(arguments.pop("row_condition", None)))
        try:
            return converter(scope, rows, **arguments)
        except (TypeError, AttributeError):
            raise Unconvertible(
                f"there is no conversion with these arguments: {', '.join(arguments)}"
            ) from None

    def _without_jinja(self, test: Node) -> str:
        def relation(call: re.Match[str]) -> str:
            place = self.warehouse.referred_to(call[0], test).place
            names = (exp.to_identifier(name, quoted=True) for name in place if name)
            return ".".join(name.sql(self.warehouse.dialect) for name in names)

        code = _SAYS_NOTHING.sub("", test.raw_code)
        return re.sub(rf"\{{\{{-?\s*{REFERENCE.pattern}\s*-?\}}\}}", relation, code)

    def _compiled(self, test: Node, problem: GatepostError) -> str:
        reason = problem.message.rstrip(".")
        if self.warehouse.manifest.depends_on_compile_time(test):
            raise Unconvertible(f"{reason}, and its SQL depends on when dbt compiled it")
        if not test.compiled_code:
            # For an ephemeral model this raises, so that the advice is not given twice.
            self.warehouse.source(self.warehouse.tested_by(test))
            raise Unconvertible(f"{reason}. Run `dbt compile`, so that its SQL can be tried")
        return test.compiled_code

    def _add(self, scope: Scope, rule: Rule) -> None:
        self._keep(scope, list(_checks(scope, rule)))
        if rule.difference:
            name = self.warehouse.names[scope.table.unique_id]
            self.conversion.differs(scope.test.name, name, rule.difference)

    def _keep(self, scope: Scope, checks: list[Raw]) -> None:
        key = scope.table.unique_id
        if key not in self.pipelines:
            self.pipelines[key] = NewPipeline(
                self.warehouse.names[key], self.warehouse.source(scope.table)
            )
        self.pipelines[key].add(checks, scope.inputs)
        if any("freshness" in check or "now()" in str(check) for check in checks):
            # dbt takes a time with no zone for UTC.
            self.pipelines[key].timezone = "UTC"


def _checks(scope: Scope, rule: Rule) -> Iterator[Raw]:
    """Gives a check for `error_if`, and one for `warn_if` where that can warn without an error."""
    test, config = scope.test, scope.test.config
    levels = {True: config.warn_if}
    if config.severity.lower() != "warn":
        errs, warns = _allowed(config.error_if), _allowed(config.warn_if)
        warns_later = errs is not None and warns is not None and warns >= errs
        only_errors = warns_later or config.error_if == config.warn_if
        levels = {False: config.error_if} | ({} if only_errors else levels)
    name = test.name if len(test.name) <= _LONGEST_ID else test.alias or test.name
    for warn, condition in levels.items():
        at_most, judged = _allowed(condition), rule
        counts_rows = config.fail_calc == "count(*)" and config.limit is None
        any_row_fails = at_most == 0 and (rule.weighted or config.fail_calc == "count(*)")
        if at_most is None or not (counts_rows or any_row_fails):
            at_most, judged = 0, _measured(scope, rule, condition)
        id_ = _id(name, warn and len(levels) > 1)
        yield judged.check(id_, at_most=at_most, warn=warn, prompt=test.description or "")


def _id(name: str, is_second: bool) -> str:
    return f"{name}_warn" if is_second else name


def _allowed(condition: str) -> int | None:
    """Returns how many failures a condition such as `>10` lets through, if it is of that kind."""
    if found := re.fullmatch(r"(?:!=|<>)(0)|>([0-9]+)|>=([1-9][0-9]*)", "".join(condition.split())):
        return int(found[3]) - 1 if found[3] else int(found[1] or found[2])
    return None


def _measured(scope: Scope, rule: Rule, condition: str) -> Rule:
    """Judges the failures as dbt does, by `fail_calc` and a condition on its result."""
    config = scope.test.config
    if not rule.query:
        raise Unconvertible("it judges its failures by a calculation of its own")
    rows = rule.query + ("" if config.limit is None else f" limit {config.limit}")
    failures = f"select {scope.sql(config.fail_calc)} as failures from ({rows})"
    return replace(
        rule,
        query=f"select * from ({failures}) where {scope.sql(f'failures {condition}')}",
        own=None,
    )
