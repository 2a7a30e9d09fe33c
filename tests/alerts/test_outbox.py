"""What is stored to be sent, and how it is cut to fit."""

from datetime import timedelta

import msgspec
import pytest

from dagctl.alerts import last_look
from dagctl.alerts.alert import Alert
from dagctl.alerts.monitor import look_for_news
from dagctl.queries.results import ProblemInfo
from dagctl.store import alerts
from tests.alerts.playing import hourly, tick
from tests.core.scene import chain, task
from tests.simulation.world import START


def news(world, **settings):
    """Returns the titles of the alerts that a tick would now store, and counts them as sent."""
    world.settings = msgspec.structs.replace(world.settings, **({"notify_command": "true"} | settings))
    look_for_news(world.project())
    with world.store.write():
        waiting = [one for one in alerts.newest(world.store, None) if not one.sent_at]
        for one in waiting:
            alerts.record_attempt(world.store, one, world.time, None)
    return [msgspec.json.decode(one.alert, type=Alert).title.removeprefix("dagctl: ") for one in waiting]


def test_an_old_store_gets_one_summary_and_so_does_a_new_destination(world):
    for name in "abc":
        world.deploy(hourly(name, task("t")))
    tick(world, 10, fail={"t"})
    assert news(world) == ["3 new problems"]
    assert news(world) == []
    assert news(world, notify=("json://127.0.0.1",)) == ["3 new problems"]


def test_a_failure_is_over_only_when_its_cell_has_run_well(world):
    world.deploy(hourly("d", chain("a"), task("side")))
    tick(world, 2, fail={"a"})
    assert news(world) == ["1 new problem"]
    world.command("dagctl clear d --only-failed")
    tick(world, leave={"a"})
    assert news(world) == []
    tick(world, fail={"a"})
    assert news(world) == []
    world.command("dagctl clear d --only-failed")
    tick(world)
    assert news(world) == ["1 problem resolved"]


def test_an_open_problem_is_repeated_once_for_each_period(world):
    world.deploy(hourly("d", task("a")))
    for hour, repeat, expected in [
        (1, 7200, ["1 new problem"]),
        (2, 7200, []),
        (3, 7200, ["1 still open"]),
        (4, 7200, []),
        (9, 0, []),
    ]:
        tick(world, hour, fail={"a"})
        assert news(world, notify_repeat=repeat) == expected


def test_reminders_do_not_pile_up_behind_a_destination_that_is_down(world):
    world.deploy(hourly("d", task("a")))
    world.settings = msgspec.structs.replace(world.settings, notify_command="true", notify_repeat=3600)
    for hour in (1, 3, 5):
        tick(world, hour, fail={"a"})
        look_for_news(world.project())
    assert news(world) == ["1 new problem"]
    assert news(world) == ["1 still open"]


def settle(world, **settings):
    """Looks until there is no news, after which a tick would not look."""
    news(world, **settings)
    assert news(world, **settings) == []
    assert last_look.still_holds(world.project())


def test_an_idle_tick_does_not_look_again_until_the_store_changes(world):
    world.deploy(hourly("d", task("a", depends_on_past=True)))
    tick(world, 2)
    settle(world)
    tick(world, 2.1)
    assert last_look.still_holds(world.project())
    for command, expected in [
        ("mark failed d a latest", "1 new problem"),
        ("holes --accept", "1 problem resolved"),
    ]:
        world.command(f"dagctl {command}")
        tick(world)
        assert news(world) == [expected]
        settle(world)
    tick(world, 2.4)
    assert not last_look.still_holds(world.project())


def test_an_idle_tick_looks_again_when_time_alone_brings_news(world):
    world.deploy(hourly("d", task("a", sla=120)))
    tick(world, 1, fail={"a"})
    settle(world, notify_repeat=300)
    for minutes, expected in [(1, []), (1, ["1 new problem, 1 still open"]), (2, []), (1, ["2 still open"])]:
        world.time += timedelta(minutes=minutes)
        assert news(world) == expected
        settle(world)


def test_a_tick_always_looks_while_a_try_is_out(world):
    world.deploy(hourly("d", task("a")))
    tick(world, 1, leave={"a"})
    assert news(world) == []
    assert not last_look.still_holds(world.project())


@pytest.mark.parametrize("most", [20, 160, 500, 2000, 10**6])
def test_a_text_fits_and_never_has_half_a_command(most):
    fix = "dagctl clear d a --from 2026-01-01 --only-failed"
    opened = [
        ProblemInfo(str(n), "failed", "d", START, "long\n" * n + "x" * 400, None, fix, None)
        for n in range(50)
    ]
    body = Alert("here", opened).body(most)
    assert 0 < len(body) <= most
    shown = body.count("fix: ")
    assert body.count(fix) == shown
    assert shown in (0, 50) or f"And {50 - shown} more" in body
    assert (shown == 50) == (most == 10**6)


def test_an_alert_repeats_no_outdated_fix_and_counts_a_renamed_failure_once(world):
    world.deploy(hourly("d", task("a")))
    world.deploy(hourly("e", task("a")))
    tick(world, 1, fail={"a"})
    news(world)
    world.command("dagctl clear e a latest")
    world.deploy(hourly("d", task("b")))
    world.command("dagctl rename d a b")
    assert news(world) == ["1 new problem, 1 still open"]
    with world.store.read():
        sent = [msgspec.json.decode(one.alert, type=Alert) for one in alerts.newest(world.store, None)]
    assert [(one.id, one.fix) for alert in sent for one in alert.still_open] == [("task:e:a", None)]
