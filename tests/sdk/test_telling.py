"""Callbacks and emails."""

from email import message_from_bytes, policy

import pytest
from aiosmtpd.controller import Controller

from tests.servers import free_port

ONCE = 'with DAG("d", schedule="@once", start_date=START):'


class Inbox(list):
    async def handle_DATA(self, server, session, envelope):
        self.append(message_from_bytes(envelope.content, policy=policy.default))
        return "250 OK"


@pytest.fixture
def inbox(project):
    received = Inbox()
    server = Controller(received, hostname="127.0.0.1", port=free_port())
    server.start()
    project.env["AIRFLOW_CONN_SMTP_DEFAULT"] = f"smtp://127.0.0.1:{server.port}?disable_ssl=true"
    yield received
    server.stop()


@pytest.mark.parametrize("failure", ["raise ValueError('<b>' + Variable.get('password'))", "os._exit(1)"])
def test_a_retry_and_a_failure_each_send_one_email(project, inbox, failure):
    project.dag(f"""
        from airflow.sdk import Variable
        {ONCE}
            @task(retries=1, retry_delay=0, email=["ops@example.org"])
            def work():
                {failure}
            work()
    """)
    project.run("variables", "set", "password", "hush-hush", "--tick")
    project.tick()
    assert sorted(mail["Subject"].split(" in ")[0] for mail in inbox) == [
        "d.work failed",
        "d.work will be retried",
    ]
    for mail in inbox:
        assert mail["To"] == "ops@example.org"
        assert "&lt;b&gt;***" in mail.get_content() or "exited with code 1" in mail.get_content()


def test_a_connection_may_give_the_subject_and_the_text(project, inbox):
    project.dag(f"""
        from airflow.operators.email import EmailOperator
        {ONCE} EmailOperator(task_id="mail", to="ops@example.org")
    """)
    project.write("subject.txt", "Report of {{ ds }}\n")
    project.write("text.html", "<p>{{ task.task_id }}</p>")
    project.env["AIRFLOW_CONN_SMTP_DEFAULT"] += (
        "&subject_template=subject.txt&html_content_template=text.html"
    )
    project.tick()
    [mail] = inbox
    assert (mail["Subject"], mail.get_content().strip()) == ("Report of 2026-01-01", "<p>mail</p>")


def test_an_email_that_cannot_be_sent_is_logged_and_changes_no_result(project):
    project.dag(f"{ONCE} task(lambda: 1 / 0, task_id='work', email='ops@example.org')()")
    project.tick()
    assert "smtp_default" in project.out("logs", "d", "work", "latest")
    assert "ZeroDivisionError" in project.out("why", "d", "work", "latest")


def test_a_dags_callback_runs_once_and_not_in_the_scheduler(project):
    project.dag("""
        def tell(context):
            note(context["dag_run"].state, context["reason"], os.getpid())
            os._exit(1)
        with DAG("d", schedule="@daily", start_date=START, catchup=True,
                 on_success_callback=tell, on_failure_callback=tell):
            task(lambda ds: 1 / (ds == "2026-01-01"), task_id="work")()
    """)
    ticks = [project.start("tick", "--now", "2026-01-03") for _ in range(3)]
    assert [tick.wait() for tick in ticks] == [0, 0, 0]
    project.tick()
    told = sorted(line.rsplit(" ", 1) for line in project.notes())
    assert [what for what, _ in told] == ["failed task_failure", "success success"]
    assert {int(pid) for _, pid in told}.isdisjoint(tick.pid for tick in ticks)
