from airflow.sdk import DAG, Asset, Metadata, task
from casekit import note

A, B, C = Asset("a"), Asset("b"), Asset("c")

for each in (A, B, C):
    with DAG(f"write_{each.name}", schedule=None):

        @task(outlets=[each])
        def write(run_id=None, outlets=None):
            yield Metadata(outlets[0], {"run": run_id})

        write()

with DAG("read", schedule=A & (B | C)):

    @task(inlets=[A])
    def read(inlet_events=None, triggering_asset_events=None):
        note("started by", sorted(asset.name for asset in triggering_asset_events))
        note("history of a", [event.extra for event in inlet_events[A]])

    read()
