"""What the README and the manual show is what dagctl does."""

import re
import shutil

import pytest

from dagctl.core.problems.problem import KINDS
from dagctl.core.settings import SETTING_NAMES, Settings
from tests.manual import reference
from tests.manual.shapes import json_shapes
from tests.project import ROOT
from tests.takeover.databases import FERNET_KEY, SQLite, saved
from tests.test_stories import OUTAGE, stock, true_stock

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
STARTER = """
from dagctl.sdk import DAG, EmptyOperator, TriggerDagRunOperator
with DAG("started", schedule=None):
    EmptyOperator(task_id="work")
with DAG("starter", schedule="@hourly"):
    TriggerDagRunOperator(task_id="start", trigger_dag_id="started")
"""


def blocks(page, kind):
    return re.findall(rf"^```{kind}\n(.*?)^```", page.read_text(), re.MULTILINE | re.DOTALL)


def steady(text):
    return re.sub(r"\([\d.]+ m?s\b", "(TIME", re.sub(r"Simulated clock: .*\n", "", text))


@pytest.mark.parametrize(
    "page", [page for page in PAGES if blocks(page, "console")], ids=lambda page: page.name
)
def test_each_command_prints_what_is_shown(project, page):
    shutil.copytree(ROOT / "sample_dags", project.folder / "sample_dags")
    shown = "".join(blocks(page, "console"))
    commands = re.findall(r"^\$ (.*)", shown, re.MULTILINE)
    script = "\n".join(f"cat <<'END'\n$ {command}\nEND\n{command}" for command in commands)
    assert steady(project.shell(f"exec 2>&1\n{script}").stdout) == steady(shown)


def test_the_readmes_first_command_ticks_the_samples(project):
    """`.ci/run` runs both of its commands whole, with the installing."""
    (project.folder / "dags").rmdir()
    shutil.copytree(ROOT / "sample_dags", project.folder / "sample_dags")
    command = blocks(PAGES[0], "sh")[0].rpartition("&& .venv/bin/")[2].strip()
    assert "5 runs created" in project.shell(f"{command} --check", env={"DAGCTL_NOW": "2027-01-01"}).stdout


def test_the_command_reference_is_the_help_and_each_command_has_an_example():
    assert reference.PAGE.read_text() == reference.page()
    for path, text in list(reference.all_helps().items())[1:]:
        assert re.search(rf"Examples?:\n +{path}", text), path


def test_the_settings_page_has_every_setting_with_its_default():
    rows = dict(
        re.findall(r"^\| `(\w+)` \| `?([^|`]+)", (ROOT / "docs/settings.md").read_text(), re.MULTILINE)
    )
    defaults = {name: getattr(Settings(), name) for name in SETTING_NAMES}
    assert rows.keys() == defaults.keys()
    assert {name: rows[name].strip() for name in rows if defaults[name]} == {
        name: str(value) for name, value in defaults.items() if value
    }


def test_whoever_gets_an_alert_finds_its_kind_in_the_order_of_status():
    page = (ROOT / "docs/on-call.md").read_text()
    assert tuple(re.findall(r"^## `(\w+)`\n\n\w", page, re.MULTILINE)) == KINDS


def test_every_link_leads_somewhere():
    for page in PAGES:
        for path, anchor in re.findall(r"\]\(([^)#]*)#?([^)]*)\)", page.read_text()):
            target = page.parent / path if path else page
            assert target.exists(), f"{page.name}: {path}"
            headings = re.findall(r"^#+ (.*)", target.read_text(), re.MULTILINE) if anchor else [""]
            assert anchor in [re.sub(r"[^\w-]", "", one.lower().replace(" ", "-")) for one in headings]


def checked_parts(value, shape, where):
    """Yields each part that has keys of its own, and whether the value had any of it to check."""
    for one in value if isinstance(value, list) else [value]:
        assert one.keys() == shape.keys(), where
        for key, inner in shape.items():
            if inner:
                yield (key, *inner), bool(one[key])
                yield from checked_parts(one[key] or [], inner, f"{where} {key}")


@pytest.mark.slow
def test_the_json_shapes_are_real(project):
    shapes = json_shapes()
    project.sample("inventory_rollup")
    project.sample("linked_sales")
    project.dag("oops(")
    project.write("dags/starter.py", STARTER)
    project.write("dagctl.toml", 'notify_command = "true"')
    project.env["AIRFLOW__OPERATORS__DEFAULT_OWNER"] = "ann"
    project.set(OUTAGE)
    project.run("connections", "set", "db", "postgres://db", "--now", "2026-11-10 01:00", "--tick")
    dag, first = "inventory_rollup", "2026-11-10T00:00"
    calls = {
        "tick": "--now 2026-11-10T05:00",
        **dict.fromkeys(("status", "alerts list", "alerts test"), ""),
        **dict.fromkeys(("grid", "why", "dags", "check", "pools list", "connections list"), ""),
        **dict.fromkeys(("state", "show", "logs", "clear", "test"), f"{dag} rollup {first}"),
        **dict.fromkeys(("runs", "trigger", "pause", "unpause"), dag),
        "test --date": f"{first} {dag}",
        **dict.fromkeys(("events", "stats", "graph --across-dags"), ""),
        "graph": dag,
        "stats --run": f"{first} {dag}",
        "report": "site",
        "state --run": f"latest {dag}",
        "mark": f"skipped {dag} rollup {first}",
        "holes --repair": "--dry-run",
        "holes --accept": f"{dag} rollup",
        "holes": "--all",
        "backfill": "starter -s 2026-11-01 -e 2026-11-01",
        "variables set": "a b",
        "variables list": "",
        "variables export": "variables.json",
        "variables delete": "a",
        **dict.fromkeys(("versions", "alerts drop"), ""),
        "maintenance": "on --dry-run",
        "db backup": "copy.db",
        "db check": "",
        "db prune": "--before 2026-01-01",
        "plan": "next",
        "rename": f"{dag} rollup total",
        "retire": "sales_report",
        "import airflow": "--db airflow.db --dry-run",
    }
    assert calls.keys() == shapes.keys()
    parts = set()
    for command, words in calls.items():
        if command == "rename":
            project.shell(f"""sed -i 's/def rollup(/def total(/; s/ rollup(/ total(/' dags/{dag}.py""")
        if command == "plan":
            project.write("next/broken.py", "from dagctl.sdk import DAG\noops(")
        if command == "retire":
            (project.folder / "dags/linked_sales.py").unlink()
        if command == "import airflow":
            SQLite(project.folder).load(saved("3.3-sqlite"))
            shutil.copy(ROOT / "tests/takeover/dags/shop.py", project.folder / "dags")
            project.env["AIRFLOW__CORE__FERNET_KEY"] = FERNET_KEY
        document = project.json(*command.split(), *words.split(), code=None)
        parts.update(checked_parts(document, shapes[command], command))
    assert [part for part, _ in parts if (part, True) not in parts] == []


@pytest.mark.integration
def test_the_crontab_line_and_the_recovery_script_do_a_real_job(project, tmp_path):
    page = ROOT / "docs/unattended.md"
    project.sample("inventory_rollup")
    (project.folder / ".venv").mkdir()
    (project.folder / ".venv" / "bin").symlink_to(project.env["PATH"].split(":")[0])
    line = (
        blocks(page, "crontab")[0].split(maxsplit=5)[5].strip().replace("/srv/pipelines", str(project.folder))
    )

    def cron(hour):
        twice = f"env -i DAGCTL_NOW=2026-11-10T{hour:02}:00 /bin/sh -c '{line}' & " * 2
        return project.shell(f"{twice} wait", cwd=tmp_path).stdout

    assert cron(1) == ""
    project.set(OUTAGE)
    assert cron(2).count("the stock store is down") == 1
    assert cron(3) == cron(6) == ""
    [script] = blocks(page, "bash")
    project.shell(script, code=1)
    project.unset(OUTAGE)
    project.shell(script)
    assert stock(project, 5) == true_stock(range(6))
