"""An executor that runs tries for real, except those whose outcome the test has given."""

from collections.abc import Callable
from functools import partial

import msgspec

from dagctl.executors.interface import Call, ExecutorMessage
from dagctl.executors.local import LocalExecutor
from dagctl.protocol.messages import Answer, Assignment, Finish, Outcome, Start
from dagctl.system.clock import Clock
from dagctl.workers.fork_servers import ForkServers

Script = Callable[[Assignment], Outcome | None]


class ScriptedExecutor(LocalExecutor):
    def __init__(self, fork_servers: ForkServers, clock: Clock, script: Script) -> None:
        super().__init__(fork_servers, clock, "dagctl.scheduler.stand_in")
        self.clock_jumps = True
        self._script = script
        self._results: list[ExecutorMessage] = []

    def wait(self, seconds: float) -> list[ExecutorMessage]:
        results, self._results = self._results, []
        return results or list(map(self._intercepted, super().wait(seconds)))

    def _intercepted(self, message: ExecutorMessage) -> ExecutorMessage:
        if isinstance(message, Call) and isinstance(message.request, Start):
            return message._replace(answer=partial(self._grant, message))
        return message

    def _grant(self, call: Call, answer: Answer) -> None:
        assignment = msgspec.json.decode(answer.value, type=Assignment | None)
        if assignment and not assignment.callback and (outcome := self._script(assignment)):
            self._results.append(Call(call.token, Finish(outcome), lambda _: None))
            # A worker that is granted nothing ends without running any code.
            answer = Answer()
        call.answer(answer)
