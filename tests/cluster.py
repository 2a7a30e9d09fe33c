"""A project whose tries run on Celery workers, each in a folder of its own."""

import shutil

from tests.project import Project
from tests.servers import Redis


class Cluster:
    def __init__(self, project, lease=30):
        self.project, self.redis, self.workers = project, Redis(), []
        project.env |= {
            "DAGCTL_EXECUTOR": "celery",
            "DAGCTL_BROKER_URL": self.redis.url,
            "DAGCTL_WORKER_LEASE": str(lease),
        }

    def add_worker(self, *options, broker_url=None, env=None):
        """Copies the project's DAG files. A task's flags and notes are in its worker's folder."""
        worker = Project(self.project.folder.parent / f"worker{len(self.workers)}")
        self.workers.append(worker)
        shutil.copytree(self.project.folder / "dags", worker.folder / "dags", dirs_exist_ok=True)
        worker.env |= {"DAGCTL_BROKER_URL": broker_url or self.redis.url, "TMPDIR": str(worker.folder)}
        # Otherwise Celery's process titles overwrite the environment, by which `processes` finds them.
        worker.env |= {"SPT_NOENV": "1", **(env or {})}
        worker.process = worker.start("worker", "--concurrency", 1, *options, start_new_session=True)
        line = worker.process.stderr.readline()
        assert line.startswith("Serving"), line
        return worker

    def close(self):
        for worker in self.workers:
            worker.close()
        self.redis.stop()
