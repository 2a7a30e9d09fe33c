"""Names and digests the files that a version of the code is made of."""

import hashlib
import os
import re
from functools import lru_cache

from dagctl.core.settings import Settings
from dagctl.runtimes.files import folder_of, is_installed, stamp

# A change to one of these is no change of the code, and its text must not be kept.
_PRIVATE = re.compile(
    r"(^|/)\.(?!\./)|\.(env|pem|key|p12|pfx|pyc|db|sqlite3?|log)$|(^|/)(profiles\.yml|airflow\.cfg|dagctl\.toml)$"
    r"|(secrets?|credentials?|passwords?|token|service.?account|(?<![a-z])(api)?key)(\.(json|txt|ya?ml|ini))?$",
    re.IGNORECASE,
)
# Such a file may as well be code, such as accounts.yaml, so it counts, and only its text is not kept.
MAY_BE_PRIVATE = re.compile(r"(?i)(secret|credential|password|token|account|key)[^/]*(?<!\.py)(?<!\.sql)$")
_MOST_DIGESTED_BYTES = 16 * 1024 * 1024


def digest_of(content: bytes) -> str:
    """It is the id that git gives the content, so that a commit can be found by what it changed."""
    return hashlib.sha1(b"blob %d\0%b" % (len(content), content), usedforsecurity=False).hexdigest()


def digest_at(path: str) -> str | None:
    """Returns None if there is no such file."""
    return _digest_at(path, stamp(path))


@lru_cache(maxsize=4096)
def _digest_at(path: str, stamp: str) -> str | None:
    try:
        if not os.path.isfile(path):
            return None
        if (size := os.path.getsize(path)) > _MOST_DIGESTED_BYTES:
            return digest_of(b"%d bytes" % size)
        with open(path, "rb") as file:
            return digest_of(file.read())
    except OSError:
        return None


class CodeFolder:
    """A file within the project is named by its path from the DAG folder, so that the project may move."""

    def __init__(self, settings: Settings) -> None:
        self.folder, self._home = folder_of(settings.dags), os.path.realpath(settings.home)

    def path_of(self, name: str) -> str:
        return os.path.join(self.folder, name)

    def name_of(self, path: str, *, is_module: bool) -> str | None:
        """Returns None for data that is private, or that lies outside the project."""
        name, real = os.path.relpath(path, self.folder), os.path.realpath(path)
        is_inside = not name.startswith("../")
        if not is_inside:
            folder = os.path.realpath(self.folder)
            name = os.path.relpath(real, folder)
            is_inside = any(real.startswith(f"{root}/") for root in (os.path.dirname(folder), os.getcwd()))
        if is_module:
            return (name if is_inside else path) if path.isprintable() else None
        is_own = real.startswith(f"{self._home}/") or is_installed(real)
        return name if is_inside and not is_own and not _PRIVATE.search(name) else None
