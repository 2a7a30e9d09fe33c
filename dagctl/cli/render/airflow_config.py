"""Says which of Airflow's options are in force, and which are not."""

import re
from collections.abc import Iterator
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from dagctl.queries.airflow_options import GivenOption


def document(options: "list[GivenOption]") -> dict[str, object]:
    return {"airflow_options": [one._asdict() for one in options]}


def lines(options: "list[GivenOption]") -> Iterator[str]:
    if options:
        yield "Airflow's configuration:"
    in_force: dict[str, list[str]] = {}
    for one in options:
        if one.use == "in force":
            source = re.sub(r", line \d+$|, which found it .*", "", one.source)
            source = "the environment" if source.startswith("AIRFLOW__") else source
            in_force.setdefault(source, []).append(f"    {one.option} = {one.value or '***'}")
    for source, listed in in_force.items():
        yield from (f"  in force, from {source}:", *listed)
    for use, heading in (("overruled", "overruled by dagctl's settings"), ("no effect", "of no effect here")):
        if names := [one.option for one in options if one.use == use]:
            yield f"  {heading}: {', '.join(names)}"
    if sections := dict.fromkeys(one.option.partition(" ")[0] for one in options if one.use == "passed on"):
        yield f"  passed on to conf.get and to providers: options in {', '.join(sections)}"
