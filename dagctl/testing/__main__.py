"""Runs a DAG file as a script, so that the `dag.test()` at its foot works, also in an editor's debugger.

python -m dagctl.testing dags/etl.py
python -m dagctl.testing -m unittest
"""

import os
import runpy
import sys
from pathlib import Path

from dagctl.core.errors import DagctlError, Refused
from dagctl.project.locating import project_around
from dagctl.testing.in_process.starting import start

_USAGE = "Give a DAG file, as in `python -m dagctl.testing dags/etl.py`, or a module, as in `-m unittest`."


def main(words: list[str]) -> int:
    """Returns 1 if a run that a file's `dag.test()` made has failed."""
    here = Path.cwd()
    if words[:1] == ["-m"] and len(words) > 1:
        start(project_around(here) or here, as_script=False)
        sys.argv = words[1:]
        runpy.run_module(words[1], run_name="__main__", alter_sys=True)
        return 0
    if not words or not os.path.isfile(words[0]):
        raise Refused(f"There is no file {words[0]}." if words and words[0][:1] != "-" else _USAGE)
    file = Path(words[0]).resolve()
    session = start(project_around(file, here) or here, as_script=True)
    sys.argv = words
    sys.path.insert(0, str(file.parent))
    runpy.run_path(str(file), run_name="__main__")
    return int(session.failed_runs > 0)


if __name__ == "__main__":
    try:
        sys.exit(main(sys.argv[1:]))
    except DagctlError as error:
        print(f"error: {error}", file=sys.stderr)
        sys.exit(error.exit_code)
