"""Plays every recorded case. `conformance/README.md` says how to record another."""

import pytest

from tests.project import ROOT

KIT = ROOT / "tests" / "conformance"
CASES = sorted(file.parent.name for file in KIT.glob("cases/*/case.toml"))
AIRFLOW_2 = [case for case in CASES if case.startswith("airflow2-")]
# The default suite plays these. CI plays all, and these also on the other runtime, executor and start method.
SAMPLE = """
    data-variables data-xcom-value-types flow-branch-and-join life-execution-timeout
    life-retry-waits-for-the-delay map-over-upstream-then-reduce map-task-group ops-task-callbacks
    past-failure-holds-the-chain past-task-added-by-deploy wait-for-a-time wait-for-another-dag
    wait-for-nested-assets-with-metadata wait-reschedule-timeout wait-trigger-another-dag
""".split()  # noqa: SIM905


@pytest.mark.parametrize(
    "case", [case if case in SAMPLE else pytest.param(case, marks=pytest.mark.slow) for case in CASES]
)
def test_case(case, project):
    assert project.shell(f"python '{KIT}/run' -v {case}").stdout.endswith("1 passed, 0 failed\n")


@pytest.mark.slow
@pytest.mark.parametrize("case", SAMPLE[::2])
def test_case_with_a_new_interpreter_for_each_try(case, project):
    project.env["DAGCTL_START_METHOD"] = "spawn"
    test_case(case, project)
