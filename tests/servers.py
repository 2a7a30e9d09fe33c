"""Real servers on loopback ports, for the integration tests and the benchmarks."""

import os
import shutil
import socket
import subprocess
import tempfile
import threading
import time
from contextlib import suppress
from glob import glob
from pathlib import Path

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
    """Forwards a port. While `plugged` is clear, nothing passes and nothing is refused."""

    def __init__(self, port, bytes_per_second=float("inf")):
        # A new connection goes to the port that this is set to.
        self.target = port
        self._rate = bytes_per_second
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
                near, far = self._listener.accept()[0], socket.create_connection(("127.0.0.1", self.target))
                for ends in ((near, far), (far, near)):
                    threading.Thread(target=self._carry, args=ends, daemon=True).start()

    def _carry(self, source, sink):
        with source, suppress(OSError):
            while data := source.recv(65536):
                self.plugged.wait()
                sink.sendall(data)
                time.sleep(len(data) / self._rate)
            sink.shutdown(socket.SHUT_RDWR)


class Postgres:
    """Its programs are looked for on PATH, and then where Debian keeps them."""

    def __init__(self):
        self.port = free_port()
        self.uri = f"postgres://postgres:hunter2hunter2@127.0.0.1:{self.port}/postgres"
        self._folder = Path(tempfile.mkdtemp(prefix="dagctl-postgres-"))
        # It refuses to run as root.
        self._user = "postgres" if os.geteuid() == 0 else None
        (self._folder / "password").write_text("hunter2hunter2")
        if self._user:
            shutil.chown(self._folder, self._user)
        self._call("initdb", "-U", "postgres", "-A", "scram-sha-256", "--pwfile", "password", "--no-sync")
        self.start()

    def start(self):
        self._call("pg_ctl", "-l", "log", "-o", f"-h 127.0.0.1 -p {self.port} -k ''", "start")

    def stop(self):
        self._call("pg_ctl", "-m", "immediate", "stop")

    def query(self, sql):
        return subprocess.check_output([self._find("psql"), "-Atc", sql, self.uri], text=True).splitlines()

    def close(self):
        with suppress(subprocess.CalledProcessError):
            self.stop()
        shutil.rmtree(self._folder)

    def _call(self, program, *words):
        command = [self._find(program), "-D", "data", *words]
        subprocess.run(command, cwd=self._folder, user=self._user, check=True, stdout=subprocess.DEVNULL)

    @staticmethod
    def _find(program):
        return shutil.which(program) or max(glob(f"/usr/lib/postgresql/*/bin/{program}"))
