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


def _command_named(arguments: Sequence[str]) -> str | None:
    words = iter(arguments)
    for word in words:
        if word in _TAKE_A_VALUE:
            next(words, None)
        elif word not in ("--json", "--tick") and not word.startswith(_TAKE_A_VALUE):
            return word if word in COMMANDS else None
    return None


def main() -> None:
    # Importing makes many objects and no garbage, so the collector would only waste time on them.
    gc.disable()
    app = build_app(_command_named(sys.argv[1:]))
    gc.freeze()
    gc.set_threshold(50_000, 20, 100)
    gc.enable()
    try:
        app(prog_name="dagctl")
    finally:
        # This spares the interpreter a last collection over every object as it exits.
        gc.freeze()
