"""Keeps a drawing of the store up to date until a person stops it. It only reads."""

import os
import select
import shutil
import signal
import sys
import termios
import time
import tty
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress

from rich.console import Console
from rich.text import Text

from dagctl.cli import output
from dagctl.cli.wrapping import wrap
from dagctl.project.project import Project
from dagctl.store.reader import Reader

Draw = Callable[[Reader], Iterable[str]]
_POLL_SECONDS = 0.25
# Time alone can make a problem, such as a run that is late.
_REDRAW_SECONDS = 10
# Drawing takes at most this share of the time, however busy and large the store is.
_SHARE_OF_TIME = 0.2
_LAST_LINES_KEPT = 8


def watch(project: Project, draw: Draw) -> None:
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with suppress(KeyboardInterrupt):
        if output.is_terminal(sys.stdout):
            _on_a_screen(project, draw)
        else:
            _into_a_pipe(project, draw)


def _into_a_pipe(project: Project, draw: Draw) -> None:
    shown = None
    for drawing in _drawings(project, draw, keys=None):
        if drawing != shown:
            output.say(output.Styled(shown := drawing), "\n")
        if output.reader_has_gone():
            return


def _on_a_screen(project: Project, draw: Draw) -> None:
    # These would hide a change of the terminal's size.
    for name in ("COLUMNS", "LINES"):
        os.environ.pop(name, None)
    console = Console()
    with _single_keys() as keys, console.screen() as screen:
        for drawing in _drawings(project, draw, keys):
            lines = _cropped(wrap(drawing, output.width()).split("\n"), console.height - 2)
            footer = output.style(f"As of {project.clock.now():%H:%M:%S} UTC. Press q to quit.", "dim")
            screen.update(Text.from_ansi("\n".join([*lines, "", footer]), no_wrap=True, overflow="crop"))


def _drawings(project: Project, draw: Draw, keys: int | None) -> Iterator[str]:
    """Gives a drawing whenever the store or the terminal has changed, and ends when q is typed."""
    size, drawn_at = None, 0.0
    while True:
        began, new_size = time.monotonic(), shutil.get_terminal_size()
        if project.store.changed_elsewhere() or new_size != size or began - drawn_at >= _REDRAW_SECONDS:
            size, drawn_at = new_size, began
            with project.read() as reader:
                drawing = "\n".join(map(output.clean, draw(reader)))
            yield drawing
        pause = max(_POLL_SECONDS, (time.monotonic() - began) * (1 / _SHARE_OF_TIME - 1))
        typed, _, _ = select.select([] if keys is None else [keys], [], [], pause)
        if typed and os.read(typed[0], 1) in (b"q", b"Q", b""):
            return


@contextmanager
def _single_keys() -> Iterator[int | None]:
    """Gives the descriptor from which keys come as they are typed, or None if there is no keyboard."""
    if sys.stdin is None or not sys.stdin.isatty():
        yield None
        return
    keys = sys.stdin.fileno()
    before = termios.tcgetattr(keys)
    tty.setcbreak(keys, termios.TCSANOW)
    try:
        yield keys
    finally:
        with suppress(termios.error):
            termios.tcsetattr(keys, termios.TCSAFLUSH, before)


def _cropped(lines: list[str], most: int) -> list[str]:
    """The end of a grid has the runs' own states and what is held, so it is the middle that goes."""
    if len(lines) <= most:
        return lines
    last = max(min(_LAST_LINES_KEPT, most // 2), 1)
    first = max(most - last - 1, 0)
    notice = output.style(f"... {len(lines) - first - last:,} more lines do not fit", "dim")
    return [*lines[:first], notice, *lines[-last:]]
