"""Writes docs/commands.md from --help: python -m tests.manual.reference"""

import re

import typer

from dagctl.cli.main import build_app
from tests.project import ROOT

PAGE = ROOT / "docs" / "commands.md"
EVERYWHERE = re.compile(r"^  (--dags|--home|--now|--json|--tick|-h, --help) .*\n?", re.MULTILINE)
INTRODUCTION = """\
# Commands

This is the output of `--help`. The options of the first block work before or after any command, and are left
out of the others. [Settings](settings.md#naming-cells-and-times) says how to name a cell or a time.
A change to several cells, or that repeats a once-only one, asks first on a terminal, and never in a script.
"""


def helps(command, name="dagctl", parent=None):
    context = command.context_class(command, parent, name, **command.context_settings, terminal_width=100)
    yield context.command_path, command.get_help(context)
    for word, inner in getattr(command, "commands", {}).items():
        yield from helps(inner, word, context)


def all_helps():
    return dict(helps(typer.main.get_command(build_app())))


def page():
    (_, first), *others = all_helps().items()
    sections = [f"```text\n{first}\n```\n"]
    for path, text in others:
        if "Commands:" not in text:
            own = EVERYWHERE.sub("", text).rstrip().removesuffix("Options:").rstrip()
            sections.append(f"## {path.removeprefix('dagctl ')}\n\n```text\n{own}\n```\n")
    return "\n".join([INTRODUCTION, *sections])


if __name__ == "__main__":
    PAGE.write_text(page())
