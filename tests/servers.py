"""Real servers on loopback ports, for the integration tests and the benchmarks."""

import socket
import subprocess
import threading
from contextlib import suppress

from tests.project import eventually


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


def is_listening(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


class Redis:
    """It keeps nothing on disk, so it comes back empty."""

    def __init__(self):
        self.port = free_port()
        self.url = f"redis://:open-sesame@127.0.0.1:{self.port}/0"
        self.start()

    def start(self):
        options = [
            "--bind",
            "127.0.0.1",
            "--port",
            str(self.port),
            "--save",
            "",
            "--requirepass",
            "open-sesame",
        ]
        self._process = subprocess.Popen(["redis-server", *options], stdout=subprocess.DEVNULL)
        eventually(lambda: is_listening(self.port))

    def stop(self):
        self._process.kill()
        self._process.wait()

    def client(self):
        import redis

        return redis.Redis.from_url(self.url)


class Cable:
    """Forwards a port. While `plugged` is clear, nothing passes and nothing is refused, as in a real outage."""

    def __init__(self, port):
        self._target = port
        self._listener = socket.create_server(("127.0.0.1", 0))
        self.port = self._listener.getsockname()[1]
        self.plugged = threading.Event()
        self.plugged.set()
        threading.Thread(target=self._accept, daemon=True).start()

    def close(self):
        self._listener.close()
        self.plugged.set()

    def _accept(self):
        with suppress(OSError):
            while True:
                near, far = self._listener.accept()[0], socket.create_connection(("127.0.0.1", self._target))
                for ends in ((near, far), (far, near)):
                    threading.Thread(target=self._carry, args=ends, daemon=True).start()

    def _carry(self, source, sink):
        with source, suppress(OSError):
            while data := source.recv(65536):
                self.plugged.wait()
                sink.sendall(data)
            sink.shutdown(socket.SHUT_RDWR)
