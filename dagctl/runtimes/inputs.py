"""What the import of a plain file depended on. While none of it changes, another import gives the same."""

import os
from collections.abc import Callable, Mapping
from importlib.util import source_hash

from msgspec import Struct

from dagctl.runtimes.files import stamp

# The environment before a runtime or a file changed it. Inputs are taken from this, and compared with it.
STARTING_ENVIRONMENT = dict(os.environ)
# A shell or dagctl sets these anew for each command or try.
_PASSING = frozenset({"_", "OLDPWD", "PWD", "SHLVL", "DAGCTL_TRY"})


class Inputs(Struct, frozen=True, omit_defaults=True):
    # The stamp of each source file, template file and folder of installed packages, by absolute path.
    files: dict[str, str] = {}
    # Values may be secrets, so only their digests are kept.
    # A name that ends in `*` stands for all the variables that begin with the rest of it.
    environment: dict[str, str] = {}
    variables: dict[str, str] = {}

    def files_changed(self) -> bool:
        return any(stamp(path) != seen for path, seen in self.files.items())

    def environment_changed(self, environment: Mapping[str, str]) -> bool:
        return any(environment_digest(name, environment) != seen for name, seen in self.environment.items())

    def variables_changed(self, stored_value: Callable[[str], str | None]) -> bool:
        return any(digest(stored_value(key)) != seen for key, seen in self.variables.items())


def digest(value: str | None) -> str:
    """Returns an empty string for a value that is not set."""
    if value is None:
        return ""
    # hashlib would load OpenSSL, and so slow every fork. This hash differs between versions of Python.
    return source_hash(value.encode(errors="surrogatepass")).hex()


def environment_digest(name: str, environment: Mapping[str, str]) -> str:
    if not name.endswith("*"):
        return digest(environment.get(name))
    names = sorted(each for each in environment if each.startswith(name[:-1]) and each not in _PASSING)
    return digest("\0".join(f"{each}={environment[each]}" for each in names))
