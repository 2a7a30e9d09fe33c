"""Private. The runtime in which Airflow's own Task SDK reads a file and runs a try.

Every use of Airflow's internals is in this package. They change, so only one version is supported.
"""

import os
from importlib import import_module
from importlib.metadata import version

from dagctl.core.settings import Settings
from dagctl.runtimes.interface import Runtime
from dagctl.sdk.configuration import variable_for
from dagctl.system.airflow_options import rows

_SERIES = "3.3."


def create(settings: Settings) -> Runtime:
    found = version("apache-airflow-core")
    if not found.startswith(_SERIES):
        raise ImportError(
            f"it needs Airflow {_SERIES}x, and {found} is installed. From dagctl's folder, run "
            "pip install '.[airflow]'"
        )
    os.environ.update(
        AIRFLOW__CORE__DAGS_FOLDER=settings.dags,
        AIRFLOW__CORE__LOAD_EXAMPLES="False",
    )
    # These are for the import alone: a task's child processes must not inherit them.
    while_importing = {
        **{
            variable_for(f"{name}_{option.form}" if option.form else name): option.value
            for name, option in settings.airflow.options.items()
            if name not in rows() or rows()[name].use == "obeyed"
        },
        # Airflow puts an address that is no URL in these, with which no other program could import it.
        "AIRFLOW__DATABASE__SQL_ALCHEMY_CONN": "sqlite://",
        "AIRFLOW__CORE__SQL_ALCHEMY_CONN": "sqlite://",
        # Nothing creates this folder. It keeps Airflow away from the settings and plugins in the real one.
        "AIRFLOW_HOME": os.path.join(settings.home, "airflow"),
        "AIRFLOW_CONFIG": os.path.join(settings.home, "airflow", "airflow.cfg"),
        "_AIRFLOW__AS_LIBRARY": "1",
        "AIRFLOW__CORE__XCOM_BACKEND": "dagctl.runtimes.airflow.xcom.JsonXCom",
    }
    as_given = {name: os.environ[name] for name in while_importing if name in os.environ}
    os.environ.update(while_importing)
    # This must precede the import of the operators, whose signatures take their defaults from here.
    defaults = import_module("airflow.sdk.definitions._internal.abstractoperator")
    ignore_first = settings.airflow.is_on("[scheduler] ignore_first_depends_on_past_by_default", True)
    vars(defaults)["DEFAULT_IGNORE_FIRST_DEPENDS_ON_PAST"] = ignore_first
    from dagctl.runtimes.airflow.runtime import AirflowRuntime

    runtime = AirflowRuntime(settings)
    for name in while_importing:
        del os.environ[name]
    os.environ.update(as_given)
    for module in ("airflow.configuration", "airflow.settings"):
        # Airflow has taken its own paths from this by now, and files use it to find theirs.
        vars(import_module(module))["AIRFLOW_HOME"] = os.environ.get("AIRFLOW_HOME") or os.path.dirname(
            settings.dags
        )
    return runtime
