"""What has been seen of one file's import so far."""

import os
import sys
from _thread import get_ident
from dataclasses import dataclass, field
from types import FrameType


@dataclass
class Facts:
    """What the import of one file, or of one installed module, read and did."""

    environment: set[str] = field(default_factory=set)
    files: dict[str, str] = field(default_factory=dict)
    imports: set[str] = field(default_factory=set)
    # Why an installed module cannot be imported ahead of a fork, as in "leaves a thread running".
    fault: str | None = None


class Findings:
    def __init__(self, folder: str, path: str) -> None:
        self.own = Facts()
        self.variables: dict[str, str] = {}
        self.libraries: dict[str, None] = {}
        self.sources: set[str] = set()
        # The installed module that is being imported now, if any. Actions are attributed to it.
        self.library: Facts | None = None
        # Why the file is not plain.
        self.reason: str | None = None
        self._folder, self._path = folder, path
        self._thread = get_ident()

    @property
    def facts(self) -> Facts:
        return self.library or self.own

    def blame(self, act: str) -> None:
        """Attributes an action, such as "opens a socket", to the library being imported or else to the
        file.
        """
        if self.library:
            self.library.fault = self.library.fault or act
        else:
            self.object_to(f"it {act}")

    def object_to(self, what: str) -> None:
        # Another thread may still be running the code of an earlier file.
        if not self.reason and get_ident() == self._thread:
            self.reason = f"{self._place()}: {what}"

    def _place(self) -> str:
        """Returns the file's current line, and then the local module's if the action lies there."""
        places = []
        frame: FrameType | None = sys._getframe()
        while frame:
            if frame.f_code.co_filename in self.sources:
                places.append((os.path.relpath(frame.f_code.co_filename, self._folder), frame.f_lineno))
            frame = frame.f_back
        own = [line for file, line in places if file == self._path]
        place = f"{self._path}, line {own[0]}" if own else self._path
        if places and places[0][0] != self._path:
            place += f" (in {places[0][0]}, line {places[0][1]})"
        return place
