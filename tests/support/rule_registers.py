"""An invented return with fields from five trades, and a judge of drafts about it.

A meaning is SQL that DuckDB runs on the file's own cells, so it shares no code with a draft.
"""

import random
from functools import cache
from pathlib import Path

import duckdb

from gatepost.engine.plain_words.draft import as_check
from gatepost.engine.plain_words.drafter import Drafter
from gatepost.engine.tables.sql import to_sql
from tests.support.labelled_rules import DATA, verdicts
from tests.support.word_tables import TODAY, subject_of

FIGURES = "-1|0|0.00|50|99.5|100|100.00|100.5|150|200|1000|"
DAYS = "2019-12-31|2020-01-01|2020-01-02|2020-01-31|2020-02-01|2021-01-01|2027-01-04|2027-01-05|"
# Each field's name, what meanings call it, its type there, and the values that it takes.
FIELDS = [
    ("Member ID", "member", "TEXT", "M00001|M00002|M123|X00001|"),
    ("Status", "status", "TEXT", "Active|Deferred|Retired|"),
    ("Date of Birth", "born", "DATE", "1899-12-31|1900-01-01|2004-01-01|2004-01-02|2027-01-05|"),
    ("Date Joined", "joined", "DATE", DAYS),
    ("Leaving Date", "leaving", "DATE", DAYS),
    ("Salary", "salary", "DOUBLE", FIGURES),
    ("Bonus", "bonus", "DOUBLE", FIGURES),
    ("Spouse Pension", "spouse", "DOUBLE", FIGURES),
    ("Contribution Rate", "contribution", "DOUBLE", "0|2.9|3|8|15|15.1|100|"),
    ("Benefit Type", "benefit", "TEXT", "DB|DC|HY|"),
    ("Loan Amount", "loan", "DOUBLE", FIGURES),
    ("Property Value", "property", "DOUBLE", FIGURES),
    ("Arrears", "arrears", "DOUBLE", FIGURES),
    ("Term (Months)", "term", "DOUBLE", "0|1|11|12|13|360|361|480|"),
    ("Purpose", "purpose", "INTEGER", "1|2|3|4|9|"),
    ("Lien", "lien", "INTEGER", "1|2|3|"),
    ("Interest Rate", "interest", "DOUBLE", "-0.5|0|4.5|5|25|25.5|"),
    ("Fee Rate", "fee", "DOUBLE", "0.1|0.5|0.75|0.8|0.9|"),
    ("Income", "income", "TEXT", "0|0.0|50|100|101|NA|"),
    ("Secured", "secured", "TEXT", "Y|N|"),
    ("Solvency Ratio", "solvency", "DOUBLE", "0.9|1.0|1.5|2.4|2.6|"),
    ("Gross Premium", "gross", "DOUBLE", FIGURES),
    ("Ceded Premium", "ceded", "DOUBLE", FIGURES),
    ("Net Premium", "net", "DOUBLE", FIGURES),
    ("Claim Number", "claim", "INTEGER", "1|2|3|4|5000|"),
    ("Reserve (£000)", "reserve", "DOUBLE", "0|5|6|5000|5001|"),
    ("Smoker Flag", "smoker", "TEXT", "Y|N|"),
    ("Contract", "contract", "TEXT", "C-1|C-22|ABC|AB12|123|C 4|LONGCONTRACTNAME|"),
    ("Tax Code", "tax", "TEXT", "1257L|BR|K100|"),
    ("Pay Date", "paid", "DATE", DAYS),
    ("Currency", "currency", "TEXT", "GBP|EUR|USD|"),
    ("Academic Year", "academic", "TEXT", "2023/24|2024/25|2024|"),
    ("Mode", "mode", "TEXT", "01|02|31|"),
    ("Outcome", "outcome", "TEXT", "Passed|Failed|Withdrawn|Not Known|"),
    ("Credits", "credits", "DOUBLE", "0|10|15|60|119|120|121|"),
    ("UKPRN", "ukprn", "TEXT", "10000001|10000002|2000001|"),
    ("Student Ref", "student", "TEXT", "10000001A|S1234|s12|"),
    ("Age", "age", "DOUBLE", "0|15|16|17|18|19|64|65|66|120|121|"),
    ("Sex", "sex", "TEXT", "M|F|U|X|"),
    ("Test Result", "result", "TEXT", "Positive|Negative|Void|"),
    ("Admission Date", "admitted", "DATE", DAYS),
    ("Discharge Date", "discharged", "DATE", DAYS),
    ("Length of Stay", "stay", "DOUBLE", "-1|0|1|30|31|365|366|"),
    ("Discharge Method", "method", "INTEGER", "1|2|4|8|9|"),
]
ROWS = 1500


@cache
def register_rules():
    """Each rule's words and meaning. "?" has none that this table can show, or more than one."""
    lines = Path(DATA, "registers.txt").read_text("utf-8").splitlines()
    return [tuple(line.split(" => ")) for line in lines if not line.startswith("#")]


class Judge:
    def __init__(self, folder, *, as_text):
        chance, names = random.Random(1), [name for name, *_ in FIELDS]
        rows = [[chance.choice(field[3].split("|")) for field in FIELDS] for _ in range(ROWS)]
        text = "\n".join(",".join(row) for row in (names, *rows))
        types = dict.fromkeys(names, "text") if as_text else {}
        self.drafter = Drafter(subject_of(folder, "return", text, **types))
        self._file = folder / "return.csv"

    def outcomes(self, rules):
        """For each pair of words and meaning: "right", "asked" or "wrong", and the draft."""
        subject = self.drafter.subject
        drafts = [self.drafter.read(words) for words, _ in rules]
        judged = [n for n, one in enumerate(drafts) if one.sql and rules[n][1] != "?"]
        checks = [as_check(drafts[n].check) for n in judged]
        found = verdicts([to_sql(check.holds(subject)) for check in checks], subject)
        meant = self._meant([rules[n][1] for n in judged])
        right = {n for n, one, other in zip(judged, found, meant, strict=True) if one == other}
        return [
            ("asked" if one.status != "drafted" else "right" if n in right else "wrong", one)
            for n, one in enumerate(drafts)
        ]

    def _meant(self, meanings):
        cells = ", ".join(f'"{name}"::{type_} AS {short}' for name, short, type_, _ in FIELDS)
        tests = ", ".join(f"({sql}) IS FALSE" for sql in meanings)
        with duckdb.connect() as db:
            db.read_csv(str(self._file), all_varchar=True).to_table("cells")
            db.execute(f"""
                CREATE MACRO n(x) AS try_cast(x AS DOUBLE);
                CREATE MACRO has(x) AS x IS NOT NULL;
                CREATE MACRO sure(x) AS coalesce(x, false);
                CREATE MACRO imp(a, b) AS NOT a OR b;
                CREATE MACRO fits(x, pattern) AS regexp_full_match(x, pattern);
                CREATE MACRO run_day() AS DATE '{TODAY}';
            """)
            rows = db.sql(f"SELECT {tests} FROM (SELECT {cells} FROM cells)").fetchall()
        return list(zip(*rows, strict=True))
