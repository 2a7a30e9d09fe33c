"""Adds commands to typer. Each gets the common options, a session, and errors turned into exit codes."""

import inspect
import sys
from collections.abc import Callable, Sequence
from typing import Annotated, Any

import msgspec
import typer
from typer.core import TyperCommand

from dagctl import __version__
from dagctl.cli import output
from dagctl.cli.options import option
from dagctl.cli.session import Flags, Session
from dagctl.core.errors import DagctlError, Refused, StoreError
from dagctl.project.opening import open_project
from dagctl.project.project import Level, Project
from dagctl.system.shortages import shortage_behind


class Invocation(msgspec.Struct):
    """The object of typer's context. A caller may put a project in it, which is then not looked for."""

    project: Project | None = None
    flags: Flags = msgspec.field(default_factory=Flags)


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
    flags = context.ensure_object(Invocation).flags
    flags.dags, flags.home, flags.now = dags_path or flags.dags, home or flags.home, now or flags.now
    flags.json, flags.tick = as_json or flags.json, also_tick or flags.tick


_COMMON = [
    parameter.replace(kind=parameter.KEYWORD_ONLY)
    for parameter in inspect.signature(_common).parameters.values()
]


def _of_changes(
    *,
    note: Annotated[str | None, option("--note", metavar="TEXT", help="Why; `events` shows it.")] = None,
    check: Annotated[
        bool, option("--check", help="With --tick: wait for this work, and exit 1 if it fails.")
    ] = False,
) -> None:
    """Only its signature is used. These options are added to each command that has --dry-run."""


_OF_CHANGES = inspect.signature(_of_changes).parameters.values()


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
    """Returns a group of commands, with the help and the options of `describe`."""
    app = typer.Typer(
        rich_markup_mode=None,
        pretty_exceptions_enable=False,
        no_args_is_help=True,
        add_completion=completion,
        context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
    )
    app.callback()(_with_common_options(describe, 0, lambda _, given: describe(**given)))
    return app


class _Command(TyperCommand):
    def collect_usage_pieces(self, ctx: Any) -> list[str]:
        """Typer would put brackets of its own around each argument's."""
        arguments = (one for one in self.get_params(ctx) if one.param_type_name == "argument")
        return ["[OPTIONS]", *(str(one.metavar) for one in arguments)]

    def format_options(self, ctx: Any, formatter: Any) -> None:
        """Typer would add each argument's Python type, and each number's range as a formula."""
        for kind in ("argument", "option"):
            records = [
                (str(one.metavar) if kind == "argument" else record[0], getattr(one, "help", ""))
                for one in self.get_params(ctx)
                if one.param_type_name == kind and (record := one.get_help_record(ctx))
            ]
            if records:
                with formatter.section(f"{kind.capitalize()}s"):
                    formatter.write_dl(records)


def add_command(app: typer.Typer, name: str, command: Callable[..., int | None]) -> None:
    """A command takes the Session first, and may return an exit code."""

    own = inspect.signature(command).parameters
    added = [one for one in _OF_CHANGES if "dry_run" in own and "check" not in own and one.name not in own]

    def run(invocation: Invocation, given: dict[str, Any]) -> None:
        invocation.flags.note, invocation.flags.check = given.get("note"), bool(added and given["check"])
        for parameter in added:
            del given[parameter.name]
        raise typer.Exit(_run(command, invocation, given))

    # The options among words that are passed on are not dagctl's own.
    parsing = {"allow_interspersed_args": "passed_on" not in own}
    app.command(name, cls=_Command, context_settings=parsing)(_with_common_options(command, 1, run, added))


def _run(command: Callable[..., int | None], invocation: Invocation, given: dict[str, Any]) -> int:
    project, flags = invocation.project, invocation.flags
    try:
        if any(word != word.encode(errors="replace").decode() for word in sys.argv[1:]):
            raise Refused("An argument is not valid UTF-8. Check the terminal's encoding.")
        if flags.check and not flags.tick:
            raise Refused("--check judges the work that --tick does. Add --tick.")
        project = project or open_project(home=flags.home, dags=flags.dags, now=flags.now, on_message=_print)
        session = Session(project, flags, given.get("dag"))
        code = command(session, **given)
        if not given.get("dry_run") and not session.declined:
            project.leave_simulated_clock()
        return session.tick_exit_code or code or output.exit_code()
    except Exception as error:
        if shortage := shortage_behind(error):
            output.error(shortage)
            return StoreError.exit_code
        if not isinstance(error, DagctlError):
            raise
        output.error(str(error), project.shell(error.instead) if project and error.instead else None)
        return error.exit_code
    finally:
        if project:
            project.close()


def _print(level: Level, message: str) -> None:
    if level == "warning":
        output.warn(message)
    else:
        output.note(message)


def _with_common_options(
    function: Callable[..., Any],
    skipped: int,
    run: Callable[[Invocation, dict[str, Any]], None],
    added: Sequence[inspect.Parameter] = (),
) -> Callable[..., None]:
    """Returns what typer calls. It takes the function's parameters but the first `skipped`, and more."""
    own = [*list(inspect.signature(function).parameters.values())[skipped:], *added]

    def wrapper(**given: Any) -> None:
        common = {parameter.name: given.pop(parameter.name) for parameter in _COMMON}
        _common(**common)
        run(common["context"].obj, given)

    wrapper.__signature__ = inspect.Signature([*own, *_COMMON])  # type: ignore[attr-defined]
    wrapper.__annotations__ = {parameter.name: parameter.annotation for parameter in (*own, *_COMMON)}
    # The backspace line tells the help formatter to keep the examples' line breaks.
    wrapper.__doc__ = inspect.cleandoc(function.__doc__ or "").replace("\n\nExample", "\n\n\b\nExample")
    return wrapper
