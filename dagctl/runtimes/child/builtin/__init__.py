"""The runtime that reads and runs DAG files on dagctl's own SDK, with no Airflow installed."""

from dagctl.runtimes.child.builtin import import_hook
from dagctl.runtimes.child.builtin.runtime import BuiltinRuntime
from dagctl.runtimes.child.interface import Runtime
from dagctl.settings import Settings


def create(settings: Settings) -> Runtime:
    import_hook.install()
    return BuiltinRuntime(settings)
