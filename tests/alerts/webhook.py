"""A webhook on a loopback port, which can be down or slow."""

import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


class Webhook(ThreadingHTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"json://127.0.0.1:{self.server_port}/s3cr3t-t0ken"
        self.messages, self.pings, self.calls, self.is_down = [], 0, 0, False
        self.may_answer = threading.Event()
        self.may_answer.set()
        threading.Thread(target=self.serve_forever, args=[0.01], daemon=True).start()

    def titles(self):
        return [message["title"] for message in self.messages]


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        self.server.calls += 1
        self.server.may_answer.wait()
        if not self.server.is_down:
            self.server.messages.append(body)
        self._answer()

    def do_GET(self):
        self.server.pings += 1
        self._answer()

    def _answer(self):
        self.send_response(503 if self.server.is_down else 200)
        self.end_headers()
        # Slack's client takes any other answer for a failure.
        self.wfile.write(b"ok")

    def log_message(self, *_):
        pass
