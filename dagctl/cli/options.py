"""The options that every command takes, and the arguments that several share."""

import gc
import inspect
import sys
from collections.abc import Callable
from typing import Annotated, Any

import typer
from typer.core import TyperCommand

from dagctl import __version__
from dagctl.cli import completion, output
from dagctl.cli.session import Flags, Session
from dagctl.errors import DagctlError, Refused


def option(*names: str, help: str, metavar: str | None = None, **more: Any) -> Any:
    return typer.Option(*names, help=help, metavar=metavar, show_default=False, **more)


def argument(metavar: str, help: str, **more: Any) -> Any:
    return typer.Argument(metavar=metavar, help=help, show_default=False, **more)


DagArgument = Annotated[str, argument("DAG", "A DAG's id.", autocompletion=completion.dag_ids)]
MaybeDag = Annotated[str | None, argument("[DAG]", "A DAG's id.", autocompletion=completion.dag_ids)]
TaskArgument = Annotated[
    str, argument("TASK", "A task's id, or a wildcard.", autocompletion=completion.task_ids)
]
MaybeTask = Annotated[
    str | None, argument("[TASK]", "A task's id, or a wildcard.", autocompletion=completion.task_ids)
]
MaybeRun = Annotated[str | None, argument("[RUN]", "A run id, a logical date, or latest.")]
RunOption = Annotated[str | None, option("--run", metavar="RUN", help="The same as RUN.")]
MapIndex = Annotated[
    int | None, option("--map-index", metavar="N", min=-1, help="One cell of a mapped task.")
]
From = Annotated[
    str | None,
    option("--from", "--start-date", "--from-date", "-s", metavar="TIME", help="From this logical date."),
]
To = Annotated[
    str | None,
    option(
        "--to",
        "--end-date",
        "--to-date",
        "-e",
        metavar="TIME",
        help="Up to this logical date, or this day's end.",
    ),
]
Last = Annotated[int | None, option("--last", metavar="N", min=1, max=10**9, help="Only the newest N.")]
Yes = Annotated[bool, option("--yes", "-y", help="Do not ask first.")]
DryRun = Annotated[bool, option("--dry-run", help="List what would change, and change nothing.")]
Conf = Annotated[
    str | None, option("--conf", "--dag-run-conf", "-c", metavar="JSON", help="The conf, a JSON object.")
]


def _common(
    context: typer.Context,
    dags_path: Annotated[
        str | None, option("--dags", metavar="PATH", help="The DAG folder, or one file.")
    ] = None,
    home: Annotated[
        str | None, option("--home", metavar="DIR", help="The folder of the store and logs.")
    ] = None,
    now: Annotated[str | None, option("--now", metavar="TIME", help="Start the clock here; or real.")] = None,
    as_json: Annotated[bool, option("--json", help="Print one JSON document.")] = False,
    also_tick: Annotated[bool, option("--tick", help="Tick too: after a change, or before reading.")] = False,
) -> None:
    flags = context.ensure_object(Flags)
    flags.dags, flags.home, flags.now = dags_path or flags.dags, home or flags.home, now or flags.now
    flags.json, flags.tick = as_json or flags.json, also_tick or flags.tick


_COMMON = [
    parameter.replace(kind=parameter.KEYWORD_ONLY)
    for parameter in inspect.signature(_common).parameters.values()
]


def _print_version(wanted: bool) -> None:
    if wanted:
        print(f"dagctl {__version__}")
        raise typer.Exit


def root(
    version: Annotated[
        bool, option("--version", help="Print the version.", callback=_print_version, is_eager=True)
    ] = False,
) -> None:
    """A DAG scheduler with no daemon: one command over one SQLite file.

    Put `dagctl tick` in cron, read `dagctl grid`, ask `dagctl why`, and `dagctl clear` what failed.
    """


def new_app(describe: Callable[..., None], *, completion: bool = False) -> typer.Typer:
    """A group of commands, with the help and the options of `describe`."""
    app = typer.Typer(
        rich_markup_mode=None,
        pretty_exceptions_enable=False,
        no_args_is_help=True,
        add_completion=completion,
        context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
    )
    app.callback()(_with_common_options(describe, 0, lambda flags, given: describe(**given)))
    return app


class _Command(TyperCommand):
    def collect_usage_pieces(self, ctx: Any) -> list[str]:
        """Typer would put brackets of its own around each argument's."""
        arguments = (one for one in self.get_params(ctx) if one.param_type_name == "argument")
        return ["[OPTIONS]", *(str(one.metavar) for one in arguments)]


def add_command(app: typer.Typer, name: str, command: Callable[..., int | None]) -> None:
    """A command takes the Session first, and may return an exit code."""

    def run(flags: Flags, given: dict[str, Any]) -> None:
        gc.freeze()
        gc.set_threshold(50_000, 20, 100)
        gc.enable()
        raise typer.Exit(_run(command, flags, given))

    app.command(name, cls=_Command)(_with_common_options(command, 1, run))


def _run(command: Callable[..., int | None], flags: Flags, given: dict[str, Any]) -> int:
    session = None
    try:
        if any(word != word.encode(errors="replace").decode() for word in sys.argv[1:]):
            raise Refused("An argument is not valid UTF-8. Check the terminal's encoding.")
        session = Session(flags, given.get("dag"))
        code = command(session, **given)
        if not given.get("dry_run"):
            session.leave_simulated_clock()
        return session.tick_exit_code or code or output.exit_code()
    except DagctlError as error:
        output.error(str(error), session.shell(error.instead) if session and error.instead else None)
        return error.exit_code
    finally:
        if session:
            session.close()


def _with_common_options(
    function: Callable[..., Any], skipped: int, run: Callable[[Flags, dict[str, Any]], None]
) -> Callable[..., None]:
    own = list(inspect.signature(function).parameters.values())[skipped:]

    def wrapper(**given: Any) -> None:
        common = {parameter.name: given.pop(parameter.name) for parameter in _COMMON}
        _common(**common)
        run(common["context"].obj, given)

    wrapper.__signature__ = inspect.Signature([*own, *_COMMON])  # type: ignore[attr-defined]
    wrapper.__annotations__ = {parameter.name: parameter.annotation for parameter in (*own, *_COMMON)}
    # The backspace line tells the help formatter to keep the examples' line breaks.
    wrapper.__doc__ = inspect.cleandoc(function.__doc__ or "").replace("\n\nExample", "\n\n\b\nExample")
    return wrapper
