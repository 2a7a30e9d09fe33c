"""What holds for every command: finding the project, the clock, naming cells, and exit codes."""

import json
from datetime import UTC, datetime
from zoneinfo import ZoneInfo

import pytest

from dagctl.core.errors import Refused
from dagctl.project.times import parse_range, parse_time

PARIS = ZoneInfo("Europe/Paris")


@pytest.fixture
def orders(project):
    project.sample("nightly_orders")
    project.tick("2026-03-09", "--until", "2026-03-10")
    return project


@pytest.mark.parametrize(
    "text",
    [
        *(
            "2026-11-10 01:00",
            "2026-11-10T01:00:00",
            " 2026-11-10  1:00 ",
            "20261110T010000",
            "2026/11/10 01:00",
        ),
        *(
            "2026-11-10T00:00Z",
            "2026-11-10 00:00 UTC",
            "2026-11-10T02:00+02:00",
            "2026\u201311\u201310 01:00",
        ),
    ],
)
def test_a_time_as_people_type_it(text):
    assert parse_time(text, PARIS) == datetime(2026, 11, 10, tzinfo=UTC)


@pytest.mark.parametrize(
    ("text", "complaint"),
    [
        ("10/11/2026", "ambiguous"),
        ("2026-10-25 02:30", "twice"),
        ("2026-02-30", "not a time"),
        ("soon", "not a time"),
    ],
)
def test_a_time_that_is_refused(text, complaint):
    with pytest.raises(Refused, match=complaint):
        parse_time(text, PARIS)


def test_a_bare_date_as_the_end_of_a_range_is_the_end_of_that_day():
    first, final = parse_range("20261110", "2026-11-10", UTC, datetime(2027, 1, 1, tzinfo=UTC))
    assert (first.isoformat()[:19], final.isoformat()[:19]) == ("2026-11-10T00:00:00", "2026-11-10T23:59:59")


def test_in_the_wrong_folder_nothing_is_created(project, tmp_path):
    (empty := tmp_path / "empty").mkdir()
    for command in ("tick", "grid", "why"):
        assert "There are no DAG files" in project.run(command, cwd=empty, code=2).stderr
    assert not list(empty.iterdir())


def test_the_project_is_found_from_below_and_remembers_its_dag_folder(project):
    project.sample("nightly_orders")
    (project.folder / "dags").rename(project.folder / "pipelines")
    project.run("--dags", "pipelines", "--now", "2026-03-10", "tick")
    assert (
        project.out("state", "nightly_orders", "load", "latest", cwd=project.folder / "pipelines")
        == "success\n"
    )


def test_a_flag_beats_the_environment_which_beats_the_file(project):
    project.sample("nightly_orders")
    project.write("dagctl.toml", 'home = "by_file"')
    for words, env in [
        ((), {}),
        ((), {"DAGCTL_HOME": "by_env"}),
        (("--home", "by_flag"), {"DAGCTL_HOME": "no"}),
    ]:
        project.run("dags", *words, env=env)
    assert sorted(path.parent.name for path in project.folder.glob("*/dagctl.db")) == [
        "by_env",
        "by_file",
        "by_flag",
    ]


def test_a_dry_run_or_a_refusal_does_not_move_a_store_to_the_real_clock(orders):
    orders.run("clear", "nightly_orders", "--all-runs", "--dry-run", "--now", "real")
    orders.run("tick", "no_such_dag", "--now", "real", code=2)
    orders.run("check", "--now", "real")
    assert orders.json("test", "nightly_orders", "extract")["logical_date"].startswith("2026-03-10")


def test_a_look_that_creates_a_simulated_store_says_so(project):
    project.sample("nightly_orders")
    assert "keeps a simulated clock from now on" in project.run("grid", "--now", "2026-03-09").stderr
    assert "Created" not in project.run("grid").stderr


def test_a_dag_that_an_unchanged_file_has_begun_to_make_can_be_named(project):
    project.dag("""
        for name in os.listdir("shops"):
            with DAG(name): task(print)()
    """)
    project.set("shops/lyon")
    project.tick()
    project.set("shops/porto")
    project.run("trigger", "porto", "--tick")
    assert project.rows("porto")["run"] == ["success"]


def test_a_simulated_store_says_so_until_it_is_moved_to_the_real_clock(orders):
    done = orders.run("dags", "--json")
    assert "going on from 2026-03-10" in done.stderr
    assert json.loads(done.stdout)["dags"][0]["next_run_after"] == "2026-03-11T00:00:00+00:00"
    orders.run("dags", "--now", "real")
    assert "Simulated" not in orders.run("dags").stderr
    assert "lies in the future" in orders.run("pause", "nightly_orders", "--now", "2100-01-01", code=2).stderr


@pytest.mark.parametrize(
    ("words", "hint"),
    [
        (("grid", "nightly_order"), "Did you mean nightly_orders?"),
        (("why", "nightly_orders", "lod"), "Did you mean load?"),
        (("state", "nightly_orders", "load", "2026-03-07"), "The nearest: scheduled__2026-03-08"),
        (("clear", "nightly_orders", "load"), "Say which runs"),
        (("trigger", "nightly_orders", "--conf", "{oops"), "must be a JSON object"),
        (("worker",), "broker_url is not set|Celery is not installed"),
    ],
)
def test_a_refusal_is_exit_2_with_a_way_forward(orders, words, hint):
    before = orders.json("events")
    done = orders.run(*words, "--json", code=2)
    assert any(part in done.stderr for part in hint.split("|"))
    assert (done.stdout, orders.json("events")) == ("", before)


def test_selectors_intersect_and_a_dry_run_changes_nothing(orders):
    def chosen(*words):
        cells = orders.json("clear", "nightly_orders", *words, "--dry-run")["cells"]
        return [f"{cell['task_id']} {cell['run_id'][19:21]}" for cell in cells]

    assert chosen("*r*", "2026-03-08") == ["extract 08", "transform 08"]
    assert chosen("transform", "--run", "latest", "-d") == ["transform 09", "load 09"]
    assert chosen("transform", "-e", "2026-03-08", "-u") == ["extract 08", "transform 08"]
    assert chosen("load", "latest", "--to", "2026-03-08") == chosen("--only-failed") == []
    assert "Nothing to clear" in orders.out("clear", "nightly_orders", "-f")
    assert orders.rows("nightly_orders")["run"] == ["success"] * 2


def test_a_closed_pipe_is_no_error(orders):
    assert "Traceback" not in orders.shell("dagctl events | head -1; dagctl events --json | true").stderr


def test_variables_and_connections_are_imported_whole_or_not_at_all_and_masked(orders):
    orders.write("variables.json", '\ufeff{"region": "north", "api_key": "hush-hush", "sizes": [1, 2]}')
    orders.write("bad.json", '{"good": "http://example.org", "bad": "no uri"}')
    orders.write(
        "connections.json", '{"db": {"conn_type": "postgres", "password": "hush-hush", "port": "5432"}}'
    )
    orders.shell("dagctl variables import variables.json; dagctl connections import connections.json")
    assert "nor any other" in orders.run("connections", "import", "bad.json", code=2).stderr
    assert orders.out("variables", "get", "sizes") == "[1, 2]\n"
    [listed] = orders.json("connections", "list")["connections"]
    assert (listed["conn_id"], listed["password"], listed["port"]) == ("db", "***", 5432)
    assert "hush" not in orders.out("variables", "list")
    orders.run("variables", "delete", "region")
    orders.run("variables", "get", "region", code=2)


def test_test_runs_one_task_and_stores_nothing(project):
    project.dag("""
        from airflow.sdk import Variable
        with DAG("d", schedule="@daily", start_date=START):
            task(lambda ds: Variable.set("x", "1") or print(1 / int(ds[-1])), task_id="work")()
    """)
    assert project.out("test", "d", "work", "2026-01-02").startswith("0.5\nsuccess")
    assert "ZeroDivisionError" in project.out("test", "d", "work", "2026-01-10", code=1)
    assert not project.home.exists()
