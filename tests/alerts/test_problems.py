"""Each cause is one problem, which lasts as long as the cause and which its fix ends."""

from datetime import timedelta

from dagctl.core.model.structure import Length
from dagctl.protocol.messages import Outcome
from dagctl.store import catalog
from tests.alerts.playing import hourly, kinds, problems, tick
from tests.core.scene import HOUR, chain, task

MINUTE = timedelta(minutes=1)


def test_a_failure_and_what_it_holds_are_one_problem_with_one_id(world):
    world.deploy(hourly("d", chain("total"), task("mail", "total"), task("side")))
    tick(world, 1)
    assert kinds(world) == []
    tick(world, 2, fail={"total"})
    [first] = problems(world)
    tick(world, 5)
    [later] = problems(world)
    assert (later["id"], later["since"], later["kind"]) == (first["id"], first["since"], "failed")
    assert later["message"].endswith("ValueError: no\nIt holds 6 cells, in 3 runs")
    world.command(later["fix"])
    tick(world)
    assert kinds(world) == []


def test_a_task_that_fails_in_run_after_run_is_one_problem_whose_fix_redoes_them_all(world):
    world.deploy(hourly("d", task("a", length=Length("literal", 2)), task("b", "a"), task("c")))
    tick(world, 1, fail={"a"})
    tick(world, 2)
    assert kinds(world) == ["failed"]
    tick(world, 5, fail={"a"})
    [problem] = problems(world)
    assert "It failed in 4 runs" in problem["message"]
    world.command(problem["fix"])
    tick(world)
    assert [run["state"] for run in world.command("dagctl runs d")["runs"]] == ["success"] * 5


def test_a_pause_holds_and_a_vanished_dag_is_only_gone(world):
    world.deploy(hourly("d", task("a", retries=1)))
    tick(world, 1, fail={"a"})
    assert kinds(world) == []
    world.command("dagctl pause d")
    assert [(one["kind"], one["fix"]) for one in problems(world)] == [("held", "dagctl unpause d")]
    with world.store.write():
        catalog.set_absent(world.store, world.view().dags["d"], "its file is gone", world.time, gone=True)
    assert kinds(world) == ["gone"]


def test_no_tick_needs_work_that_has_been_due_for_the_grace(world):
    world.deploy(hourly("d", task("a", retries=1, retry_delay=1200)))
    tick(world, 1)
    for minutes, expected in [(50, []), (19, []), (2, ["no_tick"])]:
        world.time += minutes * MINUTE
        assert kinds(world) == expected
    tick(world, 2, fail={"a"})
    for minutes, expected in [(29, []), (2, ["no_tick"])]:
        world.time += minutes * MINUTE
        assert kinds(world) == expected
    tick(world)
    world.time += 15 * MINUTE
    world.command("dagctl clear d a latest")
    assert kinds(world) == []
    world.time += 11 * MINUTE
    assert kinds(world) == ["no_tick"]


def test_a_try_is_slow_against_its_tasks_median_or_after_a_day(world):
    world.deploy(hourly("d", task("a"), max_active_runs=1))
    tick(world, 1, leave={"a"})
    tick(world, 24.9, leave={"a"})
    assert kinds(world) == []
    tick(world, 25, leave={"a"})
    assert kinds(world) == ["slow"]
    world.command(problems(world)[0]["fix"])
    world.deploy(hourly("e", task("b"), max_active_runs=1))
    world.command("dagctl pause d")
    tick(world, leave={"b"})
    world.time += 5 * MINUTE
    [token] = world.workers.running
    world.end(token, Outcome("success"))
    for minutes, expected in [(0, []), (14, []), (2, ["slow"])]:
        world.time += minutes * MINUTE
        tick(world, leave={"b"})
        assert kinds(world, "e") == expected


def test_holes_are_one_problem_until_they_are_repaired_or_accepted(world):
    world.deploy(hourly("d", chain("total")))
    tick(world, 4)
    world.command("dagctl clear d total 2026-01-01T01:00")
    tick(world)
    [problem] = problems(world)
    assert problem["message"].startswith("d has 2 holes")
    world.command(problem["fix"])
    tick(world)
    assert kinds(world) == []
    world.command("dagctl mark skipped d total latest")
    assert kinds(world) == ["hole"]
    world.command("dagctl holes d --accept")
    assert kinds(world) == []


def test_a_timed_out_run_is_one_problem(world):
    world.deploy(hourly("d", chain("a"), task("b", "a"), dagrun_timeout=60))
    tick(world, 1, leave={"a"})
    world.time += HOUR / 2
    tick(world, leave={"a"})
    [problem] = problems(world)
    assert problem["kind"] == "failed"
    assert "dagrun_timeout" in problem["message"]
    world.command(problem["fix"])
    tick(world)
    assert kinds(world) == []


def test_filters_keep_the_problems_of_the_chosen_dags_and_refuse_a_typing_error(world):
    world.deploy(hourly("sales_eu", task("a"), tags=("sales",), owners=("ops",)))
    world.deploy(hourly("stock", task("b"), tags=("stock",), owners=("ops",)))
    tick(world, 1, fail={"a"})
    for words, expected in [("'sales*'", 1), ("stock", 0), ("--tag stock", 0), ("--owner ops", 1)]:
        assert len(problems(world, words)) == expected
    for words in ("sale", "--tag sale", "--owner op", "--check"):
        assert world.command(f"dagctl status {words}") is None


def test_why_lists_each_failure_that_is_owed_with_its_fix(world):
    world.deploy(hourly("d", task("a")))
    tick(world, 3, fail={"a"})
    why = world.command("dagctl why d")
    assert why["dags"][0]["message"].startswith("It has 1 problem (failed)")
    assert [cell["root_causes"][0]["fix"].split()[1] for cell in why["cells"]] == ["clear"] * 3
