"""A command for a person to run, kept as words so that it is quoted in one place."""

import shlex
from collections.abc import Sequence
from datetime import datetime

from msgspec import Struct


class Command(Struct, frozen=True):
    name: str
    arguments: tuple[str, ...] = ()
    options: tuple[str, ...] = ()

    def render(self, common: Sequence[str] = ()) -> str:
        """Returns the quoted command. `common` holds the options that select the same store and files."""
        options = [*self.options, *common]
        if any(argument.startswith("-") for argument in self.arguments):
            words = [*options, "--", *self.arguments]
        else:
            words = [*self.arguments, *options]
        return shlex.join(["dagctl", *self.name.split(), *words])


def date_range(first: datetime, last: datetime) -> tuple[str, ...]:
    return ("--from", first.isoformat(), "--to", last.isoformat())
