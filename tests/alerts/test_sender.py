"""Who hears of what, through routes and destinations that fail."""

import json
import os
import random
from collections import defaultdict
from datetime import timedelta

import msgspec
import pytest
import requests

from dagctl.alerts import sender
from dagctl.alerts.alert import Alert
from dagctl.alerts.delivery import Recipient, deliver, recipients
from dagctl.alerts.monitor import look_for_news
from dagctl.core.settings import Route
from dagctl.project.destinations import Destination, destinations
from dagctl.queries.results import ProblemInfo
from tests.alerts.playing import hourly, problems, tick
from tests.core.scene import task
from tests.simulation.world import START

ROUTES = Route(tags=("red",), notify_command="red"), Route(dags=("b*",), notify_command="blue+green")


class Killed(BaseException):
    pass


@pytest.fixture
def post(world, monkeypatch):
    """Sends all that waits. A destination's name lists its recipients, and `refuses` says who is down."""
    heard = defaultdict(list)
    monkeypatch.setattr(sender, "recipients", lambda to: [Recipient(to, one) for one in to.target.split("+")])

    def post(refuses=lambda name, alert: False, **settings):
        def fake(alert, recipient, *_):
            return "refused" if refuses(recipient.service, alert) else heard[recipient.service].append(alert)

        monkeypatch.setattr(sender, "deliver", fake)
        world.settings = msgspec.structs.replace(world.settings, notify_repeat=0, **settings)
        look_for_news(world.project())
        for one in destinations(world.settings):
            sender.send_waiting(world.store, sender.Order(one, b"", b"", 1, 0), world.time)

    post.heard = heard
    for dag_id, tags in (("a", ("red",)), ("b", ()), ("c", ())):
        world.deploy(hourly(dag_id, task(dag_id), tags=tags))
    return post


def opened(alerts):
    return sorted(one.dag_id for alert in alerts for one in alert.opened if one.kind == "failed")


@pytest.mark.parametrize(
    ("top", "expected"),
    [
        ("rest", {"red": "a", "blue": "b", "green": "b", "rest": "c"}),
        ("", {"red": "ac", "blue": "bc", "green": "bc"}),
    ],
)
def test_no_problem_falls_between_routes(world, post, top, expected):
    tick(world, 1, fail="abc")
    post(routes=ROUTES, notify_command=top)
    assert {name: "".join(opened(alerts)) for name, alerts in post.heard.items()} == expected


def test_a_problem_that_came_and_went_during_an_outage_is_one_line(world, post):
    for hour in (1, 2, 3):
        tick(world, hour, fail="a")
        post(lambda *_: True, notify_command="rest")
        world.command("dagctl clear a --only-failed")
        tick(world)
        post(lambda *_: True)
    post()
    [alert] = post.heard["rest"]
    assert (alert.title, alert.body(999).count("[")) == ("dagctl: 1 problem came and went", 1)


def test_a_refused_alert_holds_up_no_other_news_and_is_given_up_on(world, post):
    def refuses(name, alert):
        return "a" in opened([alert])

    tick(world, 1, fail="a")
    post(refuses, notify_command="rest")
    tick(world, 2, fail="b")
    post(refuses)
    assert opened(post.heard["rest"]) == ["b"]
    tick(world, 3)
    post(refuses)
    assert "Gave up on 1 alert" in problems(world)[-1]["message"]
    assert world.command("dagctl alerts drop")["dropped"] == 0
    assert [one["kind"] for one in problems(world)] == ["failed", "failed"]


@pytest.mark.parametrize("seed", range(6))
def test_each_owner_hears_of_each_problem_and_of_its_end_once(world, post, seed):
    dice, failed = random.Random(seed), set()

    def flaky(name, alert):
        if dice.random() < 0.1:
            raise Killed
        return dice.random() < 0.4

    tick(world, 1)
    for _ in range(14):
        world.time += timedelta(minutes=3)
        dag_id = dice.choice("abc")
        world.command(f"dagctl clear {dag_id} --all-runs")
        is_failing = dice.random() < 0.5
        tick(world, fail=dag_id * is_failing)
        failed |= set(dag_id * is_failing)
        try:
            post(flaky, routes=tuple(dice.sample(ROUTES, 2)), notify_command="rest")
        except Killed:
            continue
    world.command("dagctl clear * --only-failed")
    tick(world)
    post()
    post()
    for name, dag_id in {"red": "a", "blue": "b", "green": "b", "rest": "c"}.items():
        story = "".join(
            sign
            for alert in post.heard[name]
            for sign, listed in (("+", alert.opened), ("-", alert.closed))
            for one in listed
            if one.kind == "failed"
        )
        assert set(opened(post.heard[name])) == failed & {dag_id}
        assert story == "+-" * (len(story) // 2)


@pytest.mark.parametrize("url", ["pagerduty://key@token", "opsgenie://token/@ann/@bob"])
def test_the_end_of_a_problem_resolves_its_incident(monkeypatch, url):
    sent = []

    def answer(adapter, request, **_):
        sent.append((requests.utils.unquote(request.url), json.loads(request.body)))
        response = requests.Response()
        response.status_code, response._content = 202, b'{"requestId": "1"}'
        return response

    monkeypatch.setattr(requests.adapters.HTTPAdapter, "send", answer)
    one, other = (
        ProblemInfo(key, "failed", "d", START, "no", None, None, None) for key in ("task:d:a", "task:d:b")
    )
    [recipient] = recipients(Destination("pager", url))
    for alert in (Alert("here", [one, other]), Alert("here", still_open=[other], closed=[one])):
        assert deliver(alert, recipient, os.curdir, 60) is None
    first, second = (body.get("dedup_key") or body["alias"] for _, body in sent[:2])
    assert first.startswith("task:d:a") and second.startswith("task:d:b")
    [(address, body)] = sent[2:]
    assert f"/{first}/close" in address or (body["event_action"], body["dedup_key"]) == ("resolve", first)
