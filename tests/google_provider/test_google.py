"""Executes the Google provider's restored classes against mocked hooks."""

import pytest

pytestmark = pytest.mark.integration

# The checks run at the top of a DAG file, since only a runtime's process has the restored classes.
CHECKS = """
from unittest.mock import MagicMock, patch
from airflow.contrib.operators.bigquery_operator import BigQueryOperator
from airflow.providers.google.cloud.hooks.bigquery import BigQueryHook
from airflow.providers.google.cloud.operators import pubsub
from airflow.providers.google.cloud.operators.bigquery import BigQueryExecuteQueryOperator
from airflow.providers.google.cloud.sensors import bigquery, gcs
from airflow.providers.google.cloud.transfers import gcs_to_local
from dagctl.runtimes.airflow.legacy import bigquery_operators

assert issubclass(BigQueryOperator, BigQueryExecuteQueryOperator)
assert BigQueryOperator.template_fields == (
    "sql", "destination_dataset_table", "labels", "query_params", "impersonation_chain"
)

with patch.object(bigquery_operators, "BigQueryHook", autospec=True) as Hook:
    hook = Hook.return_value
    hook.project_id = "home"
    hook.split_tablename.side_effect = lambda *args: BigQueryHook.split_tablename(hook, *args)
    hook.insert_job.return_value.job_id = "job"
    query = BigQueryOperator(
        task_id="query", sql="SELECT 1", destination_dataset_table="sales.days$20260101",
        use_legacy_sql=False, write_disposition="WRITE_TRUNCATE", bigquery_conn_id="old",
        labels={"team": "a"},
    )
    assert query.execute({}) == "job"
    assert Hook.call_args.kwargs["gcp_conn_id"] == "old"
    assert hook.insert_job.call_args.kwargs["configuration"] == {
        "labels": {"team": "a"},
        "query": {
            "query": "SELECT 1", "priority": "INTERACTIVE", "useLegacySql": False, "allowLargeResults": False,
            "createDisposition": "CREATE_IF_NEEDED", "writeDisposition": "WRITE_TRUNCATE",
            "destinationTable": {"projectId": "home", "datasetId": "sales", "tableId": "days$20260101"},
            "timePartitioning": {"type": "DAY"},
        },
    }
    hook.insert_job.return_value.result.assert_called_once()
    assert BigQueryOperator(task_id="two", sql=["SELECT 1", "SELECT 2"]).execute({}) == ["job", "job"]

table = {"project_id": "p", "dataset_id": "d", "table_id": "t"}
with patch.object(bigquery, "BigQueryHook") as Hook:
    bigquery.BigQueryTableExistenceAsyncSensor(task_id="table", **table).execute(MagicMock())
    Hook.return_value.table_exists.assert_called_once_with(**table)
    sensor = bigquery.BigQueryTableExistencePartitionAsyncSensor(task_id="part", partition_id="1", **table)
    sensor.execute(MagicMock())
    Hook.return_value.table_partition_exists.assert_called_once_with(partition_id="1", **table)

with patch.object(gcs, "GCSHook") as Hook:
    sensor = gcs.GCSObjectExistenceAsyncSensor(task_id="file", bucket="b", object="o", delegate_to=None)
    sensor.execute(MagicMock())
    assert Hook.return_value.exists.call_args.args[:2] == ("b", "o")

with patch.object(gcs_to_local, "GCSHook") as Hook:
    gcs_to_local.GCSToLocalFilesystemOperator(task_id="get", bucket="b", object="o", filename="f").execute({})
    Hook.return_value.download.assert_called_once_with(bucket_name="b", object_name="o", filename="f")

with patch.object(pubsub, "PubSubHook") as Hook, patch.object(pubsub, "PubSubSubscriptionLink"):
    policy = {"minimum_backoff": "10s"}
    subscribe = pubsub.PubSubCreateSubscriptionOperator(
        task_id="sub", project_id="p", topic="t", retry_policy=policy
    )
    subscribe.execute(MagicMock())
    assert Hook.return_value.create_subscription.call_args.kwargs["retry_policy"] == policy

from airflow.providers.google.cloud.operators import bigquery as tables
from dagctl.runtimes.airflow.legacy import bigquery_tables

with (
    patch.object(tables, "BigQueryHook") as Hook,
    patch.object(bigquery_tables, "BigQueryHook", Hook),
    patch.object(tables, "BigQueryTableLink"),
):
    create, fields = Hook.return_value.create_table, [{"name": "n", "type": "INTEGER"}]
    tables.BigQueryCreateEmptyTableOperator(task_id="empty", schema_fields=fields, **table).execute({})
    assert create.call_args.kwargs["table_resource"] == {"schema": {"fields": fields}}
    resource = {"tableReference": {"projectId": "p", "datasetId": "d", "tableId": "t"}}
    tables.BigQueryCreateExternalTableOperator(task_id="whole", table_resource=resource).execute({})
    assert create.call_args.kwargs.items() >= {**table, "exists_ok": True}.items()
    Hook.return_value.split_tablename.return_value = "p", "d", "t"
    tables.BigQueryCreateExternalTableOperator(
        task_id="parts", bucket="b", source_objects=["o"], destination_project_dataset_table="d.t"
    ).execute({})
    source = create.call_args.kwargs["table_resource"]["externalDataConfiguration"]
    assert (source["sourceUris"], source["sourceFormat"]) == (["gs://b/o"], "CSV")

dag = DAG("d", schedule=None)
"""


def test_each_class_asks_its_hook_for_what_it_used_to(project):
    project.dag(CHECKS)
    [file] = project.json("check")["files"]
    assert (file["errors"], file["runtime"]) == ([], "airflow")
