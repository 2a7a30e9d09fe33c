"""Brings the table of Airflow's options, and the stock files that the tests read, up to date.

Run `python -m tests.configuration.airflow_options` with the paths of Airflow 3's and Airflow 2's config.yml.
A new option gets no `use`, so the table does not load until a person has given it one.
"""

import json
import sys
from pathlib import Path

from dagctl.system.airflow_options import TABLE

STOCK = Path(__file__).parents[1] / "fixtures/airflow_cfg"


def options_in(template):
    import yaml

    for section, described in yaml.safe_load(Path(template).read_text()).items():
        for key, option in described["options"].items():
            yield section, key, option


def _default(option):
    """A default that differs from one installation to the next counts as none."""
    text = " ".join(str(option["default"]).split())
    if option["default"] is None or "{AIRFLOW_HOME}" in text or "_KEY}" in text:
        return None
    return (
        text if option.get("is_template") else text.replace("%%", "%").replace("{{", "{").replace("}}", "}")
    )


def main(templates):
    rows, seen = json.loads(Path(TABLE).read_text()), set()
    for template, major in zip(templates, (3, 2), strict=True):
        stock = {}
        for section, key, option in options_in(template):
            row, default = rows.setdefault(name := f"[{section}] {key}", {}), _default(option)
            if name not in seen:
                seen.add(name)
                row["defaults"] = []
            if default not in row["defaults"]:
                row["defaults"].append(default)
            if option.get("sensitive"):
                row["secret"] = True
            stock.setdefault(section, []).append(f"{key} = {(default or '').replace('%', '%%')}".strip())
        sections = ("\n".join([f"[{section}]", *lines, ""]) for section, lines in stock.items())
        (STOCK / f"airflow{major}.cfg").write_text("\n".join(sections))
    lines = (
        f'"{name}": {json.dumps(dict(sorted(rows[name].items(), reverse=True)))}' for name in sorted(rows)
    )
    Path(TABLE).write_text("{\n" + ",\n".join(lines) + "\n}\n")


if __name__ == "__main__":
    main(sys.argv[1:])
