import pytest

from tests.cluster import Cluster


@pytest.fixture
def cluster(project):
    made = Cluster(project, lease=4)
    yield made
    made.close()


@pytest.fixture
def exclusive(project, tmp_path):
    """One task, whose tries and their child processes hold a lock that fails if two overlap."""
    project.dag(f"""
        import fcntl, subprocess
        with DAG("d", schedule="@once", start_date=START):
            @task(retries=1, retry_delay=0)
            def work(ti=None):
                lock = open({str(tmp_path / "lock")!r}, "w")
                fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
                subprocess.Popen(["sleep", "600"], pass_fds=[lock.fileno()])
                note(ti.try_number)
                if ti.try_number == 1: until("go")
                print("done")
            work()
    """)
    return project
