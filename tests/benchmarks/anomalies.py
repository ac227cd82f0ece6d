"""The `anomaly` check's forecast beside Elementary's two methods, on series with planted faults.

python -m tests.benchmarks.anomalies [FIRST_SEED [SEEDS]]

Each day is judged once, from earlier days only. The first 70 days of a series are not scored.
"""

import sys
from statistics import median

import numpy as np
import pandas as pd

from gatepost.engine.checks.anomaly.forecast import Nature, expected_ranges
from gatepost.engine.controls.calendar import Workdays
from tests.support.processes import flights_file

KINDS = (
    "flat",
    "weekday",
    "growth",
    "month_end",
    "small_counts",
    "heavy_tail",
    "null_rate",
    "lag_minutes",
)
DAYS, UNSCORED, FAULTS = 365, 70, 8
SHIFT_DAY = 200


def made(kind, random):
    days = pd.date_range("2025-01-01", periods=DAYS) + pd.Timedelta(days=int(random.integers(365)))
    weekend = [random.uniform(0.2, 0.6), random.uniform(0.15, 0.5)]
    week = np.array([1.1, 1, 1, 1, 0.95, *weekend])[days.day_of_week]
    noise = np.exp(random.standard_t(5, DAYS) * random.uniform(0.02, 0.06))
    values = {
        "flat": lambda: 1e4 * noise,
        "weekday": lambda: 1e4 * week * noise,
        "growth": lambda: 1e4 * week * noise * 1.003 ** np.arange(DAYS),
        "month_end": lambda: 1e4 * week * noise * np.where(days.is_month_end, 2.5, 1),
        "small_counts": lambda: random.poisson(40 * week),
        "heavy_tail": lambda: [
            random.lognormal(4, 1.2, random.poisson(800 * w)).sum() for w in week
        ],
        "null_rate": lambda: random.binomial(5000, 0.02 * noise) / 50,
        "lag_minutes": lambda: random.lognormal(3.5, 0.2, DAYS),
    }[kind]()
    return pd.Series(values, days, dtype=float)


def planted(series, kind, random):
    """The series with faults, and which of its days they are."""
    series, faults = series.copy(), np.zeros(len(series), bool)
    factors = [2, 3, 10] if kind in ("null_rate", "lag_minutes") else [0, 0.5, 0.7, 1.5, 2]
    for day in random.choice(np.arange(UNSCORED, len(series)), FAULTS, replace=False):
        series.iloc[day] *= random.choice(factors)
        faults[day] = True
    return series, faults


def gatepost(series, kind, holidays=()):
    counts = kind not in ("heavy_tail", "null_rate", "lag_minutes")
    values = series.round() if counts else series
    step = 1 if counts else 100 / 5000 * (kind == "null_rate")
    nature = Nature(counts, step, is_holiday=lambda day: day not in Workdays(holidays=holidays))
    figures = list(zip(series.index.date, values.tolist(), strict=True))
    bands = expected_ranges(figures, nature)
    return np.array([b is not None and v not in b for v, b in zip(values, bands, strict=True)])


def elementary(series, *_):
    """Three deviations from the mean of a window of 14 days that includes the judged one."""
    window = series.rolling(14, min_periods=2)
    return (series - window.mean()).abs() > 3 * window.std()


def elementary_by_weekday(series, *_):
    return series.groupby(series.index.day_of_week).transform(elementary).astype(bool)


METHODS = {"Gatepost": gatepost, "Elementary": elementary, "by weekday": elementary_by_weekday}


def judged(cases, holidays=()):
    """By method: faults found, faults, false alarms and normal days."""
    totals = {name: np.zeros(4) for name in METHODS}
    for kind, series, faults in cases:
        for name, method in METHODS.items():
            alarms, bad = np.array(method(series, kind, holidays))[UNSCORED:], faults[UNSCORED:]
            totals[name] += [(alarms & bad).sum(), bad.sum(), (alarms & ~bad).sum(), (~bad).sum()]
    return totals


def show(title, totals):
    cells = (f"{a / b:.0%}, {c / d:.2%}" for a, b, c, d in totals.values())
    print(f"| {title} | {' | '.join(cells)} |", flush=True)


def flights():
    """The daily flights of each airport, and of each carrier that flew every day."""
    table = pd.read_csv(flights_file(), usecols=["year", "month", "day", "origin", "carrier"])
    day = pd.to_datetime(table[["year", "month", "day"]])
    daily = pd.concat([pd.crosstab(day, table[by]) for by in ("origin", "carrier")], axis=1)
    return [daily[name].astype(float) for name in daily if daily[name].min() > 0]


def shifts(seeds):
    """The alarms of the four weeks after each lasting shift."""
    for seed in seeds:
        for number, kind in enumerate(KINDS):
            random = np.random.default_rng([seed, number, 1])
            series = made(kind, random)[: SHIFT_DAY + 28]
            series.iloc[SHIFT_DAY:] *= random.choice([0.5, 0.7, 1.5, 2, 3])
            yield gatepost(series, kind)[SHIFT_DAY:]


def main(first=1000, many=20):
    seeds = range(first, first + many)
    print(f"| Faults found, false alarms | {' | '.join(METHODS)} |")
    whole = dict.fromkeys(METHODS, 0)
    for number, kind in enumerate(KINDS):
        randoms = (np.random.default_rng([seed, number]) for seed in seeds)
        totals = judged((kind, *planted(made(kind, r), kind, r)) for r in randoms)
        whole = {name: whole[name] + totals[name] for name in METHODS}
        show(kind, totals)
    show(f"All {many * len(KINDS)} made series", whole)
    real = flights()
    cases = [
        ("flights", *planted(series, "flights", np.random.default_rng([seed, number])))
        for seed in seeds[: max(many // 4, 1)]
        for number, series in enumerate(real)
    ]
    show(f"{len(real)} series of flights, with `holidays: US`", judged(cases, ("US",)))
    show("The same without `holidays`", judged(cases))
    alarms = np.array(list(shifts(seeds[: max(many // 2, 1)])))
    first_week = alarms[:, :7].sum(axis=1)
    print(
        f"{len(alarms)} lasting shifts: a median of {median(first_week):.0f} alarms in the first "
        f"week and {first_week.max()} at most, then alarms on {alarms[:, 7:].mean():.2%} of the "
        "days of the next three weeks"
    )


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
