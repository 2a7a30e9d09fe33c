"""Inspects a file's compiled functions, to predict what they will import when they run."""

import dis
from collections.abc import Iterable, Iterator
from types import CodeType, FunctionType

from dagctl.runtimes.builtin.import_hook import provides
from dagctl.sdk.authoring.dag import DAG
from dagctl.sdk.authoring.mapped import MappedOperator
from dagctl.sdk.authoring.operator import BaseOperator
from dagctl.sdk.authoring.origin import PACKAGE_FOLDER


def operator_class(task: BaseOperator) -> type[BaseOperator]:
    return task.operator_class if isinstance(task, MappedOperator) else type(task)


def python_callable(task: BaseOperator) -> object:
    return (task.partial_kwargs if isinstance(task, MappedOperator) else vars(task)).get("python_callable")


def functions_of(dags: Iterable[DAG]) -> list[CodeType]:
    """Returns the code of the functions in the file, its tasks and its own operators, at any depth."""
    pending: list[CodeType] = []
    classes: set[type] = set()
    for dag in dags:
        pending += dag.origin.codes
        for task in dag.task_dict.values():
            classes.add(operator_class(task))
            if isinstance(function := python_callable(task), FunctionType):
                pending.append(function.__code__)
    for cls in {
        base for each in classes for base in each.__mro__ if not base.__module__.startswith("dagctl.")
    }:
        pending += [each.__code__ for each in vars(cls).values() if isinstance(each, FunctionType)]
    found: dict[int, CodeType] = {}
    while pending:
        code = pending.pop()
        if id(code) not in found and not code.co_filename.startswith(PACKAGE_FOLDER):
            found[id(code)] = code
            pending += [constant for constant in code.co_consts if isinstance(constant, CodeType)]
    return [code for code in found.values() if code.co_name != "<module>"]


def missing_imports(functions: Iterable[CodeType]) -> Iterator[tuple[str, CodeType]]:
    """Yields the `airflow` names that these functions would fail to import."""
    for code in functions:
        if not any(name == "airflow" or name.startswith("airflow.") for name in code.co_names):
            continue
        module, names = "", None
        for instruction in dis.get_instructions(code):
            if instruction.opname == "LOAD_CONST":
                names = instruction.argval
            elif instruction.opname == "IMPORT_NAME" and instruction.argval.partition(".")[0] == "airflow":
                module = instruction.argval
                if not provides(module):
                    yield module, code
                else:
                    yield from (
                        (f"{module}.{name}", code) for name in names or () if not provides(module, name)
                    )
