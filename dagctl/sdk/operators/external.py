"""Tasks that call a function in another Python interpreter.

Only the function's source goes there, so it must import what it needs. Its arguments are
pickled, and its result travels as JSON, like an XCom.
"""

from __future__ import annotations

import os
import pickle
import shutil
import sys
from collections.abc import Callable, Container, Iterable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, contextmanager, suppress
from typing import Any

from dagctl.sdk import current
from dagctl.sdk.authoring.callables import Parameters
from dagctl.sdk.exceptions import AirflowException
from dagctl.sdk.operators.branch import BranchMixIn
from dagctl.sdk.operators.python import PythonOperator
from dagctl.sdk.running import context_keys, xcom_json
from dagctl.sdk.running.context import Context

_PLAIN_CONTEXT_KEYS = (
    *context_keys.DATED,
    *context_keys.AIRFLOW_2_DATED,
    *(key for key in context_keys.ALWAYS if key.startswith("prev_")),
    "params",
    "run_id",
    "task_instance_key_str",
    "templates_dict",
    "test_mode",
)
_SCRIPT = """\
from __future__ import annotations

{source}


def _call_for_dagctl(function):
    import importlib.util, inspect, pathlib, pickle, sys

    spec = importlib.util.spec_from_file_location("_dagctl_xcom_json", sys.argv[1])
    codec = sys.modules[spec.name] = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(codec)
    sys.path.append(sys.argv[4])
    with open(sys.argv[2], "rb") as file:
        reader = type("Reader", (pickle.Unpickler,), dict(persistent_load=staticmethod(codec.loads)))
        given = reader(file).load()
    globals()["virtualenv_string_args"] = given["string_args"]
    result = function(*given["args"], **given["kwargs"])
    if inspect.iscoroutine(result):
        import asyncio

        result = asyncio.run(result)
    text = codec.dumps(result if given["wants_result"] else None, prefer_parquet=False)
    pathlib.Path(sys.argv[3]).write_text(text)


if __name__ == "__main__":
    _call_for_dagctl({name})
"""


class _ArgumentWriter(pickle.Pickler):
    def persistent_id(self, value: object) -> str | None:
        """Writes the objects of other packages as XComs, since the other interpreter may lack the package."""
        if type(value).__module__.partition(".")[0] not in sys.stdlib_module_names:
            with suppress(TypeError):
                return xcom_json.dumps(value, prefer_parquet=False)
        return None


class OtherInterpreterOperator(PythonOperator):
    def __init__(
        self,
        *,
        string_args: Iterable[str] | None = None,
        skip_on_exit_code: int | Container[int] | None = None,
        env_vars: Mapping[str, str] | None = None,
        inherit_env: bool = True,
        serializer: str | None = None,
        use_dill: bool = False,
        expect_airflow: bool = True,
        expect_pendulum: bool = False,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        if getattr(self.python_callable, "__name__", "<lambda>") == "<lambda>":
            raise TypeError(f"{self.task_type} needs a function made with def, since it sends its source")
        if serializer or use_dill:
            current.warn_unsupported(
                f"Task {self.task_id!r}",
                "serializer" if serializer else "use_dill",
                "its arguments are pickled, and its result travels as JSON",
            )
        self.string_args = list(string_args or ())
        self.skip_on_exit_code = skip_on_exit_code
        self.env_vars = env_vars
        self.inherit_env = inherit_env

    def interpreter(self) -> AbstractContextManager[str]:
        """Returns a context manager for the path of the Python to use, which is valid within the block."""
        raise NotImplementedError

    def execute_callable(self) -> Any:
        from pathlib import Path
        from tempfile import TemporaryDirectory

        from dagctl.sdk.operators.process import run_process, task_environment

        parameters = Parameters.of(self.python_callable)
        for name in parameters.required[len(self.op_args) :]:
            if name in self._context and name not in _PLAIN_CONTEXT_KEYS and name not in self.op_kwargs:
                raise TypeError(f"{name} cannot be sent to another interpreter. Pass what is needed of it.")
        plain = {key: self._context[key] for key in _PLAIN_CONTEXT_KEYS if key in self._context}
        given = {
            "args": list(self.op_args),
            "kwargs": parameters.keywords(plain, self.op_args, self.op_kwargs),
            "string_args": [str(argument) for argument in self.string_args],
            "wants_result": self.do_xcom_push or isinstance(self, BranchMixIn),
        }
        with TemporaryDirectory(prefix="dagctl-") as folder, self.interpreter() as python:
            script, arguments, result = (Path(folder, name) for name in ("dagctl_task.py", "in", "out"))
            source = _undecorated_source(self.python_callable)
            script.write_text(_SCRIPT.format(source=source, name=self.python_callable.__name__), "utf-8")
            with arguments.open("wb") as file:
                _ArgumentWriter(file, protocol=4).dump(given)
            dags = current.require_gateway().settings.dags
            paths = (
                script,
                xcom_json.__file__,
                arguments,
                result,
                dags if os.path.isdir(dags) else Path(dags).parent,
            )
            command = [python, "-u", *map(str, paths)]
            ended = run_process(command, task_environment(self.env_vars, self.inherit_env), os.getcwd())
            ended.check("The function", self.skip_on_exit_code)
            return xcom_json.loads(result.read_text()) if result.exists() else None


class ExternalPythonOperator(OtherInterpreterOperator):
    template_fields: Sequence[str] = (*PythonOperator.template_fields, "python")

    def __init__(self, *, python: str = sys.executable, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.python = python

    @contextmanager
    def interpreter(self) -> Iterator[str]:
        found = shutil.which(os.fspath(self.python))
        if found is None:
            raise AirflowException(f"python must be the path of an interpreter, and {self.python} is not")
        yield found


class BranchExternalPythonOperator(ExternalPythonOperator, BranchMixIn):
    def execute(self, context: Context) -> Any:
        return self.do_branch(context, super().execute(context))


def _undecorated_source(function: Callable[..., Any]) -> str:
    import ast
    import inspect

    # Indented source is nested in an `if`, since removing its indentation would change multi-line strings.
    source = inspect.getsource(function)
    tree = ast.parse(f"if True:\n{source}" if source[0].isspace() else source)
    definition = next(
        node for node in ast.walk(tree) if isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef)
    )
    definition.decorator_list = []
    return ast.unparse(definition)
