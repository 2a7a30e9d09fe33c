"""Every command, flag, setting, JSON key and SDK name of a release is still there."""

import pytest

from tests.project import ROOT


@pytest.mark.parametrize(
    "recorded",
    sorted((ROOT / "tests/fixtures").glob("format_*/surface.txt")),
    ids=lambda one: one.parent.name,
)
def test_nothing_released_has_gone(project, recorded):
    """The JSON keys are those of the manual, which another test compares with what the commands print."""
    present = project.shell("python -m tests.promises.surface", cwd=ROOT).stdout.splitlines()
    assert sorted(set(recorded.read_text().splitlines()) - set(present)) == []
