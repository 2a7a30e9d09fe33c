"""Nothing that one DAG does ends a tick, or costs another DAG anything."""

import pytest

from dagctl.core.model.structure import DagSpec, Schedule, TaskSpec
from dagctl.executors.interface import Call
from dagctl.protocol.messages import Outcome, PushXCom
from dagctl.scheduler import creation, endings, queueing
from dagctl.scheduler.requests import server
from tests.simulation.world import START, World

PRODUCER = """
    from airflow.sdk import Asset
    with DAG("producer", schedule=None): task(print, outlets=[Asset("orders")])()
"""
CONSUMER = """
    from airflow.sdk import Asset
    with DAG("consumer", schedule=[Asset("orders")]): task(print)()
    with DAG("once", schedule="@once", start_date=START): task(print)()
"""


@pytest.fixture
def world(tmp_path):
    made = World(tmp_path, workers=4)
    for dag_id in ("bad", "good"):
        made.deploy(DagSpec(dag_id, (TaskSpec("t"),), Schedule("once"), start_date=START))
    yield made
    made.close()


def break_for_bad(monkeypatch, owner, name):
    real = getattr(owner, name)

    def broken(*arguments, **options):
        if "bad" in repr([getattr(one, "dag_id", one) for one in arguments]):
            raise OverflowError("date value out of range")
        return real(*arguments, **options)

    monkeypatch.setattr(owner, name, broken)


def run_all(world):
    world.loop()
    while world.workers.sent:
        token = world.workers.sent[0]
        if assignment := world.start(token):
            world.end(token, Outcome("success") if assignment.run.dag_id == "good" else None)


@pytest.mark.parametrize(
    ("owner", "name"),
    [
        (creation, "create_scheduled_runs"),
        (queueing.Queue, "add"),
        (server.RequestServer, "_begin"),
        (endings, "fail_unreported"),
    ],
)
def test_an_unexpected_error_becomes_that_dags_problem_until_it_stops_happening(
    world, monkeypatch, owner, name
):
    break_for_bad(monkeypatch, owner, name)
    run_all(world)
    assert world.command("dagctl state good t latest")["state"] == "success"
    bad, good = world.command("dagctl dags")["dags"]
    assert "OverflowError: date value out of range" in bad["error"]
    assert good["error"] is None
    monkeypatch.undo()
    world.new_tick()
    world.loop()
    assert world.command("dagctl dags")["dags"][0]["error"] is None


def test_a_request_that_cannot_be_stored_is_refused_and_the_others_in_its_loop_are_served(world):
    world.loop()
    tokens, answers = world.workers.sent[:], []
    for token in tokens:
        world.start(token)
    world.loop(
        Call(tokens[0], PushXCom("key", "1"), answers.append),
        Call(tokens[1], PushXCom("key", object()), answers.append),
    )
    assert [bool(answer.refusal) for answer in answers] == [False, True]
    assert world.store.column("SELECT value FROM xcom") == ["1"]


def test_one_file_of_the_project_is_a_filter(project):
    project.dag(PRODUCER, "team/producer")
    project.dag(CONSUMER, "consumer")
    project.run("dags")
    only = ("--dags", "dags/team/producer.py")
    project.run("trigger", "producer", "--tick", *only)
    assert [dag["dag_id"] for dag in project.json("dags", *only)["dags"]] == ["producer"]
    assert project.rows("once")["run"] == []
    project.tick()
    assert project.rows("consumer")["run"] == project.rows("once")["run"] == ["success"]


def test_a_consumer_whose_file_is_briefly_missing_keeps_its_asset_updates(project):
    project.dag(PRODUCER, "producer")
    file = project.dag(CONSUMER, "consumer")
    project.tick()
    file.unlink()
    project.run("trigger", "producer", "--tick")
    project.dag(CONSUMER, "consumer")
    project.tick()
    assert project.rows("consumer")["run"] == ["success"]
