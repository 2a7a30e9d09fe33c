"""The grid, the page, logs, and what a terminal gets."""

import html
import json
import os
import re
import shutil
import subprocess

import pytest

from tests.terminal import on_a_terminal

ONCE = 'with DAG("d", schedule="@once", start_date=START):'
ATTACK = "<img src=x onerror=alert(1)></div><script>alert(2)</script>"


@pytest.fixture
def failed(project):
    project.dag(f"""
        with DAG("d", schedule="@daily", start_date=START, catchup=True):
            @task(depends_on_past=True)
            def total():
                raise ValueError({ATTACK!r} + os.environ["AIRFLOW_VAR_TOKEN"])
            total()
    """)
    project.env["AIRFLOW_VAR_TOKEN"] = "hush-hush"
    project.tick("2026-01-03")
    return project


def test_a_large_grid_fits_80_columns_and_names_its_zone(project):
    project.dag("""
        import pendulum
        with DAG("d", schedule="@daily", start_date=pendulum.datetime(2026, 1, 1, tz="Asia/Tokyo")):
            for n in range(200): task(print, task_id=f"a_very_long_name_for_a_task_in_a_big_group_{n}")()
    """)
    project.run(
        "backfill", "d", "-s", "2026-01-01", "-e", "2026-01-30", "--mark-success", "--now", "2026-02-01"
    )
    for more in ([], ["--all-runs"]):
        lines = project.out("grid", "d", *more, env={"COLUMNS": "80"}).splitlines()
        assert max(map(len, lines)) <= 80
        assert "times in Asia/Tokyo" in lines[0]
        assert lines[2].split()[0] == "00:00"
        assert ("01-01" in "".join(lines), "01-30" in "".join(lines)) == (bool(more), True)
        assert len({line.split()[0] for line in lines if line.startswith("a_very")}) == 200


def test_a_mapped_task_is_one_cell_and_a_mark_shows(project):
    project.dag(f"{ONCE} task(lambda n: 1 / n, task_id='each').expand(n=[0, 1, 2]) >> task(print)()")
    project.tick("2026-01-02")
    project.run("mark", "skipped", "d", "print", "latest")
    rows = [line.split() for line in project.out("grid", "d").splitlines()]
    assert ["each", "FAIL[1/3]"] in rows
    assert ["print", "skip*"] in rows


def test_colour_comes_only_on_a_terminal_that_wants_it(failed):
    assert "\x1b[31mFAIL" in on_a_terminal(failed, "grid", "d")
    assert "\x1b" not in on_a_terminal(failed, "grid", "d", env={"NO_COLOR": "1"})
    assert "\x1b" not in failed.out("grid", "d")


def test_a_change_of_many_cells_asks_first_on_a_terminal(failed):
    mark = ("mark", "skipped", "d", "total", "--all-runs")
    assert "Nothing was changed" in on_a_terminal(failed, *mark, typed="n\n")
    assert failed.rows("d")["total"] == ["failed", "none"]
    assert "Marked 2 cells" in on_a_terminal(failed, *mark, typed="y\n")
    assert "Go ahead?" not in on_a_terminal(failed, "clear", "d", "--all-runs", "--yes")


@pytest.mark.slow
def test_a_terminal_sees_a_backfills_progress(project):
    project.dag("""
        with DAG("d", schedule="@daily", start_date=START, max_active_runs=1):
            task(lambda: time.sleep(0.2), task_id="work")()
    """)
    project.run("backfill", "d", "-s", "2026-01-01", "-e", "2026-01-06", "--now", "2026-01-07")
    assert re.search(r"backfill \[#+\.+\] \d/6 runs", on_a_terminal(project, "tick"))


def test_logs_follows_a_try_and_keeps_every_one(project):
    project.dag(f"""
        {ONCE}
            @task(retries=1, retry_delay=0)
            def work(ti=None):
                print("try", ti.try_number)
                note("began")
                until("go")
                os.system("echo from a child >&2")
                assert ti.try_number == 2
            work()
    """)
    tick = project.start("tick")
    project.await_notes(1)
    follower = project.start("logs", "d", "work", "latest", "--follow")
    assert follower.stdout.readline() == "try 1\n"
    project.set("go")
    assert follower.stdout.read().startswith("from a child\nTraceback")
    tick.wait()
    assert project.out("logs", "d", "work", "latest") == "try 2\nfrom a child\n"
    assert "AssertionError" in project.out("logs", "d", "work", "latest", "--try", 1)


def test_completion_offers_dag_and_task_ids(failed):
    def offered(line):
        words = {"COMP_WORDS": line, "COMP_CWORD": str(line.count(" ")), "_DAGCTL_COMPLETE": "complete_bash"}
        return failed.out(env=words).split()

    assert offered("dagctl why ") == ["d"]
    assert offered("dagctl clear d t") == ["total"]
    assert offered("dagctl mark success d t") == ["total"]


def test_the_page_is_self_contained_and_escaped(failed):
    failed.run("grid", "--html", "grid.html")
    page = (failed.folder / "grid.html").read_text("utf-8")
    assert ATTACK + "***" in html.unescape(page)
    assert not re.search(r"<(script|img|link|iframe)|url\(|https?:|hush-hush", page)


@pytest.mark.integration
def test_in_a_browser_focus_shows_a_cells_tries_and_why(failed, tmp_path):
    failed.run("grid", "d", "--html", "grid.html")
    # The page allows no script, so a frame around it does the looking.
    harness = failed.write(
        "harness.html",
        """
        <iframe src="grid.html" width="900" height="600" onload="
            const page = this.contentDocument;
            const visible = () => [...page.querySelectorAll('.tip')].filter(tip => tip.offsetHeight);
            const seen = {before: visible().length, images: page.images.length, signs: [], tips: []};
            for (const box of page.querySelectorAll('tbody .box')) {
                box.focus();
                seen.signs.push(box.firstChild.nodeValue);
                seen.tips.push(...visible().map(tip => tip.innerText));
            }
            document.querySelector('pre').textContent = JSON.stringify(seen);
        "></iframe><pre></pre>
        """,
    )
    flags = """--headless --disable-gpu --disable-quic --no-first-run --disable-background-networking
        --disable-component-update --disable-sync --allow-file-access-from-files --dump-dom""".split()  # noqa: SIM905
    flags += [f"--user-data-dir={tmp_path / 'browser'}"] + ["--no-sandbox"] * (os.geteuid() == 0)
    dom = subprocess.check_output(
        [shutil.which("chromium"), *flags, harness.as_uri()], text=True, timeout=120
    )
    seen = json.loads(html.unescape(re.search("<pre>(.*)</pre>", dom, re.DOTALL)[1]))
    assert (seen["before"], seen["images"], seen["signs"]) == (0, 0, ["\N{BALLOT X}", None])
    assert "try 1: failed; started 2026-01-03 00:00" in seen["tips"][0]
    assert ATTACK in seen["tips"][0]
    assert "Fix: dagctl clear d total scheduled__2026-01-01" in seen["tips"][1]


def test_the_holes_fit_a_narrow_terminal(failed):
    failed.run("mark", "success", "d", "total", "latest", "--note", "counted by phone " * 8)
    table = on_a_terminal(failed, "holes", env={"COLUMNS": "80", "NO_COLOR": "1"}).split("To repair")[0]
    assert " ".join(table.split()).count("counted by phone") == 8
    assert max(map(len, table.splitlines())) <= 80


@pytest.mark.slow
def test_a_token_from_the_settings_is_masked_in_a_page_and_a_log(project):
    token = "T0123456789abcdefghijklm"
    project.dag(f"""
        with DAG("d", schedule="@once", start_date=START):
            task(lambda: int("posting to {token}"), task_id="t")()
    """)
    project.tick()
    project.write("dagctl.toml", f'notify = ["json://localhost/{token}"]')
    project.run("grid", "--html", "grid.html")
    for shown in ((project.folder / "grid.html").read_text(), project.out("logs", "d", "t", "latest")):
        assert "posting to" in shown and token not in shown
