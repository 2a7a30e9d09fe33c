"""Tasks that run a shell command."""

from __future__ import annotations

from collections.abc import Callable, Container, Mapping, Sequence
from typing import TYPE_CHECKING, Any

from dagctl.sdk.authoring.callables import call_with_context
from dagctl.sdk.authoring.operator import BaseOperator
from dagctl.sdk.logs import logged_value
from dagctl.sdk.running.context import Context

if TYPE_CHECKING:
    from dagctl.sdk.operators.process import Ended

# Linux refuses a single argument of 128 KiB.
_LONGEST_INLINE_COMMAND = 100_000


class BashOperator(BaseOperator):
    """Returns the last line of the command's output. `env` replaces the environment, unless `append_env`."""

    template_fields: Sequence[str] = ("bash_command", "env", "cwd")
    template_ext: Sequence[str] = (".sh", ".bash")

    def __init__(
        self,
        *,
        bash_command: Any,
        env: Mapping[str, Any] | None = None,
        append_env: bool = False,
        output_encoding: str = "utf-8",
        skip_on_exit_code: int | Container[int] | None = 99,
        cwd: str | None = None,
        output_processor: Callable[[str], Any] | None = None,
        **kwargs: Any,
    ) -> None:
        # This is Airflow 1's name for do_xcom_push.
        if "xcom_push" in kwargs:
            kwargs["do_xcom_push"] = kwargs.pop("xcom_push")
        super().__init__(**kwargs)
        self.bash_command = bash_command
        self.env = env
        self.append_env = append_env
        self.output_encoding = output_encoding
        self.skip_on_exit_code = skip_on_exit_code
        self.cwd = cwd
        self.output_processor = output_processor

    def execute(self, context: Context) -> Any:
        ended = run_bash(self.bash_command, self.env, self.append_env, self.cwd, self.output_encoding)
        ended.check("The command", self.skip_on_exit_code)
        return self.output_processor(ended.output) if self.output_processor else ended.output


class BashFunctionOperator(BashOperator):
    """`@task.bash`: renders and runs the command that a function returns."""

    template_fields: Sequence[str] = ("op_args", "op_kwargs", "env", "cwd")

    def __init__(
        self,
        *,
        python_callable: Callable[..., Any],
        op_args: Sequence[Any] = (),
        op_kwargs: Mapping[str, Any] | None = None,
        **kwargs: Any,
    ) -> None:
        super().__init__(bash_command=None, **kwargs)
        self.python_callable = python_callable
        self.op_args = op_args
        self.op_kwargs = op_kwargs or {}
        # An argument that ends in .sh is only an argument; the command may still name a template file.
        self.template_ext = ()

    def execute(self, context: Context) -> Any:
        command = call_with_context(self.python_callable, context, self.op_args, self.op_kwargs)
        if not isinstance(command, str) or not command.strip():
            raise TypeError(f"A @task.bash function must return a command as text, not {command!r}")
        self.template_ext = BashOperator.template_ext
        self.bash_command = self.render_template(command, context)
        return super().execute(context)


def run_bash(
    command: object, env: Mapping[str, Any] | None, append_env: bool, cwd: str | None, encoding: str
) -> Ended:
    import shutil
    from tempfile import NamedTemporaryFile

    from dagctl.sdk.operators.process import run_process, task_environment

    if not isinstance(command, str):
        raise TypeError(f"bash_command must be text, not {command!r}")
    print(f"Running: {logged_value(command.strip())}", flush=True)
    bash = shutil.which("bash") or "bash"
    environment = task_environment(env, inherit=env is None or append_env)
    if len(command.encode()) <= _LONGEST_INLINE_COMMAND:
        return run_process([bash, "-c", command], environment, cwd, encoding)
    with NamedTemporaryFile("w", encoding="utf-8", suffix=".sh") as script:
        print(command, file=script, flush=True)
        return run_process([bash, script.name], environment, cwd, encoding)
