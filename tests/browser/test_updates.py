"""A page stays current without losing the reader's place, also in Firefox and behind a cache."""

import threading
from functools import cache
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from mimetypes import guess_type
from urllib.parse import urlsplit

import pytest

from tests.browser.example import DAYS, run_id
from tests.project import eventually

pytestmark = pytest.mark.integration

PASTE = "\ue009v"
VERSION = "return document.readyState == 'complete' && document.documentElement.dataset.version"


@pytest.fixture
def cached(example):
    """Serves the example's folder. Neither the server nor a browser ever asks twice for an address."""
    read = cache(lambda address: (example.folder / urlsplit(address).path[1:]).read_bytes())

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            self.send_response(200)
            self.send_header("Content-Type", guess_type(urlsplit(self.path).path)[0])
            self.send_header("Cache-Control", "max-age=31536000, immutable")
            self.end_headers()
            self.wfile.write(read(self.path))

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}"
        server.shutdown()


def await_reload(browser, action):
    before = browser.run(VERSION)
    action()
    eventually(lambda: browser.run(VERSION) not in (False, before), patience=30)


@pytest.mark.parametrize("kind", ["browser", "firefox"])
def test_behind_a_cache_a_new_problem_leads_to_its_copied_fix(request, kind, example, cached):
    browser = request.getfixturevalue(kind)
    example.report(kind, "mended")
    browser.open(f"{cached}/{kind}/index.html")
    assert browser.all(".problem") == []
    example.report(kind, "grouped")
    browser.run("poll()")
    browser.follow("See the log")
    browser.sees("line 149", ".log")
    assert browser.values("#graph .node.chosen") == ["south.checks.count"]
    browser.one("#panel .copy").click()
    browser.one("#find").send_keys(PASTE)
    assert browser.one("#find").get_property("value") == (
        f"dagctl clear grouped south.checks.count {run_id(DAYS - 2)}"
    )
    browser.driver.get("about:blank")


def test_a_reload_keeps_the_search_the_focus_the_folds_and_the_place_in_a_log(browser, example):
    address = example.report("place", "grouped")
    browser.open(f"{address}/dag/grouped.html#task=start")
    browser.sees("line 149", ".log")
    browser.one("#grid [data-fold=south]").click()
    browser.run("document.querySelector('.log').scrollTop = 100")
    browser.one("#find").send_keys("st\ue012")
    # The page also polls by itself, so it may reload as soon as the report is written.
    await_reload(browser, lambda: (example.report("place", "grouped --last 1"), browser.run("poll()")))
    browser.one("#find:focus")
    browser.press("a")
    assert browser.one("#find").get_property("value") == "sat"
    assert browser.one(".log").get_property("scrollTop") == 100
    assert browser.values("#graph .node[data-fold]", "fold") == ["south"]
    assert "?" not in browser.driver.current_url


def test_selected_text_holds_an_update_back_and_the_page_says_so(browser, example):
    browser.open(f"{example.report('held', 'mended')}/index.html")
    browser.run("getSelection().selectAllChildren(document.querySelector('h1'))")
    example.report("held", "mended")
    browser.run("poll()")
    browser.sees("A newer report is waiting", "#waiting")
    await_reload(browser, browser.one("#update").click)
    assert browser.texts("#waiting") == []


def test_a_running_log_is_followed_only_from_its_end(browser, example):
    def grow(line):
        with example.growing_log.open("a") as log:
            print(line, file=log)
        example.report("growing", "busy")
        browser.run("poll()")
        browser.sees(line, ".log")

    browser.open(f"{example.report('growing', 'busy')}/dag/busy.html#task=work")
    browser.sees("line 149", ".log")
    grow("one more")
    assert browser.run("return isAtEnd(document.querySelector('.log'))")
    browser.run("document.querySelector('.log').scrollTop = 100")
    grow("and another")
    assert browser.one(".log").get_property("scrollTop") == 100
