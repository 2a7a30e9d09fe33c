"""Alerts from real ticks, to a real webhook and a real command."""

import json
import os

import pytest

from tests.project import PATIENCE, eventually
from tests.test_stories import OUTAGE


@pytest.fixture
def patient(project):
    """Its ticks wait for their sends however long those take, and look for news only as they end."""
    project.write(
        "site/sitecustomize.py",
        f"""
        import sys
        if sys.orig_argv[1].endswith("dagctl"):
            from dagctl.alerts import monitor
            monitor._WAIT_SECONDS = monitor._LOOK_SECONDS = {2 * PATIENCE}
        """,
    )
    folders = [str(project.folder / "site"), project.env.get("PYTHONPATH")]
    project.env["PYTHONPATH"] = os.pathsep.join(filter(None, folders))


@pytest.mark.usefixtures("patient")
@pytest.mark.slow
def test_the_outage_gives_one_alert_and_one_recovery_through_a_dead_webhook_and_killed_ticks(
    project, webhook
):
    project.sample("inventory_rollup")
    project.write("dagctl.toml", f'notify = ["{webhook.url}?cto={PATIENCE}&rto={PATIENCE}"]')
    project.tick("2026-11-10 02:00")
    project.set(OUTAGE)
    webhook.is_down = True
    warned = project.tick("2026-11-10 03:00", "--until", "2026-11-10 09:00", "--quiet").stderr
    assert "could not be sent to notify 1" in warned
    status = project.json("status")
    assert [problem["kind"] for problem in status["problems"]] == ["failed", "alert"]

    # Three ticks overlap, and are killed while the webhook is slow to answer.
    webhook.is_down, calls = False, webhook.calls
    webhook.may_answer.clear()
    ticks = [project.start("tick", "--now", "2026-11-10 09:00") for _ in range(3)]
    eventually(lambda: webhook.calls > calls)
    for tick in ticks:
        tick.kill()
    webhook.may_answer.set()
    eventually(lambda: not project.processes())
    project.tick("2026-11-10 09:00")
    assert webhook.titles() == ["dagctl: 1 new problem"]

    text = webhook.messages[0]["message"]
    assert "ConnectionError: the stock store is down" in text
    [fix] = [line.removeprefix("fix: ") for line in text.splitlines() if line.startswith("fix: ")]
    project.unset(OUTAGE)
    project.shell(f"{fix} && dagctl tick && dagctl status --check")
    assert webhook.titles() == ["dagctl: 1 new problem", "dagctl: 1 problem resolved"]
    listed = project.json("alerts", "list")
    assert [alert["state"] for alert in listed["alerts"]] == ["sent", "sent"]
    stored = b"".join(path.read_bytes() for path in project.home.glob("dagctl.db*"))
    assert "s3cr3t" not in f"{warned} {status} {listed} {stored}"


@pytest.mark.usefixtures("patient")
@pytest.mark.slow
def test_a_command_gets_json_without_secrets_and_hears_of_a_bad_url(project, webhook):
    project.dag("""
        with DAG("d", schedule="@once", start_date=START):
            @task
            def load():
                raise ValueError("@everyone hunter2-word \\x1b[2J pg://bob:hunter2@db /s3cr3t-0123456789abc")
            load()
    """)
    project.env |= {
        "AIRFLOW_VAR_DB_PASSWORD": "hunter2-word",
        "DAGCTL_NOTIFY": "slak://s3cr3t-0123456789abc/a,b",
        "DAGCTL_NOTIFY_COMMAND": "cat >> notes",
        "DAGCTL_PING_URL": f"http://127.0.0.1:{webhook.server_port}/ping",
    }
    project.tick()
    project.tick()
    first, second = map(json.loads, project.notes())
    assert first.keys() == {"text", "opened", "still_open", "closed"}
    assert first["opened"][0]["cell"]["task_id"] == "load"
    assert "@\u200beveryone *** \\x1b[2J pg://bob:***@db /***" in first["text"]
    assert [problem["kind"] for problem in second["opened"] + second["still_open"]] == ["alert", "failed"]
    assert "notify 1 (slak://***): Apprise does not accept" in second["text"]
    assert webhook.pings == 2
    results = project.json("alerts", "test", code=1)["destinations"]
    assert [one["ok"] for one in results] == [False, True]
    assert json.loads(project.notes()[-1])["text"].startswith("dagctl: a sample alert")
    assert "s3cr3t" not in str(project.notes())
    assert "hunter2" not in str(project.notes())


@pytest.mark.parametrize(
    ("line", "advice"),
    [
        ('notify = ["http://example.org/s3cr3t"]', "write json://"),
        ('notify = "s3cr3t"', "not an Apprise URL"),
        ('notify = [["s3cr3t"]]', "notify cannot be that"),
        ('ping_url = "example.org/s3cr3t"', "must begin with http"),
    ],
)
def test_a_bad_url_is_refused_and_not_printed(project, line, advice):
    project.write("dagctl.toml", line)
    error = project.run("status", code=2).stderr
    assert advice in error
    assert "s3cr3t" not in error
