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
    gone = set(recorded.read_text().splitlines()) - set(present)
    changelog = (ROOT / "docs/changelog.md").read_text()
    settings = {line.split()[1] for line in present if line.startswith("setting ")}
    told = {name for name in settings if f"`{name}`" in changelog}
    # A setting may get another default, if the changelog names it.
    assert (
        sorted(line for line in gone if not (line.startswith("setting ") and line.split()[1] in told)) == []
    )
