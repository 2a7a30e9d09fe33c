"""What each trigger rule makes of the states above a cell.

Every rule depends only on which states are present, not on how many cells are in each.
"""

from collections.abc import Callable, Set

from dagctl.core.model.states import BROKEN, FINAL, State

GO, WAIT, SKIP, BLOCK = State.SCHEDULED, State.NONE, State.SKIPPED, State.UPSTREAM_FAILED


class Above:
    def __init__(self, states: Set[State]) -> None:
        self.success = State.SUCCESS in states
        self.failed = State.FAILED in states
        self.skipped = State.SKIPPED in states
        self.broken = not BROKEN.isdisjoint(states)
        self.done = states <= FINAL
        self.only_skipped = states - {State.REMOVED} == {State.SKIPPED}

    def when_done(self, verdict: State) -> State:
        return verdict if self.done else WAIT

    def needs_a_success(self) -> State:
        return GO if self.success else SKIP if self.only_skipped else BLOCK


TRIGGER_RULES: dict[str, Callable[[Above], State]] = {
    "all_success": lambda up: BLOCK if up.broken else SKIP if up.skipped else up.when_done(GO),
    "all_failed": lambda up: SKIP if up.success or up.skipped else up.when_done(GO),
    "all_done": lambda up: up.when_done(GO),
    # A teardown also needs one of its setups to have succeeded; that is a rule of its own.
    "all_done_setup_success": lambda up: up.when_done(GO),
    "all_done_min_one_success": lambda up: SKIP if up.skipped else up.when_done(up.needs_a_success()),
    "all_skipped": lambda up: SKIP if up.success or up.broken else up.when_done(GO),
    "one_success": lambda up: GO if up.success else up.when_done(up.needs_a_success()),
    "one_failed": lambda up: GO if up.broken else up.when_done(SKIP),
    "one_done": lambda up: GO if up.success or up.failed else up.when_done(SKIP),
    "none_failed": lambda up: BLOCK if up.broken else up.when_done(GO),
    "none_failed_min_one_success": lambda up: BLOCK if up.broken else up.when_done(up.needs_a_success()),
    "none_skipped": lambda up: SKIP if up.skipped else up.when_done(GO),
    "always": lambda up: GO,
}


def judge(rule: str, states: Set[State]) -> State:
    """GO, WAIT, or the final state of a cell that can never run. With nothing above it, a cell goes."""
    return TRIGGER_RULES[rule](Above(states)) if states else GO
