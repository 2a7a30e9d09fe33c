"""Prints where a runtime falls short of Airflow 2's names and signatures. Its argument is the runtime."""

import inspect
import sys
import tempfile
import warnings
from importlib import import_module
from types import SimpleNamespace

from dagctl.core.settings import Settings
from dagctl.runtimes.compat import table
from dagctl.runtimes.interface import create_runtime
from dagctl.sdk import current
from tests.surface.recorded import NAMES, SIGNATURES

# Airflow 3 has these modules, and cannot import them itself.
BROKEN = (
    "airflow.config_templates.default_webserver_config",
    "airflow.utils.log.task_handler_with_custom_formatter",
)


def failed_imports(runtime):
    """A name may be missing only where the runtime says what to install."""
    for module, name in NAMES:
        if module in BROKEN:
            continue
        try:
            getattr(__import__(module, fromlist=[name]), name)
        except Exception as error:
            problem = runtime.import_problem(module, name) if runtime.name == "builtin" else None
            if not (
                problem.needs_airflow
                if problem
                else "pip install" in str(error) or table.package_of(module, name)
            ):
                yield f"import {module}.{name}: {error}"


def lost_parameters():
    """Compares the functions and methods that the runtime has. One that takes **kwargs passes."""
    served = {
        NAMES[module, name][1]: (module, name)
        for module, names in table.modules("builtin").items()
        for name in names
        if (module, name) in NAMES
    }
    for place, old in SIGNATURES.items():
        home, _, path = place.partition(":")
        name, _, method = path.partition(".")
        if f"{home}:{name}" not in served:
            continue
        module, name = served[f"{home}:{name}"]
        function = getattr(import_module(module), name)
        function = inspect.getattr_static(function, method, None) if method else function
        function = getattr(function, "__func__", function)
        if inspect.isfunction(function):
            now = inspect.signature(function, follow_wrapped=False).parameters
            lost = [each for each in (each.strip("*=") for each in old) if each not in now]
            if lost and not any(each.kind is each.VAR_KEYWORD for each in now.values()):
                yield f"{path} {' '.join(lost)}"


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        settings = Settings(home=folder, dags=folder)
        created = create_runtime(sys.argv[1], settings)
    current.gateway = SimpleNamespace(settings=settings)
    warnings.simplefilter("ignore")
    print(*failed_imports(created), *sorted(set(lost_parameters())), sep="\n")
