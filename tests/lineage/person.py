"""What a person sees and types, in a world that is played in one process."""

from msgspec.structs import replace

from dagctl.core.model.structure import AssetCondition, DagSpec
from dagctl.protocol.messages import AssetUpdate, Outcome
from dagctl.store import catalog
from tests.alerts.playing import hourly, problems, tick
from tests.core.scene import HOUR, task
from tests.simulation.world import START

UPDATE = Outcome("success", assets=(AssetUpdate("rows", "rows"),))


def at(hour):
    return (START + hour * HOUR).isoformat()


def without_catchup(dag_id, *tasks, **more):
    return replace(hourly(dag_id, *tasks, **more), catchup=False)


def deploy_producer_and_consumer(world):
    world.deploy(hourly("maker", task("make", outlets=(("rows", "rows"),))))
    world.deploy(DagSpec("user", (task("use"),), assets=AssetCondition("asset", "rows")))


def play(world, hour=None, **outcomes):
    """Ticks, ending each task's tries as given. Returns the ids of those tasks as they ran."""
    ran = []
    tick(world, hour, leave=outcomes)
    while running := dict(world.workers.running):
        for token, one in running.items():
            ran.append(one.task_id)
            world.end(token, outcomes[one.task_id])
        tick(world, leave=outcomes)
    return ran


def remove(world, dag_id):
    with world.store.write():
        dag = world.view().dags[dag_id]
        catalog.set_absent(world.store, dag, "no file declares it", world.time, gone=True)


def configure(world, **settings):
    world.settings = replace(world.settings, **settings)


def ids(world):
    return [problem["id"] for problem in problems(world)]


def holes(world, words="", key="holes"):
    found = world.command(f"dagctl holes {words}")[key]
    return [f"{one['kind']} {one['task_id'] or one['dag_id']}@{one['logical_date'][11:13]}" for one in found]


def settlers(world):
    return [one["settled_by"] for one in world.command("dagctl holes --all")["settled"]]


def states(world, dag_id, task_id):
    runs = world.command(f"dagctl grid {dag_id} --all-runs")["dags"][0]["runs"]
    return [cell["state"] for run in runs for cell in run["cells"] if cell["task_id"] == task_id]


def follow(world, which="fix", **outcomes):
    """Pastes one round of what `status` prints, and ticks. Nothing may be left."""
    found = problems(world)
    assert found
    for problem in found:
        assert problem[which], problem
        assert world.command(problem[which]) is not None, problem
    play(world, **outcomes)
    assert problems(world) == [], (found, problems(world))
    assert holes(world) == []
