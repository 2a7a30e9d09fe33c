"""Each released format has a store in fixtures/, never made again. Each must open whole, and go on."""

import json
import shutil

import pytest

from tests.project import ROOT


def assert_contains(found, recorded):
    if isinstance(recorded, dict):
        for key in recorded:
            assert_contains(found[key], recorded[key])
    elif isinstance(recorded, list):
        for pair in zip(found, recorded, strict=True):
            assert_contains(*pair)
    else:
        assert found == recorded


@pytest.mark.parametrize(
    "fixture", sorted((ROOT / "tests/fixtures").glob("format_*")), ids=lambda one: one.name
)
def test_it_opens_whole_and_its_work_goes_on(project, fixture):
    shutil.copytree(fixture / "dags", project.folder / "dags", dirs_exist_ok=True)
    project.home.mkdir()
    shutil.copy(fixture / "dagctl.db", project.home)
    for command, recorded in json.loads((fixture / "recorded.json").read_text()).items():
        assert_contains(project.json(*command.split()), recorded)
    project.set("mended")
    project.shell(
        "dagctl clear ledger --only-failed; dagctl tick --until '2026-01-06 05:00' --check; dagctl db check"
    )
    assert project.rows("ledger")["run"] == ["success"] * 6
    assert set(project.rows("reports")["run"]) == {"success"}
    assert project.json("show", "ledger", "total", "2026-01-03")["xcoms"] == {"return_value": 9}
