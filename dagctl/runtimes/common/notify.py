"""Calls the callbacks and sends the email of a try or a run. A failure here does not change its result."""

from collections.abc import Callable
from functools import partial

from dagctl.runtimes.common import streams
from dagctl.runtimes.common.tracebacks import one_line, print_traceback
from dagctl.sdk import current
from dagctl.sdk.authoring.arguments import Callbacks, callback_list
from dagctl.sdk.running.context import Context

_CALLBACKS = {
    "success": "on_success_callback",
    "failed": "on_failure_callback",
    "up_for_retry": "on_retry_callback",
    "skipped": "on_skipped_callback",
}
_EMAIL = """\
<p>Try {try_number} of {tries} of <b>{task_id}</b> in run {run_id} of DAG {dag_id} failed. {next_step}</p>
<pre>{error}</pre>
"""
_LOG_COMMAND = "<p>For its log, run this on {host}:</p>\n<pre>{log}</pre>\n"
_LOG_LINK = '<p><a href="{log}">See its log</a>. It ran on {host}.</p>\n'


def call_back(callbacks: Callbacks, context: Context) -> None:
    for callback in callback_list(callbacks):
        guarded(partial(callback, context), callback_name(callback))


def callback_name(callback: object) -> str:
    name = callback if isinstance(callback, str) else getattr(callback, "__name__", type(callback).__name__)
    return f"The callback {name}"


def notify_of_task(state: str, context: Context) -> None:
    task = context["task"]
    if state in _CALLBACKS and (callbacks := getattr(task, _CALLBACKS[state])):
        call_back(callbacks, context)
    if task.email and {"failed": task.email_on_failure, "up_for_retry": task.email_on_retry}.get(state):
        guarded(partial(_send_alert, context), "The email about this try")


def guarded(action: Callable[[], object], what: str) -> None:
    try:
        with streams.restoring(), current.require_gateway().aside():
            action()
    except (Exception, SystemExit) as error:
        print(f"{what} failed:", flush=True)
        print_traceback(error)
        current.require_gateway().report_failed_callback(f"{what} failed: {one_line(error)}")


def _send_alert(context: Context) -> None:
    from html import escape

    from dagctl.sdk.mail import send_email

    ti = context["ti"]
    retrying = ti.state == "up_for_retry"
    fields = {
        "try_number": ti.try_number,
        "tries": ti.max_tries + 1,
        "task_id": ti.task_id if ti.map_index < 0 else f"{ti.task_id}[{ti.map_index}]",
        "run_id": ti.run_id,
        "dag_id": ti.dag_id,
        "next_step": "It will be tried again." if retrying else "It will not be tried again.",
        "error": current.require_gateway().mask(
            one_line(context.get("exception") or Exception("It set its own state."))
        ),
        "host": ti.hostname,
        "log": ti.log_url,
    }
    subject = f"{ti.dag_id}.{fields['task_id']} {'will be retried' if retrying else 'failed'} in {ti.run_id}"
    template = _EMAIL + (_LOG_LINK if current.require_gateway().settings.base_url else _LOG_COMMAND)
    body = template.format_map({name: escape(str(value)) for name, value in fields.items()})
    send_email(context["task"].email, subject, body)
