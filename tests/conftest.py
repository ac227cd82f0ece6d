import os

import pytest
from hypothesis import settings

from gatepost.engine.feeds import folders
from tests.support.projects import ExampleProject

pytest_plugins = [
    f"tests.support.{name}"
    for name in (
        "browser",
        "clouds",
        "databases",
        "https",
        "pager",
        "pgp",
        "sftp",
        "smtp",
        "sources",
        "slack.team",
        "site",
        "publications",
    )
]

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")

_OUTSIDE_SETTINGS = ("GATEPOST_", "SLACK_", "SMTP_", "MAIL_FROM", "OPENAI_", "SPARK_REMOTE", "PORT")


@pytest.fixture(autouse=True)
def _no_outside_settings(tmp_path, monkeypatch):
    """No test sees the developer's tokens or `.env`, or leaves a setting behind."""
    before = dict(os.environ)
    for name in before:
        if name.startswith(_OUTSIDE_SETTINGS):
            del os.environ[name]
    # Or every process that a test starts would compile all of Gatepost anew.
    os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
    monkeypatch.chdir(tmp_path)
    yield
    monkeypatch.undo()
    os.environ.clear()
    os.environ.update(before)


@pytest.fixture(autouse=True)
def _patient_ticks(monkeypatch):
    """On a busy machine a tick would leave a listing for the next one, and find nothing."""
    monkeypatch.setattr(folders, "PATIENCE_SECONDS", 60)


@pytest.fixture
def project(tmp_path):
    return ExampleProject(tmp_path / "project")


def pytest_addoption(parser):
    parser.addoption("--fail-skips", action="store_true", help="A skipped test is a failure.")


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item):
    report = yield
    if report.skipped and item.config.getoption("--fail-skips"):
        report.outcome, report.longrepr = "failed", f"Skipped: {report.longrepr[-1]}"
    return report
