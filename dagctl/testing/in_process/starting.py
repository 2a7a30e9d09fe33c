"""Sets up a runtime in this process, as a fork server does in its own, and adds what Airflow's tests use."""

import atexit
import logging
import os
import sys
from contextlib import ExitStack, closing
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING

from msgspec.structs import replace

from dagctl.core.settings import RuntimeName
from dagctl.runtimes.files import import_folders
from dagctl.runtimes.interface import Runtime, create_runtime
from dagctl.store.database import FILE_NAME, Store
from dagctl.store.scratch import scratch_store
from dagctl.system.clock import Clock
from dagctl.testing.engine import Engine
from dagctl.testing.in_process.activation import installed_airflow
from dagctl.testing.settings import settings_for_tests

if TYPE_CHECKING:
    from dagctl.testing.in_process.session import Session


def start(folder: Path, *, as_script: bool) -> "Session":
    """A script gets the project's Variables and Connections, and its log. pytest has a log of its own."""
    settings = settings_for_tests(folder)
    name: RuntimeName = (
        "airflow" if settings.runtime != "builtin" and installed_airflow() == "3.3" else "builtin"
    )
    cleanup = ExitStack()
    atexit.register(cleanup.close)
    store = cleanup.enter_context(scratch_store())
    if as_script and Path(settings.home, FILE_NAME).exists():
        with closing(Store(Path(settings.home))) as real:
            store.copy_values(real)
    settings = replace(settings, home=str(store.home), runtime=name)
    sys.path += [path for path in import_folders(settings) if path not in sys.path and os.path.isdir(path)]
    runtime = create_runtime(name, settings)
    _prepare_logging(runtime, keep_handlers=not as_script)

    # These bind the SDK's exceptions, which Airflow's runtime has only now replaced.
    from dagctl.testing.in_process import dagbag, methods
    from dagctl.testing.in_process.session import Session

    adapter = import_module(f"dagctl.runtimes.{name}.in_process")
    session = Session(Engine(store, settings, Clock(), "mark_success_pattern"), runtime, adapter)
    dagbag.DagBag.session = session
    adapter.install(dagbag.DagBag)
    session.describe()
    methods.install(session)
    return session


def _prepare_logging(runtime: Runtime, *, keep_handlers: bool) -> None:
    """Warming up gives the root logger one handler, and closes any that it had."""
    root = logging.getLogger()
    handlers, root.handlers = root.handlers, []
    runtime.warm_up()
    if keep_handlers:
        root.handlers = handlers
