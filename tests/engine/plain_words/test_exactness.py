"""Rows at a rule's very edge: a ratio that equals its bound, 4.10 beside 4.1, 5.00 and NA."""

from fractions import Fraction
from itertools import product

import pytest

from gatepost.engine.plain_words.draft import as_check, tried
from gatepost.engine.plain_words.drafter import Drafter
from gatepost.engine.plain_words.examples import examples
from gatepost.engine.tables.sql import to_sql
from tests.support.labelled_rules import verdicts
from tests.support.model_server import ModelServer, says
from tests.support.word_tables import subject_of

LOANS = ["160000.64", "200000.08", "0.56", "2.40", "-2.40", "0.30", "0", "2.41"]
VALUES = ["200000.80", "250000.10", "0.70", "3.00", "-3.00", "0.10", "0"]
ROWS = list(product(LOANS, VALUES, ["0.8", "0.1"]))
LIMIT = Fraction("0.8")
RATIO = "The ratio of Loan to Value"
DIVISIONS = {
    f"{RATIO} must not exceed 80%.": lambda a, b, c: a / b <= LIMIT,
    f"{RATIO} must be less than 0.8.": lambda a, b, c: a / b < LIMIT,
    f"{RATIO} must equal 0.8.": lambda a, b, c: a / b == LIMIT,
    f"{RATIO} must be 0.8 or 3.": lambda a, b, c: a / b in (LIMIT, 3),
    f"{RATIO} must be at least -0.8.": lambda a, b, c: a / b >= -LIMIT,
    f"{RATIO} must be between 0.8 and 3.": lambda a, b, c: LIMIT <= a / b <= 3,
    f"{RATIO} must not be between 0.8 and 3.": lambda a, b, c: not LIMIT <= a / b <= 3,
    f"{RATIO} must be a whole number.": lambda a, b, c: a / b % 1 == 0,
    "If the ratio of Loan to Value exceeds 0.8, then Cap must be at least 0.5.": (
        lambda a, b, c: c > 0.5 or a / b <= LIMIT
    ),
    "Cap must be at least Loan divided by Value.": lambda a, b, c: c >= a / b,
    "Cap must equal Loan / Value within 2.2.": lambda a, b, c: abs(c - a / b) <= Fraction("2.2"),
    "Cap must not exceed Loan divided by 3.": lambda a, b, c: c <= a / 3,
    "Loan / Value * 100 must be at most 80.": lambda a, b, c: a / b <= LIMIT,
    "Loan / (Value + Cap) must be at least 3.": lambda a, b, c: a / (b + c) >= 3,
    "Loan / Value must be at most Cap / Loan.": lambda a, b, c: a / b <= c / a,
    "Cap must not exceed the lesser of Loan / Value and 5.": lambda a, b, c: c <= min(a / b, 5),
}


def drafter_of(folder, text, name="t", **types):
    return Drafter(subject_of(folder, name, text, **types))


def broken(draft, drafter):
    assert draft.status == "drafted", draft.message
    [rows] = verdicts([to_sql(as_check(draft.check).holds(drafter.subject))], drafter.subject)
    return list(rows)


def column(folder, name, cells):
    return drafter_of(folder, "id,Paid\n" + "".join(f"a,{cell}\n" for cell in cells), name)


@pytest.fixture(scope="module", params=[{}, {"Loan": "text", "Value": "text", "Cap": "text"}])
def loans(request, tmp_path_factory):
    text = "\n".join(["Loan,Value,Cap", *map(",".join, ROWS), ",0,0.8", "3,,0.8"])
    return drafter_of(tmp_path_factory.mktemp("loans"), text, **request.param)


@pytest.mark.parametrize("words", DIVISIONS)
def test_a_division_is_exact_at_its_bound(loans, words):
    def breaks(row):
        try:
            return not DIVISIONS[words](*map(Fraction, row))
        except ZeroDivisionError:
            return True

    assert broken(loans.read(words), loans) == [*map(breaks, ROWS), False, False]


def test_an_exact_ratio_is_read_back_and_shown_as_a_ratio(loans):
    draft = loans.draft(f"{RATIO} must not exceed 80%.")
    assert draft.read_back == "A row passes when Loan divided by Value is at most 0.8."
    assert {"passes", "fails"} <= {one.verdict for one in examples(draft, loans.subject)}


@pytest.mark.parametrize("more", [[], ["NA"], ["Waived"]])
@pytest.mark.parametrize(
    ("words", "flagged"),
    [
        ("Paid must be one of {0}4.1{0} or {0}4.2{0}.", [False, True, False]),
        ("Paid must not equal {0}4.1{0}.", [True, False, False]),
        ("If Paid equals {0}4.1{0}, id must be blank.", [True, False, False]),
    ],
)
def test_a_code_that_the_data_also_pads_needs_quotes(tmp_path, words, flagged, more):
    drafter = column(tmp_path, "t", ["4.1", "4.10", "4.2", *more])
    assert "Is 4.1 a code" in drafter.read(words.format("")).message
    assert broken(drafter.read(words.format('"')), drafter)[:3] == flagged


def test_amounts_with_fixed_places_are_not_taken_for_codes(tmp_path):
    drafter = column(tmp_path, "t", ["4.10", "4.25", "NA"])
    assert broken(drafter.read("Paid must equal 4.1."), drafter) == [False, True, True]


@pytest.mark.parametrize("other", ["7", "NA", "Waived"])
@pytest.mark.parametrize(
    "words",
    [
        "Paid must be greater than 0, and cannot be left blank.",
        "Paid must not be blank, and must be between 1 and 9.",
        "Paid must not be negative. Paid cannot be blank.",
    ],
)
def test_a_bound_that_forbids_blanks_fails_na_whatever_it_was_drafted_on(tmp_path, words, other):
    draft = column(tmp_path, "a", ["5", other]).read(words)
    assert broken(draft, column(tmp_path, "b", ["5", "NA", "", "-1"])) == [False, True, True, True]


@pytest.mark.parametrize(
    ("words", "other"),
    [
        ("Paid must equal 5.", "NA"),
        ("Paid must equal 5.", "Waived"),
        ("Paid must be 5 or 6.", "NA"),
    ],
)
def test_a_whole_number_among_words_may_later_have_decimals(tmp_path, words, other):
    draft = column(tmp_path, "a", ["5", other, "5", "0"]).read(words)
    later = column(tmp_path, "b", ["5.00", "5", other, "", "0.00"])
    assert broken(draft, later) == [False, False, True, False, True]


@pytest.mark.parametrize("other", ["6", "NA"])
@pytest.mark.parametrize(
    ("words", "flagged"),
    [
        ("Paid must equal 5.", [False, True, False, True]),
        ("Paid must be -1, 5 or 6.", [False, True, False, True]),
        ("Paid must be 5 or 6, and cannot be blank.", [False, True, True, True]),
        ("Paid must be left blank.", [True, True, False, True]),
        ("Paid must equal 5, or be left blank.", [False, True, False, True]),
        ("Paid must not equal 5.", [True, False, False, False]),
        ("If Paid is not 5, then id must be blank.", [False, True, False, True]),
        ("If Paid equals 5, then id is required, and vice versa.", [False, True, False, True]),
        ("If Paid is not 5, then id is required, and vice versa.", [True, False, False, False]),
    ],
)
def test_na_is_no_listed_number_whatever_the_rule_was_drafted_on(tmp_path, words, flagged, other):
    draft = column(tmp_path, "a", ["5", other]).read(words)
    assert broken(draft, column(tmp_path, "b", ["5", "NA", "", "7"])) == flagged


@pytest.mark.parametrize("other", ["6", "NA"])
def test_a_total_of_rows_that_are_not_a_number_counts_na(tmp_path, other):
    drafter = drafter_of(tmp_path, f"Kind,Paid\n5,1\n{other},1\n", "a")
    draft = drafter.read("If Kind is not 5, then the sum of Paid must be under 10.")
    later = drafter_of(tmp_path, "Kind,Paid\n5,1\n6,1\nNA,20\n", "b")
    assert tried([draft], later.subject)[0].result.status == "failed"


def test_na_is_no_blank_in_a_column_that_was_empty_at_drafting(tmp_path):
    draft = column(tmp_path, "a", ["", ""]).read("Paid must equal 1, 2, or be left blank.")
    assert broken(draft, column(tmp_path, "b", ["1", "NA", "", "3"])) == [False, True, False, True]


@pytest.mark.parametrize(
    "words",
    [
        "If Paid is not NA or Waived, then Paid must be 600 or less.",
        "If Paid is a number, then it must be 600 or less.",
        "If both Paid and Cap are numbers, then Paid must not exceed Cap.",
        "If both Paid and Cap are numbers, then Paid plus Cap must be at most 1200.",
    ],
)
def test_a_rule_that_expects_words_runs_when_they_come(tmp_path, words):
    draft = drafter_of(tmp_path, "Paid,Cap\n5,600\n", "a").read(words)
    later = drafter_of(tmp_path, "Paid,Cap\n600,600\nWaived,600\nNA,600\n601,600\n", "b")
    assert broken(draft, later) == [False, False, False, True]


def test_a_stray_fraction_does_not_turn_codes_into_amounts(tmp_path):
    drafter = drafter_of(tmp_path, "Kind\n1\n1\n2\n1.5\n1.0\n+1\n", Kind="text")
    assert broken(drafter.read("Kind must equal 1 or 2."), drafter) == [False] * 3 + [True] * 3


def test_a_date_that_lacks_a_digit_is_not_guessed(tmp_path):
    days = "Start Date,End Date\n20260301,2026111\n20260301,20260111\n20260301,20261101\n"
    drafter = drafter_of(tmp_path, days)
    draft = drafter.draft("End Date must be after Start Date.")
    assert (broken(draft, drafter), draft.result.skipped) == ([False, True, False], 1)
    assert draft.read_back == "A row passes when End Date is after Start Date."
    assert {"passes", "fails"} <= {one.verdict for one in examples(draft, drafter.subject)}


@pytest.mark.parametrize(
    "words",
    [
        "Paid must not exceed 100.",
        "Paid must be between 1 and 100.",
        "If id is present, then Paid must be at most 100.",
        "Paid divided by 4 must be at most 25.",
    ],
)
def test_a_bound_does_not_skip_an_amount_with_a_separator_as_a_word(tmp_path, words):
    drafter = column(tmp_path, "a", ["5", "NA"])
    draft = drafter.read(words)
    later = column(tmp_path, "b", ["100", '"5,000.00"', "$5000", "Exempt", "", "101"])
    assert broken(draft, later) == [False, True, True, False, False, True]
    assert (
        "2 skipped as empty or in another form" in tried([draft], later.subject)[0].result.message
    )


@pytest.mark.parametrize("total", ["The sum of Paid", "Total Paid per id"])
def test_a_total_does_not_leave_out_an_amount_with_a_separator(tmp_path, total):
    drafter = column(tmp_path, "a", ["5", "NA"])
    draft = drafter.read(f"{total} must be under 100.")
    later = column(tmp_path, "b", ["5", '"5,000.00"', "Exempt"])
    today, then = (tried([draft], one.subject)[0].result for one in (drafter, later))
    assert (today.status, then.status) == ("passed", "failed")


@pytest.mark.parametrize("ban", ["contain VARIOUS", 'contain "VARIOUS"', "begin with VARIOUS"])
def test_a_banned_word_stays_banned_as_it_was_typed(tmp_path, ban):
    draft = column(tmp_path, "a", ["various goods", "tea"]).read(f"Paid must not {ban}.")
    later = column(tmp_path, "b", ["VARIOUS GOODS", "various goods", "tea"])
    assert broken(draft, later) == [True, True, False]


def test_a_banned_word_that_needs_quotes_is_banned_in_any_case(tmp_path):
    draft = column(tmp_path, "a", ["rent", "tea"]).read('Paid must not contain "bribe".')
    assert broken(draft, column(tmp_path, "b", ["Bribe paid", "tea"])) == [True, False]


@pytest.mark.parametrize("words", ["not contain 999", "contain at most one value"])
def test_a_list_is_still_a_list_with_another_separator(tmp_path, words):
    draft = column(tmp_path, "a", ["380;954", "380"]).read(f"Paid must {words}.")
    later = column(tmp_path, "b", ["380;999", '"380,999"', "380|999", "9990"])
    assert broken(draft, later) == [True, True, True, False]


def test_one_decimal_place_is_read_as_two_are(tmp_path):
    drafter = column(tmp_path, "t", ["1.5", "1.25"])
    assert broken(drafter.read("Paid must have at most 1 decimal place."), drafter) == [False, True]


def test_a_later_leading_zero_is_another_code(tmp_path):
    draft = column(tmp_path, "a", ["1", "NA"]).read("Paid must equal 1, 2 or NA.")
    assert broken(draft, column(tmp_path, "b", ["01", "1", "NA"])) == [True, False, False]


def test_the_trial_calls_na_empty_only_where_it_is(tmp_path):
    drafter = column(tmp_path, "t", ["5", "NA", "", "0"])
    assert "like NA" not in drafter.draft("Paid must equal 5.").result.message
    assert "1 value like NA counted as empty" in drafter.draft("Paid must be over 1").result.message


def test_a_models_division_is_exact_at_its_bound(tmp_path):
    drafter = drafter_of(tmp_path, "Loan,Value\n0.56,0.70\n160000.64,200000.80\n2.41,3.00\n")
    with ModelServer(says('"Loan" / "Value" <= 0.8')) as server:
        draft = drafter.draft("we lend 0.8 of the value at the very most", server.model())
    assert (draft.by, broken(draft, drafter)) == ("model", [False, False, True])
