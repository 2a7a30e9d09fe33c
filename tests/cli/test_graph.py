"""`graph`, in each of its formats."""

import random

from dagctl.cli.render.tracks import draw_tracks

DIAMOND = """
    with DAG("d", schedule="@once", start_date=START):
        start, left, right = (task(lambda: 0, task_id=name)() for name in ("start", "a.left", "right"))
        start >> [left, right] >> task(lambda: 1 / 0, task_id="end")()
"""
LINKED = """
    from airflow.sdk import Asset
    from airflow.providers.standard.operators.trigger_dagrun import TriggerDagRunOperator as Trigger
    from airflow.providers.standard.sensors.external_task import ExternalTaskSensor
    facts = Asset('s3://"facts"')
    with DAG("source", schedule="@once", start_date=START):
        task(lambda: 0, task_id="load", outlets=[facts])()
        Trigger(task_id="call", trigger_dag_id="{{ 'chi' + 'ld' }}")
    with DAG("waiter", schedule=None):
        ExternalTaskSensor(task_id="wait", external_dag_id="source")
        Trigger.partial(task_id="each", trigger_dag_id="reader").expand(conf=[{}])
    for name, schedule in (("reader", [facts]), ("child", None), ("alone", None)):
        with DAG(name, schedule=schedule): task(lambda: 0, task_id="work")()
"""


def test_a_dag_is_drawn_with_the_states_of_a_run(project):
    project.dag(DIAMOND)
    project.tick("2026-01-02")
    assert project.out("graph", "d", "--run", "latest").splitlines()[1:] == [
        "●    start  success",
        "├─●  a.left  success",
        "● │  right  success",
        "├─╯",
        "●    end  failed",
    ]
    mermaid = project.out("graph", "d", "--format", "mermaid").splitlines()
    assert {'    3["end"]', "    start --> 1", "    start --> right", "    right --> 3"} < set(mermaid)
    dot = project.out("graph", "d", "--format", "dot", "--run", "latest")
    assert '"a.left" -> "end";' in dot
    assert r'"end" [label="end\nfailed"' in dot
    assert "--across-dags" in project.run("graph", code=2).stderr


def test_links_come_from_the_files_and_from_what_runs_did(project):
    project.dag(LINKED)

    def links(*words):
        return [tuple(link.values()) for link in project.json("graph", "--across-dags", *words)["links"]]

    declared = [
        ("source", "reader", "asset", 's3://"facts"'),
        ("source", "waiter", "sensor", "wait"),
        ("waiter", "reader", "trigger", "each"),
    ]
    assert links("--now", "2026-01-02") == declared
    assert links("--tick") == [("source", "child", "trigger", ""), *declared]
    assert links("waiter") == declared[1:]
    assert r'[label="asset s3://\"facts\""]' in project.out("graph", "--across-dags", "--format", "dot")


def edges_in(rows):
    """Reads a drawing back, by following each lane down from its node."""
    edges, carried = set(), {}
    for (drawing, node), (below, _) in zip(rows, [*rows[1:], ("", None)], strict=True):
        signs = dict(enumerate(drawing[::2]))
        joined = [lane for lane, sign in signs.items() if sign in "├┼┤╰┴╯"]
        if node is None:
            if joined:
                carried[joined[0]] = carried[joined[0]] | carried.pop(joined[1])
            continue
        own = drawing.index("●") // 2
        edges |= {(source, node) for lane in (*joined, own) for source in carried.get(lane, ())}
        carried = {lane: sources for lane, sources in carried.items() if signs.get(lane, " ") in "│├┼┤"}
        if below[own * 2 : own * 2 + 1] in set("│├┼┤╰┴╯"):
            carried[own] = {node}
    return edges


def test_the_tracks_of_random_graphs_show_exactly_their_edges():
    for seed in range(300):
        chance = random.Random(seed)
        names = [f"t{number}" for number in range(9)]
        upstream = {
            name: [one for one in names[:place] if chance.random() < 0.3] for place, name in enumerate(names)
        }
        wanted = {(above, name) for name in names for above in upstream[name]}
        assert edges_in(draw_tracks(upstream, 20)) == wanted, seed


def test_a_wide_fan_needs_three_tracks():
    middle = [f"t{number}" for number in range(200)]
    assert draw_tracks({"start": [], **{name: ["start"] for name in middle}, "end": middle}, 3)
