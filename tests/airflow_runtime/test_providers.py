"""Real providers against real servers."""

import json
import threading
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
def shop():
    """Says that as many were sold as the day of the month."""

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            body = json.dumps({"sold": int(self.path[-2:])}).encode()
            self.send_response(200)
            self.send_header("Content-Length", str(len(body)))
            self.end_headers()
            self.wfile.write(body)

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}"
        server.shutdown()


def test_a_running_total_in_postgres_survives_an_outage(project, postgres, shop):
    project.write(
        "dags/add.sql",
        """
        INSERT INTO totals SELECT '{{ ds }}', coalesce(max(total), 0) + {{ ti.xcom_pull('fetch') }}
        FROM totals WHERE day < '{{ ds }}'
        """,
    )
    project.dag("""
        from airflow.providers.common.sql.operators.sql import SQLExecuteQueryOperator
        from airflow.providers.http.operators.http import HttpOperator
        from airflow.providers.postgres.hooks.postgres import PostgresHook
        with DAG("sales", schedule="@daily", start_date=START, max_active_runs=2):
            fetch = HttpOperator(
                task_id="fetch", method="GET", http_conn_id="shop", endpoint="sales/{{ ds }}",
                response_filter=lambda response: response.json()["sold"],
            )
            add = SQLExecuteQueryOperator(task_id="add", conn_id="db", sql="add.sql", depends_on_past=True)
            @task
            def report(ds=None):
                hook = PostgresHook("db")
                print(hook.get_uri())
                return hook.get_first("SELECT total FROM totals WHERE day = %s", (ds,))[0]
            fetch >> add >> report()
    """)
    project.env["no_proxy"] = "127.0.0.1"
    postgres.query("CREATE TABLE totals (day date PRIMARY KEY, total int)")
    project.run("connections", "set", "db", postgres.uri, "--now", "2026-01-02")
    project.run("connections", "set", "shop", shop)
    project.tick(None, "--check")
    postgres.stop()
    project.tick(None, "--until", "2026-01-07")
    assert project.rows("sales")["add"] == ["success", "failed", "none", "none", "none", "none"]
    postgres.start()
    [cause] = project.json("why", "sales", "add", "latest")["cells"][0]["root_causes"]
    assert "OperationalError" in cause["message"]
    project.shell(f"{cause['fix']} && dagctl tick --check")
    assert postgres.query("SELECT total FROM totals ORDER BY day") == ["1", "3", "6", "10", "15", "21"]
    assert project.json("show", "sales", "report", "latest")["xcoms"] == {"return_value": 21}
    assert "+ 6" in project.json("show", "sales", "add", "latest")["rendered"]["sql"]
    logs = "".join(log.read_text() for log in project.home.rglob("*.log"))
    assert "postgres:***@" in logs
    assert "hunter2" not in logs


def test_an_operator_that_defers_has_its_trigger_run_and_is_resumed(project, shop):
    project.dag("""
        from airflow.providers.http.operators.http import HttpOperator
        with DAG("d", schedule="@once", start_date=START):
            HttpOperator(task_id="fetch", method="GET", http_conn_id="shop", endpoint="07", deferrable=True)
    """)
    project.tick(None, "--check", env={"AIRFLOW_CONN_SHOP": shop, "no_proxy": "127.0.0.1"})
    shown = project.json("show", "d", "fetch", "latest")
    assert (shown["try_number"], shown["xcoms"]) == (1, {"return_value": '{"sold": 7}'})
