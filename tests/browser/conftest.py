"""One browser of each kind, and one example site, for all the tests here."""

import os
import shutil

import pytest

from tests.browser.example import Example
from tests.project import eventually


class Browser:
    def __init__(self, driver):
        self.driver = driver

    def one(self, selector):
        return eventually(lambda: self.all(selector), patience=30)[0]

    def all(self, selector):
        return self.driver.find_elements("css selector", selector)

    def texts(self, selector):
        """Returns the text of those that are shown."""
        script = """return [...document.querySelectorAll(arguments[0])]
            .filter(one => one.checkVisibility()).map(one => one.innerText ?? one.textContent)"""
        return self.driver.execute_script(script, selector)

    def sees(self, text, selector="#panel"):
        return eventually(lambda: text in "".join(self.texts(selector)), patience=30)

    def press(self, *keys):
        self.driver.switch_to.active_element.send_keys(*keys)

    def follow(self, text):
        eventually(lambda: self.driver.find_elements("partial link text", text), patience=30)[0].click()

    def run(self, script, *values):
        return self.driver.execute_script(script, *values)

    def open(self, address):
        """Loads it afresh, even if only its fragment is new."""
        self.driver.get("about:blank")
        self.driver.get(address)

    def values(self, selector, name="task"):
        """Returns a data attribute of those that are shown."""
        script = """return [...document.querySelectorAll(arguments[0])]
            .filter(one => one.checkVisibility()).map(one => one.dataset[arguments[1]])"""
        return self.run(script, selector, name)


@pytest.fixture(scope="session")
def driver(tmp_path_factory):
    from selenium import webdriver

    options = webdriver.ChromeOptions()
    options.binary_location = shutil.which("chromium")
    options.set_capability("goog:loggingPrefs", {"browser": "ALL"})
    flags = ["headless", "disable-gpu", "disable-background-networking", "disable-component-update"]
    flags += ["window-size=1400,1000", "host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"]
    for flag in flags + ["no-sandbox"] * (os.geteuid() == 0):
        options.add_argument(f"--{flag}")
    # With the driver's path given, Selenium looks for none to download.
    with webdriver.Chrome(options, webdriver.ChromeService(shutil.which("chromedriver"))) as started:
        yield started


@pytest.fixture
def browser(driver):
    driver.get("about:blank")
    yield Browser(driver)
    assert driver.execute_script("return window.hacked") is None
    # A script's error, a missing file and whatever the page's policy blocked would all be logged.
    assert driver.get_log("browser") == []


@pytest.fixture
def firefox():
    from selenium import webdriver

    options = webdriver.FirefoxOptions()
    options.binary_location = shutil.which("firefox-esr")
    options.add_argument("--headless")
    # Firefox would otherwise call its maker. Loopback never goes through a proxy.
    options.set_preference("network.dns.disabled", True)
    with webdriver.Firefox(options, webdriver.FirefoxService(shutil.which("geckodriver"))) as started:
        yield Browser(started)


@pytest.fixture(scope="session")
def example(tmp_path_factory):
    built = Example(tmp_path_factory.mktemp("example"))
    yield built
    built.close()
