"""A value arrives as it was sent, or its sender fails: in the builtin runtime, and at the command line."""

import pytest

from tests.sdk.values import journeys


def test_xcoms_conf_variables_and_extras_arrive_and_are_printed_exactly(project):
    journeys.values_arrive(project)


def test_a_value_that_would_change_fails_its_sender(project):
    journeys.senders_fail(project)


def test_an_output_draws_its_edge_and_a_key_alone_finds_its_xcom(project):
    journeys.outputs_draw_edges_and_keys_are_found(project)


@pytest.mark.parametrize(
    "conf",
    [
        '{"n": NaN}',
        '{"n": 1e999}',
        '{"n": "\udce9"}',
        '{"n": "\\udce9"}',
        '{"n": ' + "[" * 200 + "]" * 200 + "}",
    ],
    ids=["nan", "infinite", "bytes", "surrogate", "deep"],
)
def test_a_conf_that_would_change_is_refused(project, conf):
    assert "Traceback" not in project.run("trigger", "d", "--conf", conf, code=2).stderr
    assert not project.home.exists()


@pytest.mark.slow
def test_the_cells_mapped_over_a_set_each_get_another_item(project):
    project.dag("""
        with DAG("d", schedule="@once", start_date=START):
            letters = task(lambda: set("abcdef"), task_id="letters")()
            task(lambda x, ti: note(ti.map_index, x), task_id="each").expand(x=letters)
    """)
    project.tick(env={"PYTHONHASHSEED": "1"})
    project.run("clear", "d", "each", "latest", "--tick", env={"PYTHONHASHSEED": "2"})
    assert (len(project.notes()), len(set(project.notes()))) == (12, 6)
