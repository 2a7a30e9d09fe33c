"""Says what to do about an `airflow` import that a runtime cannot serve."""

from dagctl.core.text.packages import AIRFLOW_EXTRA
from dagctl.runtimes.compat import table
from dagctl.runtimes.interface import Problem

# The airflow extra brings these with it.
_BUNDLED = {
    f"apache-airflow-providers-{name}"
    for name in ("common-compat", "common-io", "common-sql", "smtp", "standard")
}


def package_for(module: str, name: str | None = None) -> str | None:
    """Returns the provider's package that the import needs, unless every Airflow has it."""
    # The name may be a module, as in `from airflow.providers import http`.
    package = table.package_of(f"{module}.{name}" if name else module)
    for old in [name] if name else table.modules("airflow").get(module, ()):
        package = package or table.package_of(module, old)
    return None if package in _BUNDLED else package


def removal(module: str, name: str | None) -> Problem | None:
    """Explains a name of Airflow 2 that no runtime serves."""
    now = table.look_up(module, name or "", "airflow")
    return Problem(f"{module}.{name} was removed. {now.advice}") if isinstance(now, table.Removed) else None


def without_airflow(module: str, name: str | None, *, should_install: bool) -> Problem:
    """Explains a name that the builtin runtime lacks."""
    text = f"{f'{module}.{name}' if name else module} is not part of dagctl's builtin runtime."
    if not should_install:
        return Problem(text, needs_airflow=True)
    needed = [package] if (package := package_for(module, name)) else []
    needs = " and ".join(["dagctl[airflow]", *needed])
    return Problem(f"{text} It needs {needs}.", (AIRFLOW_EXTRA, *needed), needs_airflow=True)
