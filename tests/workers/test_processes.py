from tests.workers import processes


def test_a_task_that_misuses_its_output_keeps_its_outcome(project):
    processes.check_that_misused_output_changes_no_outcome(project)


def test_multiprocessing_takes_a_function_of_the_dag_file(project):
    processes.check_that_multiprocessing_works(project, ["fork", "forkserver", "spawn"])
