from airflow.providers.slack.operators.slack_webhook import SlackWebhookOperator


def slack_failure_alert(context):
    ti = context["task_instance"]
    dag_run = context["dag_run"]
    succeeded = sorted(t.task_id for t in dag_run.get_task_instances() if t.state == "success")
    message = f""":red_circle: Task failed.
*Dag*: {ti.dag_id} ({context["dag"].schedule_interval})
*Task*: {ti.task_id} ({ti.operator}, owner {context["task"].owner})
*Execution time*: {context["execution_date"]} ({ti.execution_date:%Y-%m-%d}, next {context["next_ds"]})
*Run*: {dag_run.run_id}, external trigger: {dag_run.external_trigger}
*State*: {ti.state} at try {ti.try_number} of {ti.max_tries + 1}
*Error*: {context.get("exception")}
*Succeeded*: {", ".join(succeeded)}
*Log*: {ti.log_url}"""
    alert = SlackWebhookOperator(task_id="slack_alert", slack_webhook_conn_id="slack", message=message)
    return alert.execute(context=context)
