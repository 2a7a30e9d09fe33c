"""Private. The runtime in which Airflow's own Task SDK reads a file and runs a try.

Every use of Airflow's internals is in this package. They change, so only one version is supported.
"""

import os
from importlib import import_module
from importlib.metadata import version

from dagctl.core.settings import Settings
from dagctl.runtimes.interface import Runtime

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
        # Nothing creates this folder. It keeps Airflow away from the settings and plugins in the real one.
        "AIRFLOW_HOME": os.path.join(settings.home, "airflow"),
        "_AIRFLOW__AS_LIBRARY": "1",
        "AIRFLOW__CORE__XCOM_BACKEND": "dagctl.runtimes.airflow.xcom.JsonXCom",
    }
    as_given = {name: os.environ[name] for name in while_importing if name in os.environ}
    os.environ.update(while_importing)
    # This must precede the import of the operators, whose signatures take their defaults from here.
    defaults = import_module("airflow.sdk.definitions._internal.abstractoperator")
    vars(defaults)["DEFAULT_IGNORE_FIRST_DEPENDS_ON_PAST"] = True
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
