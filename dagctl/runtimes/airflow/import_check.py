"""Tells whether an `airflow` import would work, and leaves this process as it was."""

import os
import re
import signal
import sys
from difflib import get_close_matches
from functools import cache
from importlib import import_module
from importlib.metadata import distributions

from dagctl.runtimes.compat import table
from dagctl.runtimes.compat.locating import locate
from dagctl.runtimes.compat.problems import package_for, removal
from dagctl.runtimes.interface import Problem
from dagctl.sdk import current

_TRIAL_SECONDS = 5


@cache
def import_problem(module: str, name: str | None) -> Problem | None:
    if problem := removal(module, name):
        return problem
    if table.is_builtin(module, name) or _is_plainly_there(module, name):
        return None
    if (package := package_for(module, name)) and not any(distributions(name=package)):
        return Problem(
            f"{f'{module}.{name}' if name else module} needs {package}, which is not installed.", (package,)
        )
    text = _try_in_a_child(module, name)
    return Problem(text) if text else None


def _is_plainly_there(module: str, name: str | None) -> bool:
    """Looks without importing, since a provider can take seconds to import."""
    if module in sys.modules and (name is None or name in vars(sys.modules[module])):
        return True
    spec = locate(module)
    if spec is None or name is None or locate(f"{module}.{name}"):
        return spec is not None
    if not (spec.origin and spec.origin.endswith(".py")):
        return False
    with open(spec.origin, encoding="utf-8", errors="replace") as file:
        return bool(re.search(rf"^(class |def |async def )?{name}\b ?[(:=]", file.read(), re.MULTILINE))


def _try_in_a_child(module: str, name: str | None) -> str:
    """Returns why the import fails, or an empty string if it works or takes too long to tell."""
    reading, writing = os.pipe()
    if (child := os.fork()) == 0:
        try:
            current.gateway = None
            signal.signal(signal.SIGALRM, signal.SIG_DFL)
            signal.alarm(_TRIAL_SECONDS)
            os.write(writing, _try(module, name).encode(errors="replace")[:1000])
        finally:
            os._exit(0)
    os.close(writing)
    with open(reading, "rb") as answer:
        text = answer.read().decode(errors="replace")
    os.waitpid(child, 0)
    return text


def _try(module: str, name: str | None) -> str:
    what = f"{module}.{name}" if name else module
    try:
        found = import_module(module)
        if name is None or hasattr(found, name):
            return ""
        close = get_close_matches(name, [each for each in vars(found) if not each.startswith("_")], 1, 0.8)
        return f"Airflow 3 has no {what}." + (f" Did you mean {close[0]}?" if close else "")
    except Exception as error:
        missing = error.name if isinstance(error, ModuleNotFoundError) else None
        if missing and f"{module}.".startswith(f"{missing}.") and str(error).startswith("No module named"):
            return f"Airflow 3 has no module {module}."
        return f"{what} cannot be imported: {error}"
