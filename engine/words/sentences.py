"""The meanings of the grammar's rules for whole sentences: if-then, unless, only, flag."""

from engine.words.demands import Demand, Link, Subjects, senses_of
from engine.words.logic import Doubt, Logic, any_of, implies, need
from engine.words.nouns import Values
from engine.words.predicates import present
from engine.words.statements import Rows, Statement, Statements, fact_of, given
from engine.words.terms import ROW, Term, column_term

_WISH_OR_FAULT = Doubt(
    'Is that what must be true, or what to catch? Say "… must be …" or "flag rows where …".'
)


class Sentences(Statements):
    def start(self, rule: Logic) -> Logic:
        return rule

    def asserted(self, statement: Statement) -> Logic:
        rule = given(statement.rule)
        insisted = self.sentence[0].lower in ("ensure", "make", "assert", "require")
        faulty = statement.faulty or (self.sentence[0].lower == "any" and statement.fact)
        return rule.doubting(_WISH_OR_FAULT) if faulty and not insisted else rule

    def if_then(self, condition: Statement, consequence: Statement) -> Logic:
        return implies(given(condition.fact), self._consequence(consequence))

    def _consequence(self, statement: Statement) -> Logic:
        """A yes-or-no column that is "required" in some cases may have to be true, or just set."""
        rule = given(statement.rule)
        for column in self.data.names.columns:
            term = column_term(column)
            if statement.mood == "required" and term.sort == "boolean" and rule == present(term):
                return rule.doubting(Doubt(f'Must "{column.name}" be true, or only not empty?'))
        return rule

    def if_then_it(self, term: Term, first: Demand, second: Demand) -> Logic:
        return self.if_then(*(self.statement(Subjects((term,)), d) for d in (first, second)))

    def if_present(self, term: Term, demand: Demand) -> Logic:
        return implies(present(term), given(self.statement(Subjects((term,)), demand).rule))

    def then_if(self, consequence: Statement, condition: Statement) -> Logic:
        # "can only be X if …" is "only if" in another order.
        need(not any(piece.lower == "only" for piece in self.sentence))
        return self.if_then(condition, consequence)

    def unless(self, statement: Statement, exception: Statement) -> Logic:
        return any_of([given(exception.fact), self._consequence(statement)])

    def only_if(self, statement: Statement, condition: Statement) -> Logic:
        need(statement.mood in ("plain", "may"))
        return any_of([given(statement.denied), given(condition.fact)])

    def for_rows(self, rows: Rows, statement: Statement) -> Logic:
        if rows.where is None:
            return self.asserted(statement)
        return implies(rows.where, self._consequence(statement))

    def rows_last(self, statement: Statement, rows: Rows | Values) -> Logic:
        need(not any(piece.lower == "only" for piece in self.sentence))
        return self.for_rows(rows if isinstance(rows, Rows) else Rows(self.among(rows)), statement)

    def only_rows(self, rows: Rows, link: Link, options: Demand) -> Logic:
        need(link.mood in ("plain", "may") and not (link.negated or options.predicate.demanding))
        return implies(options.predicate.test(ROW), given(rows.where))

    def only_for(self, statement: Statement, rows: Rows | Logic) -> Logic:
        where = given(rows.where) if isinstance(rows, Rows) else rows
        return self.only_if(statement, fact_of(where))

    def needing(self, condition: Statement, needed: Term) -> Logic:
        return implies(given(condition.fact), senses_of(needed)[0])

    def forbidden(self, fault: Statement | Logic) -> Logic:
        return ~(fault if isinstance(fault, Logic) else given(fault.fact))
