"""A value arrives as it was sent, or its sender fails: in the Airflow runtime."""

import json

import pytest

from dagctl.sdk.running import xcom_json
from tests.sdk.values import journeys

pytestmark = pytest.mark.integration


@pytest.fixture
def forced(project):
    project.env["DAGCTL_RUNTIME"] = "airflow"
    return project


def test_xcoms_conf_variables_and_extras_arrive_and_are_printed_exactly(forced):
    journeys.values_arrive(forced)


def test_a_value_that_would_change_fails_its_sender(forced):
    journeys.senders_fail(forced)


def test_an_output_draws_its_edge_and_a_key_alone_finds_its_xcom(forced):
    journeys.outputs_draw_edges_and_keys_are_found(forced)


def test_what_airflow_itself_serialized_is_read(forced):
    forced.dag("""
        import json, pendulum, uuid, zoneinfo
        from decimal import Decimal
        from airflow.sdk.serde import serialize
        VALUES = [
            START.replace(tzinfo=zoneinfo.ZoneInfo("Asia/Tokyo")), START, START.date(), timedelta(hours=1.5),
            pendulum.datetime(2026, 7, 1, tz="Europe/Paris"), pendulum.parse("2026-01-01T00:00+02:00"),
            pendulum.date(2026, 1, 2), pendulum.timezone("Europe/Paris"), zoneinfo.ZoneInfo("UTC"),
            Decimal("1.5"), uuid.UUID(int=1), (1, {2}, frozenset({3})),
        ]
        with DAG("d", schedule="@once", start_date=START):
            task(lambda: note(json.dumps([serialize(VALUES), repr(VALUES)])), task_id="write")()
    """)
    forced.tick()
    stored, expected = json.loads(forced.notes()[0])
    assert repr(xcom_json.loads(json.dumps(stored))) == expected
