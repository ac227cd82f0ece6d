"""Draws results as JUnit XML, which CI services show. Like a notice, it holds no cell value."""

import re
from collections.abc import Iterable, Iterator
from xml.etree.ElementTree import Element, SubElement, indent, tostring

from gatepost.bot.views.exit_codes import PASSED, REFUSED, WAITING, exit_code
from gatepost.bot.views.json_output import Json

_NOT_IN_XML = re.compile("[^\t\n\r\x20-\ud7ff\ue000-\ufffd\U00010000-\U0010ffff]")
_CHECKS = {
    "failed": "failure",
    "no_data": "failure",
    "error": "error",
    "excused": "skipped",
    "learning": "skipped",
}
_CONTROLS = {"at_risk": "failure", "not_run": "skipped"}
_RUNS = {PASSED: None, REFUSED: "error", WAITING: "skipped"}
"""Other standings, statuses and exit codes: a check or control passed, and a run was stopped."""


def check_junit(name: str, report: Json) -> str:
    """Draws the JSON of `gatepost check`."""
    return _document([_suite(name, _check_cases(name, report["checks"]))])


def run_junit(run: Json) -> str:
    """Draws a run's JSON, so that a run on a server gives the same report as a local one."""
    name, suites = run["pipeline"], []
    for step in run["steps"]:
        if step["kind"] == "data_check":
            suite = f"{name}.{step['name']}"
            unjudged = [_case(suite, step["name"], "skipped", "Its checks did not run.")]
            suites.append(
                _suite(suite, _check_cases(suite, step["checks"]) if step["checks"] else unjudged)
            )
    if controls := run["controls"]:
        suite = f"{name}.controls"
        cases = (
            _case(suite, c["id"], _CONTROLS.get(c["status"]), c["message"] or c["status"])
            for c in controls
        )
        suites.append(_suite(suite, cases))
    # Or a run that was rejected, or could not read its source, would show nothing but green.
    outcome = "skipped" if run["status"] == "idle" else _RUNS.get(exit_code(run), "failure")
    ending = _case(name, "run", outcome, f"{run['status']}: {run['message'] or ''}".rstrip(": "))
    return _document([*suites, _suite(name, [ending])])


def refusal_junit(name: str, message: str) -> str:
    return _document([_suite(name, [_case(name, "start", "error", message)])])


def _check_cases(suite: str, checks: Iterable[Json]) -> Iterator[Element]:
    for check in checks:
        standing = check["standing"]
        message = ("Warning: " if standing == "warning" else "") + check["message"]
        yield _case(suite, check["id"], _CHECKS.get(standing), message, check["condition"])


def _case(suite: str, name: str, outcome: str | None, message: str, rule: str = "") -> Element:
    case = Element("testcase", classname=suite, name=name)
    said = SubElement(case, outcome, message=message) if outcome else SubElement(case, "system-out")
    said.text = f"{message}\n{rule}".strip()
    return case


def _suite(name: str, cases: Iterable[Element]) -> Element:
    return _counted(Element("testsuite", name=name), cases)


def _counted(parent: Element, children: Iterable[Element]) -> Element:
    parent.extend(children)
    tags = {"tests": "testcase", "failures": "failure", "errors": "error", "skipped": "skipped"}
    parent.attrib |= {total: str(len(list(parent.iter(tag)))) for total, tag in tags.items()}
    return parent


def _document(suites: Iterable[Element]) -> str:
    indent(root := _counted(Element("testsuites", name="gatepost"), suites))
    text = _NOT_IN_XML.sub("\ufffd", tostring(root, encoding="unicode"))
    return f'<?xml version="1.0" encoding="UTF-8"?>\n{text}\n'
