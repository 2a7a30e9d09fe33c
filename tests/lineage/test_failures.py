"""Every failure is owed until it is done or settled, and one task's are one problem."""

import pytest

from dagctl.core.model.structure import DagSpec, Length
from dagctl.protocol.messages import Outcome
from tests.alerts.playing import hourly, problems, tick
from tests.core.scene import chain, over, task
from tests.lineage.person import at, configure, follow, holes, ids, play, remove, settlers, states


@pytest.mark.parametrize("which", ["fix", "accept"])
@pytest.mark.parametrize("rule", ["all_success", "all_done"])
def test_failures_outlast_later_successes_and_one_command_ends_them(world, rule, which):
    world.deploy(hourly("d", task("a"), task("b", "a", trigger_rule=rule)))
    tick(world, 3, fail={"a"})
    tick(world, 4)
    [problem] = problems(world)
    assert "3 runs" in problem["message"]
    assert holes(world) == ["failed a@00", "failed a@01", "failed a@02"]
    follow(world, which)
    assert states(world, "d", "a") == ["success" if which == "fix" else "failed"] * 3 + ["success"]


@pytest.mark.parametrize("failures", [1, 2])
@pytest.mark.parametrize("kind", ["trigger", "backfill"])
def test_a_failure_in_a_run_that_a_person_asked_for_is_owed(world, kind, failures):
    world.deploy(DagSpec("d", (task("a"),)) if kind == "trigger" else hourly("d", task("a")))
    world.time = world.time.replace(hour=5)
    for hour in range(failures + 1):
        words = f"--from {at(hour)} --to {at(hour)}" if kind == "backfill" else f"--run-id r{hour}"
        assert world.command(f"dagctl {kind} d {words}")
        tick(world, 6 + hour, fail={"a"} if hour < failures else ())
    assert ids(world) == ["task:d:a"]
    follow(world)


def test_a_repair_that_fails_is_owed_again(world):
    world.deploy(hourly("d", task("a"), chain("b", "a")))
    tick(world, 3)
    world.command(f"dagctl clear d a {at(0)}")
    tick(world)
    world.command("dagctl holes --repair")
    tick(world, fail={"b"})
    assert ids(world) == ["task:d:b"]
    follow(world)


@pytest.mark.parametrize("which", ["fix", "accept"])
def test_the_cells_of_a_mapped_task_are_one_problem(world, which):
    world.deploy(hourly("d", task("m", length=Length("literal", 3)), task("sum", "m")))
    tick(world, 2, fail={"m"})
    assert ids(world) == ["task:d:m"]
    follow(world, which)


@pytest.mark.parametrize("which", ["fix", "accept"])
def test_runs_that_timed_out_are_one_problem(world, which):
    world.deploy(hourly("d", task("a"), task("b", "a"), dagrun_timeout=600))
    tick(world, 2, leave={"a"})
    tick(world, 2.5, leave={"a"})
    tick(world, 3)
    assert ids(world) == ["timeout:d"]
    follow(world, which)


def test_one_round_of_the_fixes_of_why_drains_a_chain(world):
    world.deploy(hourly("d", task("a"), chain("b", "a")))
    tick(world, 4, fail={"a"})
    cells = world.command("dagctl why d")["cells"]
    for fix in {cause["fix"] for cell in cells for cause in cell["root_causes"]}:
        world.command(fix)
    tick(world)
    assert states(world, "d", "b") == ["success"] * 4


def test_accepting_a_failure_does_not_hide_the_chain_that_it_holds(world):
    world.deploy(hourly("d", chain("a")))
    tick(world, 3, fail={"a"})
    assert "still holds 2 cells" in world.command("dagctl holes --accept")["leaves"][0]
    follow(world)
    assert states(world, "d", "a") == ["success"] * 3


def test_an_accepted_failure_is_owed_when_it_fails_again(world):
    world.deploy(hourly("d", task("a")))
    tick(world, 1, fail={"a"})
    follow(world, "accept")
    assert len(settlers(world)) == 1
    world.command("dagctl clear d --only-failed")
    tick(world, fail={"a"})
    assert (ids(world), settlers(world)) == (["task:d:a"], [])


def test_one_clear_raises_one_problem_whose_age_counts_from_then(world):
    world.deploy(hourly("d", task("a"), chain("b", "a"), task("c", "b")))
    tick(world, 4)
    tick(world, 4.5)
    world.command(f"dagctl clear d a {at(0)}")
    tick(world)
    [problem] = problems(world)
    assert problem["since"] == at(4.5)
    follow(world)


@pytest.mark.parametrize("option", ["--repair", "--accept"])
def test_a_problem_can_be_chosen_by_its_id(world, option):
    world.deploy(hourly("d", task("a"), task("b", "a"), task("c")))
    tick(world, 1, fail={"c"})
    world.command("dagctl clear d a latest")
    tick(world)
    assert holes(world, "--problem stale:d:a") == ["stale b@00"]
    world.command(f"dagctl holes --problem stale:d:a {option}")
    tick(world)
    assert ids(world) == ["task:d:c"]


@pytest.mark.parametrize(
    "empty",
    [Outcome("skipped"), Outcome("success", skips=("b",)), Outcome("success", result="[]", length=0)],
    ids=["skip", "branch", "empty mapping"],
)
def test_what_was_left_out_is_owed_once_its_cause_has_run_again(world, empty):
    length = over("a") if empty.length == 0 else None
    world.deploy(hourly("d", task("a"), task("b", "a", length=length), task("c", "b")))
    play(world, 1, a=empty)
    assert ids(world) == []
    world.command("dagctl clear d a latest")
    play(world, a=Outcome("success", result="[1]", length=1))
    assert ids(world) == ["stale:d:a"]
    follow(world)
    assert states(world, "d", "b") == states(world, "d", "c") == ["success"]


def test_only_latest_matters_settles_the_failures_before_a_success(world):
    configure(world, only_latest_matters=("d.ref*",))
    world.deploy(hourly("d", task("refresh"), task("load")))
    tick(world, 1, fail={"refresh", "load"})
    assert ids(world) == ["task:d:load", "task:d:refresh"]
    tick(world, 2)
    tick(world, 3, fail={"refresh"})
    assert holes(world) == ["failed load@00", "failed refresh@02"]
    assert settlers(world)[0].startswith("only_latest_matters")


@pytest.mark.parametrize(("patterns", "left"), [(("d.*",), []), (("d.refresh",), ["task:d:load"])])
def test_only_latest_matters_settles_no_other_task(world, patterns, left):
    configure(world, only_latest_matters=patterns)
    world.deploy(hourly("d", task("refresh"), task("load", "refresh")))
    tick(world, 1, fail={"refresh"})
    tick(world, 2)
    assert ids(world) == left
    if left:
        follow(world)
        assert states(world, "d", "load") == ["success"] * 2


def test_only_latest_matters_does_not_settle_a_failure_with_a_manual_run_from_before_it(world):
    configure(world, only_latest_matters=("d.*",))
    world.deploy(hourly("d", task("refresh")))
    tick(world, 0.5)
    world.command("dagctl trigger d")
    tick(world)
    tick(world, 1, fail={"refresh"})
    assert ids(world) == ["task:d:refresh"]


def test_a_dag_that_left_the_files_is_one_problem_until_it_is_retired(world):
    world.deploy(hourly("d", task("a")))
    tick(world, 2, fail={"a"})
    assert world.command("dagctl retire * --dry-run")["dags"] == []
    remove(world, "d")
    world.command("dagctl retire d --dry-run")
    assert ids(world) == ["gone:d"]
    follow(world, "accept")
    assert settlers(world) == ["a person, who retired its DAG"] * 2


def test_a_dag_that_only_a_person_starts_may_leave(world):
    world.deploy(DagSpec("d", (task("a"),)))
    world.command("dagctl trigger d")
    tick(world)
    remove(world, "d")
    assert ids(world) == []


def test_a_dag_that_paused_itself_is_owed_after_its_failures_are_accepted(world):
    world.deploy(hourly("d", task("a"), max_consecutive_failed_dag_runs=2))
    tick(world, 2, fail={"a"})
    world.command("dagctl holes --accept")
    tick(world, 4)
    assert ids(world) == ["held:unpause:d"]
    follow(world)
    assert states(world, "d", "a")[2:] == ["success"] * 2


def test_a_person_can_take_over_the_pause_of_a_dag_that_paused_itself(world):
    world.deploy(hourly("d", task("a"), max_consecutive_failed_dag_runs=2))
    tick(world, 2, fail={"a"})
    follow(world, "accept")


@pytest.mark.parametrize("trouble", ["failed", "stale"])
def test_a_prune_keeps_what_is_owed_and_its_repair_works(world, trouble):
    world.deploy(hourly("d", task("a"), task("b", "a")))
    tick(world, 2)
    tick(world, 3, fail={"b"} if trouble == "failed" else ())
    if trouble == "stale":
        world.command("dagctl clear d a latest")
    tick(world, 8)
    world.command(f"dagctl db prune --before {at(7)}")
    assert holes(world) == [f"{trouble} b@02"]
    assert len(states(world, "d", "a")) < 8
    follow(world)
    world.command(f"dagctl db prune --before {at(7)}")
    assert len(states(world, "d", "a")) <= 2
    assert ids(world) == []
