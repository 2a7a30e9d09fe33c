"""Finding one's way in a large DAG, and in one with groups."""

from itertools import combinations

import pytest

from tests.browser.example import DAYS, LARGE, run_id
from tests.project import eventually

pytestmark = pytest.mark.integration

ENTER = "\ue007"
BOXES = """return Object.fromEntries([...document.querySelectorAll("#graph .node, #graph .frame")]
    .map(one => [one.dataset.task ?? one.dataset.fold, one.querySelector("rect").getBoundingClientRect()]))"""
IS_IN_VIEW = """const [inner, outer] = [...arguments]
        .map(one => document.querySelector(one).getBoundingClientRect());
    return inner.top >= outer.top && inner.bottom <= outer.bottom && inner.right <= outer.right"""


def are_apart(a, b):
    return (
        a["right"] < b["left"] or b["right"] < a["left"] or a["bottom"] < b["top"] or b["bottom"] < a["top"]
    )


def test_no_two_nodes_overlap_and_every_edge_leads_to_the_right(browser, example):
    browser.open(f"{example.address}/dag/large.html")
    boxes, edges = browser.run(BOXES), [(up, task.task_id) for task in LARGE.tasks for up in task.upstream]
    assert (len(boxes), len(browser.all("#drawing .edge"))) == (300, len(edges))
    assert all(boxes[source]["right"] < boxes[target]["left"] for source, target in edges)
    assert all(are_apart(a, b) for a, b in combinations(boxes.values(), 2))


def test_a_chosen_task_shows_what_is_above_and_below_it(browser, example):
    above = sorted(LARGE.tasks[200].upstream)
    below = sorted(task.task_id for task in LARGE.tasks if "task_200" in task.upstream)
    browser.open(f"{example.address}/dag/large.html")
    browser.one("#find").send_keys("k_200", ENTER)
    browser.sees("task_200", "#panel h2")
    assert browser.values("#timeline a.lane") == ["task_200"]
    for side, title, names in (("above", "upstream", above), ("below", "downstream", below)):
        assert names
        assert sorted(text.split()[1] for text in browser.texts(f"#panel .{title} a")) == names
        assert sorted(browser.values(f"#graph .node.{side}")) == names
        assert len(browser.all(f"#drawing > :first-child ~ g .edge.{side}")) == len(names)
    browser.one("#only-near").click()
    assert sorted(browser.values("#graph .node")) == sorted([*above, "task_200", *below])
    browser.one("#panel .upstream a").click()
    eventually(lambda: browser.values("#graph .node.chosen") == above[:1])


def test_the_timeline_names_the_critical_path_and_follows_the_choice(browser, example):
    browser.open(f"{example.address}/dag/large.html")
    browser.sees("Critical path: task_0", "#critical-path")
    last = browser.all("#critical-path a")[-1]
    assert last.text == browser.values("#timeline .critical")[-1]
    last.click()
    browser.one("#timeline .chosen")
    assert browser.run(IS_IN_VIEW, "#timeline .chosen", "#timeline")


def test_groups_are_drawn_and_fold_in_the_grid_and_the_graph(browser, example):
    browser.open(f"{example.address}/dag/grouped.html")
    assert browser.texts("#grid .label")[:7] == [
        *("start", "north", "extract", "checks", "validate", "count", "publish")
    ]
    boxes = browser.run(BOXES)
    assert not are_apart(boxes["south.checks"], boxes["south.checks.count"])
    assert are_apart(boxes["north"], boxes["south"])
    browser.one("#grid [data-fold=south]").click()
    assert not [task for task in browser.values("#grid [data-task], #graph [data-task]") if "south" in task]
    assert browser.values("#graph .node.failed", "fold") == ["south"]
    browser.one("#grid [data-group=south] .failed").click()
    browser.sees("south.checks.count", "#panel h2")
    assert browser.values("#graph .node.chosen") == ["south.checks.count"]
    browser.one("#graph [data-fold=north] text").click()
    assert "north.extract" not in browser.values("#grid [data-task]")
    browser.one("#find").send_keys("validate")
    assert browser.texts("#grid .label") == ["north", "checks", "validate", "south", "checks", "validate"]


def test_one_mapped_index_lights_one_row_and_a_plain_plus_is_understood(browser, example):
    browser.open(f"{example.address}/dag/grouped.html#run={run_id(DAYS - 1)}&task=each&map_index=1")
    browser.sees("each[1]", "#panel h2")
    assert browser.values("#timeline .chosen", "index") == ["1"]


def test_a_phone_cuts_no_name_and_gives_the_sheet_the_focus(browser, example):
    size = {"width": 360, "height": 700, "deviceScaleFactor": 1, "mobile": True}
    browser.driver.execute_cdp_cmd("Emulation.setDeviceMetricsOverride", size)
    try:
        for page in ("index.html", "dag/reader.html", "dag/grouped.html"):
            browser.open(f"{example.address}/{page}")
            assert browser.run("return document.documentElement.scrollWidth") == 360
        browser.one("a.lane")
        names = "document.querySelectorAll('.label, a.lane > :first-child')"
        assert browser.run(f"return [...{names}].every(one => one.scrollWidth <= one.clientWidth)")
        browser.follow("See the log")
        browser.sees("line 149")
        assert browser.all("#panel:focus")
        browser.one("#close").click()
        assert browser.all("a.open:focus")
        browser.open(f"{example.address}/index.html")
        browser.follow("See the log")
        browser.one("#panel:focus")
    finally:
        browser.driver.execute_cdp_cmd("Emulation.clearDeviceMetricsOverride", {})
