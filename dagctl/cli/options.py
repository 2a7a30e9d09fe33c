"""The arguments and options that several commands share."""

from typing import Annotated, Any

import typer

from dagctl.cli import completion


def option(*names: str, help: str, metavar: str | None = None, **more: Any) -> Any:
    return typer.Option(*names, help=help, metavar=metavar, show_default=False, **more)


def argument(metavar: str, help: str, **more: Any) -> Any:
    return typer.Argument(metavar=metavar, help=help, show_default=False, **more)


DagArgument = Annotated[str, argument("DAG", "A DAG's id.", autocompletion=completion.dag_ids)]
MaybeDags = Annotated[
    str | None, argument("[DAG]", "A DAG's id, or a wildcard.", autocompletion=completion.dag_ids)
]
DagPatterns = Annotated[
    list[str] | None,
    argument("[DAG...]", "Only these DAGs: ids or wildcards.", autocompletion=completion.dag_ids),
]
Tags = Annotated[list[str] | None, option("--tag", metavar="TAG", help="Only DAGs with this tag.")]
Owners = Annotated[list[str] | None, option("--owner", metavar="OWNER", help="Only DAGs with this owner.")]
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
    option(
        "--from",
        "--start-date",
        "--from-date",
        "-s",
        metavar="TIME",
        help="From this logical date, or an age: 36h, 30d.",
    ),
]
To = Annotated[
    str | None,
    option(
        "--to",
        "--end-date",
        "--to-date",
        "-e",
        metavar="TIME",
        help="Up to this logical date, day's end or age.",
    ),
]
Last = Annotated[int | None, option("--last", metavar="N", min=1, max=10**9, help="Only the newest N.")]
Yes = Annotated[bool, option("--yes", "-y", help="Do not ask first.")]
DryRun = Annotated[bool, option("--dry-run", help="List what would change, and change nothing.")]
Conf = Annotated[
    str | None, option("--conf", "--dag-run-conf", "-c", metavar="JSON", help="The conf, a JSON object.")
]
