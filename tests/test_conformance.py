"""Plays every recorded case. `conformance/README.md` says how to record another."""

import pytest

from tests.project import ROOT

KIT = ROOT / "tests" / "conformance"
CASES = sorted(file.parent.name for file in KIT.glob("cases/*/case.toml"))


@pytest.mark.parametrize("case", CASES)
def test_case(case, project):
    assert project.shell(f"python '{KIT}/run' -v {case}").stdout.endswith("1 passed, 0 failed\n")
