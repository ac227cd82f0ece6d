"""How many rules in plain words are drafted right, asked about, or drafted wrong, and how fast.

`accuracy` uses the model that the environment configures, if any. `doubts` uses a scripted model
that answers rightly, and then wrongly in known ways. `speed` drafts a book on a wide table.
`registers` drafts rules in the style of rule books, with no model.
docs/plain-words.md gives the method.
"""

import argparse
import csv
import json
import statistics
import subprocess
import sys
import tempfile
import time
from collections import Counter
from dataclasses import replace
from pathlib import Path

from gatepost.engine.plain_words.model import Model
from tests.support import labelled_rules as labels
from tests.support.model_server import ModelServer, says
from tests.support.rule_registers import Judge, register_rules
from tests.support.wrong_answers import MISTAKES, drafted_by_model

RESULTS = ("right", "asked or refused", "wrong")


def rule_sets(drafters):
    return {
        "sentences": labels.labelled_rules(),
        "terse": labels.terse_rules(drafters),
        "rule book": labels.book_rules(),
    }


def accuracy(drafters, options):
    model = Model.configured()
    model = model and replace(model, seconds=options.seconds)
    counts, doubted, seconds = Counter(), Counter(), []
    every = [(name, rule) for name, rules in rule_sets(drafters).items() for rule in rules]
    every = every[:: options.every]
    # A local server keeps the prompt of one table at a time.
    for name, rule in sorted(every, key=lambda named: named[1]["table"]):
        drafter, started = drafters[rule["table"]], time.perf_counter()
        found = drafter.draft(rule["prompt"], model)
        result = labels.outcome(found, rule, drafter.subject)
        counts[name if rule["sql"] else "no rule to draft", result] += 1
        if found.by == "model":
            seconds.append(time.perf_counter() - started)
            warned = any(doubt.is_warning for doubt in found.doubts)
            doubted[
                result, "a warning" if warned else "a note" if found.doubts else "no doubt"
            ] += 1
        print(f"{result:17}{found.by or '':8}{rule['prompt']}", flush=True)
        print(" " * 25 + (found.sql or found.message or ""), *(d.text for d in found.doubts))
    print(f"\nModel: {model.name if model else 'none'}")
    for group in dict.fromkeys(name for name, _ in counts):
        print(f"{group}: " + ", ".join(f"{counts[group, result]} {result}" for result in RESULTS))
    for (result, mark), number in sorted(doubted.items()):
        print(f"the model's drafts, {result} with {mark}: {number}")
    if seconds:
        print(f"median seconds for a model's draft: {statistics.median(seconds):.1f}")


def doubts(drafters, options):
    for name, every in list(rule_sets(drafters).items())[:2]:
        rules, counts = [rule for rule in every if rule["sql"]], Counter()
        with ModelServer() as server:
            for rule in rules:
                drafter, words = drafters[rule["table"]], rule["prompt"]
                server.script = [says(rule["sql"])] * 2
                whole = drafter.draft(words, server.model())
                counts["drafted"] += labels.outcome(whole, rule, drafter.subject) == "right"
                # From here on the grammar is left out, so that every rule tests the doubts.
                right = drafted_by_model(drafter, words, rule["sql"], server)
                counts["warned"] += (warned := any(doubt.is_warning for doubt in right.doubts))
                counts["noted"] += bool(right.doubts) and not warned
                if warned and options.verbose:
                    print("warned:", words, "|", right.doubts[0].text)
                for mistake, make in MISTAKES.items():
                    if sql := make(rule["sql"], drafter.subject.table):
                        wrong = drafted_by_model(drafter, words, sql, server)
                        if wrong.status == "drafted":
                            counts[mistake] += 1
                            counts[mistake, "doubt"] += bool(wrong.doubts)
                            counts[mistake, "warning"] += any(d.is_warning for d in wrong.doubts)
                            if options.verbose and not wrong.doubts:
                                print(f"missed ({mistake}):", words, "|", sql)
        print(f"{name}: {counts['drafted']} of {len(rules)} drafted right")
        print(f"  right answers: {counts['warned']} with a warning, {counts['noted']} with a note")
        for mistake in MISTAKES:
            print(
                f"  {mistake}: {counts[mistake, 'doubt']} of {counts[mistake]} carry a doubt, "
                f"{counts[mistake, 'warning']} a warning"
            )


def registers(folder):
    rules = register_rules()
    outcomes = Judge(folder, as_text=False).outcomes(rules)
    counts = Counter(
        ("no one meaning" if meaning == "?" else "one meaning", outcome)
        for (_, meaning), (outcome, _) in zip(rules, outcomes, strict=True)
    )
    for (group, outcome), number in sorted(counts.items()):
        print(f"{group}: {number} {outcome}")


def write_wide_book(folder, columns=110, rules=300, rows=2000):
    """The sample return side by side with itself, and its rules for each copy.

    Every other rule ends in words that the grammar lacks, as about half of a real book's do.
    """
    with (labels.DATA / "return.csv").open(encoding="utf-8") as file:
        header, *records = csv.reader(file)
    parts = ["Main", "Spouse", "Prior", "Deferred", "Frozen", "Added", "Linked", "Former", "Other"]
    wide = [f"{part} {name}" for part in parts for name in header][:columns]
    with (folder / "wide.csv").open("w", encoding="utf-8", newline="") as file:
        cells = ((records[n % len(records)] * len(parts))[:columns] for n in range(rows))
        csv.writer(file).writerows([wide, *cells])
    samples, lines = [rule["prompt"] for rule in labels.book_rules()], []
    for number in range(rules):
        words, part = samples[number % len(samples)], parts[number // len(samples) % 8]
        for name in header:
            words = words.replace(name, f"{part} {name}") if name != "Pay" else words
        words = words.replace("Pay must", f"{part} Pay must").replace("Pay is", f"{part} Pay is")
        lines.append(words[:-1] + ", as the trustees have agreed." if number % 2 else words)
    (folder / "book.txt").write_text("\n".join(lines), encoding="utf-8")


def speed(folder):
    write_wide_book(folder)
    command = [Path(sys.executable).with_name("gatepost"), "rule", "wide.csv", "--from", "book.txt"]
    started = time.perf_counter()
    done = subprocess.run([*command, "--json"], cwd=folder, capture_output=True, check=True)
    statuses = Counter(draft["status"] for draft in json.loads(done.stdout))
    print(f"{dict(statuses)} in {time.perf_counter() - started:.1f} s")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("what", choices=("accuracy", "doubts", "registers", "speed"))
    parser.add_argument("--seconds", type=float, default=120, help="the wait for each answer")
    parser.add_argument("--every", type=int, default=1, help="draft only every nth rule")
    parser.add_argument("--verbose", action="store_true", help="list what the doubts got wrong")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        if options.what in ("registers", "speed"):
            {"registers": registers, "speed": speed}[options.what](Path(folder))
        else:
            {"accuracy": accuracy, "doubts": doubts}[options.what](
                labels.drafters(Path(folder)), options
            )


if __name__ == "__main__":
    main()
