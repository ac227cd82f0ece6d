import pytest

from tests.support.feeds import ExampleFeed


@pytest.fixture
def feed(project):
    return ExampleFeed(project)
