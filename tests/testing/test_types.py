"""What mypy makes of a DAG file, whichever way it imports the SDK."""

import re

import pytest

FILE = """\
from datetime import datetime

{imports}


@task(retries=2)
def extract(day: str, ds: str | None = None) -> list[int]:
    return [1]


@task.short_circuit
def load(rows: list[int], table: str = "t") -> bool:
    return True


@task_group
def both(day: str) -> None:
    load(extract(day)) >> BashOperator(task_id="done", bash_command="true")
    load.override(task_id="again").partial(table="u").expand(rows=extract("x"))


@dag(schedule="@daily", start_date=datetime(2026, 1, 1))
def etl(region: str = "north") -> None:
    both(region)
    both(1)  # wrong
    extract(dya="x")  # wrong
    extract.override(task_id="x")(3)  # wrong
    load()  # wrong


built: DAG = etl()
etl(region=1)  # wrong
rows: list[int] = extract.function("x")
text: str = extract.function("x")  # wrong
BashOperator(task_id="no_command")  # wrong
"""
IMPORTS = {
    "ours.py": "from dagctl.sdk import DAG, BashOperator, dag, task, task_group",
    "theirs.py": "from airflow import DAG\nfrom airflow.decorators import dag, task, task_group\n"
    "from airflow.operators.bash import BashOperator",
}


@pytest.mark.slow
def test_mypy_finds_the_wrong_calls_and_no_others(project):
    files = {name: FILE.format(imports=imports) for name, imports in IMPORTS.items()}
    for name, text in files.items():
        project.write(name, text)
    project.shell("python -m dagctl.testing.type_stubs typings")
    report = project.shell("MYPYPATH=typings mypy --strict ours.py theirs.py typings", code=1).stdout
    assert set(re.findall(r"^(\S+):(\d+): error", report, re.MULTILINE)) == {
        (name, str(number))
        for name, text in files.items()
        for number, line in enumerate(text.splitlines(), 1)
        if line.endswith("# wrong")
    }, report
