"""What is owed, what has slowed and what has changed, and the links that lead into the past."""

import pytest

from tests.browser.example import DAYS, run_id

pytestmark = pytest.mark.integration


def test_a_stale_cell_leads_to_its_old_source_and_gives_the_fix(browser, example):
    browser.open(f"{example.address}/dag/reader.html")
    [box] = browser.all("#grid tbody .owed")
    done = browser.one("#grid tbody .success:not(.owed)")
    assert box.value_of_css_property("background-color") != done.value_of_css_property("background-color")
    assert box.text.startswith("!")
    box.click()
    browser.sees("success, but owed", "#panel h2")
    assert browser.texts("#panel .command code") == ["dagctl holes reader use --repair"]
    assert "see `dagctl holes" not in browser.texts("#panel")[0]
    browser.follow("built on data from before source load")
    browser.sees("source load 2026-01-03 00:00 succeeded on try 2")


def test_an_old_mended_cell_is_kept_and_says_who_cleared_it(browser, example):
    browser.open(f"{example.address}/dag/mended.html#run={run_id(4)}&task=first")
    browser.sees("(cleared by ")
    browser.sees("a late file")


def test_a_failure_of_many_runs_gives_the_fix_for_all(browser, example):
    browser.open(f"{example.address}/dag/broken.html#run={run_id(7)}&task=work")
    browser.sees("That mends only this run. The problem is in 30 runs.")
    assert browser.texts("#panel .command code")[:2] == [
        f"dagctl clear broken work {run_id(7)}",
        "dagctl holes broken work --repair",
    ]


def test_a_teams_site_has_no_link_to_another_teams_page(browser, example):
    browser.open(f"{example.report('team', '--tag sales')}/dag/reader.html#run={run_id(2)}&task=use")
    browser.sees("Pulled an XCom of source load")
    assert browser.all("a[href*='source.html']") == []


def test_the_tag_filter_applies_to_problems_and_enter_opens_a_dag(browser, example):
    browser.open(f"{example.address}/index.html#tag=sales")
    assert browser.values(".problem", "problem") == ["stale:source:load"]
    assert browser.texts("#slowed") == []
    browser.sees("The filters hide", "#filtered")
    browser.open(f"{example.address}/index.html#tag=unknown")
    assert browser.texts("#dags .name, .problem") == []
    browser.open(f"{example.address}/index.html")
    browser.one("#name").send_keys("mend\ue007")
    browser.sees("mended", "h1")


def test_the_site_has_the_figures_of_stats_also_when_no_page_is_drawn(browser, example):
    [task] = example.command("dagctl stats source")["tasks"]
    browser.open(f"{example.report('site')}/index.html")
    assert browser.texts("#slowed li") == ["source load took 2.5s in its latest 16 runs, and 200ms before."]
    browser.follow("source load")
    browser.sees("load", "#panel h2")
    assert browser.texts("#durations td")[-1] == f"x{task['trend']:.0f}" == "x12"


def test_the_calendar_has_every_day_and_owed_ones_stand_out(browser, example):
    browser.open(f"{example.address}/dag/reader.html")
    assert len(browser.values("#calendar [data-day]", "day")) == DAYS
    assert browser.values("#calendar .due", "day") == ["2026-01-03"]
    browser.one("#calendar .due").click()
    browser.sees("Run 2026-01-03", "#panel h2")


def test_the_grid_marks_new_code_and_a_run_that_saw_two_versions(browser, example):
    browser.open(f"{example.address}/dag/mended.html#run={run_id(DAYS - 3)}")
    browser.sees("lib/rates.py")
    assert browser.texts("#grid th[data-day='2026-02-07'] .code") == ["\N{GREEK CAPITAL LETTER DELTA}2"]
    assert "the code changed during this run" in browser.texts("#panel")[0].lower()
    assert browser.texts("#versions td:last-child") == ["lib/rates.py", ""]
