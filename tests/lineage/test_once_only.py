"""Which commands may run a once-only cell again, and what a preview says of the runs that it starts."""

import sqlite3
from contextlib import closing

import pytest

from dagctl.core.model.structure import AssetCondition, DagSpec, Length
from dagctl.protocol.messages import Outcome
from tests.alerts.playing import hourly, problems, tick
from tests.core.scene import task
from tests.lineage.person import UPDATE, at, configure, holes, play, states

WELL, BADLY = Outcome("success"), Outcome("failed")


def tries(world, task_id):
    return world.store.value("SELECT sum(try_number) FROM cell WHERE task_id = ?", task_id)


@pytest.fixture(params=["never_redo", "operator"])
def billing(world, request):
    if request.param == "never_redo":
        configure(world, never_redo=("d.pay",))
    pay = task("pay", "total", sends_message=request.param == "operator")
    world.deploy(hourly("d", task("total"), pay, task("file", "pay")))
    return world


@pytest.mark.parametrize(
    ("words", "times"),
    [
        ("clear d pay latest", 2),
        ("clear d pay latest --across-dags", 2),
        ("clear d total latest --downstream", 2),
        ("clear d file latest --upstream", 2),
        ("clear d total latest --downstream --across-dags", 1),
        ("clear d total latest --across-dags", 1),
        ("clear d 'p*' latest", 1),
        ("clear d --run latest", 1),
        ("clear d --all-runs", 1),
        (f"backfill d --from {at(0)} --to {at(0)} --reprocess completed", 1),
    ],
)
def test_only_a_clear_that_asks_for_it_runs_it_again(billing, words, times):
    tick(billing, 1)
    said = billing.command(f"dagctl {words}")
    tick(billing)
    assert tries(billing, "pay") == times
    assert any("once-only" in sentence for sentence in said["leaves"]) == (times == 1)


def test_what_a_repair_leaves_stays_owed_with_its_two_commands(billing):
    tick(billing, 2)
    billing.command("dagctl clear d total --all-runs")
    tick(billing)
    for _ in range(2):
        billing.command("dagctl holes --repair")
        tick(billing)
    assert (tries(billing, "pay"), tries(billing, "file")) == (2, 4)
    found = billing.command("dagctl holes")
    assert ([hole["repairable"] for hole in found["holes"]], found["repair"]) == ([False, False], [])
    [problem], (first, second) = problems(billing), found["choices"]
    assert problem["fix"] is None and problem["message"].endswith(first["do"])
    billing.command(first["do"])
    billing.command(second["accept"])
    tick(billing)
    assert (tries(billing, "pay"), holes(billing)) == (3, ["stale file@00"])


def test_its_failure_has_no_fix_and_no_other_change_takes_it_along(billing):
    play(billing, 1, pay=BADLY)
    [cause] = billing.command("dagctl why d pay latest")["cells"][0]["root_causes"]
    assert cause["fix"] is None and "Check what it has done" in cause["message"]
    assert [problem["fix"] for problem in problems(billing)] == [None]
    for words in ("clear d --only-failed", "holes --repair", "mark skipped d total latest"):
        billing.command(f"dagctl {words}")
        tick(billing)
    assert tries(billing, "pay") == 1
    billing.command(cause["message"].splitlines()[-1])
    assert states(billing, "d", "pay") == ["none"]


def test_a_repair_runs_one_that_has_never_started(billing):
    play(billing, 1, total=BADLY)
    billing.command("dagctl holes --repair")
    tick(billing)
    assert (tries(billing, "pay"), problems(billing)) == (1, [])


def test_the_fix_of_a_failure_spares_its_setup(world):
    world.deploy(hourly("d", task("open", is_setup=True, sends_message=True), task("work", "open")))
    play(world, 1, work=BADLY)
    world.command(problems(world)[0]["fix"])
    tick(world)
    assert (tries(world, "open"), states(world, "d", "work")) == (1, ["success"])


def test_a_teardown_that_is_spared_is_owed_once_its_setup_has_run_again(world):
    close = task("close", "open work", is_teardown=True, trigger_rule="all_done", sends_message=True)
    world.deploy(hourly("d", task("open", is_setup=True), task("work", "open"), close))
    play(world, 1, work=BADLY)
    world.command(problems(world)[0]["fix"])
    tick(world)
    assert (tries(world, "open"), tries(world, "close"), holes(world)) == (2, 1, ["stale close@00"])
    world.command(world.command("dagctl holes")["choices"][0]["do"])
    tick(world)
    assert (tries(world, "close"), problems(world)) == (2, [])


def test_a_fix_does_not_repeat_a_task_that_is_no_longer_mapped(world):
    configure(world, never_redo=("d.pay",))
    world.deploy(hourly("d", task("pay", length=Length("literal", 2)), task("side")))
    play(world, 1, side=BADLY)
    world.deploy(hourly("d", task("pay"), task("side")))
    world.command(problems(world)[0]["fix"])
    tick(world)
    [problem] = problems(world)
    assert (tries(world, "pay"), problem["fix"]) == (2, None) and "as a mapped task" in problem["message"]


@pytest.mark.parametrize("others", [(), (task("draw"),)])
def test_a_repair_starts_no_second_asset_run_that_would_send_again(world, others):
    world.deploy(hourly("maker", task("read"), task("make", "read", outlets=(("rows", "rows"),))))
    world.deploy(
        DagSpec("user", (*others, task("mail", sends_message=True)), assets=AssetCondition("asset", "rows"))
    )
    play(world, 1, make=UPDATE)
    world.command("dagctl clear maker read latest")
    tick(world)
    assert world.command("dagctl holes --repair")["starts"] == []
    play(world, make=UPDATE)
    assert (tries(world, "mail"), states(world, "user", "mail")) == (1, ["success"])
    assert [(hole["kind"], hole["task_id"]) for hole in world.command("dagctl holes")["holes"]] == [
        ("stale", "mail")
    ]
    play(world, 2, make=UPDATE)
    assert tries(world, "mail") == 2


@pytest.mark.parametrize("fails", ["read", "make"])
def test_the_fix_of_a_repair_that_failed_starts_no_second_asset_run(world, fails):
    world.deploy(hourly("maker", task("read"), task("make", "read", outlets=(("rows", "rows"),))))
    world.deploy(DagSpec("user", (task("mail", sends_message=True),), assets=AssetCondition("asset", "rows")))
    play(world, 1, make=UPDATE)
    world.command("dagctl clear maker read latest --across-dags")
    play(world, **{fails: BADLY})
    world.command(problems(world)[0]["fix"])
    play(world, make=UPDATE)
    assert (tries(world, "mail"), states(world, "maker", "make")) == (1, ["success"])


def test_a_preview_counts_the_runs_that_it_starts_in_other_dags(world):
    world.deploy(hourly("maker", task("make", outlets=(("rows", "rows"),))))
    rows, rates = AssetCondition("asset", "rows"), AssetCondition("asset", "rates")
    world.deploy(DagSpec("user", (task("use", triggers="last"),), assets=rows))
    world.deploy(DagSpec("both", (task("use"),), assets=AssetCondition("all", of=(rows, rates))))
    world.deploy(DagSpec("last", (task("end"),)))
    play(world, 1, make=UPDATE)

    def starts(words):
        return {one["dag_id"]: one["runs"] for one in world.command(f"dagctl {words} --dry-run")["starts"]}

    assert starts(f"backfill maker --from {at(-5)} --to {at(-1)}") == {"user": 5, "last": 5}
    assert starts(f"backfill maker --from {at(-5)} --to {at(-1)} --mark-success") == {}
    assert starts("clear maker make latest --across-dags") == {"user": 1, "last": 1}


@pytest.mark.parametrize("covered", ["d.pay", "d.shop.pay"])
@pytest.mark.parametrize(("choice", "times"), [("rename d pay shop.pay", 1), ("clear d shop.pay latest", 2)])
def test_a_fix_does_not_repeat_a_cell_under_its_new_id(world, covered, choice, times):
    configure(world, never_redo=(covered,))
    world.deploy(hourly("d", task("pay"), task("side"), task("after", "side")))
    play(world, 1, side=BADLY)
    world.deploy(hourly("d", task("shop.pay"), task("side"), task("after", "side")))
    world.command(problems(world)[0]["fix"])
    tick(world)
    [problem] = problems(world)
    assert (problem["fix"], tries(world, "shop.pay"), tries(world, "after")) == (None, 0, 1)
    assert "dagctl rename d pay shop.pay" in problem["message"]
    configure(world, never_redo=("*.*pay",))
    world.command(f"dagctl {choice}")
    tick(world)
    assert ((tries(world, "pay") or 0) + tries(world, "shop.pay"), problems(world)) == (times, [])


def test_a_rename_frees_the_new_task_that_was_not_the_one(world):
    world.deploy(hourly("d", task("mail", sends_message=True), task("side")))
    play(world, 1, side=BADLY)
    configure(world, never_redo=("d.*mail",))
    world.deploy(hourly("d", task("send_mail"), task("side"), task("new")))
    world.command("dagctl holes --repair")
    tick(world)
    assert len(problems(world)) == 2
    world.command("dagctl rename d mail send_mail")
    tick(world)
    assert (tries(world, "send_mail"), tries(world, "new"), problems(world)) == (1, 1, [])


def test_rename_refuses_until_never_redo_covers_the_new_id(world):
    configure(world, never_redo=("d.pay",))
    world.deploy(hourly("d", task("pay")))
    tick(world, 1)
    world.deploy(hourly("d", task("charge")))
    assert world.command("dagctl rename d pay charge") is None
    configure(world, never_redo=("d.pay", "d.charge"))
    assert world.command("dagctl rename d pay charge")["cells"] == 1


@pytest.mark.slow
def test_history_that_nobody_watched_is_once_only_once_its_task_is_seen_to_be(project):
    project.dag("""
        from airflow.sdk import Variable
        with DAG("d", schedule="@daily", start_date=START, catchup=True):
            @task
            def move(ds=None):
                note(ds)
                if flag("watched"): Variable.set("at", Variable.get("at", "") + ds)
            task(print, task_id="load")() >> move()
    """)
    project.tick("2026-01-02")
    # Tries from Airflow and from earlier releases have no version.
    with closing(sqlite3.connect(project.home / "dagctl.db")) as db, db:
        db.execute("UPDATE try SET version = NULL")
    project.set("watched")
    project.tick("2026-01-03")
    project.run("clear", "d", "load", "2026-01-01", "--across-dags", "--tick")
    assert project.notes() == ["2026-01-01", "2026-01-02"]
