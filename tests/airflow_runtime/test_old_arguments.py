"""Old classes and arguments become today's, however they are given, and keep their XCom edges."""

import json
from pathlib import Path

import pytest

pytestmark = pytest.mark.integration

AWS = "providers.amazon.aws"
POD = "providers.cncf.kubernetes.operators.kubernetes_pod.KubernetesPodOperator"
DOCKER = "operators.docker_operator.DockerOperator"
WAIT = {"waiter_countdown": 600, "waiter_check_interval_seconds": 20}
POLLS = {"waiter_delay": 20, "waiter_max_attempts": 30}
# The databases whose providers are not installed here are reached by the class's own module.
SQL = "dagctl.runtimes.airflow.legacy.sql_operators"

# Each case has a class, its arguments, the attributes expected, and the argument that is given an XCom.
TRANSLATED = [
    ("operators.postgres_operator.PostgresOperator", {"postgres_conn_id": "c"}, {"conn_id": "c"}, "sql"),
    ("operators.sqlite_operator.SqliteOperator", {"sqlite_conn_id": "c"}, {"sqlite_conn_id": "c"}, "sql"),
    (f"{AWS}.operators.redshift_sql.RedshiftSQLOperator", {"redshift_conn_id": "c"}, {"conn_id": "c"}, "sql"),
    *(
        (f"{SQL}.{name}Operator", {f"{name.lower()}_conn_id": "c"}, {"conn_id": "c"}, "sql")
        for name in ("Jdbc", "MsSql", "MySql", "Oracle", "Vertica")
    ),
    (
        f"{SQL}.SnowflakeOperator",
        {"snowflake_conn_id": "c", "database": "d", "role": "r"},
        {"conn_id": "c", "database": None, "hook_params": {"database": "d", "role": "r"}},
        "sql",
    ),
    ("operators.http_operator.SimpleHttpOperator", {"http_conn_id": "c"}, {"http_conn_id": "c"}, "data"),
    (
        "contrib.operators.slack_webhook_operator.SlackWebhookOperator",
        {"http_conn_id": "c"},
        {"slack_webhook_conn_id": "c"},
        "webhook_token",
    ),
    ("operators.slack_operator.SlackAPIPostOperator", {"token": "t"}, {"hook.token": "t"}, "text"),
    ("providers.slack.operators.slack.SlackAPIFileOperator", {"token": "t"}, {"token": "t"}, "channel"),
    (
        "providers.slack.transfers.sql_to_slack.SqlToSlackOperator",
        {"slack_conn_id": "c", "sql_conn_id": "db", "slack_message": "m"},
        {"slack_webhook_conn_id": "c"},
        "sql",
    ),
    (DOCKER, {"image": "i", "auto_remove": True}, {"auto_remove": "success"}, "command"),
    (DOCKER, {"image": "i", "auto_remove": False}, {"auto_remove": "never"}, "command"),
    (DOCKER, {"image": "i", "auto_remove": "force"}, {"auto_remove": "force"}, "command"),
    (DOCKER, {"image": "i", "skip_exit_code": 9}, {"skip_on_exit_code": [9]}, "command"),
    (
        "contrib.operators.docker_swarm_operator.DockerSwarmOperator",
        {"image": "i", "auto_remove": True},
        {"auto_remove": "success"},
        "command",
    ),
    (POD, {"is_delete_operator_pod": False}, {"on_finish_action": "keep_pod"}, "image"),
    (POD, {"is_delete_operator_pod": True}, {"on_finish_action": "delete_pod"}, "image"),
    (POD, {"resources": {"limit_cpu": 2}}, {"container_resources.limits": {"cpu": "2"}}, "image"),
    (POD, {"resources": {"cpus": 2}}, {"container_resources": None, "resources.cpus.qty": 2}, "image"),
    (
        f"{AWS}.operators.eks.EksPodOperator",
        {"cluster_name": "c", "pod_name": "p", "pod_username": "u", "is_delete_operator_pod": False},
        {"on_finish_action": "keep_pod"},
        "image",
    ),
    (
        "contrib.operators.aws_athena_operator.AWSAthenaOperator",
        {"database": "d", "max_tries": 3},
        {"max_polling_attempts": 3},
        "query",
    ),
    (
        f"{AWS}.operators.batch.BatchOperator",
        {"job_name": "n", "job_definition": "d", "job_queue": "q"},
        {},
        "overrides",
    ),
    (
        f"{AWS}.operators.batch.BatchCreateComputeEnvironmentOperator",
        {"environment_type": "t", "state": "s", "compute_resources": {}, "status_retries": 2},
        {},
        "compute_environment_name",
    ),
    (f"{AWS}.operators.ecs.EcsDeregisterTaskDefinitionOperator", {"waiter_delay": 1}, {}, "task_definition"),
    (
        f"{AWS}.operators.ecs.EcsRegisterTaskDefinitionOperator",
        {"container_definitions": [], "wait_for_completion": True},
        {},
        "family",
    ),
    (
        f"{AWS}.operators.emr.EmrContainerOperator",
        {"virtual_cluster_id": "v", "execution_role_arn": "e", "release_label": "r", "job_driver": {}}
        | {"max_tries": 3},
        {"max_polling_attempts": 3},
        "name",
    ),
    (f"{AWS}.operators.emr.EmrCreateJobFlowOperator", WAIT, POLLS, "job_flow_overrides"),
    (
        f"{AWS}.operators.emr.EmrServerlessCreateApplicationOperator",
        WAIT | {"release_label": "r", "job_type": "j"},
        POLLS,
        "aws_conn_id",
    ),
    (f"{AWS}.operators.emr.EmrServerlessStopApplicationOperator", WAIT, POLLS, "application_id"),
    (f"{AWS}.operators.emr.EmrServerlessDeleteApplicationOperator", WAIT, POLLS, "application_id"),
    (
        f"{AWS}.operators.emr.EmrServerlessStartJobOperator",
        WAIT | {"execution_role_arn": "e", "job_driver": {}},
        POLLS,
        "application_id",
    ),
    (
        f"{AWS}.operators.emr.EmrStartNotebookExecutionOperator",
        WAIT | {"relative_path": "p", "cluster_id": "c", "service_role": "s"},
        POLLS,
        "editor_id",
    ),
    (f"{AWS}.operators.emr.EmrStopNotebookExecutionOperator", WAIT, POLLS, "notebook_execution_id"),
    (
        f"{AWS}.operators.glue_databrew.GlueDataBrewStartJobOperator",
        {"delay": 4},
        {"waiter_delay": 4},
        "job_name",
    ),
    (
        f"{AWS}.operators.rds.RdsStartDbOperator",
        {"hook_params": {"region_name": "r"}},
        {"region_name": "r"},
        "db_identifier",
    ),
    (
        f"{AWS}.operators.redshift_data.RedshiftDataOperator",
        {"await_result": False},
        {"wait_for_completion": False},
        "sql",
    ),
    (
        f"{AWS}.transfers.dynamodb_to_s3.DynamoDBToS3Operator",
        {"aws_conn_id": "c", "s3_bucket_name": "b", "file_size": 1},
        {"source_aws_conn_id": "c"},
        "dynamodb_table_name",
    ),
    (
        f"{AWS}.transfers.s3_to_sftp.S3ToSFTPOperator",
        {"s3_conn_id": "c", "s3_bucket": "b", "sftp_path": "p"},
        {"aws_conn_id": "c"},
        "s3_key",
    ),
]

# Each case has a class, its arguments, and words of the error.
REFUSED = [
    (DOCKER, {"image": "i", "skip_exit_code": 1, "skip_on_exit_code": 2}, "Remove skip_exit_code"),
    (
        "providers.slack.transfers.sql_to_slack.SqlToSlackOperator",
        {"slack_webhook_token": "t"},
        "pass slack_webhook_conn_id",
    ),
    ("kubernetes.volume.Volume", {}, "Use kubernetes.client.V1Volume."),
    ("hooks.samba_hook.SambaHook", {}, "pip install apache-airflow-providers-samba"),
    ("hooks.hive_hooks.HiveCliHook", {}, "pip install apache-airflow-providers-apache-hive"),
]


def build(project, cases):
    project.write("cases.json", json.dumps(cases))
    project.write("dags/old.py", Path(__file__).with_name("old_arguments.py").read_text())
    project.env.update(
        DAGCTL_RUNTIME="airflow", DAGCTL_IMPORT_TIMEOUT="300", AWS_EC2_METADATA_DISABLED="true"
    )
    project.run("check", code=1)
    return json.loads((project.folder / "report.json").read_text())


def test_old_arguments_are_translated_or_refused(project):
    report = build(project, TRANSLATED + [(path, given, {}, "doc") for path, given, _ in REFUSED])
    results = iter(report["results"])
    found = [(path, next(results)) for path, *_ in TRANSLATED]
    assert found == [(path, [{"edge": True, **expected}] * 4) for path, _, expected, _ in TRANSLATED]
    for (_, _, words), error in zip(REFUSED, results, strict=True):
        assert words in error
    # Airflow itself imports each provider's top package, but nothing may import their hooks unasked.
    hooks = {name.split(".")[2] for name in report["loaded"] if ".hooks" in name}
    assert not hooks & {"amazon", "cncf", "docker", "http", "postgres", "sftp", "slack", "sqlite", "ssh"}
