"""The old arguments and methods of the Amazon provider."""

from functools import wraps
from typing import Any

from dagctl.runtimes.airflow.legacy.arguments import (
    OldAttribute,
    accept,
    accept_in_method,
    accepting,
    refuse_methods,
    refusing,
)
from dagctl.sdk.authoring.old_arguments import Arguments, Kept, Refused, Renamed, Rewritten, Rules, Unused

_MAX_TRIES: Rules = {"max_tries": Renamed("max_polling_attempts")}
_S3_CONN_ID: Rules = {"s3_conn_id": Renamed("aws_conn_id")}
_NO_WAITER: Rules = dict.fromkeys(("wait_for_completion", "waiter_delay", "waiter_max_attempts"), Unused())


def _attempts(countdown: int, others: Arguments) -> Arguments:
    """Turns a time limit in seconds into a number of polls."""
    delay = others.get("waiter_delay") or 60
    attempts = others.get("waiter_max_attempts") or max(1, countdown // delay)
    return {"waiter_delay": delay, "waiter_max_attempts": attempts}


_EMR_WAITER: Rules = {
    "waiter_check_interval_seconds": Renamed("waiter_delay"),
    "waiter_countdown": Rewritten(_attempts),
}


def _rds_hook_params(params: Arguments, others: Arguments) -> Arguments:
    names = {"region_name": "region_name", "verify": "verify", "config": "botocore_config"}
    if unknown := sorted(params.keys() - names.keys()):
        raise TypeError(
            f"RDS operators no longer take {unknown[0]} in hook_params. Set it in the connection."
        )
    return {names[name]: others.get(names[name]) or value for name, value in params.items()}


def _athena_hook(module: Any) -> None:
    cls = module.AthenaHook
    poll = cls.poll_query_status

    @wraps(poll)
    def poll_query_status(
        self: Any, query_execution_id: str, max_polling_attempts: Any = None, sleep_time: Any = None
    ) -> Any:
        sleep_time = self.sleep_time if sleep_time is None else sleep_time
        return poll(self, query_execution_id, max_polling_attempts, sleep_time)

    cls.poll_query_status = poll_query_status
    accept(cls, {"sleep_time": Kept()})
    accept_in_method(cls, "poll_query_status", _MAX_TRIES)


def _emr_hooks(module: Any) -> None:
    accept_in_method(module.EmrContainerHook, "poll_query_status", _MAX_TRIES)
    refuse_methods(module.EmrServerlessHook, {"get_state waiter": "get_waiter"})


def _sagemaker_hook(module: Any) -> None:
    wait = Refused("Call check_status afterwards.", (None, False))
    for method in ("start_pipeline", "stop_pipeline"):
        # The interval and the logging applied only to the wait.
        rules: Rules = {"wait_for_completion": wait, "check_interval": Unused(), "verbose": Unused()}
        accept_in_method(module.SageMakerHook, method, rules)
    module.SageMakerHook.find_processing_job_by_name = lambda hook, processing_job_name: bool(
        hook.count_processing_jobs_by_name(processing_job_name)
    )


def _glue_hook(module: Any) -> None:
    refused = Refused("Pass continuation_tokens.", (None, False))
    accept_in_method(module.GlueJobHook, "print_job_logs", {"job_failed": refused, "next_token": refused})


def _redshift_data_hook(module: Any) -> None:
    module.RedshiftDataHook.parse_statement_resposne = OldAttribute("parse_statement_response")


def _hook_mixin(module: Any) -> None:
    module.AwsBaseHookMixin.region = OldAttribute("region_name")


PATCHES = {
    "amazon.aws.hooks.athena": _athena_hook,
    "amazon.aws.hooks.eks": refusing("EksHook", {"fetch_access_token_for_cluster": "generate_config_file"}),
    "amazon.aws.hooks.emr": _emr_hooks,
    "amazon.aws.hooks.glue": _glue_hook,
    "amazon.aws.hooks.quicksight": refusing("QuickSightHook", {"sts_hook": "account_id"}),
    "amazon.aws.hooks.redshift_cluster": lambda module: accept_in_method(
        module.RedshiftHook, "get_cluster_snapshot_status", {"cluster_identifier": Unused()}
    ),
    "amazon.aws.hooks.redshift_data": _redshift_data_hook,
    "amazon.aws.hooks.sagemaker": _sagemaker_hook,
    "amazon.aws.operators.athena": accepting(AthenaOperator=_MAX_TRIES),
    "amazon.aws.operators.batch": accepting(
        BatchOperator={"overrides": Renamed("container_overrides")},
        BatchCreateComputeEnvironmentOperator={"status_retries": Unused()},
    ),
    "amazon.aws.operators.ecs": accepting(
        EcsDeregisterTaskDefinitionOperator=_NO_WAITER, EcsRegisterTaskDefinitionOperator=_NO_WAITER
    ),
    "amazon.aws.operators.eks": accepting(EksPodOperator={"pod_context": Unused(), "pod_username": Unused()}),
    "amazon.aws.operators.emr": accepting(
        EmrContainerOperator=_MAX_TRIES,
        EmrCreateJobFlowOperator=_EMR_WAITER,
        EmrServerlessCreateApplicationOperator=_EMR_WAITER,
        EmrServerlessDeleteApplicationOperator=_EMR_WAITER,
        EmrServerlessStartJobOperator=_EMR_WAITER,
        EmrServerlessStopApplicationOperator=_EMR_WAITER,
        EmrStartNotebookExecutionOperator=_EMR_WAITER,
        EmrStopNotebookExecutionOperator=_EMR_WAITER,
    ),
    "amazon.aws.operators.glue_databrew": accepting(
        GlueDataBrewStartJobOperator={"delay": Renamed("waiter_delay")}
    ),
    "amazon.aws.operators.rds": accepting(RdsBaseOperator={"hook_params": Rewritten(_rds_hook_params)}),
    "amazon.aws.operators.redshift_data": accepting(
        RedshiftDataOperator={"await_result": Renamed("wait_for_completion")}
    ),
    "amazon.aws.transfers.base": accepting(
        AwsToAwsBaseOperator={"aws_conn_id": Renamed("source_aws_conn_id")}
    ),
    "amazon.aws.transfers.gcs_to_s3": accepting(
        GCSToS3Operator={
            "bucket": Renamed("gcs_bucket"),
            "delimiter": Refused("Pass match_glob, such as '**/*.csv'."),
            "google_cloud_storage_conn_id": Renamed("gcp_conn_id"),
        }
    ),
    "amazon.aws.transfers.imap_attachment_to_s3": accepting(ImapAttachmentToS3Operator=_S3_CONN_ID),
    "amazon.aws.transfers.mongo_to_s3": accepting(MongoToS3Operator=_S3_CONN_ID),
    "amazon.aws.transfers.s3_to_sftp": accepting(S3ToSFTPOperator=_S3_CONN_ID),
    "amazon.aws.utils.mixins": _hook_mixin,
}
