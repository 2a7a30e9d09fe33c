"""Files written for the providers of 2023 and 2024, run on today's providers against real servers."""

import asyncio
import json
import sqlite3
import threading
from contextlib import closing
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from tests.servers import Postgres, free_port

pytestmark = pytest.mark.integration

DRIVER = """
from datetime import datetime
{imported}
from airflow.configuration import conf
from airflow.operators.python import PythonOperator
from airflow.providers.postgres.hooks.postgres import PostgresHook

def driver():
    hook = PostgresHook("db")
    name = hook.get_sqlalchemy_engine().driver
    assert type(hook.get_conn()).__module__.partition(".")[0] == name
    return name

at_top = driver()
options = [conf.get("kubernetes", "namespace"), conf.getint("webserver", "web_server_port")]
with DAG("{name}", schedule="@once", start_date=datetime(2026, 1, 1)):
    PythonOperator(task_id="ask", python_callable=lambda: [at_top, driver(), *options])
"""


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


@pytest.fixture
def aws():
    from moto.server import ThreadedMotoServer

    port = free_port()
    server = ThreadedMotoServer("127.0.0.1", port, verbose=False)
    server.start()
    yield {
        "AWS_ENDPOINT_URL": f"http://127.0.0.1:{port}",
        "AWS_ACCESS_KEY_ID": "dummy",
        "AWS_SECRET_ACCESS_KEY": "dummy",
        "AWS_DEFAULT_REGION": "us-east-1",
        "AWS_EC2_METADATA_DISABLED": "true",
    }
    server.stop()


@pytest.fixture
def sftp(tmp_path):
    """Serves the test's folder, and returns the port."""
    import asyncssh

    class Server(asyncssh.SSHServer):
        def password_auth_supported(self):
            return True

        def validate_password(self, username, password):
            return (username, password) == ("ann", "sesame")

    async def listen():
        return await asyncssh.listen(
            "127.0.0.1",
            0,
            server_factory=Server,
            server_host_keys=[asyncssh.generate_private_key("ssh-ed25519")],
            sftp_factory=lambda channel: asyncssh.SFTPServer(channel, chroot=bytes(tmp_path)),
        )

    loop = asyncio.new_event_loop()
    server = loop.run_until_complete(listen())
    threading.Thread(target=loop.run_forever, daemon=True).start()
    yield server.get_port()
    loop.call_soon_threadsafe(server.close)
    loop.call_soon_threadsafe(loop.stop)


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
            # As in Airflow 2, it renders only its SQL.
            fetch >> SqliteOperator(
                task_id="lite", sqlite_conn_id="lite", parameters=["{{ ds }}"],
                sql="CREATE TABLE t AS SELECT '{{ ti.xcom_pull('fetch') }}' AS what, ? AS plain",
            )
            @task
            def read():
                frame = PostgresHook("db").get_pandas_df("SELECT * FROM seen WHERE what LIKE 'f%' ORDER BY 1")
                other = PostgresHook(postgres_conn_id="db", schema="shop")
                return [*frame["what"], other.get_first("SELECT current_database()")[0]]
            written >> read()
    """)
    project.write("dags/driver.py", DRIVER.format(name="old", imported="from airflow.models import DAG"))
    project.write("dags/today.py", DRIVER.format(name="new", imported="from airflow.sdk import DAG"))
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
    assert returned(project, "ask", "old") == ["psycopg2", "psycopg2", "default", 8080]
    assert returned(project, "ask", "new") == ["psycopg", "psycopg", "default", 8080]
    with closing(sqlite3.connect(tmp_path / "lite.db")) as lite:
        assert lite.execute("SELECT * FROM t").fetchall() == [("fetched", "{{ ds }}")]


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


def test_old_amazon_and_sftp_forms_move_a_file(project, aws, sftp, tmp_path):
    project.dag("""
        from airflow.contrib.hooks.ssh_hook import SSHHook
        from airflow.contrib.operators.aws_athena_operator import AWSAthenaOperator
        from airflow.contrib.operators.s3_to_sftp_operator import S3ToSFTPOperator
        from airflow.contrib.operators.sftp_operator import SFTPOperator
        from airflow.hooks.S3_hook import S3Hook

        with DAG("d", schedule="@once", start_date=START):
            @task
            def store():
                hook = S3Hook("lake")
                hook.create_bucket("bucket")
                hook.load_string("rows", "day.csv", "bucket")
                return "day.csv"
            send = S3ToSFTPOperator(
                task_id="send", s3_conn_id="lake", s3_bucket="bucket", s3_key=store(), sftp_conn_id="partner",
                sftp_path="/sent.csv",
            )
            send >> SFTPOperator(
                task_id="get", ssh_hook=SSHHook("partner", timeout=30), operation="get",
                remote_filepath="/sent.csv", local_filepath="back.csv",
            )
            AWSAthenaOperator(
                task_id="query", aws_conn_id="lake", query="SELECT 1", database="db", max_tries=2,
                sleep_time=1, output_location="s3://bucket/results",
            )
    """)
    partner = f"ssh://ann:sesame@127.0.0.1:{sftp}?look_for_keys=false&no_host_key_check=true"
    project.env.update(aws, no_proxy="127.0.0.1", AIRFLOW_CONN_LAKE="aws://", AIRFLOW_CONN_PARTNER=partner)
    project.tick(None, "--check")
    assert (tmp_path / "sent.csv").read_text() == (project.folder / "back.csv").read_text() == "rows"
    assert returned(project, "query")


def test_a_file_of_old_forms_is_plain(project):
    project.dag("""
        from airflow.operators.docker_operator import DockerOperator
        from airflow.operators.postgres_operator import PostgresOperator
        from airflow.providers.http.operators.http import SimpleHttpOperator
        from airflow.providers.slack.operators.slack_webhook import SlackWebhookOperator

        class Alert(SlackWebhookOperator):
            def __init__(self, **kwargs):
                super().__init__(http_conn_id="slack", **kwargs)

        with DAG("d", schedule=None, default_args={"postgres_conn_id": "db"}):
            PostgresOperator(task_id="a", sql="SELECT 1")
            SimpleHttpOperator(task_id="b", endpoint="orders")
            DockerOperator(task_id="c", image="i", auto_remove=True)
            Alert(task_id="d")
            SlackWebhookOperator.partial(task_id="e", http_conn_id="slack").expand(message=["m"])
    """)
    [file] = project.json("check")["files"]
    assert file["not_plain_because"] is None


def returned(project, task_id, dag_id="d"):
    return project.json("show", dag_id, task_id, "latest")["xcoms"]["return_value"]
