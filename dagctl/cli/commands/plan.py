import os
from typing import Annotated

from dagctl.cli import output
from dagctl.cli.options import argument, option
from dagctl.cli.render import shapes, tick_preview
from dagctl.cli.session import Session
from dagctl.core.errors import Refused
from dagctl.core.text.naming import count
from dagctl.queries import plan as query


def plan(
    session: Session,
    folder: Annotated[str, argument("DIR", "The DAG folder that is to be deployed.")],
    check: Annotated[
        bool, option("--check", help="Exit 1 if a change is risky or a file does not load.")
    ] = False,
) -> int:
    """Show what deploying a DAG folder would change, and what the first tick would then do.

    It changes nothing. A change is risky if it would repeat, drop or strand work.

    Example:
      dagctl plan ../checkout/dags --check
    """
    if not os.path.isdir(folder):
        raise Refused(f"{folder} is not a folder. Give the one that holds the new DAG files.")
    if session.flags.tick:
        raise Refused("`plan` changes nothing, so leave out --tick.")
    found = query.plan(session.project, os.path.abspath(folder))
    errors, risky = found.first_tick.load_errors, sum(one.risky for one in found.changes)
    for error in dict.fromkeys(errors.values()):
        output.error(error)
    if session.flags.json:
        due = [{"dag_id": dag_id, "windows": number} for dag_id, number in found.due.items()]
        output.document(
            {
                "changes": [one._asdict() for one in found.changes],
                "load_errors": shapes.load_errors(errors),
                "first_tick": tick_preview.document(found.first_tick) | {"due": due},
            }
        )
    else:
        for one in found.changes:
            first, *rest = one.message.splitlines()
            output.say(
                output.style("risky  ", "red") if one.risky else "       ", f"{one.dag_id or 'all'}: {first}."
            )
            output.say_lines(f"       {line}" for line in rest)
        output.say(f"{count(len(found.changes), 'change')} of structure, {risky or 'none'} risky.\n")
        output.say_lines(tick_preview.lines(found.first_tick))
        for dag_id in found.due.keys() & found.first_tick.catching_up:
            output.say(f"{dag_id} has {count(found.due[dag_id], 'window')} due in all.")
    return int(check and bool(errors or risky))
