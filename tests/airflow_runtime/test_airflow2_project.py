"""An Airflow 2 project gives, with no edit, what it gave on Airflow 2.11's own scheduler."""

import json
import shutil
from contextlib import closing
from pathlib import Path

import pytest

from tests.airflow_runtime.airflow2_project.surroundings import BAD_DAY, Surroundings

pytestmark = pytest.mark.integration
SOURCE = Path(__file__).with_name("airflow2_project")


def without_log_links(outcome):
    """Airflow's link leads to its web server, which dagctl does not have."""
    alerts = [
        alert | {"text": [line for line in alert["text"] if not line.startswith("*Log*")]}
        for alert in outcome["alerts"]
    ]
    return outcome | {"alerts": alerts}


def test_the_tables_alerts_and_states_are_those_of_airflow_2(project):
    shutil.copytree(SOURCE / "dags", project.folder / "dags", dirs_exist_ok=True)
    with closing(Surroundings()) as world:
        project.env |= world.env

        def outcome():
            project.tick(None, "--wait")
            return without_log_links({"states": project.rows("shop_orders"), **world.seen()})

        assert not any(file["errors"] + file["warnings"] for file in project.json("check")["files"])
        broken = outcome()
        (alert,) = world.seen()["alerts"]
        assert "fetch_orders" in alert["text"][-1]
        world.mend()
        project.run("clear", "shop_orders", "fetch_orders", f"scheduled__{BAD_DAY}T03:00:00+00:00")
        mended = outcome()
    recorded = json.loads((SOURCE / "recorded.json").read_text())
    assert broken == without_log_links(recorded["broken"])
    assert mended == without_log_links(recorded["mended"])
