import pyarrow.parquet
import pytest

from gatepost.engine.checks.match import check
from gatepost.engine.runs.review.rows import Selection, view_rows
from tests.support.projects import LEAD

LEDGER = "ref,amount\nA,0.10\nA,0.20\nB,5.00\nC,7.00\n"
BANK = "bank_ref,paid\nA,0.3\nB,5.01\nD,2\n"
BY_REF = "key: {ref: bank_ref}, sum: {amount: paid}"


@pytest.fixture
def reconcile(project, checking):
    def run(options=BY_REF, ours=LEDGER, theirs=BANK, *more, head="", bank="bank.csv"):
        project.write("bank.csv", theirs)
        checks = (f"match: {{with: bank, {options}}}", *more)
        return checking(*checks, head=f"inputs: {{bank: {bank}}}\n{head}")(ours)

    return run


def breaks(project, run, **which):
    page = view_rows(project.ws, Selection(run.id, 1, **which or {"failing": True}), LEAD)
    return [page.columns, *page.rows]


@pytest.mark.parametrize("rows_a_pass", [2, 1000])
def test_the_breaks_are_a_table_to_work_from(project, reconcile, monkeypatch, rows_a_pass):
    monkeypatch.setattr(check, "_ROWS_A_PASS", rows_a_pass)
    run = reconcile()
    assert run.steps[0].checks[0].message == (
        "3 breaks in 4 keys: 1 missing from bank, 1 only in bank and 1 with different totals"
    )
    assert breaks(project, run) == [
        ("ref", "input_amount", "bank_paid", "difference", "missing_from"),
        ("B", "5.00", "5.01", "-0.01", None),
        ("C", "7.00", None, "7.00", "bank"),
        ("D", None, "2.00", "-2.00", "input"),
    ]


@pytest.mark.parametrize(
    ("options", "ours", "theirs", "status", "violations"),
    [
        (f"{BY_REF}, within: 0.01", LEDGER, BANK, "failed", 2),
        (f"{BY_REF}, within: 100, at_most: 2", LEDGER, BANK, "passed", 2),
        (f"{BY_REF}, where: ref <> 'C'", LEDGER, BANK, "failed", 2),
        ("key: {ref: bank_ref}", LEDGER, BANK, "failed", 3),
        ("sum: {amount: paid}, within: 4.99", LEDGER, BANK, "passed", 0),
        ("sum: {amount: paid}, within: 4.98", LEDGER, BANK, "failed", 1),
        ("key: k, sum: v", "k,v\n1,90071992547409.93\n", "k,v\n1,90071992547409.92\n", "failed", 1),
        ("key: k, sum: v", "k,v\n1,5\n1,-5\n", "k,v\n2,0\n", "failed", 2),
        ("key: k, sum: v", "k,v\n1,5\n,3\n", "k,v\n1,5\n", "failed", 1),
        ("key: k, sum: v", "k,v\n1,NaN\n2,1.5\n", "k,v\n1,NaN\n2,1.5\n", "failed", 1),
        ("key: k, sum: v", "k,v\n1,1e300\n2,1.5\n", "k,v\n1,2e300\n2,1.5\n", "failed", 1),
        ("key: k, sum: v", "k,v\n1,\n", "k,v\n1,\n", "no_data", None),
        ("key: k, sum: v", "k,v\n1,5\n", "k,v\n1,five\n", "error", None),
        ("key: k, sum: v", "k,v\nA,\nB,N/A\nC,5\n", "k,v\nA,0\nB,0\nC,5\n", "failed", 2),
        ("key: k, sum: v", "k,v\nA,0\n", "k,v\nA,\n", "failed", 1),
        ("key: k, sum: [dr, cr]", "k,dr,cr\nA,5,\n", "k,dr,cr\nA,5,0\n", "passed", 0),
        ("key: k, sum: v", "k,v\n1,5\nNA,9\n", "k,v\n1,5\nNULL,9\n", "failed", 2),
        ("key: k, sum: v", "k,v\n1,5\nNA,9\n", "k,v\n1,5\n,9\n", "failed", 2),
        ("key: k, sum: v", "k,v\n1,5\nNA,9\n", "k,v\n1,5\nNA,9\nX1,1\n", "failed", 1),
        ("key: k", "k\n2027-01-31\nNA\n", "k\n31/01/2027\nNA\n", "passed", 0),
        ("key: k", "k\n007\n", "k\n7\n", "failed", 2),
        ("key: k", "k\n7\n", "k\n7\nx\n", "failed", 1),
        ("key: k, allow_empty: true", "k\n", "k\n7\n", "failed", 1),
        ("key: k", "k\n", "k\n", "no_data", None),
        ("key: [a, b: c], sum: [v, w]", "a,b,v,w\n1,,1,2\n", "a,c,v,w\n1,,2,1\n", "failed", 1),
    ],
)
def test_verdicts(reconcile, options, ours, theirs, status, violations):
    [result] = reconcile(options, ours, theirs).steps[0].checks
    assert (result.status, result.violations) == (status, violations), result.message


def test_a_placeholder_among_dates_is_a_key_of_its_own(project, reconcile):
    run = reconcile("key: k", "k\n2027-01-31\nNA\n", "k\n2027-01-31\nNULL\n")
    assert [(row[0], row[-1]) for row in breaks(project, run)[1:]] == [
        ("NA", "bank"),
        ("NULL", "input"),
    ]


def test_rows_with_no_amount_are_counted_on_each_side(reconcile):
    run = reconcile("key: k, sum: v", "k,v\nA,5\nA,N/A\nA,\n", "k,v\nA,5\nA,\n")
    [result] = run.steps[0].checks
    assert (result.skipped, result.message) == (
        3,
        "no breaks in 1 key; 2 rows with no amount; 1 amount like NA counted as empty; "
        "1 row of bank with no amount",
    )


@pytest.mark.parametrize(
    ("ours", "theirs", "start"),
    [
        ("k,v\nA,5\n", "k,v\nA,$5.00\n", "In bank: The "),
        ("k,v\nA,5\n", "k,w\nA,5\n", 'In bank: There is no column "v"'),
        ("k,v\nA,$5.00\n", "k,v\nA,5\n", "The "),
    ],
)
def test_an_error_says_when_it_means_the_other_table(reconcile, ours, theirs, start):
    [result] = reconcile("key: k, sum: v", ours, theirs).steps[0].checks
    assert (result.status, result.message[: len(start)]) == ("error", start)


def test_floats_are_added_as_they_are_written(project, reconcile):
    floats = pyarrow.table({"ref": ["A", "A", "B"], "amount": [0.1, 0.2, 1234567890.12]})
    pyarrow.parquet.write_table(floats, project.folder / "bank.parquet")
    run = reconcile(
        "key: ref, sum: amount", "ref,amount\nA,0.30\nB,1234567890.12\n", bank="bank.parquet"
    )
    assert run.steps[0].checks[0].message == "no breaks in 2 keys"


def test_private_columns_are_masked_in_the_breaks_even_if_marked_later(project, reconcile):
    run = reconcile()
    project.edit("sales.yml", "steps:", "columns: {amount: {private: true}}\nsteps:")
    assert breaks(project, run)[1] == ("B", "••••", "••••", "••••", None)


def test_beside_a_row_check_the_breaks_are_asked_for_by_id(project, reconcile):
    run = reconcile(BY_REF, LEDGER, BANK, "value_range: {column: amount, below: 7}")
    assert breaks(project, run)[1:] == [("C", "7.00", "amount is below 7")]
    assert len(breaks(project, run, check="match:ref")) == 4
    said = project.cli("rows", run.id, 1, "--failing").out
    assert "also found 3 rows. Use --check match:ref." in said


def test_failing_rows_name_the_findings_that_they_leave_out(project, reconcile):
    run = reconcile(BY_REF, LEDGER, BANK, "query: {sql: from input}")
    shown = project.cli("rows", run.id, 1, "--failing", "--json").json
    assert (shown["total"], shown["not_shown"]) == (3, ["query"])
