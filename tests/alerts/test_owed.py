"""What is owed reaches a person once, and is called resolved only when none of it is left."""

import msgspec
import pytest

from dagctl.alerts.alert import Alert
from dagctl.alerts.monitor import look_for_news
from dagctl.store import alerts
from tests.alerts.playing import hourly, tick
from tests.core.scene import HOUR, chain, task
from tests.lineage.person import (
    UPDATE,
    at,
    configure,
    deploy_producer_and_consumer,
    play,
    remove,
    without_catchup,
)


def news(world):
    """Returns `+id` for each problem that is told of, and `-id` for each that is called resolved."""
    configure(world, notify_command="true", notify_repeat=0)
    look_for_news(world.project())
    with world.store.write():
        waiting = [one for one in alerts.newest(world.store, None) if not one.sent_at]
        for one in waiting:
            alerts.record_attempt(world.store, one, world.time, None)
    sent = [msgspec.json.decode(one.alert, type=Alert) for one in waiting]
    return [f"+{one.id}" for alert in sent for one in alert.opened] + [
        f"-{one.id}" for alert in sent for one in alert.closed
    ]


def test_a_failure_that_follows_a_success_is_news_and_no_success_resolves_another_window(world):
    world.deploy(hourly("d", task("a")))
    for hour, fails, expected in [(1, 1, 1), (2, 1, 0), (3, 0, 0), (4, 1, 1), (5, 1, 0), (6, 0, 0)]:
        tick(world, hour, fail={"a"} if fails else ())
        assert news(world) == ["+task:d:a"] * expected, hour
    world.command(f"dagctl holes --to {at(1)} --accept")
    assert news(world) == []
    world.command("dagctl holes --repair")
    tick(world, leave={"a"})
    assert news(world) == []
    tick(world)
    assert news(world) == ["-task:d:a"]


def test_a_failure_is_not_resolved_before_what_it_kept_from_running_has_run(world):
    world.deploy(hourly("d", task("a"), task("b", "a")))
    tick(world, 1, fail={"a"})
    assert news(world) == ["+task:d:a"]
    world.command("dagctl holes --repair")
    tick(world, leave={"b"})
    assert news(world) == []
    tick(world)
    assert news(world) == ["-task:d:a"]


def test_a_failure_is_resolved_once_with_the_chain_that_it_held(world):
    world.deploy(hourly("d", chain("a")))
    tick(world, 3, fail={"a"})
    assert news(world) == ["+task:d:a"]
    world.command("dagctl holes --repair")
    tick(world)
    assert news(world) == ["-task:d:a"]


def test_a_failure_is_not_resolved_by_its_dag_leaving(world):
    world.deploy(hourly("d", task("a")))
    tick(world, 1, fail={"a"})
    news(world)
    remove(world, "d")
    assert news(world) == ["+gone:d"]
    world.command("dagctl retire d")
    assert sorted(news(world)) == ["-gone:d", "-task:d:a"]


def test_missing_windows_are_resolved_when_they_have_run(world):
    world.deploy(without_catchup("d", task("a")))
    tick(world, 1)
    tick(world, 5)
    assert news(world) == ["+missing:d"]
    world.command(world.command("dagctl holes")["choices"][0]["do"])
    assert news(world) == []
    tick(world, leave={"a"})
    assert news(world) == []
    tick(world)
    assert news(world) == ["-missing:d"]


def test_stale_cells_are_resolved_when_they_have_run(world):
    world.deploy(hourly("d", chain("a")))
    tick(world, 3)
    world.command(f"dagctl clear d a {at(0)}")
    tick(world)
    assert news(world) == ["+stale:d:a"]
    world.command("dagctl holes --repair")
    tick(world, leave={"a"})
    assert news(world) == []
    tick(world)
    assert news(world) == ["-stale:d:a"]


@pytest.mark.parametrize("ending", ["--repair", "--accept"])
def test_a_missed_update_is_resolved_only_when_it_is_used_or_accepted(world, ending):
    deploy_producer_and_consumer(world)
    world.command("dagctl pause user")
    play(world, 1, make=UPDATE)
    world.command("dagctl unpause user")
    assert news(world) == ["+missed:user"]
    world.command("dagctl pause user")
    assert news(world) == []
    world.command("dagctl unpause user")
    assert news(world) == []
    world.command(f"dagctl holes {ending}")
    if ending == "--repair":
        assert news(world) == []
        tick(world, leave={"use"})
        assert news(world) == []
        tick(world)
    assert news(world) == ["-missed:user"]


def test_a_failure_is_still_owed_after_a_prune(world):
    world.deploy(hourly("d", task("a")))
    tick(world, 1, fail={"a"})
    news(world)
    tick(world, 6)
    world.time += HOUR / 2
    world.command(f"dagctl db prune --before {at(6)}")
    assert news(world) == []
