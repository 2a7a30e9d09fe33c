"""The old arguments and methods of the Google provider."""

from inspect import signature
from typing import Any

from airflow.sdk import BaseHook, BaseOperator, RetryPolicy

from dagctl.runtimes.airflow.legacy.arguments import accept, accept_in_method, accepting, refusing
from dagctl.sdk.authoring.old_arguments import Arguments, Refused, Renamed, Rewritten, Rules, Unused

_DELEGATE_TO: Rules = {"delegate_to": Refused("Pass impersonation_chain.")}
BIGQUERY: Rules = {"bigquery_conn_id": Renamed("gcp_conn_id"), **_DELEGATE_TO}
_SYNC: Rules = {"sync": Unused()}
# The Google Ads API now fixes the size of a page, and the hook returns all pages as it always did.
_PAGE_SIZE: Rules = {"page_size": Unused()}


def _delegate_to(module: Any) -> None:
    for cls in list(vars(module).values()):
        own = isinstance(cls, type) and cls.__module__ == module.__name__ and "__init__" in vars(cls)
        if not own or not issubclass(cls, (BaseOperator, BaseHook)):
            continue
        if "delegate_to" not in signature(cls.__init__).parameters:
            accept(cls, _DELEGATE_TO)


def _ads_hook(module: Any) -> None:
    for method in ("search", "search_proto_plus"):
        accept_in_method(module.GoogleAdsHook, method, _PAGE_SIZE)


def _retry_policy(policy: object, others: Arguments) -> Arguments:
    """Tells a subscription's policy from the one that every operator now takes under the same name."""
    if isinstance(policy, RetryPolicy):
        return {"retry_policy": policy}
    return {"message_retry_policy": policy, "retry_policy": None}


PATCHES = {
    "google.*.hooks.*": _delegate_to,
    "google.*.operators.*": _delegate_to,
    "google.*.sensors.*": _delegate_to,
    "google.*.transfers.*": _delegate_to,
    "google.ads.hooks.ads": _ads_hook,
    "google.ads.transfers.ads_to_gcs": accepting(GoogleAdsToGcsOperator=_PAGE_SIZE),
    "google.cloud.hooks.bigquery": refusing(
        "BigQueryHook",
        {
            "cancel_query": "cancel_job",
            "create_empty_table create_external_table": "create_table",
            "get_dataset_tables_list": "get_dataset_tables",
            "get_service": "get_client",
            "get_tabledata": "list_rows",
            "patch_dataset": "update_dataset",
            "patch_table": "update_table",
            "run_copy run_extract run_load run_query run_with_configuration": "insert_job",
            "run_table_delete": "delete_table",
        },
    ),
    "google.cloud.hooks.cloud_build": refusing(
        "CloudBuildHook", {"create_build": "create_build_without_waiting_for_result"}
    ),
    "google.cloud.hooks.dataflow": refusing(
        "DataflowHook",
        {
            "start_java_dataflow start_python_dataflow": "BeamHook from apache-airflow-providers-apache-beam",
            "start_sql_job": "launch_beam_yaml_job",
        },
    ),
    "google.cloud.hooks.kubernetes_engine": refusing("GKEHook", {"get_client": "get_cluster_manager_client"}),
    "google.cloud.operators.cloud_storage_transfer_service": accepting(
        CloudDataTransferServiceListOperationsOperator={"filter": Renamed("request_filter")}
    ),
    "google.cloud.operators.kubernetes_engine": accepting(
        GKEDeleteClusterOperator={"name": Renamed("cluster_name")}, GKEStartPodOperator={"regional": Unused()}
    ),
    "google.cloud.operators.pubsub": accepting(
        PubSubCreateSubscriptionOperator={"retry_policy": Rewritten(_retry_policy)}
    ),
    "google.cloud.operators.vertex_ai.batch_prediction_job": accepting(
        CreateBatchPredictionJobOperator=_SYNC
    ),
    "google.cloud.operators.vertex_ai.custom_job": accepting(CustomTrainingJobBaseOperator=_SYNC),
    "google.cloud.operators.vertex_ai.hyperparameter_tuning_job": accepting(
        CreateHyperparameterTuningJobOperator=_SYNC
    ),
    "google.cloud.transfers.gcs_to_local": accepting(
        GCSToLocalFilesystemOperator={"object": Renamed("object_name")}
    ),
}
