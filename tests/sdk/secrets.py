"""No secret reaches what people read, in either runtime. Each secret here holds "hush" or "9753"."""

import json
import re

PIPELINE = """
    from airflow.sdk import BaseHook, Variable
    from airflow.sdk.log import mask_secret
    from airflow.operators.bash import BashOperator
    from airflow.operators.python import PythonOperator
    with DAG("d", schedule=None):
        command = "echo {{ conn.db.password }} {{ var.value.api_key }} {{ dag_run.conf.password }}; exit 1"
        BashOperator(task_id="bash", bash_command=command)
        @task
        def connect(dag_run=None):
            for letter in BaseHook.get_connection("db").password: os.write(1, letter.encode())
            print(Variable.get("shop", deserialize_json=True), dag_run.conf)
            raise ConnectionError([BaseHook.get_connection(name).get_uri() for name in ("db", "api")])
        @task
        def log_in(ti=None):
            mask_secret(session := "hush" + "-session")
            ti.xcom_push("uri", BaseHook.get_connection("db").get_uri())
            return [session, Variable.get("api_key")]
        def fetch(): return {"access_token": "hush" + "-fetched", "password": 9753 * 10**4, "rows": 123456}
        @task
        def use(*received, ti=None):
            note(received)
            print(received, ti.xcom_pull("log_in", key="uri"))
            raise ValueError(received)
        @task
        def quote(): raise OSError("no route to mysql://app:" + Path("password").read_text() + "@db/x")
        connect(), quote()
        use(log_in(), PythonOperator(task_id="fetch", python_callable=fetch).output)
"""


def check_that_secrets_are_masked_for_people_and_whole_for_tasks(project):
    project.dag(PIPELINE)
    project.write("password", "unknown-word")
    extra = {"passphrase": 'hush "in" K\u00f6ln', "token": 97531, "retries": 3}
    conf = {"password": "hush-conf", "login": {"pin_secret": 97532}, "max_tokens": 4096}
    project.run("connections", "set", "db", "postgres://app:hush%2Fone@db/sales?token=hush+two")
    project.run("connections", "set", "api", json.dumps({"conn_type": "http", "host": "h", "extra": extra}))
    project.run("variables", "set", "api_key", "hush-three")
    project.run("variables", "set", "shop", '{"password": 97533}')
    project.run("trigger", "d", "--conf", json.dumps(conf))

    said = project.tick().stdout
    for command in ("events", "why d", "status", "grid --html page.html", "report site", "variables list"):
        said += project.out(*command.split())
    for task_id in ("bash", "connect", "log_in", "fetch", "use", "quote"):
        said += project.out("logs", "d", task_id, "latest")
        said += project.out("show", "d", task_id, "latest", "--json")
    site = "".join(path.read_text("utf-8") for path in project.folder.glob("site/**/*.[hj]*"))
    said += site + (project.folder / "page.html").read_text("utf-8")
    assert "unknown-word" not in said
    assert "123456" not in site.replace("'rows': 123456", "").replace("&#39;rows&#39;: 123456", "")

    said += "".join(path.read_text("utf-8") for path in project.home.rglob("*.log"))
    leaks = re.findall(r".{0,20}(?:hush|(?<![\d.a-f])9753[0-3]).{0,10}", said.replace('"hush" +', ""))
    assert not leaks, leaks
    assert "echo *** *** ***" in said
    assert "'max_tokens': 4096" in said
    assert project.json("runs", "d")["runs"][0]["conf"] == conf
    assert project.notes() == [
        "(['hush-session', 'hush-three'], "
        "{'access_token': 'hush-fetched', 'password': 97530000, 'rows': 123456})"
    ]


def check_that_secrets_in_arguments_urls_and_lines_are_masked(project):
    project.dag("""
        from urllib.parse import urlsplit
        from airflow.sdk import BaseHook, Variable
        from airflow.providers.standard.operators.bash import BashOperator
        from airflow.providers.standard.operators.trigger_dagrun import TriggerDagRunOperator as Trigger
        with DAG("d", schedule=None, params={"api_token": "hush-param", "secret_name": "shown-name"}):
            command = 'echo $DB_PASS $STRIPE_KEY $S3_KEY $DB_URL $LOCAL_URL $OWN_PASSWORD "$KEY"'
            env = {"OWN_PASSWORD": "{{ var.value.plain }}", "KEY": "{{ var.value.private_key }}"}
            BashOperator(task_id="bash", bash_command=command, env=env, append_env=True)
            Trigger(task_id="pass_on", trigger_dag_id="e", conf={"x": "{{ var.value.api_key }}"})
            @task
            def post(params=None):
                urls = Variable.get("chat"), Variable.get("webhook_url"), BaseHook.get_connection("chat").host
                raise OSError(params, [urlsplit(url).path for url in urls])
            post()
            task(lambda login: print(login), task_id="nested")({"shop": {"password": "hush-nested"}})
        with DAG("e", schedule=None):
            task(lambda dag_run=None: print(dag_run.conf), task_id="use")()
    """)
    token = "hush0" * 4
    project.env |= {
        "DB_PASS": "hush-pass",
        "STRIPE_KEY": f"{token}a",
        "S3_KEY": "shown-key",
        "DB_URL": "mysql://app:hush-url@db/x",
        "LOCAL_URL": "postgres://postgres:postgres@db/x",
        "AIRFLOW_VAR_PLAIN": "hush-plain",
        "AIRFLOW_VAR_PRIVATE_KEY": f"{token}b\n{token}c",
        "AIRFLOW_VAR_CHAT": f"https://hooks.chat.invalid/services/{token}d",
        "AIRFLOW_VAR_WEBHOOK_URL": f"https://chat.invalid/{token}e",
    }
    project.run("variables", "set", "api_key", "hush-stored")
    host = f"https://hooks.chat.invalid/{token}f"
    project.run("connections", "set", "chat", json.dumps({"conn_type": "http", "host": host}))
    said = project.run("trigger", "d", "--tick").stderr + project.out("connections", "list")
    said += project.out("airflow", "connections", "list")
    said += "".join(path.read_text("utf-8") for path in project.home.rglob("*.log"))
    assert not (leaks := re.findall(".{0,20}hush.{0,20}", said)), leaks
    kept = ("shown-name", "shown-key", "postgres://postgres:", "/services/***", "{'x': '***'}")
    assert [one for one in kept if one not in said] == []


def check_that_the_site_has_what_tasks_printed_and_no_value_logged_for_them(project, cluster=None):
    project.dag("""
        import logging
        from airflow.providers.standard.operators.bash import BashOperator
        from airflow.providers.standard.sensors.filesystem import FileSensor
        import os
        os.environ["AIRFLOW_CONN_FS_DEFAULT"] = "fs://"
        os.environ["SHOP_TOKEN"] = "hidden-" + "word"
        class Own(BashOperator):
            def execute(self, context):
                self.log.info("Own line %s", "kept-1")
                return super().execute(context)
        with DAG("d", schedule=None):
            Own(task_id="sh", bash_command="true\\ntrue {{ dag_run.conf.a }}; echo kept-$((2)) $SHOP_TOKEN")
            FileSensor(task_id="file", filepath="/{{ dag_run.conf.a }}", mode="reschedule")
            @task
            def give(dag_run=None):
                print("Returned 3")
                return dag_run.conf["a"]
            give()
    """)
    if cluster:
        cluster.add_worker()
    project.run("trigger", "d", "--conf", '{"a": "PRIVATE"}', "--tick")
    project.run("report", "site")
    site = "".join(path.read_text() for path in (project.folder / "site").rglob("*.*") if path.is_file())
    assert [one for one in ("Own line kept-1", "kept-2 ***", "Returned 3") if one not in site] == []
    assert re.findall(".{0,60}(?:PRIVATE|hidden-word)", site) == []
    log = project.json("logs", "d", "sh", "latest")["log"]
    assert "true PRIVATE;" in log
    assert log.replace("\n", "").isprintable()
