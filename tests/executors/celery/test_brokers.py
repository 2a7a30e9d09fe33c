"""A Redis that is shared, slow, behind TLS or a socket, failing over, or no longer in the settings."""

import subprocess
from contextlib import closing

import pytest

from tests.cluster import Cluster
from tests.executors.celery.test_faults import outcomes
from tests.project import Project, eventually
from tests.servers import Cable, Redis, free_port, is_listening

pytestmark = pytest.mark.integration
ONCE = 'with DAG("d", schedule="@once", start_date=START):'
ON_DEMAND = 'with DAG("d", schedule=None): task(lambda run_id: note(run_id), task_id="work")()'


def through(cable, redis):
    return redis.url.replace(str(redis.port), str(cable.port))


def test_celerys_variables_reach_tasks_and_change_nothing_else(project, cluster):
    project.dag(f"""
        names = lambda: sorted(name for name in os.environ if "CELERY" in name.upper())
        {ONCE} task(lambda: note(*names()), task_id="work")()
    """)
    other = cluster.redis.url.removesuffix("0") + "1"
    variables = {f"CELERY_BROKER_{kind}": other for kind in ("URL", "READ_URL", "WRITE_URL")}
    variables |= dict.fromkeys(("CELERY_RESULT_BACKEND", "CELERY_LOADER", "CELERY_BENCH_EVERY"), "nonsense")
    environment = variables | {"DJANGO_SETTINGS_MODULE": "no_such_module"}
    # Airflow's own Celery executor has a queue of this name.
    client = cluster.redis.client()
    client.lpush("default", "a message of another application")
    worker = cluster.add_worker(env=environment)
    project.tick(env=environment)
    assert worker.notes() == [" ".join(sorted(variables))]
    assert (client.llen("default"), list(client.info("keyspace"))) == (1, ["db0"])


def test_a_second_project_is_refused_until_it_has_a_prefix(project, cluster, tmp_path):
    project.dag(ON_DEMAND)
    ours = cluster.add_worker()
    with closing(Project(tmp_path / "other")) as other:
        other.dag(ON_DEMAND)
        other.env |= {name: value for name, value in project.env.items() if name.startswith("DAGCTL_")}
        for each in (project, other, project):
            each.tick()
        other.run("trigger", "d", "--run-id", "theirs")
        assert f"serves another project ('{project.home}')" in other.tick(code=3).stderr
        other.env["DAGCTL_BROKER_URL"] += "?global_keyprefix=other:"
        assert "no worker on the queue default" in other.tick().stdout
        theirs = cluster.add_worker(broker_url=other.env["DAGCTL_BROKER_URL"])
        project.run("trigger", "d", "--run-id", "ours", "--tick")
        other.tick()
    assert (ours.notes(), theirs.notes()) == (["ours"], ["theirs"])


def test_a_worker_and_a_tick_follow_a_failover(project, cluster):
    project.dag(ON_DEMAND)
    old, new = cluster.redis, Redis()
    with closing(Cable(old.port)) as cable:
        try:
            url = project.env["DAGCTL_BROKER_URL"] = through(cable, old)
            worker = cluster.add_worker(broker_url=url)
            project.start("tick", "--forever")
            project.run("trigger", "d", "--run-id", "before")
            eventually(lambda: project.rows("d")["run"] == ["success"])
            # The old primary keeps its connections open, and refuses their writes.
            old.client().replicaof("127.0.0.1", new.port)
            eventually(lambda: "errorstat_READONLY" in old.client().info("errorstats"))
            cable.target = new.port
            project.run("trigger", "d", "--run-id", "after")
            assert worker.await_notes(2) == ["before", "after"]
        finally:
            new.stop()


def test_a_large_value_crosses_a_slow_link(project, cluster):
    project.dag(f"""
        {ONCE}
            big = task(lambda: "0123456789" * 2_400_000, task_id="big")()
            task(lambda text: note(text == "0123456789" * 2_400_000), task_id="check", queue="near")(big)
    """)
    with closing(Cable(cluster.redis.port, bytes_per_second=3e6)) as cable:
        cluster.add_worker(broker_url=through(cable, cluster.redis))
        near = cluster.add_worker("--queues", "near")
        project.tick()
    assert (near.notes(), cluster.redis.client().keys("dagctl:parts:*")) == (["True"], [])


def test_a_value_that_the_broker_never_takes_fails_its_try(project, cluster):
    project.dag(f'{ONCE} task(lambda: "x" * 3_000_000, task_id="work")()')
    cluster.redis.client().config_set("proto-max-bulk-len", "2mb")
    cluster.add_worker()
    assert "could not be sent to the broker (string exceeds" in project.tick().stdout
    assert outcomes(project) == ["failed"]


def forget_celery(project):
    project.env = {name: value for name, value in project.env.items() if not name.startswith("DAGCTL_")}


def test_a_try_that_still_runs_after_a_change_to_local_is_not_run_again(exclusive, cluster):
    worker = cluster.add_worker()
    tick = exclusive.start("tick")
    worker.await_notes(1)
    tick.kill()
    forget_celery(exclusive)
    exclusive.tick()
    assert outcomes(exclusive) == ["running"]
    worker.set("go")
    eventually(lambda: exclusive.tick() and outcomes(exclusive) != ["running"])
    assert (outcomes(exclusive), exclusive.notes()) == (["success"], [])


@pytest.mark.parametrize("cleared", [False, True])
def test_a_try_whose_broker_is_gone_ends_after_a_change_to_local(exclusive, cluster, cleared):
    worker = cluster.add_worker()
    tick = exclusive.start("tick")
    worker.await_notes(1)
    tick.kill()
    cluster.redis.stop()
    forget_celery(exclusive)
    if cleared:
        exclusive.run("clear", "d", "work", "latest", env={"DAGCTL_STOP_GRACE": "0.1"})
    exclusive.tick()
    # The second try gets its lock only if the first is gone.
    assert (outcomes(exclusive)[1:], exclusive.notes()) == (["success"], ["2"])


def test_a_local_try_that_died_ends_after_a_change_to_celery(exclusive, cluster):
    exclusive.start("tick", env={"DAGCTL_EXECUTOR": "local"})
    exclusive.await_notes(1)
    exclusive.kill_everything()
    worker = cluster.add_worker()
    exclusive.tick()
    assert (outcomes(exclusive), worker.notes()) == (["failed", "success"], ["2"])


def test_tls_and_a_socket_in_celerys_spelling(project, tmp_path):
    project.dag(ON_DEMAND)
    new_certificate = "openssl req -x509 -newkey rsa:2048 -nodes -keyout key -out cert -subj /CN=localhost"
    subprocess.run(new_certificate.split(), cwd=tmp_path, check=True, capture_output=True)
    port, files = free_port(), "--tls-cert-file cert --tls-key-file key --tls-auth-clients no --unixsocket s"
    command = f"redis-server --bind 127.0.0.1 --port 0 --tls-port {port} {files}".split()
    unchecked = f"rediss://localhost:{port}/2"
    urls = (
        f"{unchecked}?ssl_cert_reqs=CERT_REQUIRED&ssl_ca_certs={tmp_path}/cert",
        f"redis+socket://{tmp_path}/s?virtual_host=2",
    )
    with (
        subprocess.Popen(command, cwd=tmp_path, stdout=subprocess.DEVNULL) as server,
        closing(Cluster(project)) as cluster,
    ):
        try:
            eventually(lambda: is_listening(port))
            refused = project.run("worker", code=3, env={"DAGCTL_BROKER_URL": unchecked})
            assert "CERTIFICATE_VERIFY_FAILED" in refused.stderr
            for ticks, workers in (urls, reversed(urls)):
                worker = cluster.add_worker(broker_url=workers)
                project.run("trigger", "d", "--tick", env={"DAGCTL_BROKER_URL": ticks})
                assert len(worker.notes()) == 1
                worker.close()
        finally:
            server.kill()
