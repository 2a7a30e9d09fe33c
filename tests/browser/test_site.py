"""The site in Chromium, from files and from a web server on loopback."""

import threading
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import pytest

from tests.project import Project, eventually

pytestmark = pytest.mark.integration

ATTACK = "</script><img src=x onerror=window.hacked=1><script>window.hacked=1</script>"
DOC = f"""
    ## The runbook
    Call **Ann**. {ATTACK} [a link](javascript:window.hacked=1) ![a picture](http://127.0.0.1:9/x.png)
"""
FILE = f"""
    from airflow.providers.standard.sensors.external_task import ExternalTaskSensor
    ATTACK = {ATTACK!r}
    daily = dict(schedule="@daily", start_date=START, catchup=True)
    with DAG("Ledger", **daily, doc_md={DOC!r}, description=ATTACK, tags=["money", '"><b>']):
        @task(depends_on_past=True, retries=1, retry_delay=timedelta(0))
        def total(ti, ds):
            print("the output of try", ti.try_number, ATTACK)
            if ds == "2026-01-02" and not flag("mended"): raise ValueError(ATTACK)
        task(lambda: 0, task_id="load")() >> total()
    with DAG("summary", **daily):
        ExternalTaskSensor(task_id="loaded", external_dag_id="Ledger", external_task_id="load",
                           mode="reschedule")
    with DAG("wide", schedule="@once", start_date=START):
        for n in range(21): task(lambda: 0, task_id=f"step_{{n}}")()
        task(lambda n: print("item", n), task_id="each").expand(n=["a", "b"])
"""


def report_of(project):
    project.dag(FILE)
    project.tick("2026-01-04", "--until", "2026-01-04 00:05")
    project.run("trigger", "wide", "--run-id", f"it's #1 & {ATTACK}", "--tick")
    project.run("report", "site")
    return project.folder / "site"


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    project = Project(tmp_path_factory.mktemp("site") / "project")
    yield report_of(project).as_uri()
    project.close()


def test_a_problem_on_the_index_leads_to_the_failed_trys_log(browser, site):
    browser.driver.get(f"{site}/index.html")
    assert browser.texts("h1") == ["1 problem needs you."]
    browser.one(".problem .copy").click()
    browser.one("#name").send_keys("\ue009v")
    assert browser.one("#name").get_property("value") == (
        "dagctl clear Ledger total scheduled__2026-01-02T00:00:00+00:00"
    )
    browser.one("#name").clear()
    browser.follow("See the log")
    browser.sees(f"the output of try 2 {ATTACK}", ".log")
    assert "the output of try 1" not in "".join(browser.texts(".log"))
    browser.one("#try-1 summary").click()
    browser.sees("the output of try 1", ".log")
    assert browser.one("#graph .failed").get_attribute("data-task") == "total"
    assert len(browser.all("#timeline .critical .bar.failed")) == 2
    assert browser.texts(".doc h2, .doc strong") == ["The runbook", "Ann"]
    browser.sees(ATTACK, ".doc")
    assert browser.all("img, a[href^=javascript]") == []


def test_the_keyboard_reaches_a_waiting_cell_and_links_cross_dags(browser, site):
    from selenium.webdriver import Keys

    browser.driver.get(f"{site}/index.html")
    browser.press("/")
    browser.press("ledg")
    assert len(browser.texts("#dags tbody tr")) == 1
    browser.press(Keys.TAB, Keys.TAB, Keys.TAB, Keys.ENTER)
    browser.sees("Run 2026-01-03")
    while not browser.all("#grid a:focus"):
        browser.press(Keys.TAB)
    browser.press(Keys.DOWN)
    browser.press(Keys.DOWN)
    browser.sees("it depends on total 2026-01-02 00:00, which failed")
    browser.press(Keys.UP)
    browser.sees("Awaited by summary loaded 2026-01-03")
    browser.follow("summary loaded")
    browser.sees("Waited for Ledger load 2026-01-03")
    assert browser.texts("h1") == ["summary"]


def test_the_filters_are_kept_in_the_address(browser, site):
    for fragment, names in (("tag=money", ["Ledger"]), ("state=success", ["summary", "wide"])):
        browser.driver.get(f"{site}/index.html#{fragment}")
        eventually(lambda names=names: browser.texts("#dags .name") == names, patience=30)


def test_an_odd_run_id_a_mapped_cell_and_a_run_that_is_not_there(browser, site):
    browser.driver.get(f"{site}/dag/wide.html")
    browser.one("#find").send_keys("EACH")
    assert browser.texts("#grid tbody th") == ["each"]
    browser.all("[data-task=each] .box")[-1].click()
    browser.sees(f"it's #1 & {ATTACK}")
    browser.sees("item a", ".log")
    browser.all(".cells a")[1].click()
    browser.sees("item b", ".log")
    browser.driver.get(f"{site}/dag/wide.html#run=old;%20rm%20it's&task=each&map_index=1")
    browser.sees("""dagctl logs wide each 'old; rm it'"'"'s' --map-index 1""")


def test_a_phone_in_dark_mode_needs_no_sideways_scrolling(browser, site):
    emulate = browser.driver.execute_cdp_cmd
    size = {"width": 360, "height": 700, "deviceScaleFactor": 1, "mobile": True}
    emulate("Emulation.setDeviceMetricsOverride", size)
    emulate("Emulation.setEmulatedMedia", {"features": [{"name": "prefers-color-scheme", "value": "dark"}]})
    try:
        browser.driver.get(f"{site}/index.html")
        width = "return document.documentElement.scrollWidth"
        assert browser.driver.execute_script(width) == 360
        assert browser.one("body").value_of_css_property("background-color") == "rgba(15, 18, 23, 1)"
        browser.follow("See the log")
        browser.sees("the output of try 2")
        assert browser.driver.execute_script(width) == 360
        browser.one("#close").click()
        assert browser.texts("#panel") == []
    finally:
        emulate("Emulation.clearDeviceMetricsOverride", {})
        emulate("Emulation.setEmulatedMedia", {"features": []})


def test_a_served_page_says_how_old_it_is_and_reloads_itself(browser, project):
    handler = partial(SimpleHTTPRequestHandler, directory=report_of(project).parent)
    with ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        browser.driver.get(f"http://127.0.0.1:{server.server_port}/site/")
        browser.follow("See the log")
        browser.sees("failed on try 2")
        browser.driver.execute_script("const now = Date.now; Date.now = () => now() + 3 * 3600e3")
        browser.sees("This page is 3 h old", "#outdated")
        project.set("mended")
        project.run("clear", "Ledger", "--only-failed", "--tick")
        project.run("report", "site")
        browser.sees("succeeded on try 3")
        assert browser.texts("#outdated, .problem, #grid .failed") == []
        browser.driver.get("about:blank")
        server.shutdown()
