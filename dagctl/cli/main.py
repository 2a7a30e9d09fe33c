"""The entry point. It builds only the command that was asked for, since start-up is most of the cost."""

import gc
import sys
from collections.abc import Sequence
from importlib import import_module
from keyword import iskeyword
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    import typer

# This maps each command to its module in `commands`, in the order that --help lists them.
COMMANDS = {
    "status": "status",
    "tick": "tick",
    "grid": "grid",
    "why": "why",
    "clear": "clear",
    "mark": "clear",
    "holes": "holes",
    "backfill": "backfill",
    "trigger": "trigger",
    "pause": "pause",
    "unpause": "pause",
    "rename": "rename",
    "retire": "retire",
    "state": "state",
    "show": "show",
    "logs": "logs",
    "events": "events",
    "versions": "versions",
    "graph": "graph",
    "stats": "stats",
    "report": "report",
    "alerts": "alerts",
    "dags": "lists",
    "runs": "lists",
    "check": "check",
    "plan": "plan",
    "maintenance": "maintenance",
    "test": "test",
    "pools": "variables",
    "variables": "variables",
    "connections": "variables",
    "db": "db",
    "import": "takeover",
    "airflow": "airflow",
    "worker": "worker",
}
_TAKE_A_VALUE = ("--dags", "--home", "--now")


def build_app(only: str | None = None) -> "typer.Typer":
    import typer

    from dagctl.cli.app import add_command, new_app, root

    app = new_app(root, completion=only is None)
    for name in [only] if only else COMMANDS:
        module = import_module(f"dagctl.cli.commands.{COMMANDS[name]}")
        # A command whose name is one of Python's keywords goes by its module's name.
        command = getattr(module, COMMANDS[name] if iskeyword(name) else name)
        if isinstance(command, typer.Typer):
            app.add_typer(command, name=name)
        else:
            add_command(app, name, command)
    return app


def _from_command(arguments: Sequence[str]) -> list[str]:
    words = iter(arguments)
    for word in words:
        if word in _TAKE_A_VALUE:
            next(words, None)
        elif word not in ("--json", "--tick") and not word.startswith(_TAKE_A_VALUE):
            return [word, *words]
    return []


def _point_to_airflow(words: list[str]) -> None:
    """Only a command that has failed is looked at, since a DAG may be called `list` or `trigger`."""
    from dagctl.cli import output
    from dagctl.cli.commands.airflow.table import entry_for

    if entry := entry_for(words):
        output.note(f"For Airflow's spelling, put `airflow` first: dagctl airflow {entry.name} ...")


def main() -> None:
    # Importing makes many objects and no garbage, so the collector would only waste time on them.
    gc.disable()
    words = _from_command(sys.argv[1:])
    app = build_app(words[0] if words and words[0] in COMMANDS else None)
    gc.freeze()
    gc.set_threshold(50_000, 20, 100)
    gc.enable()
    try:
        app(prog_name="dagctl")
    except SystemExit as end:
        import typer

        # These two take Airflow's second word for a DAG. To the others it is bad usage.
        understood = isinstance(end.__context__, typer.Exit) and words[:1] not in (["dags"], ["backfill"])
        if end.code == 2 and not understood:
            _point_to_airflow(words)
        raise
    finally:
        # This spares the interpreter a last collection over every object as it exits.
        gc.freeze()
