import pytest

from gatepost.bot.slack.layout.blocks import modal
from gatepost.bot.slack.manage.inputs import blocks_for, inputs_of, read
from gatepost.bot.slack.visit import _answer
from gatepost.engine.editing.changes import definition_of
from tests.support.slack import View
from tests.support.slack.validate import validate


def saved(type_, seen, typed=None, offered=None):
    """The options after somebody opens the form, types over some inputs and saves."""
    fields = inputs_of(definition_of(type_), offered or {})
    view = View("V1", "U1", modal("Form", list(blocks_for(fields, seen)), submit="Save"))
    validate(view.body)
    for label, value in (typed or {}).items():
        view.type_in(view.inputs[label], value)
    state = view.payload()["state"]["values"]
    return read(fields, seen, {name: _answer(held["value"]) for name, held in state.items()})


@pytest.mark.parametrize(
    ("type_", "seen"),
    [
        (
            "allowed_values",
            {"column": "gone", "values": ["a, b", 'say "x"', " c ", "O’Brien", "1\n2"]},
        ),
        ("allowed_values", {"column": "x", "values": "single", "allow_empty": "Yes"}),
        ("allowed_values", {"column": "x" * 200, "values": [f"code {n}" for n in range(900)]}),
        ("custom", {"sql": "name <> '“x”'\n  AND n > 1\n", "enabled": "false"}),
        ("value_range", {"column": "x", "between": ["$low", "1_000"], "tolerance": "0"}),
        ("checkpoint", {"type": "approval", "approvers": "analyst", "self_approval": "True"}),
        ("data_check", {"notify": "false", "on_fail": "pause"}),
        ("structure", {"format": "no", "min_size": "1KB"}),
    ],
)
def test_a_form_that_is_left_alone_changes_nothing(type_, seen):
    offered = {"column": ["x", "y"], "approvers": ["analyst", "controller"]}
    assert saved(type_, seen, offered=offered) == seen


@pytest.mark.parametrize(
    ("typed", "values"),
    [
        ("DE, FR,NO", ["DE", "FR", "NO"]),
        ("DE\nFR\n\n007", ["DE", "FR", "007"]),
        ("“Paris, TX”, Rome", ["Paris, TX", "Rome"]),
        ("O’Brien, D’Arcy", ["O’Brien", "D'Arcy"]),
    ],
)
def test_a_list_is_read_as_people_type_it(typed, values):
    assert saved("allowed_values", {"values": ["O’Brien"]}, {"Values": typed}) == {"values": values}


def test_an_emptied_input_takes_its_option_away():
    typed = {"At least": " ", "Between: lowest": "1", "Between: highest": " 5"}
    assert saved("row_count", {"at_least": "1"}, typed) == {"between": ["1", "5"]}
