"""Runs the tries of `dagctl test`, each in a worker of its own whose output is the command's."""

from collections.abc import Callable

from dagctl.executors.interface import Call, Ended, Job
from dagctl.executors.local import LocalExecutor
from dagctl.protocol.messages import Answer, AnyRequest


def perform(executor: LocalExecutor, job: Job, answer: Callable[[str | None, AnyRequest], Answer]) -> str:
    """Serves the job's worker until it has gone. Returns the end of the sentence "its worker ..."."""
    how, load_error = "", ""
    try:
        executor.submit(job)
        while executor.watching():
            for item in executor.wait(1):
                if isinstance(item, Call):
                    item.answer(answer(item.token, item.request))
                elif isinstance(item, Ended):
                    how = item.how
                else:
                    load_error = f" ({item.loaded.error})"
    finally:
        executor.kill_all()
    return how + load_error
