"""Retry policies decide from a task's exception whether, and how soon, it is tried again."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from datetime import timedelta
from enum import StrEnum, auto
from typing import Any


class RetryAction(StrEnum):
    RETRY = auto()
    FAIL = auto()
    DEFAULT = auto()


@dataclass
class RetryDecision:
    action: RetryAction
    retry_delay: timedelta | None = None
    reason: str | None = None

    @classmethod
    def fail(cls, reason: str | None = None) -> RetryDecision:
        return cls(RetryAction.FAIL, reason=reason)

    @classmethod
    def retry(cls, delay: timedelta | None = None, reason: str | None = None) -> RetryDecision:
        return cls(RetryAction.RETRY, delay, reason)

    @classmethod
    def default(cls) -> RetryDecision:
        return cls(RetryAction.DEFAULT)


class RetryPolicy:
    """A policy can end a task early or change its delay, but never adds to its `retries`."""

    def evaluate(
        self,
        exception: BaseException,
        try_number: int,
        max_tries: int,
        context: Mapping[str, Any] | None = None,
    ) -> RetryDecision:
        raise NotImplementedError(f"{type(self).__name__} must define evaluate()")


class RetryRule:
    """`exception` is a class, its dotted name, or a list of those."""

    def __init__(
        self,
        exception: type[BaseException] | str | Iterable[type[BaseException] | str],
        action: RetryAction = RetryAction.RETRY,
        retry_delay: timedelta | None = None,
        reason: str | None = None,
        match_subclasses: bool = True,
    ) -> None:
        self.exceptions = [exception] if isinstance(exception, type | str) else list(exception)
        self.decision = RetryDecision(action, retry_delay, reason)
        self.match_subclasses = match_subclasses

    def matches(self, exception: BaseException) -> bool:
        classes = type(exception).__mro__ if self.match_subclasses else (type(exception),)
        return any(_resolve(wanted) in classes for wanted in self.exceptions)


class ExceptionRetryPolicy(RetryPolicy):
    """The first rule that matches decides."""

    def __init__(self, rules: Iterable[RetryRule], default: RetryAction = RetryAction.DEFAULT) -> None:
        self.rules = list(rules)
        self.default = default

    def evaluate(
        self,
        exception: BaseException,
        try_number: int,
        max_tries: int,
        context: Mapping[str, Any] | None = None,
    ) -> RetryDecision:
        matching = (rule.decision for rule in self.rules if rule.matches(exception))
        return next(matching, RetryDecision(self.default))


def _resolve(wanted: type[BaseException] | str) -> object:
    from pkgutil import resolve_name

    try:
        return resolve_name(wanted) if isinstance(wanted, str) else wanted
    except (ImportError, AttributeError, ValueError):
        print(f"Warning: the retry rule for {wanted} is passed over, since that cannot be imported.")
        return None
