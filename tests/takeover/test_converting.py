"""One of Airflow's task instances becomes a cell."""

import pytest

from dagctl.takeover.history import Converter
from dagctl.takeover.source import RunContents, SourceCell, SourceRun, SourceTry
from tests.core.conftest import empty_store, scene  # noqa: F401
from tests.core.scene import HOUR, START, chain, task


@pytest.fixture
def convert(scene):  # noqa: F811
    def cell_of(spec, run_state, state, tries=0, max_tries=0):
        end = START + HOUR
        run = SourceRun(1, "r", "scheduled", run_state, START, START, end, end, end, None, None)
        cell = SourceCell("a", -1, SourceTry(state, tries, end, end, end, None), max_tries, None)
        return (
            Converter(scene.add([spec]).dag, pytest.fail, {})
            .run(RunContents(run, None, None, [cell]))
            .cells[0]
        )

    return cell_of


@pytest.mark.parametrize(
    ("spec", "run_state", "expected"),
    [
        (chain("a"), "success", "failed"),
        (task("a"), "success", "skipped"),
        (task("a"), "failed", "failed"),
        (task("other"), "success", "removed"),
        (chain("a"), "running", "none"),
    ],
)
def test_an_unfinished_cell_is_skipped_only_if_it_held_nothing(convert, spec, run_state, expected):
    assert convert(spec, run_state, None).state == expected


@pytest.mark.parametrize(
    ("tries", "max_tries", "base", "state"),
    [
        (2, 2, 0, "up_for_retry"),
        (3, 2, 0, "failed"),
        (4, 5, 3, "up_for_retry"),
        (6, 5, 3, "failed"),
        (1, 0, 0, "up_for_retry"),
        (1, 9, 1, "up_for_retry"),
    ],
)
def test_retries_count_from_the_last_clear(convert, tries, max_tries, base, state):
    cell = convert(task("a", retries=2), "running", "running", tries, max_tries)
    assert (cell.retry_base, cell.state) == (base, state)
