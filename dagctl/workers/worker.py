"""The process of one try: claims its hand-off, opens its log, and lets the runtime run it."""

import atexit
import faulthandler
import os
import socket
import sys
import tempfile
import time
import traceback
from collections.abc import Callable
from contextlib import suppress
from datetime import timedelta
from typing import Any

from dagctl.core.text.masking import environment_secrets
from dagctl.protocol import liveness, marker
from dagctl.protocol.channel import Channel
from dagctl.protocol.client import Gateway
from dagctl.protocol.messages import Assignment, Outcome, Start
from dagctl.protocol.transport import SocketTransport, StandIn
from dagctl.runtimes.code_files import digest_at
from dagctl.runtimes.common import streams
from dagctl.runtimes.interface import NotInFile, Runtime
from dagctl.system.ownership import open_private
from dagctl.workers import hints, impersonation, multiprocess, time_limit
from dagctl.workers.log_filter import LogFilter
from dagctl.workers.messages import FROM_COMMAND, Began, Loaded, WorkerSetup
from dagctl.workers.preloader import PreloadedFile

_CODE_ENDINGS = (".sql", ".j2", ".jinja", ".jinja2", ".py", ".sh", ".bash", ".R", ".js", ".rb", ".pl")


class _Worker:
    def __init__(self, file: PreloadedFile, runtime: Runtime, gateway: Gateway) -> None:
        self.file = file
        self.runtime = runtime
        self.gateway = gateway
        self.host = socket.gethostname()
        # The file may put secrets into the environment, so these are sought after each import of it.
        self.environment_secrets = environment_secrets(os.environ)
        self.transport: SocketTransport | None = None
        self.lock: int | None = None
        self.log_filter: LogFilter | None = None
        # The time at which the task's execution_timeout is up, by time.monotonic().
        self.deadline: float | None = None
        self.finished = False
        self.post_mortem = False

    def work(self, descriptors: list[int]) -> None:
        channel = Channel(socket.socket(fileno=descriptors[0]), FROM_COMMAND)
        setup = channel.receive(descriptors=2)
        if not isinstance(setup, WorkerSetup):
            return
        gateway, pid, given = self.gateway, os.getpid(), channel.descriptors
        gateway.transport = self.transport = SocketTransport(channel)
        if setup.stand_in_module:
            self.transport.stand_in = StandIn(
                setup.stand_in_module, gateway.settings, setup.token, setup.clock_offset
            )
        gateway.clock.offset, gateway.clock_jumps = timedelta(seconds=setup.clock_offset), setup.clock_jumps
        if setup.lock:
            self.lock = liveness.hold(setup.lock)
        marker.mark(setup.token)
        printed = self._load(channel, setup.token)
        if printed is not None and setup.task and self._task_of(*setup.task) is None:
            channel.send(Loaded(error=self._lacks(f"task {setup.task[1]} in the DAG {setup.task[0]}")))
            printed = None
        start = Start(os.urandom(8).hex(), pid, self.host, self.file.code, tuple(gateway.read_while_loading))
        assignment = None if printed is None else gateway.start(start)
        gateway.hide(self.environment_secrets)
        if assignment is None:
            if setup.lock:
                liveness.remove(setup.lock)
            return
        try:
            self._open_log(assignment, given)
            if printed:
                sys.stdout.buffer.write(printed)
            if keyboard := given[1:]:
                from dagctl.workers import debugging

                debugging.allow(keyboard[0])
                self.post_mortem = setup.post_mortem
            self._run(assignment)
        except BaseException as error:
            if os.getpid() != pid:
                raise
            streams.restore()
            with suppress(OSError):
                traceback.print_exc()
            if not self.finished and not assignment.callback:
                gateway.finish(Outcome("error", f"{type(error).__name__}: {error}"))
        atexit._run_exitfuncs()
        streams.restore()
        if self.log_filter:
            self.log_filter.catch_up()

    def in_forked_child(self) -> None:
        """Closes the channel, and the lock, with which a child would make a dead try look alive."""
        if self.lock is not None:
            os.close(self.lock)
            self.lock = None
        if self.transport:
            self.transport.forget_channel()

    def _load(self, channel: Channel[Any], token: str) -> bytes | None:
        """Returns what the file has printed, or None if it does not load. That comes first, to use no try."""
        if numpy_random := sys.modules.get("numpy.random"):
            # Unlike Python's own generator, it would give every try of a file the same numbers.
            numpy_random.seed()
        if self.file.is_current():
            return b""
        channel.send(Began(os.getpid()))
        # A file in memory needs no room on a disk, but only Linux has one.
        in_memory = getattr(os, "memfd_create", None)
        with open(in_memory("printed"), "w+b") if in_memory else tempfile.TemporaryFile() as printed:
            os.dup2(printed.fileno(), 1)
            os.dup2(printed.fileno(), 2)
            loaded = self.file.load_again()
            if loaded.error:
                channel.send(loaded)
                return None
            # Loading the file again restores the preloader's environment.
            marker.mark(token)
            self.environment_secrets = environment_secrets(os.environ)
            printed.seek(0)
            return printed.read()

    def _open_log(self, assignment: Assignment, given: list[int]) -> None:
        path = os.path.join(self.gateway.settings.home, assignment.log)
        log = given[0] if given else open_private(path, os.O_WRONLY | os.O_CREAT | os.O_APPEND)
        os.dup2(log, 1)
        os.dup2(log, 2)
        os.close(log)
        streams.remember_log()
        self.gateway.on_new_secrets, self.gateway.marks_values = self._hide, bool(assignment.log)
        if self.gateway.secrets:
            self._hide(self.gateway.secrets)

    def _run(self, assignment: Assignment) -> None:
        gateway = self.gateway
        gateway.before_finish, gateway.after_finish = self._before_finish, self._limit_callbacks
        if refusal := self._switch_user(assignment):
            self._fail_unloaded(assignment, refusal)
            return
        self._allow_multiprocessing()
        sys.addaudithook(gateway.note_audit_event)
        if assignment.callback:
            self._limit_callbacks()
        elif assignment.execution_timeout is not None:
            self.deadline = time.monotonic() + assignment.execution_timeout
            # This watchdog runs in C, so it ends a task that ignores its timeout, and logs where it was.
            limit = assignment.execution_timeout + gateway.settings.stop_grace
            faulthandler.dump_traceback_later(limit, exit=True, file=2)
        try:
            with hints.noting(self._code_endings(assignment), lambda path: digest_at(path) or "") as opened:
                gateway.code_since_import = lambda: self.file.code_since_import(opened)
                self.runtime.run(assignment, gateway)
            if assignment.callback and not assignment.log:
                from dagctl.workers import debugging

                debugging.require_callback(assignment.callback)
        except NotInFile as missing:
            self._fail_unloaded(assignment, self._lacks(str(missing)))

    def _lacks(self, what: str) -> str:
        return (
            f"{self.file.path}: when a worker imported it, the file had no {what}. "
            "A file must declare the same tasks each time that it is imported."
        )

    def _task_of(self, dag_id: str, task_id: str) -> Any:
        dag = self.runtime.dag(dag_id)
        return dag.task_dict.get(task_id) if dag else None

    def _code_endings(self, assignment: Assignment) -> tuple[str, ...]:
        return (
            *_CODE_ENDINGS,
            *getattr(self._task_of(assignment.run.dag_id, assignment.task_id), "template_ext", ()),
        )

    def _switch_user(self, assignment: Assignment) -> str | None:
        """As in Airflow, a callback that runs apart from its try keeps the scheduler's user."""
        task = self._task_of(assignment.run.dag_id, assignment.task_id)
        default = self.gateway.settings.airflow.get("[core] default_impersonation")
        user = getattr(task, "run_as_user", None) or default
        if not user or assignment.callback:
            return None
        assert self.transport
        return impersonation.become(str(user), self.transport.reserve_stand_in)

    def _allow_multiprocessing(self) -> None:
        gateway, stand_in = self.gateway, self.transport.stand_in if self.transport else None
        multiprocess.pass_on(
            multiprocess.Parentage(
                self.runtime.name, gateway.settings, self.file.path, gateway.clock.offset, stand_in
            )
        )

    def _fail_unloaded(self, assignment: Assignment, message: str) -> None:
        print(message)
        if assignment.callback:
            self.gateway.report_failed_callback(f"A callback could not be called. {message}")
        else:
            self.gateway.finish(Outcome("error", message, owes_callback=True))

    def _limit_callbacks(self) -> None:
        settings = self.gateway.settings
        time_limit.start(settings.callback_timeout, settings.stop_grace, self._abandon_callbacks)

    def _abandon_callbacks(self) -> None:
        seconds = self.gateway.settings.callback_timeout
        message = (
            f"Stopped a callback or an exit handler after {seconds:g} s (the setting callback_timeout).\n"
        )
        os.write(2, message.encode())
        faulthandler.dump_traceback(2, all_threads=False)
        if self.log_filter:
            self.log_filter.catch_up()
        with suppress(Exception):
            self.gateway.report_failed_callback(message.rstrip(".\n"))
        os._exit(1)

    def _hide(self, secrets: set[str]) -> None:
        if self.log_filter is None:
            self.log_filter = LogFilter()
            streams.remember_log()
        self.log_filter.hide(secrets)

    def _before_finish(self) -> None:
        self.finished = True
        if self.deadline is not None:
            faulthandler.cancel_dump_traceback_later()
            if time.monotonic() >= self.deadline:
                from dagctl.protocol.killing import end_children

                # The children of a task that has timed out must not work on while its callbacks run.
                end_children(self.gateway.settings.stop_grace)
        if self.post_mortem:
            from dagctl.workers import debugging

            self.post_mortem = False
            debugging.post_mortem()
        if self.log_filter:
            self.log_filter.catch_up()


def prepare(file: PreloadedFile, runtime: Runtime, gateway: Gateway) -> Callable[[list[int]], None]:
    """Runs in the preloader, and returns the function that each forked worker calls."""
    multiprocess.install()
    worker = _Worker(file, runtime, gateway)
    os.register_at_fork(after_in_child=worker.in_forked_child)
    return worker.work
