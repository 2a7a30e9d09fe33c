"""A project is opened, ticked and questioned from Python, with no command line."""

import gc
import os
from contextlib import closing
from types import FunctionType

import pytest

from dagctl.core.model.records import Cell, Run
from dagctl.core.model.snapshot import Snapshot
from dagctl.project.opening import open_project
from dagctl.project.project import Project
from dagctl.project.ticking import run_tick
from dagctl.queries.cells import state_of
from dagctl.queries.events import event_list
from dagctl.queries.grid import Part, grids
from dagctl.queries.holes import Selector, holes
from dagctl.queries.lists import dag_list, run_list
from dagctl.queries.selecting import find_cell, find_run
from dagctl.queries.show import cell_record
from dagctl.queries.tick import TickRecorder
from dagctl.queries.why import why
from dagctl.scheduler.tick import Options
from dagctl.store.database import Store

HELD_CHAIN = """
    with DAG("d", schedule="@daily", start_date=START, catchup=True):
        @task(depends_on_past=True)
        def total(): raise ValueError("no rows")
        total()
"""


class Observer:
    def __init__(self, project):
        self.recorder, self.errors = TickRecorder(project, keep_lists=True), []

    def changed(self, changes, view):
        self.recorder.record(changes)

    def warn(self, message, command):
        pass

    def load_failed(self, error):
        self.errors.append(error)


def types_within(result):
    seen, stack = {}, [result]
    while stack:
        value = stack.pop()
        if id(value) not in seen and not isinstance(value, type | FunctionType):
            seen[id(value)] = value
            stack += gc.get_referents(value)
    return {type(value) for value in seen.values()}


@pytest.fixture
def inside(project, monkeypatch):
    monkeypatch.chdir(project.folder)
    for name in os.environ.keys() - project.env.keys():
        monkeypatch.delenv(name)
    return project


def test_results_outlive_the_store_and_nothing_is_printed(inside, capfd):
    inside.dag(HELD_CHAIN)
    inside.dag("raise KeyError('oops')", "broken")
    with closing(open_project(now="2026-01-04")) as first:
        observer = Observer(first)
        summary = observer.recorder.summary(Options(), run_tick(first, Options(), observer))
    messages = []
    with closing(open_project(on_message=lambda *message: messages.append(message))) as project:
        project.refresh()
        with project.read() as reader:
            run = find_run(reader, project.dag(reader, "d"), "2026-01-01")
            results = (
                grids(project, reader, parts=~Part(0)),
                why(project, reader),
                why(project, reader, each_cell=True),
                cell_record(project, reader, find_cell(run, "total", None)),
                state_of(run, None, None),
                holes(project, reader, Selector()),
                event_list(project, reader),
                dag_list(project, reader),
                run_list(project, reader, "d"),
            )
    [grid], ranked, explained, record, *_ = results

    assert capfd.readouterr() == ("", "")
    assert messages[0][0] == "note"
    assert messages[0][1].startswith("Simulated clock")
    assert ["oops" in error for error in observer.errors] == [True]
    assert (summary.runs_created, summary.ended_counts, summary.held[0].count) == (3, [("failed", 1)], 2)
    assert [run.cells["total"][0].state for run in grid.runs] == ["failed", "none", "none"]
    assert grid.held[0].fix == ranked.ranking.causes[0].cause.fix == explained.cells[0].root_causes[0].fix
    assert "no rows" in record.tries[0].error
    assert types_within([summary, *results]).isdisjoint({Cell, Run, Snapshot, Store, Project})
    assert Cell in types_within(run)


def test_a_tick_starts_a_fork_server_only_if_it_has_work(project):
    project.dag("""
        with DAG("d", schedule="@daily", start_date=START, catchup=True):
            task(print)()
    """)
    project.write(
        "watched.py",
        """
        import sys
        from dagctl.cli.main import main
        sys.addaudithook(lambda event, details: event == "subprocess.Popen" and print(details[1]))
        main()
        """,
    )
    project.tick("2026-01-02")
    assert "fork_server" in project.shell("python watched.py tick --now 2026-01-03").stdout
    assert "fork_server" not in project.shell("python watched.py tick").stdout
