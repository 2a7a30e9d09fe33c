"""The files that `report` writes, and the addresses that lead into them."""

import json
import sqlite3
from contextlib import closing

import pytest

from dagctl.core.text.addresses import address_of, page_of

FILE = """
    for name in ("calm", "wild"):
        with DAG(name, schedule="@daily", start_date=START, catchup=True):
            @task
            def work(dag, ds):
                print("worked on", ds, "with hunter22")
                assert dag.dag_id == "calm" or ds != "2026-01-01"
            work()
"""


def files(project):
    """Returns each file of the site with its inode and time, which a rewrite changes."""
    site = project.folder / "site"
    found = (path for path in site.rglob("[!.]*") if path.is_file())
    return {str(path.relative_to(site)): (path.stat().st_ino, path.stat().st_mtime_ns) for path in found}


def rewritten(project, *words):
    before = files(project)
    project.run("report", "site", *words)
    return {name for name, stamp in files(project).items() if before.get(name) != stamp}


def all_text(project):
    return "".join(path.read_text() for path in (project.folder / "site").rglob("*") if path.is_file())


def test_only_what_changed_is_written_and_only_its_own_files_are_deleted(project):
    project.dag(FILE)
    project.tick("2026-01-03")
    project.write("site/dag/mine.html", "mine")
    assert {"dag/calm.html", "dag/wild.html", "assets/site.js", "run/4.js"} < rewritten(project)
    always = {"index.html", "stamp.js"}
    assert rewritten(project) == always

    project.run("clear", "calm", "work", "latest", "--tick", "--now", "2026-01-03 01:00")
    (project.folder / "site/assets/site.css").unlink()
    [run] = rewritten(project) ^ {*always, "dag/calm.html", "assets/site.css"}
    assert "calm work 2026-01-02 00:00 succeeded on try 2" in (project.folder / "site" / run).read_text()

    assert "hunter22" in all_text(project)
    project.run("variables", "set", "password", "hunter22")
    project.run("report", "site")
    assert ("hunter22" in all_text(project), "with ***" in all_text(project)) == (False, True)

    # The log of a failure is kept while that is owed.
    project.run("holes", "--accept")
    project.run("db", "prune", "--logs-only", "--before", "2026-01-03 00:30")
    project.run("report", "site")
    assert ("on 2026-01-01" in all_text(project), "on 2026-01-02" in all_text(project)) == (False, True)

    own_list = project.folder / "site/.dagctl-report.json"
    own_list.write_text(json.dumps(json.loads(own_list.read_text()) | {"../dags/pipeline.py": ""}))
    project.run("report", "site", "wild", "--no-logs")
    assert {name for name in files(project) if "dag/" in name} == {"dag/wild.html", "dag/mine.html"}
    assert "worked on" not in all_text(project)
    assert (project.folder / "dags/pipeline.py").exists()


def test_a_run_is_drawn_again_when_its_failure_is_accepted(project):
    project.dag(FILE)
    project.tick("2026-01-03")
    project.run("mark", "failed", "calm", "work", "latest")
    project.run("report", "site")
    assert "marked by" in all_text(project)
    project.run("holes", "wild", "--accept", "--note", "lost for good")
    assert "dag/wild.html" in rewritten(project)
    assert "settled by" in all_text(project)


def test_a_wrong_folder_or_dag_changes_nothing(project):
    project.dag(FILE)
    project.write("site/index.html", "my home page")
    assert "not written by dagctl" in project.run("report", "site", code=2).stderr
    assert all_text(project) == "my home page"
    assert "is not a folder" in project.run("report", "site/index.html", code=2).stderr
    assert "calm" in project.run("report", "other", "clam", code=2).stderr
    assert not (project.folder / "other").exists()


@pytest.mark.slow
def test_an_interrupted_report_is_completed_by_the_next(project):
    project.dag(FILE)
    project.tick("2026-01-03")
    # A limit on the size of a file stops it at the first large one, as a full disk would.
    with closing(sqlite3.connect(project.home / "dagctl.db")) as keeps_the_wal:
        keeps_the_wal.execute("SELECT * FROM dag").fetchall()
        stopped = project.shell("trap '' XFSZ; ulimit -f 8; dagctl report site", code=2)
    assert "cannot be written" in stopped.stderr
    assert "assets/site.css" not in files(project)
    assert "assets/site.css" in rewritten(project)
    assert not (project.folder / "site/.dagctl-report.draft").exists()


def test_no_stored_value_is_in_the_site_and_a_cut_log_shows_no_part_of_a_secret(project):
    project.dag("""
        with DAG("d", schedule=None):
            @task
            def work():
                print(("QZ" * 7 + "-") * 2_000, end="")
            @task
            def give():
                return "an xcom\\nof two lines"
            work() >> give()
    """)
    project.run("trigger", "d", "--conf", '{"key": "a conf"}', "--tick")
    project.write("values.json", json.dumps({"region": "a variable", "token": "QZ" * 7}))
    project.run("variables", "import", "values.json")
    project.run("report", "site")
    text = all_text(project)
    assert "Returned (left out)" in text
    assert "***-***" in text
    assert [one for one in ("an xcom", "two lines", "a conf", "a variable", "QZ", "Z-") if one in text] == []


def test_base_url_turns_log_url_and_alerts_into_links(project):
    project.dag("""
        with DAG("d", schedule="@once", start_date=START):
            @task(on_failure_callback=lambda context: note(context["ti"].log_url))
            def work(n): 1 / n
            work.expand(n=[1, 0])
    """)
    project.write("dagctl.toml", 'base_url = "https://ops.test/dagctl/"\nnotify_command = "cat > alert"')
    project.tick("2026-01-02")
    url = (
        "https://ops.test/dagctl/dag/d.html#run=scheduled__2026-01-01T00:00:00%2B00:00&task=work&map_index=1"
    )
    assert project.notes() == [url]
    assert f"\nsee: {url}\n" in json.loads((project.folder / "alert").read_text())["text"]
    assert "https://" in project.run("status", env={"DAGCTL_BASE_URL": "ops.test"}, code=2).stderr


def test_every_id_has_a_file_name_of_its_own():
    ids = ["sales", "Sales", "SALES", "..", ".", "a.b", "a_b", "-x", "\N{GREEK SMALL LETTER PI}" * 250]
    names = [page_of(dag_id).removeprefix("dag/") for dag_id in ids]
    assert len({name.lower() for name in names}) == len(ids)
    assert all(name.isascii() and len(name) < 120 and name[0] not in ".-" for name in names)
    assert address_of("d", 'a&b #"c', "t") == "dag/d.html#run=a%26b%20%23%22c&task=t"
