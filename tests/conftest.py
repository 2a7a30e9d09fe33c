import os
import signal
from contextlib import nullcontext

import pytest

from tests.project import Project, inherited_environment
from tests.warm.launcher import warm_commands

# Commands run as users run them: compiled once, and with their output buffered.
os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
os.environ.pop("PYTHONUNBUFFERED", None)
# A shell starts a background job with Ctrl-C ignored, and the commands under test would inherit that.
signal.signal(signal.SIGINT, signal.default_int_handler)


def pytest_addoption(parser):
    parser.addoption("--cold", action="store_true", help="start a new interpreter for every dagctl command")


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    for item in items:
        if item.path.parent.name == "airflow_runtime":
            item.add_marker("airflow")
        if item.get_closest_marker("airflow"):
            item.add_marker("integration")


@pytest.fixture(scope="session")
def warm(pytestconfig):
    with (
        nullcontext() if pytestconfig.getoption("cold") else warm_commands(inherited_environment()) as folder
    ):
        yield folder


@pytest.fixture
def project(tmp_path, request):
    is_cold = any(request.node.get_closest_marker(name) for name in ("cold", "integration"))
    made = Project(tmp_path / "project", None if is_cold else request.getfixturevalue("warm"))
    yield made
    made.close()
