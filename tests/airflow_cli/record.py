"""Records what Airflow answers to each line of its deploy script. Run it with that Airflow's Python.

All the commands run in this one process, since Airflow takes seconds to start.
"""

import io
import json
import os
import shlex
import sys
import tempfile
from contextlib import redirect_stdout
from pathlib import Path

HERE = Path(__file__).parent


def answer(line):
    from airflow.cli.cli_parser import get_parser

    printed, code = io.StringIO(), 0
    try:
        with redirect_stdout(printed):
            arguments = get_parser().parse_args(shlex.split(line)[1:])
            arguments.func(arguments)
    except SystemExit as end:
        code = end.code if isinstance(end.code, int) else int(end.code is not None)
    except Exception as error:
        print(line, repr(error), file=sys.stderr)
        code = 1
    return {"line": line, "code": code, "stdout": printed.getvalue().replace(str(HERE), "PROJECT")}


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as home:
        os.environ |= {
            "AIRFLOW_HOME": home,
            "AIRFLOW__CORE__DAGS_FOLDER": str(HERE / "dags"),
            "AIRFLOW__CORE__LOAD_EXAMPLES": "False",
            "AIRFLOW__DATABASE__LOAD_DEFAULT_CONNECTIONS": "False",
            "AIRFLOW__LOGGING__LOGGING_LEVEL": "CRITICAL",
            "COLUMNS": "200",
        }
        from importlib.metadata import version

        release = ".".join(version("apache-airflow").split(".")[:2])
        if release.startswith("2"):
            os.environ["AIRFLOW__CORE__EXECUTOR"] = "DebugExecutor"
        answers = []
        for line in (HERE / f"deploy-{release}.sh").read_text().splitlines():
            answers.append(answer(line))
            (HERE / f"answers-{release}.json").write_text(json.dumps(answers, indent=1) + "\n")
