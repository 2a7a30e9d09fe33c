"""The folder that a site is written to. A list in it names the files that are dagctl's own."""

import fcntl
import os
import re
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import msgspec

from dagctl.core.errors import Refused

_LIST, _DRAFT = ".dagctl-report.json", ".dagctl-report.draft"
_SLOWED = ".dagctl-report.slowed"
_SUBFOLDERS = ("assets", "dag", "run")
# Whatever the list says, no other path is deleted.
_OWN_PATH = re.compile(r"index\.html|stamp\.js|(assets|dag|run)/\w[\w.-]*\.(html|css|js)")
# A file with this version is dagctl's own, but what it holds is not known.
_UNKNOWN = ""


class SiteFolder:
    """Each file has a version, which stands for what it holds. A reader sees all of a file or none."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self._versions = self._read_list()
        self._present = set(os.listdir(path))
        for name in self._present.intersection(_SUBFOLDERS):
            self._present.update(f"{name}/{inner}" for inner in os.listdir(path / name))
        self.written = self.deleted = 0
        # The index needs each DAG's slowed tasks, which are worked out only when its page is drawn.
        self.slowed: dict[str, dict[str, str]] = {}
        with suppress(FileNotFoundError, msgspec.DecodeError):
            self.slowed = msgspec.json.decode((path / _SLOWED).read_bytes(), type=dict[str, dict[str, str]])

    def has(self, name: str, version: str) -> bool:
        return self._versions.get(name) == version and name in self._present

    def replace(self, names: Iterable[str], changes: dict[str, tuple[str, Callable[[], bytes]]]) -> None:
        """Makes `names` the site's files. `changes` gives the version and content of some, in order."""
        if foreign := sorted(self._present.intersection(changes) - self._versions.keys()):
            raise Refused(
                f"{self._path / foreign[0]} was not written by dagctl, so nothing was changed. "
                "Move it away, or give the report a folder of its own."
            )
        # If this is interrupted, the next report knows which files are its own, and trusts none of them.
        self._versions |= dict.fromkeys(changes, _UNKNOWN)
        self._write_list()
        for name in _SUBFOLDERS:
            (self._path / name).mkdir(exist_ok=True)
        for name, (version, content) in changes.items():
            self._write(name, content())
            self._versions[name] = version
            self.written += 1
        for name in self._versions.keys() - set(names):
            (self._path / name).unlink(missing_ok=True)
            del self._versions[name]
            self.deleted += 1
        self._write(_SLOWED, msgspec.json.encode(self.slowed))
        self._write_list()

    def _read_list(self) -> dict[str, str]:
        try:
            versions = msgspec.json.decode((self._path / _LIST).read_bytes(), type=dict[str, str])
        except FileNotFoundError:
            return {}
        except msgspec.DecodeError:
            raise Refused(
                f"{self._path / _LIST}, the list of the report's files, is damaged. "
                f"Delete it, with index.html, stamp.js and the folders {', '.join(_SUBFOLDERS)} beside it."
            ) from None
        return {name: version for name, version in versions.items() if _OWN_PATH.fullmatch(name)}

    def _write_list(self) -> None:
        self._write(_LIST, msgspec.json.encode(self._versions))

    def _write(self, name: str, content: bytes) -> None:
        draft = f"{self._path}/{_DRAFT}"
        with open(draft, "xb") as file:
            file.write(content)
        os.replace(draft, f"{self._path}/{name}")


@contextmanager
def open_folder(path: Path) -> Iterator[SiteFolder]:
    """Reports into one folder take turns, so that an older one cannot overwrite a newer one."""
    with explained(path):
        path.mkdir(parents=True, exist_ok=True)
        lock = os.open(path, os.O_RDONLY)
        try:
            fcntl.flock(lock, fcntl.LOCK_EX)
            (path / _DRAFT).unlink(missing_ok=True)
            yield SiteFolder(path)
        finally:
            os.close(lock)


@contextmanager
def explained(path: Path) -> Iterator[None]:
    """Turns an error of the system into a refusal. A transaction around it would blame the store."""
    try:
        yield
    except OSError as error:
        is_file = isinstance(error, FileExistsError | NotADirectoryError)
        reason = f"{error.filename} is not a folder" if is_file else error.strerror
        raise Refused(f"The report cannot be written to {path}: {reason}.") from error
