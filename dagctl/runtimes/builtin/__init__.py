"""The runtime that reads and runs DAG files on dagctl's own SDK, with no Airflow installed."""

from dagctl.core.settings import Settings
from dagctl.runtimes.builtin import import_hook
from dagctl.runtimes.builtin.runtime import BuiltinRuntime
from dagctl.runtimes.interface import Runtime


def create(settings: Settings) -> Runtime:
    import_hook.install()
    return BuiltinRuntime(settings)
