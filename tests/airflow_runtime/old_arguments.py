"""A DAG file that builds operators from old arguments, and reports what became of each.

It reads the cases from cases.json, and writes report.json.
"""

import json
import sys
from importlib import import_module
from pathlib import Path

from airflow.sdk import DAG, TaskGroup, task


@task
def source():
    return "text"


def describe(cls, given, expected, field):
    """Builds the operator four ways. Returns the expected attributes of each, and whether it has its edge."""

    class Subclass(cls):
        def __init__(self, **kwargs):
            super().__init__(**kwargs)

    others = {name: value for name, value in given.items() if name != field}
    with DAG("d"):
        direct = cls(task_id="direct", **others, **{field: source()})
        subclass = Subclass(task_id="subclass", **others, **{field: source()})
        mapped = cls.partial(task_id="mapped", **others, **{field: source()}).expand_kwargs([{}])
        output = source()
        with TaskGroup("group", default_args=others):
            defaulted = cls(task_id="defaulted", **{field: output})
    operators = [direct, subclass, mapped.unmap({}), defaulted]
    return [
        {"edge": bool(operator.upstream_task_ids)} | {name: plain(read(operator, name)) for name in expected}
        for operator in operators
    ]


def read(value, path):
    for name in path.split("."):
        value = getattr(value, name)
    return value


def plain(value):
    return getattr(value, "value", value)


def report(path, *case):
    module, _, name = path.rpartition(".")
    try:
        return describe(
            getattr(import_module(module if module.startswith("dagctl") else f"airflow.{module}"), name),
            *case,
        )
    except Exception as error:
        return f"{type(error).__name__}: {error}"


loaded = [name for name in sys.modules if name.startswith("airflow.providers.")]
results = [report(*case) for case in json.loads(Path("cases.json").read_text())]
Path("report.json").write_text(json.dumps({"loaded": loaded, "results": results}))
sys.exit()
