"""The engine that every test run shares."""

from msgspec.structs import replace

from dagctl.core.model.structure import DagSpec, TaskSpec
from dagctl.core.settings import Settings
from dagctl.store import state_stores
from dagctl.store.scratch import scratch_store
from dagctl.system.clock import Clock
from dagctl.testing.engine import Engine


def test_a_dag_loses_only_what_would_hold_its_run():
    spec = DagSpec("d", (TaskSpec("t", retries=2, pool="db"),), tags=("etl",), dagrun_timeout=1)
    with scratch_store() as store:
        engine = Engine(store, Settings(dags="", home=""), Clock(), "")
        engine.deploy(spec)
        deployed = engine.ledger().view.dags["d"].spec
    assert (deployed.tags, deployed.dagrun_timeout) == (("etl",), None)
    assert deployed.tasks == (replace(TaskSpec("t", retries=2), retry_delay=0),)


def test_writing_one_key_of_an_assets_state_hides_no_other():
    with scratch_store() as real, scratch_store() as scratch:
        with real.write():
            state_stores.put(real, "orders", "cursor", "7")
        scratch.copy_values(real)
        with scratch.write():
            state_stores.put(scratch, "orders", "rows", "1")
        assert state_stores.get(scratch, "orders", "cursor") == "7"
        assert state_stores.get(real, "orders", "rows") is None
