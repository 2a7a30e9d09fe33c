"""The overview of many DAGs, and `grid --watch` on a real terminal."""

import fcntl
import os
import pty
import signal
import termios
import threading
from contextlib import suppress

import pyte

from tests.project import PATIENCE, eventually

FILE = """
    for name in ("calm", "wild"):
        with DAG(name, schedule="@hourly", start_date=START, catchup=True, tags=[name]):
            task(lambda dag, ts: 1 / (dag.dag_id == "calm" or "T07" not in ts), task_id="work")()
"""


class Terminal:
    def __init__(self, project, *words):
        self.ours, self.theirs = pty.openpty()
        self.screen, self._lock = pyte.Screen(80, 24), threading.Lock()
        termios.tcsetwinsize(self.ours, (24, 80))
        ends = dict.fromkeys(("stdin", "stdout", "stderr"), self.theirs)
        self.command = project.start(*words, **ends, env={"TERM": "xterm"})
        threading.Thread(target=self._read, daemon=True).start()

    def _read(self):
        stream = pyte.ByteStream(self.screen)
        with suppress(OSError):
            while chunk := os.read(self.ours, 65536):
                with self._lock:
                    stream.feed(chunk)

    def text(self):
        with self._lock:
            return "\n".join(self.screen.display)

    def resize(self, lines, columns):
        with self._lock:
            self.screen.resize(lines, columns)
        termios.tcsetwinsize(self.ours, (lines, columns))

    def close(self):
        os.close(self.theirs)
        os.close(self.ours)


def test_the_overview_leads_with_the_dags_that_need_a_person(project):
    project.dag(FILE)
    project.tick("2026-01-01 08:00")
    lines = project.out("grid").splitlines()
    assert lines[0].startswith("2 DAGs, 1 with a problem")
    assert [line.split()[0] for line in lines[2:4]] == ["wild", "calm"]
    assert "calm" not in project.out("grid", "--failing")
    assert [dag["dag_id"] for dag in project.json("grid", "--failing")["dags"]] == ["wild"]
    assert project.out("grid", "--failing", "--tag", "calm") == "1 DAG, none with a problem.\n"


def test_watch_follows_changes_and_resizes_without_the_write_lock(project):
    project.dag(FILE)
    project.tick("2026-01-01 08:00", "wild")
    # Any other command would now take the lock, to record the changed file.
    project.dag(f"{FILE}    # changed")
    with open(project.home / "write.lock") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        terminal = Terminal(project, "grid", "wild", "--watch")
        eventually(lambda: "FAIL=failed" in terminal.text() and "00:00" in terminal.text(), patience=30)
    project.run("mark", "success", "wild", "work", "latest")
    eventually(lambda: "ok*" in terminal.text() and "FAIL" not in terminal.text())
    terminal.resize(24, 40)
    eventually(lambda: "Older runs" in terminal.text() and "07:00" in terminal.text())
    terminal.resize(8, 40)
    eventually(lambda: "lines do not fit" in terminal.text())
    os.write(terminal.ours, b"q")
    assert terminal.command.wait(PATIENCE) == 0
    assert termios.tcgetattr(terminal.theirs)[3] & termios.ECHO
    terminal.close()

    piped = project.start("grid", "--watch")
    assert piped.stdout.readline().startswith("2 DAGs")
    piped.send_signal(signal.SIGTERM)
    assert piped.wait(PATIENCE) == 0
