"""The real loop, store and commands, with a clock and workers that do only what they are told."""

import io
import json
import shlex
from contextlib import redirect_stderr, redirect_stdout
from datetime import UTC, datetime
from functools import cache

import msgspec
import typer

from dagctl.cli.app import Invocation
from dagctl.cli.main import build_app
from dagctl.core.settings import Settings
from dagctl.executors.interface import Call, Ended
from dagctl.project.project import Project
from dagctl.protocol.messages import Assignment, Finish, Start
from dagctl.scheduler.loop import Loop, Mode
from dagctl.store import catalog
from dagctl.store.database import Store
from dagctl.store.reader import Reader

START = datetime(2026, 1, 1, tzinfo=UTC)


class QuickStore(Store):
    """Nothing here loses power, so nothing waits for the disk."""

    def write(self, *, durable=True):
        return super().write(durable=False)

    def sync(self):
        pass


class Workers:
    """An executor whose jobs begin and end when the history says so."""

    name, owner = "local", "the tick"

    def __init__(self):
        self.sent = []
        self.running = {}

    def submit(self, job):
        self.sent.append(job.token)

    def is_over(self, handoff):
        return handoff.token not in self.running

    def stop(self, handoff, force):
        self.running.pop(handoff.token, None)

    def served_queues(self):
        return None

    def clean_up(self, handoff, thorough):
        pass

    def close(self):
        pass


@cache
def command_line():
    return typer.main.get_command(build_app())


class World:
    def __init__(self, home, workers):
        self.time = START
        self.settings = Settings(home=str(home), workers=workers)
        self.store = QuickStore(home, {})
        self.tick_store = QuickStore(home)
        self.workers = Workers()
        self.story = []
        # The digests of the files that every try imports.
        self.code = {}
        self.new_tick()

    def now(self):
        return self.time

    def close(self):
        self.store.close()
        self.tick_store.close()

    def deploy(self, spec):
        text = msgspec.json.encode(spec).decode()
        self.story.append(f"deploy {text}")
        with self.store.write():
            known = self.view().dags.get(spec.dag_id)
            if known is None:
                catalog.add_dag(self.store, spec.dag_id, self.time, paused=False)
            catalog.set_file(self.store, spec.dag_id, "", "builtin", None)
            catalog.set_structure(
                self.store, spec.dag_id, text, str(len(self.story)), known and known.next_due
            )

    def view(self):
        return Reader(self.store, self.settings).view

    def project(self):
        """The world is the project's clock. With no DAG folder, its DAGs are those that were deployed."""
        return Project(
            self.store.home, self.settings, self, simulated=True, store=self.store, executor=self.workers
        )

    def new_tick(self):
        self._loop = Loop(self.tick_store, self.settings, self.workers, lambda *warning: None)

    def loop(self, *messages):
        self._loop.run(list(messages), self.time, Mode())

    def start(self, token):
        """Returns the assignment, if the try was granted."""
        self.workers.sent.remove(token)
        answer = self.ask(token, Start("claim", 1, "here", self.code))
        assignment = msgspec.json.decode(answer.value, type=Assignment | None)
        if assignment:
            self.workers.running[token] = assignment
            self.story.append(f"start {name_of(assignment)}")
        else:
            self.loop(Ended(token, "exited"))
        return assignment

    def end(self, token, outcome):
        """Returns the state that the try was given. With no outcome, the worker dies."""
        self.story.append(f"end {name_of(self.workers.running.pop(token))} {outcome}")
        state = msgspec.json.decode(self.ask(token, Finish(outcome)).value) if outcome else None
        self.loop(Ended(token, "exited"))
        return state

    def command(self, line):
        """Returns its JSON, or None if it was refused."""
        self.story.append(f"{self.time:%m-%d %H:%M} {line}")
        printed = io.TextIOWrapper(io.BytesIO())
        with redirect_stdout(printed), redirect_stderr(io.TextIOWrapper(io.BytesIO())):
            words = ["--json", *shlex.split(line)[1:]]
            code = command_line().main(words, standalone_mode=False, obj=Invocation(self.project()))
        return None if code else json.loads(printed.buffer.getvalue())

    def ask(self, token, request):
        answers = []
        self.loop(Call(token, request, answers.append))
        if not answers:
            self.loop()
        return answers[0]


def name_of(assignment):
    return f"{assignment.run.dag_id} {assignment.task_id}[{assignment.map_index}] {assignment.run.run_id}"
