import pytest

from dagctl.core.lineage.gaps import gaps_in, passed_over
from dagctl.core.model.settlements import Settlement
from dagctl.store import settlements
from tests.core.scene import HOUR, NOW, START, chain, task


def with_a_gap(scene, make=task, **fields):
    """Only the windows of 00:00 and 09:00 have runs."""
    scene.add([make("a")], f"run {'success ' * 10} | a {'success ' * 10}", **fields)
    scene.store.delete("run", "run_id NOT IN ('run0', 'run9')")
    return scene.change("dag", first_date=START)


def stretches(scene):
    found = passed_over(scene.read().dag, scene.view, NOW)
    return [(one.start.hour, one.end.hour, one.settled_by) for one in found]


@pytest.mark.parametrize("make", [task, chain])
def test_a_stretch_that_nothing_settles_is_owed(scene, make):
    assert stretches(with_a_gap(scene, make)) == [(1, 9, None)]


@pytest.mark.parametrize(
    ("fields", "expected"),
    [
        ({"start_date": START + 3 * HOUR}, [(1, 3, "its start_date"), (3, 9, None)]),
        ({"start_date": START + 2.5 * HOUR}, [(1, 3, "its start_date"), (3, 9, None)]),
        ({"end_date": START + 4 * HOUR}, [(1, 5, None), (5, 9, "its end_date")]),
    ],
)
def test_the_dates_in_the_file_settle_what_lies_outside_them(scene, fields, expected):
    assert stretches(with_a_gap(scene, **fields)) == expected


def test_a_settlement_takes_only_its_own_part(scene):
    with_a_gap(scene)
    record = Settlement(0, "pause", "missing", None, START + 3 * HOUR, START + 5 * HOUR, None, NOW, None)
    settlements.add(scene.store, scene.dag, record)
    assert [(start, end, bool(by)) for start, end, by in stretches(scene)] == [
        (1, 3, False),
        (3, 5, True),
        (5, 9, False),
    ]


def test_a_gap_counts_its_windows_and_an_empty_stretch_is_none(scene):
    dag = with_a_gap(scene).dag
    [gap] = gaps_in(dag, [(START, START), (START + HOUR, START + 9 * HOUR)])
    assert gap.message.startswith("8 windows have no run")
