"""Versions of the code, and redoing what a faulty one built."""

import pytest

PIPELINES = """
    with DAG("tax", schedule="@daily", start_date=START, catchup=True):
        @task
        def rate(ds=None):
            from lib import tax
            note(f"rate {ds[-2:]} {tax.RATE}")
            return 1 / tax.RATE
        task(lambda: note("fetch"), task_id="fetch")() >> task(lambda x: note("bill"), task_id="bill")(rate())
    with DAG("other", schedule="@daily", start_date=START, catchup=True):
        task(lambda: note("other"), task_id="t")()
"""
GIT = "git -c user.name=a -c user.email=a@example.org"


def deploy(project, rate, *more):
    project.write("dags/lib/tax.py", f"RATE = {rate}\n")
    for name in more:
        project.write(name, "unrelated")
    return project.shell(
        f"git init -q; git add dags {' '.join(more)}; {GIT} commit -qm x; git rev-parse --short HEAD"
    ).stdout.strip()


def test_one_clear_redoes_just_what_a_commit_built(project):
    project.dag(PIPELINES)
    deploy(project, 1)
    project.tick("2026-01-02")
    faulty = deploy(project, 9)
    head = deploy(project, 9, "notes.txt")
    project.tick("2026-01-04")
    assert "deploy the fix first" in project.run("clear", "*", "--built-since", faulty).stderr
    versions = project.json("versions", "tax")["versions"]
    assert [(one["changed_files"], one["cells"], one["dirty"]) for one in versions] == [
        ([], 3, False),
        (["lib/tax.py"], 6, False),
    ]
    assert versions[1]["commit"].startswith(head)
    assert "-RATE = 1\n+RATE = 9" in project.out("versions", "tax", "--diff")
    assert f"changed at 2026-01-02 00:00: version {versions[1]['id']}" in project.out("grid", "tax")

    deploy(project, 2)
    done = len(project.notes())
    project.run("clear", "*", "--built-since", faulty, "--using", "lib/tax.py", "--across-dags", "--tick")
    assert sorted(project.notes()[done:]) == ["bill", "bill", "rate 02 2", "rate 03 2"]

    broken = deploy(project, 0)
    project.tick("2026-01-05")
    [problem] = project.json("status")["problems"]
    assert f"(commit {broken[:7]}), which changed lib/tax.py" in problem["message"]


def test_a_version_follows_contents_and_holds_no_secret_file(project):
    project.write("dags/.env", "KEY=1")
    project.write("dags/q.sh", "true")
    file = project.dag("""
        from airflow.operators.bash import BashOperator
        Path(__file__).with_name(".env").read_text()
        with DAG("d", schedule="@daily", start_date=START): BashOperator(task_id="t", bash_command="q.sh")
    """)
    project.tick("2026-01-02")
    file.touch()
    project.write("dags/.env", "KEY=2")
    project.tick("2026-01-03")
    project.write("dags/q.sh", "true; true")
    project.tick("2026-01-04")
    assert [(one["changed_files"], one["cells"]) for one in project.json("versions")["versions"]] == [
        ([], 2),
        (["q.sh"], 1),
    ]


def test_a_plan_names_what_is_risky_and_changes_nothing(project):
    source = """
        with DAG("d", schedule="@daily", start_date=START, catchup=True):
            task(print, task_id="{}", depends_on_past=True, pool="{}")()
    """
    text = project.dag(source.format("total", "default_pool")).read_text()
    project.tick("2026-01-03")
    project.write("new/pipeline.py", text + "\n# A comment.")
    assert project.json("plan", "new", "--check")["changes"] == []
    project.write("new/pipeline.py", text.replace('"total"', '"sum"').replace("default_pool", "db"))
    before = project.json("grid"), project.json("events")
    found = project.json("plan", "new", "--check", "--now", "2026-01-05", code=1)
    assert {"task_renamed", "pool"} <= {one["kind"] for one in found["changes"] if one["risky"]}
    assert found["first_tick"]["due"] == [{"dag_id": "d", "windows": 2}]
    assert (project.json("grid"), project.json("events")) == before


def test_maintenance_holds_work_and_becomes_a_problem(project):
    project.dag(
        'with DAG("d", schedule="@daily", start_date=START): task(lambda: note("ran"), task_id="t")()'
    )
    project.run("maintenance", "on", "--wait", "--now", "2026-01-02")
    project.tick("2026-01-02 00:30")
    assert (project.notes(), project.json("status")["problems"]) == ([], [])
    [problem] = project.json("status", "--now", "2026-01-02 02:00")["problems"]
    project.shell(f"{problem['fix']} --tick")
    assert project.notes() == ["ran"]


def test_maintenance_settles_only_the_windows_within_it_and_none_of_a_chain(project):
    project.dag("""
        for name in ("plain", "chain"):
            with DAG(name, schedule="@daily", start_date=START):
                task(print, depends_on_past=name == "chain")()
    """)
    project.tick("2026-01-02 01:00")
    project.run("maintenance", "on", "--now", "2026-01-04 01:00")
    project.run("maintenance", "off", "--now", "2026-01-07 01:00", "--tick")
    assert "maintenance" in project.out("holes", "plain", "--all")
    for dag_id, code in (("plain", 0), ("chain", 1)):
        project.run("holes", dag_id, "--check", code=1)
        project.run("backfill", dag_id, "--from", "2026-01-02", "--to", "2026-01-02", "--tick")
        project.run("holes", dag_id, "--check", code=code)


@pytest.mark.parametrize("fault", ["raise ValueError", "os._exit(3)"])
def test_a_try_whose_file_does_not_load_uses_no_try(project, fault):
    project.dag(f"""
        if Path("broken").exists(): {fault}
        with DAG("d", schedule="@once", start_date=START):
            task(lambda: Path("broken").touch(), task_id="a")() >> task(print)()
    """)
    project.tick("2026-01-02")
    assert project.rows("d")["print"] == ["none"]
    (project.folder / "broken").unlink()
    project.tick("2026-01-02 00:01", "--check")
    assert project.json("show", "d", "print", "latest")["try_number"] == 1


def test_a_redo_knows_scripts_and_files_whose_names_only_look_private(project):
    for name in ("accounts.yaml", "api_key.txt", "job.py", "step.sh"):
        project.write(f"dags/{name}", "# 1")
    project.dag("""
        from airflow.operators.bash import BashOperator
        here = Path(__file__).parent
        (here / "accounts.yaml").read_text(), (here / "api_key.txt").read_text()
        with DAG("d", schedule="@daily", start_date=START):
            BashOperator(task_id="a", bash_command=f"python -S '{here}/job.py' --all")
            BashOperator(task_id="b", bash_command=f"cd {here} && sh step.sh; true")
    """)
    project.tick("2026-01-02")
    for name in ("accounts.yaml", "api_key.txt", "job.py", "step.sh"):
        project.write(f"dags/{name}", "# hunter2" if "acc" in name else "# 2")
    project.tick("2026-01-03")
    first, second = project.json("versions")["versions"]
    assert second["changed_files"] == ["accounts.yaml", "job.py", "step.sh"]
    assert "hunter2" not in project.out("versions", "--diff")
    project.run("clear", "d", "--built-since", first["id"], "--using", "job.py")
    assert [project.rows("d")[name] for name in "ab"] == [["none", "success"], ["success", "success"]]


def test_a_redo_takes_a_try_during_which_the_fix_was_deployed(project):
    project.write("dags/q.sql", "faulty")
    project.dag("""
        query = Path(__file__).with_name("q.sql")
        with DAG("d", schedule="@once", start_date=START):
            task(lambda: (note(query.read_text()), query.write_text("mended")), task_id="t")()
    """)
    project.tick()
    project.run("clear", "d", "--built-since", project.json("versions")["versions"][0]["id"], "--tick")
    assert project.notes() == ["faulty", "mended"]


def test_a_redo_stops_a_try_that_still_runs_the_faulty_code(project):
    project.write("dags/tax.py", "RATE = 9")
    project.dag("""
        import subprocess, tax
        with DAG("d", schedule="@once", start_date=START):
            @task
            def t():
                if tax.RATE == 9:
                    Path(tax.__file__).write_text("RATE = 1")
                    name = "$(dagctl versions --json | grep -oE '[0-9a-f]{10}' | head -1)"
                    subprocess.run(f"dagctl clear d --built-since {name}", shell=True, check=True)
                return tax.RATE
            task(lambda rate: note(str(rate)), task_id="bill")(t())
    """)
    project.tick()
    assert project.notes() == ["1"]


@pytest.mark.parametrize("rates", ["911", "191", "119", "9"])
def test_a_redo_takes_a_try_that_ran_the_faulty_code_before_or_after_it_resumed(project, rates):
    project.dag("""
        import tax
        with DAG("d", schedule="@once", start_date=START):
            task.sensor(lambda: flag("go"), task_id="t", mode="reschedule", poke_interval=3600)()
    """)
    for look, rate in enumerate(rates):
        project.write("dags/tax.py", f"RATE = {rate}  # {look}")
        if look == 2:
            project.set("go")
        project.tick(f"2026-01-02 0{2 * look}:00")
    faulty = project.json("versions")["versions"][rates.index("9")]["id"]
    if rates.endswith("9"):
        project.write("dags/tax.py", "RATE = 1")
    project.run("db", "prune", "--before", "90d")
    assert "Cleared 1 cell" in project.out("clear", "d", "--built-since", faulty)
