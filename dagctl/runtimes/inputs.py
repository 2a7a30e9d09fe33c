"""What the import of a plain file depended on. While none of it changes, another import gives the same."""

import hashlib
from collections.abc import Callable, Mapping

from msgspec import Struct

from dagctl.runtimes.files import stamp


class Inputs(Struct, frozen=True, omit_defaults=True):
    # The stamp of each source file, template file and folder of installed packages, by absolute path.
    files: dict[str, str] = {}
    # Values may be secrets, so only their digests are kept.
    environment: dict[str, str] = {}
    variables: dict[str, str] = {}

    def files_changed(self) -> bool:
        return any(stamp(path) != seen for path, seen in self.files.items())

    def environment_changed(self, environment: Mapping[str, str]) -> bool:
        return any(digest(environment.get(name)) != seen for name, seen in self.environment.items())

    def variables_changed(self, stored_value: Callable[[str], str | None]) -> bool:
        return any(digest(stored_value(key)) != seen for key, seen in self.variables.items())


def digest(value: str | None) -> str:
    """Returns an empty string for a value that is not set."""
    if value is None:
        return ""
    return hashlib.blake2b(value.encode(errors="surrogatepass"), digest_size=8).hexdigest()
