"""What a terminal of 80 columns shows."""

import re

from dagctl.cli.wrapping import columns_taken, wrap
from tests.manual import reference
from tests.project import eventually
from tests.terminal import on_a_terminal

DAG = "quarterly_revenue_reconciliation"
ERROR = "the warehouse refused the connection because too many clients are already signed in"


def test_lines_break_between_words_and_never_within_a_command(project):
    project.dag(f"""
        with DAG("{DAG}", schedule="15 0,6,12,18 * * *", start_date=START, catchup=True):
            @task(depends_on_past=True)
            def load_the_general_ledger(ti):
                ti.xcom_push("rows", list(range(60)))
                raise ConnectionError("{ERROR}")
            load_the_general_ledger()
    """, name="a_file_with_a_long_name")  # fmt: skip
    project.tick("2026-01-01 13:00")
    cell = [DAG, "load_the_general_ledger", "2026-01-01 00:15"]
    for words in (["events"], ["why"], ["show", *cell], ["status"], ["dags"]):
        shown = on_a_terminal(project, *words, env={"COLUMNS": "80", "NO_COLOR": "1"})
        piped = project.out(*words)
        too_long = [line for line in shown.splitlines() if len(line) > 80]
        assert all(re.match(r" +(fix|log): +dagctl ", line) for line in too_long), words
        for command in re.findall(r"`dagctl .*?`|(?<= )dagctl (?:clear|logs) .*", piped):
            assert command in shown
        if words == ["dags"]:
            assert set(piped.split()) <= set(shown.split())
        else:
            assert ERROR[:60] in " ".join(shown.split()), words


def test_wrapping_counts_columns_and_not_characters():
    text = "\x1b[1m" + "\N{CJK UNIFIED IDEOGRAPH-65E5}" * 10 + "\x1b[0m see `dagctl why a b` soon"
    assert [columns_taken(line) for line in wrap(text, 30).split("\n")] == [24, 23]


def test_help_fits_and_shows_no_python_types():
    for path, text in reference.all_helps().items():
        assert not re.search(r"<\w+[>\[]|x>=", text), path
        assert all(len(line) <= 80 for line in text.splitlines() if line.startswith("    dagctl")), path


def test_log_records_carry_the_stores_time_and_show_counts_a_running_try(project):
    project.dag("""
        import logging
        with DAG("d", schedule="@once", start_date=START):
            @task
            def work():
                logging.getLogger("airflow.task.operators.some.Operator").info("one %s", "step")
                note("logged")
                until("go")
            work()
    """)
    project.start("tick", "--now", "2026-01-02 07:00")
    eventually(project.notes)
    cell = ["d", "work", "latest", "--now", "2026-01-02 07:30"]
    assert re.search(r"^07:0\d:\d\d\.\d{3}Z INFO Operator: one step$", project.out("logs", *cell), re.M)
    assert re.search(r"running .* (2\d|30) min so far", project.out("show", *cell))
