"""The pytest plugin. In a dagctl project, it has `import airflow` give tests what it gives DAG files.

pytest loads this in every project, so it imports nothing else until it has found one of dagctl's.
"""

import os
from pathlib import Path
from typing import TYPE_CHECKING

from dagctl.project.locating import project_around

if TYPE_CHECKING:
    import pytest


def pytest_load_initial_conftests(early_config: "pytest.Config") -> None:
    here, given = early_config.invocation_params.dir, early_config.known_args_namespace.file_or_dir
    starts = [*(Path(here, word.partition("::")[0]).resolve() for word in given), here]
    is_named = os.environ.get("DAGCTL_DAGS") or os.environ.get("DAGCTL_HOME")
    if folder := project_around(*starts) or (here if is_named else None):
        from dagctl.testing.in_process.activation import arm

        arm(folder)
