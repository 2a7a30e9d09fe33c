"""Does all the printing. It escapes control characters in any text that it has not styled itself."""

import json
import os
import re
import shutil
import sys
from collections.abc import Iterable, Sequence
from datetime import datetime
from itertools import accumulate
from typing import TextIO

from dagctl.cli.wrapping import columns_taken, wrap
from dagctl.core.text.controls import escape_controls

_CODES = {"bold": 1, "dim": 2, "red": 31, "green": 32, "yellow": 33, "blue": 34, "magenta": 35, "cyan": 36}
STATE_COLOURS = {
    "success": "green",
    "failed": "red",
    "upstream_failed": "yellow",
    "up_for_retry": "yellow",
    "deferred": "magenta",
    "up_for_reschedule": "cyan",
    "running": "cyan",
    "skipped": "magenta",
}
_NARROWEST_WRAPPED_COLUMN = 30
_write_failed = False
_progress_drawn = False
# A line that is partly styled is kept in parts, since only those that are not `Styled` must be cleaned.
Parts = tuple[str, ...]
Line = str | Parts


class Styled(str):
    """Text that is safe as it is."""


def clean(text: str) -> str:
    return text if isinstance(text, Styled) else escape_controls(text)


def one_line(text: str, most: int = 200) -> str:
    text = " ".join(text.split())
    return text if len(text) <= most else f"{text[: most - 3]}..."


def style(text: str, look: str | None, stream: TextIO | None = None) -> Styled:
    coloured = look and text and is_terminal(stream or sys.stdout) and not os.environ.get("NO_COLOR")
    return Styled(f"\x1b[{_CODES[look]}m{clean(text)}\x1b[0m" if coloured and look else clean(text))


def state_word(state: str, text: str | None = None, stream: TextIO | None = None) -> Styled:
    return style(state if text is None else text, STATE_COLOURS.get(state), stream)


def is_terminal(stream: TextIO | None) -> bool:
    return stream is not None and stream.isatty() and os.environ.get("TERM") != "dumb"


def width(unknown: int = 80) -> int:
    """Returns `unknown` if there is no terminal and COLUMNS is not set."""
    return max(shutil.get_terminal_size((unknown, 24)).columns, 30)


def say(*parts: str, stream: TextIO | None = None) -> None:
    """Wraps only for a terminal, so that a pipe gets each message on one line."""
    erase_progress()
    text, stream = "".join(map(clean, parts)), stream or sys.stdout
    write(f"{wrap(text, width()) if is_terminal(stream) else text}\n", stream)


def say_lines(lines: Iterable[Line]) -> None:
    for line in lines:
        if isinstance(line, str):
            say(line)
        else:
            say(*line)


def draw_progress(text: str) -> None:
    """Draws over the last line of the terminal. The next message erases it."""
    global _progress_drawn
    write(f"\r{clean(text)[: width() - 1]}\x1b[K", sys.stderr)
    _progress_drawn = True


def erase_progress() -> None:
    global _progress_drawn
    if _progress_drawn:
        _progress_drawn = False
        write("\r\x1b[K", sys.stderr)


def note(*parts: str) -> None:
    say(*parts, stream=sys.stderr)


def warn(message: str, command: str | None = None) -> None:
    note(style("warning: ", "yellow", sys.stderr), message, f"\n  {command}" if command else "")


def error(message: str, command: str | None = None) -> None:
    note(style("error: ", "red", sys.stderr), message, f"\n  {command}" if command else "")


def document(value: object) -> None:
    import msgspec

    text = json.dumps(value, default=datetime.isoformat)
    # msgspec indents far faster, but takes no lone surrogate, which a file name that is not UTF-8 has.
    if "\\ud" in text:
        text = json.dumps(value, default=datetime.isoformat, indent=2)
    else:
        text = msgspec.json.format(text, indent=2)
    write(f"{text}\n", sys.stdout)


def table(rows: Iterable[Sequence[str]], headers: Sequence[str] = (), indent: str = "") -> Styled:
    """On a terminal, a last column that is too wide is wrapped, or the last columns go below their row."""
    cells: list[Sequence[str]] = [
        [cell if isinstance(cell, Styled) else clean(re.sub(r"[\t\n]", " ", cell)) for cell in row]
        for row in rows
    ]
    if headers:
        # The heading is passed as a row, since tabulate would make each column two wider than its heading.
        cells.insert(0, [style(header, "dim") for header in headers])
    lines = _aligned(cells)
    if is_terminal(sys.stdout) and any(columns_taken(indent + line) > width() for line in lines):
        lines = _fitted(cells, width() - len(indent))
    return Styled("\n".join(indent + line for line in lines))


def _aligned(rows: Sequence[Sequence[str]]) -> list[str]:
    from tabulate import tabulate

    text = tabulate(rows, tablefmt="plain", disable_numparse=True, preserve_whitespace=True)
    return [line.rstrip() for line in text.split("\n")]


def _fitted(rows: list[Sequence[str]], room: int) -> list[str]:
    widths = [max(map(columns_taken, column)) + 2 for column in zip(*rows, strict=True)]
    if (left := room - sum(widths[:-1])) >= _NARROWEST_WRAPPED_COLUMN:
        return _aligned([[*row[:-1], wrap(row[-1], left, "")] for row in rows])
    kept = max(sum(end - 2 <= room for end in accumulate(widths)), 1)
    lines = []
    for line, row in zip(_aligned([row[:kept] for row in rows]), rows, strict=True):
        lines.append(line)
        if rest := "  ".join(filter(None, row[kept:])):
            lines += wrap(f"    {rest}", room, "").split("\n")
    return lines


def write(data: str | bytes, stream: TextIO | None) -> None:
    """A reader that has gone, as with `| head`, must not stop a command half way."""
    global _write_failed
    if stream is None:
        return
    try:
        stream.buffer.write(
            data if isinstance(data, bytes) else data.encode(stream.encoding, "backslashreplace")
        )
        stream.buffer.flush()
    except OSError as problem:
        os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())
        if not isinstance(problem, BrokenPipeError) and stream is sys.stdout:
            _write_failed = True
            error(f"The output cannot be written: {problem.strerror}.")


def raw(text: str) -> None:
    """Writes the text unchanged to a file or a pipe, and cleans it for a terminal."""
    write(clean(text) if sys.stdout.isatty() else text.encode(errors="surrogateescape"), sys.stdout)


def reader_has_gone() -> bool:
    return os.path.samestat(os.fstat(sys.stdout.fileno()), os.stat(os.devnull))


def exit_code() -> int:
    return 3 if _write_failed else 0
