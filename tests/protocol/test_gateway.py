"""No request ends the tick or harms the store: a bad one is refused, and its sender is told why."""

import json
import random
import socket
from contextlib import closing
from datetime import timedelta

import msgspec
import pytest

from dagctl.core.model.structure import DagSpec, Length, Schedule, TaskSpec
from dagctl.executors.celery.messages import Ask, decode_post
from dagctl.executors.interface import Call, Ended
from dagctl.protocol import messages as m
from dagctl.protocol.channel import Channel
from dagctl.protocol.client import Gateway
from dagctl.scheduler.requests.server import RequestServer
from dagctl.store.ledger import Ledger
from dagctl.store.upkeep import broken_invariants
from dagctl.system.clock import Clock
from tests.simulation.world import START, World

TEXTS = ["x", "y", "a", "b", "", "\0", "é" * 300, "../..", "%s{}'\"", "latest", "return_value", "password"]
TIMES = [
    "2026-01-01T00:00:00Z", "2025-12-31T22:10:00+05:30", "2026-01-01T00:00:00", "0001-01-01T00:00:00Z",
    "0001-01-01T00:00:00+14:00", "9999-12-31T23:59:59.999999Z", "9999-12-31T23:59:59-12:00",
    "0100-01-01T00:00:00Z", "9899-12-31T23:59:59Z", "1883-11-18T12:00:00Z",
]  # fmt: skip
NUMBERS = [0, 1, 2, -1, -7, 2**31, 2**63, -(2**63) - 1, 10**40]
JSON_TEXTS = ["1", '"text"', "[1, 2]", '{"password": "\\udce9 and more"}']
STRAYS = [None, True, 1.5, 1e308, float("nan"), "0", "\udce9", [], {}, [[]], {"a": None}, *NUMBERS]


def random_field(dice, name, kind):
    """Mostly of the right type, so that it gets past the decoder."""
    types = msgspec.inspect
    if dice.random() < 0.02:
        return dice.choice(STRAYS if name not in ("value", "result") else NUMBERS)
    match kind:
        case types.UnionType():
            return random_field(dice, name, dice.choice(kind.types))
        case types.StructType():
            given = [field for field in kind.fields if field.required or dice.random() < 0.5]
            tag = {"type": kind.tag} if kind.tag else {}
            return tag | {field.name: random_field(dice, field.name, field.type) for field in given}
        case types.VarTupleType():
            return [random_field(dice, name, kind.item_type) for _ in range(dice.randint(0, 2))]
        case types.TupleType():
            return [random_field(dice, name, item) for item in kind.item_types]
        case types.DictType():
            return {dice.choice(TEXTS): random_field(dice, name, kind.value_type)}
        case types.StrType():
            special = {"value": JSON_TEXTS, "result": JSON_TEXTS, "dag_id": ["x", "y", "z"]}
            return dice.choice(special.get(name, TEXTS))
        case types.DateTimeType():
            return dice.choice(TIMES)
        case types.IntType() | types.FloatType():
            return dice.choice([0, 1, *NUMBERS])
        case types.LiteralType():
            return dice.choice(kind.values)
        case types.BoolType():
            return dice.random() < 0.5
        case types.AnyType():
            return dice.choice([*STRAYS, json.loads("[" * 150 + "]" * 150)])
    return None


def random_bytes(dice):
    kind = dice.choice([m.AnyRequest, m.AnyRequest, m.TriggerRun, m.Finish])
    data = json.dumps(random_field(dice, "", msgspec.inspect.type_info(kind))).encode()
    if dice.random() < 0.05:
        cut = dice.randrange(len(data))
        return dice.choice([data[:cut], data[:cut] + b"\xff" + data[cut:], b"[" * 5000, b""])
    return data


def through_a_socket(data):
    ours, theirs = socket.socketpair()
    with ours, theirs:
        theirs.sendall(len(data).to_bytes(8) + data)
        return Channel(ours, m.REQUESTS).receive()


def deploy(world):
    mapped = TaskSpec("b", upstream=("a",), length=Length("literal", 2))
    for dag_id, schedule in (("x", "@hourly"), ("y", "30 2 * * *")):
        tasks = (TaskSpec("a", retries=1), mapped)
        start = START - timedelta(days=2)
        world.deploy(
            DagSpec(dag_id, tasks, Schedule("cron_windows", (schedule,)), start_date=start, catchup=True)
        )
    world.loop()


def running_token(world):
    while not world.workers.running:
        world.time += timedelta(hours=1)
        world.loop()
        if world.workers.sent:
            world.start(world.workers.sent[0])
    return next(iter(world.workers.running))


@pytest.mark.parametrize("seed", range(4))
def test_random_requests_are_answered_and_leave_a_sound_store(tmp_path, seed):
    dice, granted, refused = random.Random(seed), set(), set()
    with closing(World(tmp_path, workers=2)) as world:
        deploy(world)
        for sent in range(4000):
            # Some refusals are rare, so a seed goes on until it has met them.
            if sent >= 400 and {m.Finish, m.TriggerRun, m.PullXComs} <= granted & refused:
                break
            token, answers = running_token(world), []
            request = through_a_socket(random_bytes(dice))
            sender = dice.choice([token] * 8 + [None, "unknown"])
            if dice.random() < 0.1:
                # As the stand-in does, with nothing around the server to catch a mistake.
                with world.store.write():
                    server = RequestServer(Ledger(world.store, world.settings, world.time))
                    answers.append(server.handle(sender, request))
            else:
                world.loop(Call(sender, request, answers.append))
            world.loop()
            [answer] = answers
            (granted if answer.refusal is None else refused).add(type(request))
            assert "Error" not in (answer.refusal or ""), request
            if isinstance(request, m.Finish) and sender == token and answer.refusal is None:
                done = world.workers.running.pop(token)
                world.loop(Ended(token, "exited"))
                cell = f"{done.run.dag_id} {done.task_id} --run '{done.run.run_id}'"
                if dice.random() < 0.2 and done.map_index < 0 and done.run.run_id.startswith("scheduled"):
                    assert world.command(f"dagctl why {cell}")
        assert broken_invariants(world.store) == []
        assert world.command("dagctl runs x")
    assert {m.Finish, m.TriggerRun, m.PullXComs} <= granted & refused
    assert m.Undecodable in refused - granted


def test_a_post_from_a_celery_worker_is_always_read_and_its_sender_can_be_answered():
    dice = random.Random(0)
    posts = [
        decode_post(b'{"type": "Ask", "id": "7", "request": %s}' % random_bytes(dice)) for _ in range(500)
    ]
    assert {type(post) for post in posts} == {Ask}
    assert {post.id for post in posts if isinstance(post.request, m.Undecodable)} == {"7", ""}


def test_text_written_to_the_socket_counts_as_hanging_up():
    ours, theirs = socket.socketpair()
    with ours, theirs:
        theirs.sendall(b"a line that was meant for a file\n")
        assert Channel(ours, m.REQUESTS).receive() is None


@pytest.mark.parametrize(
    ("outcome", "said"),
    [
        (m.Outcome("success", length=-1), "the number of items must be from 0"),
        (m.Outcome("success", skips=(3,)), "Expected `str`, got `int` for `outcome.skips[0]`"),
        (m.Outcome("success", assets=(m.AssetUpdate("a", "a", {"n": float("nan")}),)), "extra['n'] is nan"),
        (m.Outcome("reschedule", again_at=START.replace(tzinfo=None)), "has no time zone"),
        (m.Outcome("error", again_at=START.replace(year=9999)), "must be in a year from 100 to 9899"),
    ],
)
def test_a_result_that_cannot_be_stored_fails_its_try(tmp_path, capsys, outcome, said):
    class Direct:
        def exchange(self, request):
            return world.ask(token, request)

    with closing(World(tmp_path, workers=1)) as world:
        deploy(world)
        token = running_token(world)
        assert Gateway(Direct(), world.settings, Clock()).finish(outcome) == "failed"
    assert said in capsys.readouterr().out


def test_a_wrong_argument_fails_its_task_alone_and_the_log_says_which(project):
    project.dag("""
        from airflow.sdk import Variable
        CALLS = {
            "text_index": lambda ti: ti.xcom_pull("fine", map_indexes="0"),
            "huge_index": lambda ti: ti.xcom_pull("fine", map_indexes=2**70),
            "bad_key": lambda ti: ti.xcom_push("caf\\udce9", 1),
            "an_object": lambda ti: ti.xcom_pull([object()]),
            "bad_value": lambda ti: Variable.set("name", "caf\\udce9"),
            "no_name": lambda ti: Variable.get(None),
            "fine": lambda ti: 1,
        }
        with DAG("d", schedule="@once", start_date=START):
            for name, call in CALLS.items():
                task(call, task_id=name)()
    """)
    project.tick()
    assert project.rows("d")["fine"] == ["success"]
    for name, said in {
        "text_index": "Cannot pull an XCom: Expected `int | null`, got `str` for `map_index`.",
        "huge_index": "Cannot pull an XCom: the map index must be from",
        "bad_key": "Cannot push an XCom: its key is not valid UTF-8",
        "an_object": "Cannot pull an XCom: it takes text, numbers and times, not the type object",
        "bad_value": "Cannot set a Variable: its value is not valid UTF-8",
        "no_name": "The name of a Variable must be text",
    }.items():
        [log] = project.home.glob(f"logs/d/*/{name}.try1.log")
        assert said in log.read_text()
