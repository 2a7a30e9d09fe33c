import pytest

from dagctl.core.model.graph import Graph
from dagctl.core.model.structure import DagSpec
from tests.core.scene import task

DIAMOND = {"a": ("", 1), "b": ("a", 10), "c": ("a", 100), "d": ("b c", 1000)}


@pytest.mark.parametrize(
    ("rule", "expected"),
    [
        ("downstream", [1111, 1010, 1100, 1000]),
        ("upstream", [1, 11, 101, 1111]),
        ("absolute", [1, 10, 100, 1000]),
    ],
)
def test_a_priority_counts_each_task_beyond_it_once(rule, expected):
    tasks = [
        task(name, after, priority_weight=weight, weight_rule=rule)
        for name, (after, weight) in DIAMOND.items()
    ]
    assert list(Graph(DagSpec("d", tuple(tasks))).priorities.values()) == expected
