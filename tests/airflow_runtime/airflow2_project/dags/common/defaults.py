from datetime import timedelta

from common.alerts import slack_failure_alert

DEFAULT_ARGS = {
    "owner": "data-eng",
    "email_on_failure": False,
    "email_on_retry": False,
    "retries": 1,
    "retry_delay": timedelta(seconds=1),
    "on_failure_callback": slack_failure_alert,
    "postgres_conn_id": "warehouse",
}
