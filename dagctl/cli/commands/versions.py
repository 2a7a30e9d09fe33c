from collections.abc import Iterator
from typing import Annotated, Any

from dagctl.cli import output
from dagctl.cli.options import MaybeDags, Owners, Tags, option
from dagctl.cli.session import Session
from dagctl.core.errors import Refused
from dagctl.core.text.naming import count, some, when
from dagctl.queries import versions as query


def versions(
    session: Session,
    dag: MaybeDags = None,
    diff: Annotated[bool, option("--diff", help="Show what the newest changed.")] = False,
    of: Annotated[str | None, option("--of", metavar="VERSION", help="With --diff: this one.")] = None,
    tags: Tags = None,
    owners: Owners = None,
) -> None:
    """List the versions of the code that tries have run, oldest first.

    Examples:
      dagctl versions nightly_orders
      dagctl versions --diff
    """
    if of and not diff:
        raise Refused("--of says which version --diff shows. Add --diff.")
    chosen, project = session.choose(dag, tags, owners), session.project
    with session.reading() as reader:
        found, unversioned = query.versions_of(reader.store, project.dags(reader, chosen))
        wanted = query.versions_named(project, [one.version for one in found], of)[0] if of else None
        shown = [one for one in found if wanted in (None, one.version)][-1:] if diff else []
        lines = [line for one in shown for line in query.diff(project, one)]
    if session.flags.json:
        output.document({"versions": list(map(_shape, found))} | ({"diff": "\n".join(lines)} if diff else {}))
    elif shown:
        first = f"{shown[0].version.id} is the first version of {shown[0].version.dag_id}."
        output.raw(output.clean("\n".join(lines) or first) + "\n")
    else:
        output.say_lines(_lines(found, unversioned))


def _shape(info: query.VersionInfo) -> dict[str, Any]:
    own = {name: getattr(info.version, name) for name in ("id", "dag_id", "first_seen", "commit", "dirty")}
    return own | {"changed_files": info.changed_files, "cells": info.cells}


def _lines(found: list[query.VersionInfo], unversioned: int) -> Iterator[str]:
    rows = [
        [
            one.version.dag_id,
            one.version.name,
            when(one.version.first_seen),
            f"{one.cells:,}",
            some(one.changed_files) if one.changed_files else "",
        ]
        for one in found
    ]
    headers = ["DAG", "version", "first seen (UTC)", "cells", "changed"]
    yield output.table(rows, headers) if rows else "No try has recorded a version yet."
    if unversioned:
        yield f"{count(unversioned, 'cell')} ran with no version: in Airflow, or before dagctl 0.3."
