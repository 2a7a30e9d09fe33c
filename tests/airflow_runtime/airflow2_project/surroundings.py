"""What the project talks to: a shop's API, a stand-in for Slack, and PostgreSQL."""

import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from tests.servers import Postgres

BAD_DAY = "2024-01-02"
TABLES = ("orders", "product_days", "running_totals")


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        day = self.path[-10:]
        if day == self.server.bad_day:
            return self._answer(503, "down for maintenance")
        number = int(day[-2:])
        orders = [
            {"id": number * 10 + n, "product": ("tea", "baker's yeast")[n % 2], "amount": number + n * 1.25}
            for n in range(number + 2)
        ]
        return self._answer(200, json.dumps({"orders": orders}))

    def do_POST(self):
        self.server.alerts.append(json.loads(self.rfile.read(int(self.headers["Content-Length"]))))
        self._answer(200, "ok")

    def _answer(self, status, text):
        self.send_response(status)
        self.send_header("Content-Length", str(len(text)))
        self.end_headers()
        self.wfile.write(text.encode())

    def log_message(self, *words):
        pass


class Surroundings:
    """The shop fails for one day until `mend` is called. `env` leads either scheduler here."""

    def __init__(self):
        self.postgres = Postgres()
        self._web = ThreadingHTTPServer(("127.0.0.1", 0), _Handler)
        self._web.bad_day, self._web.alerts = BAD_DAY, []
        threading.Thread(target=self._web.serve_forever, daemon=True).start()
        url = f"http://127.0.0.1:{self._web.server_port}"
        self.env = {
            "AIRFLOW_CONN_WAREHOUSE": self.postgres.uri,
            "AIRFLOW_CONN_SHOP_API": url,
            "AIRFLOW_CONN_SLACK": json.dumps({"conn_type": "slackwebhook", "password": f"{url}/slack"}),
            "AIRFLOW_VAR_CURRENCY": "GBP",
            "no_proxy": "127.0.0.1",
        }

    def mend(self):
        self._web.bad_day = None

    def seen(self):
        tables = {table: self.postgres.query(f"SELECT * FROM {table} ORDER BY 1, 2") for table in TABLES}
        alerts = [alert | {"text": alert["text"].splitlines()} for alert in self._web.alerts]
        return {"tables": tables, "alerts": alerts}

    def close(self):
        self._web.shutdown()
        self._web.server_close()
        self.postgres.close()
