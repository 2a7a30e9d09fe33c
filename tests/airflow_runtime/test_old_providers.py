"""Files written for the providers of 2023 and 2024, run on today's providers against real servers."""

import json
import sqlite3
import threading
from contextlib import closing
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from tests.servers import Postgres

pytestmark = pytest.mark.integration


@pytest.fixture
def postgres():
    server = Postgres()
    yield server
    server.close()


@pytest.fixture
def web():
    """Stands in for an API and for Slack. It answers a GET with its path, and keeps every POST."""

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            self.answer(self.path.strip("/"))

        def do_POST(self):
            body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            server.posts[body["text"]] = (self.path, self.headers["Authorization"], body.get("channel"))
            self.answer('{"ok": true}')

        def answer(self, text):
            self.send_response(200)
            self.send_header("Content-Length", str(len(text)))
            self.end_headers()
            self.wfile.write(text.encode())

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.posts, server.url = {}, f"http://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield server
        server.shutdown()


def test_old_sql_and_http_operators_fill_the_tables(project, postgres, web, tmp_path):
    postgres.query("CREATE DATABASE shop")
    postgres.query("CREATE TABLE seen (what text)")
    project.write("dags/add.sql", "INSERT INTO seen VALUES ('file {{ ds }}')")
    project.dag("""
        from airflow.hooks.postgres_hook import PostgresHook
        from airflow.operators.http_operator import SimpleHttpOperator
        from airflow.providers.postgres.operators.postgres import PostgresOperator
        from airflow.providers.sqlite.operators.sqlite import SqliteOperator

        class Note(PostgresOperator):
            def __init__(self, what, **kwargs):
                super().__init__(sql="INSERT INTO seen VALUES (%s)", parameters=[what], **kwargs)
            def execute(self, context):
                assert self.postgres_conn_id == "db"
                super().execute(context)

        with DAG("d", schedule="@once", start_date=START, default_args={"postgres_conn_id": "db"}):
            fetch = SimpleHttpOperator(task_id="fetch", method="GET", http_conn_id="api", endpoint="fetched")
            written = [
                Note(task_id="subclass", what=fetch.output),
                PostgresOperator(task_id="file", sql="add.sql"),
                PostgresOperator.partial(task_id="mapped", sql="INSERT INTO seen VALUES (%s)").expand(
                    parameters=[["one"], ["two"]]
                ),
            ]
            PostgresOperator(
                task_id="elsewhere", database="shop", runtime_parameters={"application_name": "old dag"},
                sql="SELECT current_database() || ', ' || current_setting('application_name')",
            )
            SqliteOperator(
                task_id="lite", sqlite_conn_id="lite", sql="CREATE TABLE t AS SELECT ? AS what",
                parameters=[fetch.output],
            )
            @task
            def read():
                frame = PostgresHook("db").get_pandas_df("SELECT * FROM seen WHERE what LIKE 'f%' ORDER BY 1")
                other = PostgresHook(postgres_conn_id="db", schema="shop")
                return [*frame["what"], other.get_first("SELECT current_database()")[0]]
            written >> read()
    """)
    project.env.update(
        no_proxy="127.0.0.1",
        AIRFLOW_CONN_DB=postgres.uri,
        AIRFLOW_CONN_API=web.url,
        AIRFLOW_CONN_LITE=json.dumps({"conn_type": "sqlite", "host": str(tmp_path / "lite.db")}),
    )
    project.tick(None, "--check")
    assert postgres.query("SELECT what FROM seen ORDER BY 1") == ["fetched", "file 2026-01-01", "one", "two"]
    assert returned(project, "read") == ["fetched", "file 2026-01-01", "shop"]
    assert "shop, old dag" in str(returned(project, "elsewhere"))
    with closing(sqlite3.connect(tmp_path / "lite.db")) as lite:
        assert lite.execute("SELECT what FROM t").fetchall() == [("fetched",)]


def test_old_slack_forms_reach_slack_and_keep_their_tokens_secret(project, web):
    project.dag(f"""
        from airflow.contrib.operators.slack_webhook_operator import SlackWebhookOperator
        from airflow.providers.slack.hooks.slack import SlackHook
        from airflow.providers.slack.hooks.slack_webhook import SlackWebhookHook
        from airflow.providers.slack.operators.slack import SlackAPIPostOperator
        URL = "{web.url}"

        def alert(context):
            SlackWebhookOperator(
                task_id="alert", http_conn_id="bare", webhook_token="/T1/hush-1", message="callback",
                channel="#ops",
            ).execute(context=context)

        with DAG("d", schedule="@once", start_date=START, default_args={{"token": "xoxb-hush-2"}}):
            @task(on_success_callback=alert)
            def hooks():
                SlackWebhookHook(http_conn_id="in_host", message="hook").execute()
                SlackWebhookHook("in_extra").send(text="extra")
                SlackHook(token="xoxb-hush-3", base_url=URL).call("chat.postMessage", json={{"text": "api"}})
                return "xcom"
            said = hooks()
            SlackWebhookOperator(task_id="token_alone", webhook_token=URL + "/T1/hush-4", message=said)
            SlackWebhookOperator.partial(task_id="mapped", http_conn_id="today").expand(message=["mapped"])
            SlackAPIPostOperator(task_id="post", base_url=URL, text="post {{{{ ds }}}}", channel="#data")
    """)
    connections = {
        "BARE": {"host": web.url},
        "IN_HOST": {"host": f"{web.url}/T1/hush-5"},
        "IN_EXTRA": {"host": web.url, "extra": {"webhook_token": "T1/hush-6"}},
        "TODAY": {"host": web.url, "password": "T1/hush-7"},
    }
    for name, fields in connections.items():
        project.env[f"AIRFLOW_CONN_{name}"] = json.dumps({"conn_type": "http", **fields})
    project.tick(None, "--check", env={"no_proxy": "127.0.0.1"})
    assert web.posts == {
        "callback": ("/T1/hush-1", None, "#ops"),
        "post 2026-01-01": ("/chat.postMessage", "Bearer xoxb-hush-2", "#data"),
        "api": ("/chat.postMessage", "Bearer xoxb-hush-3", None),
        "xcom": ("/T1/hush-4", None, None),
        "hook": ("/T1/hush-5", None, None),
        "extra": ("/T1/hush-6", None, None),
        "mapped": ("/T1/hush-7", None, None),
    }
    logs = "".join(log.read_text() for log in project.home.rglob("*.log"))
    assert "hush" not in logs + project.out("show", "d", "token_alone", "latest")


def returned(project, task_id):
    return project.json("show", "d", task_id, "latest")["xcoms"]["return_value"]
