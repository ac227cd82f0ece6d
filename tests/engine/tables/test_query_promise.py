"""SQL on columns that nobody registered gives the right result, or says what to register."""

# One query a line reads better than wrapped ones.
# ruff: noqa: E501
import re
from datetime import timedelta

import pytest

from gatepost.engine.errors import GatepostError
from gatepost.engine.tables.query import run_query
from tests.support.reading import Loaded

FILES = {
    "strings": '{"id":"a","amt":"99.90","d":"31/01/2026","iso":"2026-01-31"}\n'
    '{"id":"b","amt":"1000.50","d":"01/02/2026","iso":"2026-02-01"}\n'
    '{"id":"c","amt":"","d":"","iso":null}\n',
    "codes": "id,code\na,7\nb,10\n",
    "padded": "id,k\na,007\nb,10\n",
    "secs": "id,sec\na,4.10\nb,4.1\n",
    "gaps": "id,amt,d\na,10.10,31/01/2026\nb,NA,NA\nc,9.5,01/02/2026\n",
    "paid": "id,amt\na,250.00\nb,250\nc,\n",
    "fees": "id,status,amt,fee\na,paid,10.25,0\nb,open,20.50,0.00\n",
    "short": "id,got\na,10.25\nb,20.5\n",
    "german": "id;amt\na;12,5\nb;2.500\n",
}


def run(read, sql):
    tables = {
        name: read(text, "a.jsonl" if text[0] == "{" else "a.csv").table
        for name, text in FILES.items()
        if re.search(rf"\b{name}\b", sql)
    }
    for step in sql.split("; "):
        tables["input"] = run_query(step, tables, read.new_path(), parameters={}, zone="UTC", timeout=timedelta(1))  # fmt: skip
    return " ".join(",".join(cell or "" for cell in row) for row in Loaded(tables["input"]).texts)


@pytest.mark.parametrize(
    ("sql", "expected"),
    [
        ("select max(nullif(amt, '')) a, max(nullif(d, '')) d from strings", "1000.50,01/02/2026"),
        ("select id from strings where nullif(d, '') >= '2026-02-01'", "b"),
        ("select rank() over (order by nullif(amt, '')) r from strings order by id", "1 2 3"),
        ("with t as (select nullif(amt, '') a from strings) from t order by a desc limit 1", "1000.50"),
        ("select nullif(d, '') d from strings; select max(d) d from input", "01/02/2026"),
        ("select left(nullif(d, ''), 2) d from strings limit 1", "31"),
        ("select coalesce(nullif(amt, ''), 'none') a from strings", "99.90 1000.50 none"),
        ("select sum(coalesce(nullif(amt, ''), '0')) a from strings", "1100.40"),
        ("select coalesce(iso, 'unknown') d from strings group by 1 order by 1", "2026-01-31 2026-02-01 unknown"),
        ("with m(k, l) as (values ('007', 'bond'), ('7', 'seven')) select code, l from codes join m on code = k", "7,seven"),
        ("select sec, l from secs join (values ('4.1', 'one'), ('4.10', 'ten')) m(sec, l) using (sec) order by id", "4.10,ten 4.1,one"),
        ("with m as (select '007' k union all select '10') select id from codes where code in (from m)", "b"),
        ("select k from (values ('007'), ('7')) m(k) where k in (select code from codes)", "7"),
        ("select id from codes, unnest(['007', '10']) m(k) where code = k", "b"),
        ("select id from codes where code in (select unnest(['007', '10']))", "b"),
        ("select id from codes where code in (values ('007'), ('10'))", "b"),
        ("select id from codes where code = any(['007', '10'])", "b"),
        ("select codes.id from codes join padded on code = trim(k)", "b"),
        ("select id from codes join (values ('007'), ('10')) m on code = col0", "b"),
        ("select max(nullif(coalesce(amt, '0'), '')) a, nullif(max(amt), '') b from strings", "1000.50,1000.50"),
        ("select nullif(amt, '') a, count(*) n from strings group by rollup (1) order by 1, 2", "99.90,1 1000.50,1 ,1 ,3"),
        ("select coalesce(nullif(d, ''), '-') d from strings group by nullif(d, '') order by min(id)", "31/01/2026 01/02/2026 -"),
        ("select id from secs where sec = (select '4.10')", "a"),
        ("select id from secs join (values (4.1)) m(k) on sec = k order by id", "a b"),
        ("from (select distinct on (sec) id, sec from secs) order by id", "a,4.10 b,4.1"),
        ("select count(*) n from (select distinct on (1) sec s from secs)", "2"),
        ("select format('{}', sec) f, printf('%s!', sec) p, format('{:.1f}', sec) n from secs", "4.10,4.10!,4.1 4.1,4.1!,4.1"),
        ("select count(distinct nullif(sec, '')) n from secs", "2"),
        ("select id from secs where coalesce(sec, 'none') = '4.1'", "b"),
        ("select string_agg(sec, '+' order by id) s from secs", "4.10+4.1"),
        ("select sum(case when id <> 'z' then amt else 0 end) a, round(avg(coalesce(amt, 0))) b, count(amt) n from paid", "500.00,167.0,2"),
        ("select id from paid where coalesce(amt, 0) = 0 or amt / nullif(amt, 0) > 1 or amt in (1, -2)", "c"),
        ("with t as (select id, amt - lag(amt) over (order by id) d from paid) select id from t where d = 0", "b"),
        ("select id from paid where amt = (select max(amt) from paid) order by id", "a b"),
        ("select id from paid qualify amt = max(amt) over () order by id", "a b"),
        ("select arg_max(id, amt) i, median(amt) m, quantile_cont(amt, 0.5) q from paid where id = 'a' and amt is not null", "a,250.00,250.00"),
        ("select nullif(amt, 'NA') a, coalesce(amt, 'n/a') b, coalesce(d, '-') d from gaps", "10.10,10.10,31/01/2026 ,n/a,- 9.5,9.5,01/02/2026"),
        ("select nullif(amt, 'NA') a, count(*) n from gaps group by 1 order by 1", "9.5,1 10.10,1 ,1"),
        ("select nullif(amt, 'NA') a from gaps group by amt order by 1", "9.5 10.10 "),
        ("select trim(sec) t, length(sec) n from secs where sec like '4.%'", "4.10,4 4.1,3"),
    ],
)  # fmt: skip
def test_a_query_gives_the_right_result(read, sql, expected):
    assert run(read, sql) == expected


@pytest.mark.parametrize(
    "sql",
    [
        "select max(coalesce(amt, '')) from strings",
        "from strings where coalesce(d, '') >= '2026-02-01'",
        "select max(nullif(amt, '000')) from strings",
        "select rank() over (order by case when id = 'c' then id else amt end) from strings",
        "with t as (select coalesce(amt, 'n/a') a from gaps) from t order by a limit 1",
        "select max(amt) from (select amt from gaps union all select '5')",
        "select coalesce(d, '') d from strings; select max(d) from input",
    ],
)
def test_numbers_and_dates_that_became_text_are_not_ordered(read, sql):
    with pytest.raises(GatepostError, match=r"alphabetically\. Register"):
        run(read, sql)


@pytest.mark.parametrize(
    "sql",
    [
        "select count(distinct case when id <> 'z' then sec end) from secs",
        "select count(*) from secs group by coalesce(sec, 0)",
        "select count(*) from (select distinct coalesce(sec, 0) from secs)",
        "select count(*) from (select coalesce(sec, 0) from secs union select 1)",
        "select id from secs where coalesce(sec, '0') = '4.1'",
        "select nullif(sec, '4.1') from secs",
        "with w as (select id, sec, lag(sec) over (order by id) p from secs) select id from w where sec <> p",
        "select list(sec order by id) from secs",
        "select json_object('s', sec) from secs",
        "select format('{1} {0:.1f}', 1.0, sec) from secs",
        "select count(distinct x) from secs s, lateral (select coalesce(s.sec, 0) x)",
        "select hash(sec) from secs",
        "select mode(sec) + 0 from secs",
        "select first(sec)::text from secs",
        "select a.id from secs a join secs z on a.sec = z.sec",
        "select a.id from secs a join secs z on a.sec <> z.sec",
    ],
)  # fmt: skip
def test_two_spellings_of_a_number_stop_what_would_merge_them(read, sql):
    with pytest.raises(GatepostError, match='"sec" spells one number in two ways'):
        run(read, sql)


@pytest.mark.parametrize(
    "sql",
    [
        "from codes where (id, code) in (select id, k from padded)",
        "select code from codes join padded on coalesce(code, 0) = k",
        "from codes join (values ('007')) m(k) on coalesce(code, 0) = k",
    ],
)
def test_a_picked_or_compound_key_is_tested_as_a_join_is(read, sql):
    with pytest.raises(GatepostError, match="as `id` to match text"):
        run(read, sql)


def test_text_that_a_cast_would_misread_is_not_given_to_a_text_function(read):
    with pytest.raises(GatepostError, match=r'"amt" is read as numbers.*Register'):
        run(read, "select trim(amt)::double from german")


@pytest.mark.parametrize(
    ("sql", "expected"),
    [
        ("pivot fees on status in ('paid') using sum(amt) group by id order by id", "a,10.25 b,"),
        ("pivot fees on status in ('paid') using sum(fee) group by id order by id", "a,0.00 b,"),
        ("unpivot (select id, amt from fees) on amt", "a,amt,10.25 b,amt,20.50"),
        ("select case when amt = got then 'ok' end from fees join short using (id)", "ok ok"),
        ("select count(*) from fees join short using (id) where not (amt = got)", "0"),
    ],
)
def test_everyday_queries_do_not_stop_over_a_spelling_that_cannot_matter(read, sql, expected):
    assert run(read, sql) == expected


@pytest.mark.parametrize(
    "sql",
    [
        "pivot fees on status in ('paid') using sum(amt)",
        "pivot fees on status in ('paid') using sum(amt) group by fee",
        "pivot (from fees) on status in ('paid') using sum(amt)",
        "pivot fees on status in ('paid') using sum(distinct fee) group by id",
        "from fees join short on amt = got",
        "select amt in (select got from short) as found from fees",
        "select (amt in (select got from short)) as found from fees",
        "from fees where not (amt in (select got from short))",
    ],
)
def test_they_stop_where_it_could(read, sql):
    with pytest.raises(GatepostError, match="Register"):
        run(read, sql)
