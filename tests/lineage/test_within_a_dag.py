"""Tasks that go missing or are renamed, and runs that time out, on the real loop and commands."""

from datetime import timedelta

import pytest

from dagctl.core.lineage.classifier import Classifier
from dagctl.core.model.structure import DagSpec, Length, Schedule
from dagctl.core.model.watch import Watch
from dagctl.protocol.messages import Outcome
from dagctl.scheduler.loop import Loop
from dagctl.store import catalog
from dagctl.store.upkeep import broken_invariants, damage
from tests.core.scene import HOUR, chain, task
from tests.simulation.world import START, World

EXTRACT = task("extract")


class Story(World):
    def new_tick(self):
        self.warnings = []
        self._loop = Loop(
            self.tick_store, self.settings, self.workers, lambda *one: self.warnings.append(one)
        )

    def file(self, *tasks, dag_id="d", **fields):
        schedule = Schedule("cron_windows", ("@hourly",))
        self.deploy(DagSpec(dag_id, tasks, schedule, start_date=START, catchup=True, **fields))

    def delete_file(self, dag_id):
        with self.store.write():
            catalog.set_absent(self.store, self.view().dags[dag_id], "it is gone", self.time, gone=True)

    def tick(self, hours=0, fail="", hang=""):
        """Returns the tries that ran, as `task@hour`. Those named in `fail` fail, and in `hang` go on."""
        self.time += hours * HOUR
        self.loop()
        ran = []
        while self.workers.sent:
            token = self.workers.sent[0]
            if one := self.start(token):
                ran.append(f"{one.task_id}@{one.run.logical_date.hour}")
                if ran[-1] not in hang.split():
                    self.end(token, Outcome("failed" if ran[-1] in fail.split() else "success"))
        return ran

    def do(self, words):
        return self.command(f"dagctl {words}")

    def holes(self):
        found = self.do("holes")["holes"]
        return [f"{one['kind']} {one['task_id']}@{int(one['logical_date'][11:13])}" for one in found]

    def states(self, task_id):
        return self.store.column("SELECT state FROM cell WHERE task_id = ? ORDER BY logical_date", task_id)

    def run_states(self):
        return self.store.column("SELECT state FROM run ORDER BY logical_date")


@pytest.fixture
def story(tmp_path):
    made = Story(tmp_path, workers=8)
    yield made
    assert broken_invariants(made.store) == damage(made.store) == []
    made.close()


@pytest.fixture
def held(story):
    """The total of 01:00 has failed, and that of 02:00 waits for it."""
    story.file(EXTRACT, chain("total", "extract"))
    story.tick(3, fail="total@1")
    return story


@pytest.mark.parametrize("printed", [True, False])
def test_a_chain_that_was_missing_stays_held_and_is_repaired_in_order(held, printed):
    held.file(EXTRACT)
    held.tick(1)
    held.file(EXTRACT, chain("total", "extract"))
    assert held.tick(1) == ["extract@4"]
    assert held.holes() == ["failed total@1", "dropped total@2", "dropped total@3"]
    for command in held.do("holes")["repair"] if printed else ["dagctl holes --repair"]:
        held.command(command)
    assert held.tick() == ["total@1", "total@2", "total@3", "total@4"]
    assert held.holes() == []


@pytest.mark.parametrize("printed", [True, False])
def test_what_ran_without_a_missing_task_is_redone_after_it(story, printed):
    whole = EXTRACT, task("report", "extract")
    story.file(*whole)
    story.tick(1)
    story.file(task("report"))
    story.tick(1)
    story.file(*whole, task("new"))
    story.tick(1)
    assert story.holes() == ["dropped extract@1"]
    for command in story.do("holes")["repair"] if printed else ["dagctl holes --repair"]:
        story.command(command)
    assert [one for one in story.tick() if one != "new@1"] == ["extract@1", "report@1"]
    assert story.holes() == []


@pytest.fixture
def queued(story):
    """The report of 01:00 is stale, and the extract of 00:00 is cleared but has not started."""
    for dag_id in ("d", "other"):
        story.file(EXTRACT, task("report", "extract"), dag_id=dag_id, max_active_runs=1)
    story.tick(2)
    story.do("clear d extract 2026-01-01T01:00")
    story.tick()
    story.do("clear d extract 2026-01-01T00:00")
    assert story.holes() == ["stale report@1"]
    return story


@pytest.mark.parametrize("printed", [True, False])
def test_a_repair_follows_a_cleared_cell_that_has_yet_to_start(queued, printed):
    for command in queued.do("holes")["repair"] if printed else ["dagctl holes --repair"]:
        queued.command(command)
    assert queued.tick() == ["extract@0", "report@0", "report@1"]
    assert queued.holes() == []


@pytest.mark.parametrize("words", ["d --from 2026-01-01T01:00", "other"])
def test_a_repair_does_not_follow_a_cleared_cell_beyond_what_was_chosen(queued, words):
    queued.do(f"holes {words} --repair")
    assert "report@0" not in queued.tick()
    assert "stale report@0" in queued.holes()


def test_with_no_holes_a_repair_leaves_a_cleared_cell_alone(queued):
    queued.do("holes --accept")
    assert queued.do("holes --repair")["cells"] == []


def test_accepting_a_dropped_hole_settles_that_task_alone(story):
    story.file(EXTRACT, task("a"), task("b"))
    story.file(EXTRACT)
    story.tick(1)
    story.file(EXTRACT, task("a"), task("b"))
    story.do("holes d a --accept")
    assert story.holes() == ["dropped b@0"]


def test_each_held_cell_is_overtaken_by_the_first_mark_after_it(story):
    story.file(chain("total"))
    story.tick(7, fail="total@0")
    for hour in (2, 5):
        story.do(f"mark success d total {START + hour * HOUR:%FT%R}")
    view = story.view()
    holes = Classifier(view, story.time).holes(view.dags["d"])
    passed = {hole.date.hour: hole.overtaker.run.date.hour for hole in holes if hole.kind == "overtaken"}
    assert passed == {0: 2, 1: 2, 3: 5, 4: 5}


def test_a_mapping_that_shrank_is_no_hole(story):
    story.file(EXTRACT, task("each", "extract", length=Length("literal", 3)))
    story.tick(1, fail="extract@0")
    story.file(EXTRACT, task("each", "extract", length=Length("literal", 2)))
    story.do("clear d --only-failed")
    story.tick()
    assert (sorted(story.states("each")), story.holes()) == (["removed", "success", "success"], [])


def test_a_chain_that_leaves_with_work_undone_is_warned_of_once_and_can_be_accepted(held):
    held.file(EXTRACT)
    assert held.holes() == ["failed total@1", "overtaken total@2"]
    assert held.do("holes")["repair"] == []
    held.tick()
    held.file(EXTRACT, task("other"))
    held.tick()
    held.do("holes d total --accept")
    assert [fix.render() for _, fix in held.warnings] == ["dagctl rename d total NEW_TASK"]
    assert held.holes() == []


@pytest.mark.parametrize("seen", [True, False])
def test_a_renamed_chain_is_still_held_by_its_failure(held, seen):
    held.file(EXTRACT, chain("sum", "extract"))
    if seen:
        held.do("pause d")
        held.tick()
    [rename] = held.do("holes")["renames"]
    assert held.command(f"{rename} --dry-run")["cells"] and held.states("total")
    held.command(rename)
    held.do("unpause d")
    assert held.tick() == []
    assert (held.states("sum"), held.states("total")) == (["success", "failed", "none"], [])
    held.do("clear d --only-failed")
    assert (held.tick(), held.holes()) == (["sum@1", "sum@2"], [])


def test_renaming_after_the_new_chain_has_run_shows_the_failure_that_it_passed(held):
    held.file(EXTRACT, chain("sum", "extract"))
    assert held.tick() == ["sum@2"]
    held.do("rename d total sum")
    assert held.holes() == ["overtaken sum@1"]
    held.do("holes --repair")
    assert held.tick() == ["sum@1", "sum@2"]


def test_rename_refuses_and_changes_nothing(held):
    def refuses(words):
        before = list(held.store.db.conn.iterdump())
        return held.do(f"rename {words}") is None and list(held.store.db.conn.iterdump()) == before

    assert (
        refuses("d total extract") and refuses("d total") and refuses("d a b --to e") and refuses("d --to d")
    )
    held.file(EXTRACT, chain("sum", "extract"))
    assert refuses("d total nothing") and refuses("d nothing sum") and refuses("d total extract")
    held.tick(hang="sum@2")
    assert refuses("d total sum")
    held.end(next(iter(held.workers.running)), Outcome("success"))
    held.file(EXTRACT, dag_id="e")
    assert refuses("d --to e")
    held.delete_file("d")
    held.tick()
    assert refuses("d --to e")


@pytest.mark.parametrize("seen", [True, False])
def test_a_renamed_dag_goes_on_where_it_was(held, seen):
    held.do("pause d")
    held.do("unpause d")
    held.file(EXTRACT, chain("total", "extract"), dag_id="e")
    held.delete_file("d")
    if seen:
        held.do("backfill e --from 2026-01-01T00:00 --to 2026-01-01T01:00")
    assert held.do("rename d --to e --dry-run")["runs"] == 3
    assert held.do("rename d --to e")["discarded"] == (4 if seen else 0)
    for table in held.store.db.tables:
        assert "dag_id" not in table.columns_dict or not table.count_where("dag_id = 'd'")
    assert len(held.do("events e")["pauses"]) == 2
    assert held.tick(1) == ["extract@3"]
    held.do("clear e --only-failed")
    assert held.tick() == ["total@1", "total@2", "total@3"]


def rename(story, what, tasks_named):
    """Renames the task `old` to `new`, or the DAG `d` to `e`. Returns the DAG's id and the task's."""
    if what == "task":
        story.file(*tasks_named("new"))
        story.do("rename d old new")
        return "d", "new"
    story.file(*tasks_named("old"), dag_id="e")
    story.delete_file("d")
    story.do("rename d --to e")
    return "e", "old"


@pytest.mark.parametrize("what", ["task", "dag"])
def test_an_accepted_hole_stays_accepted_after_a_rename(story, what):
    story.file(task("old"))
    story.tick(2, fail="old@0 old@1")
    story.do("holes d --to 2026-01-01T00:00 --accept")
    dag_id, task_id = rename(story, what, lambda name: [task(name)])
    assert story.holes() == [f"failed {task_id}@1"]
    assert [(one["dag_id"], one["task_id"]) for one in story.do("holes")["accepted"]] == [(dag_id, task_id)]


def test_a_branch_still_skips_a_renamed_task(story):
    def tasks(name):
        return [task("branch"), task(name, "branch"), task("older", "branch")]

    story.file(*tasks("old"))
    story.tick(1, hang="branch@0")
    story.end(next(iter(story.workers.running)), Outcome("success", skips=("old", "older")))
    rename(story, "task", tasks)
    assert len(story.do("clear d '[no]*' latest")["cells"]) == 2
    assert (story.tick(), story.states("new"), story.states("older")) == ([], ["skipped"], ["skipped"])


@pytest.mark.parametrize("what", ["task", "dag"])
def test_a_sensor_wakes_when_the_renamed_cell_that_it_watches_ends(story, what):
    story.file(task("old"))
    story.file(task("wait"), dag_id="reader")
    story.tick(1, fail="old@0", hang="wait@0")
    watch = Watch("its source", "d", ("old",), (START,), ends_on=("success",))
    waiting = Outcome("reschedule", again_at=story.time + HOUR / 2, watch=watch)
    story.end(next(iter(story.workers.running)), waiting)
    dag_id, task_id = rename(story, what, lambda name: [task(name)])
    assert story.tick() == []
    story.do(f"clear {dag_id} --only-failed")
    assert story.tick() == [f"{task_id}@0", "wait@0"]


@pytest.fixture
def timed_out(story):
    story.file(task("a"), task("b"), task("join", "a b"), dagrun_timeout=60)
    story.tick(1, hang="a@0 b@0")
    story.time += timedelta(minutes=2)
    story.loop()
    for token in list(story.workers.running):
        story.end(token, None)
    assert story.holes() == ["dropped a@0", "dropped b@0", "dropped join@0"]
    return story


@pytest.mark.parametrize(
    "words",
    [
        "clear d a latest",
        "clear d --run latest --only-failed",
        "clear d --from 2026-01-01 --only-failed",
        "clear '*' --only-failed",
        "holes --repair",
    ],
)
def test_a_run_that_timed_out_is_taken_up_as_a_whole(timed_out, words):
    timed_out.do(words)
    assert timed_out.tick() == ["a@0", "b@0", "join@0"]
    assert (timed_out.run_states(), timed_out.holes()) == (["success"], [])


def test_a_run_stays_failed_while_a_cell_that_timed_out_is_left(timed_out):
    timed_out.do("mark success d a latest")
    assert (timed_out.tick(), timed_out.run_states()) == ([], ["failed"])
    timed_out.do("clear d b latest")
    assert (timed_out.tick(), timed_out.run_states()) == (["b@0", "join@0"], ["success"])


def test_only_failed_takes_a_wildcard_for_the_dag(story):
    for dag_id, task_id in [("x1", "a"), ("x2", "b"), ("y", "a")]:
        story.file(task(task_id), dag_id=dag_id)
    story.tick(1, fail="a@0 b@0")

    def cleared(words):
        return [cell["dag_id"] for cell in story.do(f"clear {words} --only-failed --dry-run")["cells"]]

    assert (cleared("'x*'"), cleared("'*' a"), cleared("'z*'")) == (["x1", "x2"], ["x1", "y"], [])
    assert story.do("clear '*' --all-runs") is story.do("clear '*' typo --only-failed") is None


def test_only_failed_takes_tags_and_owners(story):
    for dag_id, tag, owner in [("x1", "eu", "ann"), ("x2", "us", "ann"), ("y", "eu", "bob")]:
        story.file(task("a"), dag_id=dag_id, tags=(tag,), owners=(owner,))
    story.tick(1, fail="a@0")

    def cleared(words):
        return [cell["dag_id"] for cell in story.do(f"clear {words} --only-failed --dry-run")["cells"]]

    assert (cleared("'*' --tag eu"), cleared("'*' --owner ann")) == (["x1", "y"], ["x1", "x2"])
    assert (cleared("'x*' --tag eu"), cleared("x2 --tag eu")) == (["x1"], [])
    assert story.do("clear x1 --tag eu --all-runs") is story.do("clear typo --tag eu --only-failed") is None
