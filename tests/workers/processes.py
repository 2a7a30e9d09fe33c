"""What a task may do with its own process, in either runtime."""

ONCE = 'with DAG("d", schedule="@once", start_date=START):'
MISUSES = {
    "closes": "print('said'); sys.stdout.close(); sys.stderr.close()",
    "rewraps": "sys.stdout = io.TextIOWrapper(sys.stdout.buffer, 'ascii'); print('said')",
    "detaches": "sys.stdout = codecs.getwriter('ascii')(sys.stdout.detach()); print('said')",
    "unsets": "print('said'); sys.stdout = sys.stderr = None",
    "leaves_a_closed_file": "print('said'); sys.stdout = sys.stderr = open('out', 'w'); sys.stdout.close()",
    "closes_descriptors": "print('said'); os.close(1); os.close(2)",
}


def check_that_misused_output_changes_no_outcome(project):
    project.dag(f"""
        import codecs, io, sys
        from airflow.exceptions import AirflowFailException, AirflowSkipException
        def work(misuse, ending):
            exec(misuse)
            if ending == "skipped": raise AirflowSkipException("no rows in K\u00f6ln")
            if ending == "failed": raise AirflowFailException("bad rows in K\u00f6ln")
            return "K\u00f6ln"
        {ONCE}
            for name, misuse in {MISUSES!r}.items():
                for ending in ("success", "skipped", "failed"):
                    told = lambda context: print("told")
                    options = dict(task_id=f"{{name}}-{{ending}}", retries=1, on_failure_callback=told)
                    task(work, **options)(misuse, ending)
    """)
    project.tick()
    cells = project.runs("d")[0]["cells"]
    assert len(cells) == 3 * len(MISUSES)
    for cell in cells:
        log = next(project.home.rglob(f"{cell['task_id']}.try1.log")).read_text("utf-8")
        assert cell["state"] == cell["task_id"].partition("-")[2], log
        assert "said" in log, cell["task_id"]
        assert cell["state"] != "failed" or ("bad rows in K\u00f6ln" in log and "told" in log), log


def check_that_multiprocessing_works(project, methods):
    project.write(
        "dags/helpers.py",
        """
        from airflow.sdk import Variable
        def region(_): return Variable.get("region")
    """,
    )
    project.dag(f"""
        import dataclasses, multiprocessing, helpers
        from concurrent.futures import ProcessPoolExecutor
        from airflow.sdk import Variable
        REGION = Variable.get("region")
        @dataclasses.dataclass
        class Row: text: str
        def label(row): return Row(f"{{REGION}}-{{row.text}}")
        def work(method):
            with ProcessPoolExecutor(1, multiprocessing.get_context(method)) as pool:
                region, row = pool.submit(helpers.region, 0), pool.submit(label, Row("a"))
                note(method, region.result(), row.result().text)
        {ONCE}
            for method in {methods!r}: task(work, task_id=method)(method)
    """)
    project.run("variables", "set", "region", "north")
    project.tick(None, "--check")
    assert sorted(project.notes()) == [f"{method} north north-a" for method in sorted(methods)]
