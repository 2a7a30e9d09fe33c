"""Breaks lines between words to fit a terminal. A command stays on one line, so that it can be copied."""

import re

_STYLES = re.compile(r"\x1b\[\d+m")
_COMMAND_LINE = re.compile(r"\s*(\w+: +)?(dagctl|\S*pip|\S*python[\d.]*) ")
# These are a command in backticks, an install command in a sentence, a date with its time, and a duration.
_UNBREAKABLE = re.compile(
    r"`[^`]*`|\bpip install .*|\d{4}-\d\d-\d\d \d\d:\d\d|\b\d[\d.]* (?:ms|s|min|h|d)\b|\btry \d+"
)
# No cleaned text holds this lone surrogate, so it can stand in for a space at which no line may break.
_GLUE = "\ud800"


def columns_taken(text: str) -> int:
    plain = _STYLES.sub("", text)
    if plain.isascii():
        return len(plain)
    from wcwidth import width

    return width(plain)


def wrap(text: str, width: int, hanging: str = "  ") -> str:
    """Each further part of a line is indented by `hanging` more than the line itself."""
    return "\n".join(_wrap_line(line, width, hanging) for line in text.split("\n"))


def _wrap_line(line: str, width: int, hanging: str) -> str:
    if columns_taken(line) <= width or _COMMAND_LINE.match(_STYLES.sub("", line)):
        return line
    glued = _UNBREAKABLE.sub(lambda found: found[0].replace(" ", _GLUE), line.expandtabs())
    indent = glued[: len(glued) - len(glued.lstrip())] + hanging
    lines: list[str] = []
    for spaced in re.findall(r" *[^ ]+", glued):
        word = spaced.replace(_GLUE, " ")
        if lines and columns_taken(lines[-1] + word) <= width:
            lines[-1] += word
        else:
            lines.append(indent + word.lstrip() if lines else word)
    return "\n".join(lines)


def shortened(name: str, most: int) -> str:
    """Leaves out the middle of a long id, since ids that are alike often differ at the end."""
    return name if len(name) <= most else f"{name[: most // 3]}..{name[most // 3 + 2 - most :]}"
