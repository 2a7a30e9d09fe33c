"""Each of a person's changes is recorded with their name and their note."""

from tests.alerts.playing import hourly, tick
from tests.core.scene import task
from tests.simulation.world import START, World


def test_events_show_and_why_name_the_person(tmp_path, monkeypatch):
    world = World(tmp_path, workers=8)
    world.deploy(hourly("d", task("a"), task("b")))
    tick(world, 1, fail="ab")
    monkeypatch.setenv("SUDO_USER", "ann")
    world.command("dagctl clear d a latest --note mended")
    monkeypatch.setenv("DAGCTL_USER", "bob")
    for command in (
        "holes d b --accept",
        "pause d",
        "trigger d --no-logical-date",
        "variables set password hunter2",
    ):
        world.command(f"dagctl {command} --note why")
    found = world.command("dagctl events")
    assert {
        (one["actor"], one["by"], one["note"])
        for one in found["events"]
        if one["by"] or one["actor"] == "person"
    } == {
        ("person", "ann", "mended"),
        ("person", "bob", "why"),
    }
    assert [(one["by"], one["note"]) for one in found["pauses"]] == [("bob", "why")]
    assert [(one["what"], one["by"]) for one in found["changes"]] == [
        ("accepted 1 hole", "bob"),
        ("set variable password", "bob"),
    ]
    said = str(world.command(f"dagctl why d a {START.isoformat()}"))
    assert "cleared by ann: mended" in said and "paused (by bob: why)" in said
    world.close()
