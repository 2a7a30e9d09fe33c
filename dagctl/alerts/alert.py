"""One message to people, and its text."""

import json
import re
from datetime import datetime

import msgspec

from dagctl.core.text.addresses import address_of, page_of, url_of
from dagctl.core.text.controls import escape_controls
from dagctl.core.text.naming import count
from dagctl.queries.results import ProblemInfo

_MOST_LINES_OF_A_PROBLEM = 6
_LONGEST_LINE = 300
# Chat services turn these into calls to people, even in plain text.
_MENTIONS = re.compile(r"(?<=@)(?=everyone|here|&|\d{15})|(?<=@)(?<![\w*]@)(?=\w)|(?<=<)(?=[@!#])")
_ZERO_WIDTH_SPACE = "\u200b"


class Alert(msgspec.Struct, frozen=True):
    # This names the machine and the project's folder, which is where the fixes are to be typed.
    place: str
    opened: list[ProblemInfo] = []
    still_open: list[ProblemInfo] = []
    closed: list[ProblemInfo] = []
    # This is true if `still_open` is the reason for the alert, or one of the reasons.
    is_reminder: bool = False
    is_sample: bool = False
    base_url: str = ""

    @property
    def came_and_went(self) -> set[str]:
        return {one.id for one in self.opened} & {one.id for one in self.closed}

    @property
    def news(self) -> set[str]:
        """Returns the ids of the problems whose beginning or end it tells."""
        return {one.id for one in (*self.opened, *self.closed)}

    def then(self, later: "Alert") -> "Alert":
        """Returns one alert that tells where the two leave things."""
        # The end of a problem that has come back need not be told, and nor need its second beginning.
        back = {one.id for one in self.closed} & {one.id for one in later.opened}
        opened = {one.id: one for one in (*self.opened, *(one for one in later.opened if one.id not in back))}
        latest = {one.id: one for one in (*later.opened, *later.still_open)}
        return msgspec.structs.replace(
            later,
            opened=[latest.get(key, one) for key, one in opened.items()],
            closed=[*(one for one in self.closed if one.id not in back), *later.closed],
            still_open=[one for key, one in latest.items() if key not in opened],
            is_reminder=self.is_reminder or later.is_reminder or bool(back - opened.keys()),
        )

    @property
    def title(self) -> str:
        if self.is_sample:
            return "dagctl: a sample alert"
        passed = len(self.came_and_went)
        parts = [count(len(self.opened) - passed, "new problem")] if len(self.opened) > passed else []
        if len(self.closed) > passed:
            parts.append(f"{count(len(self.closed) - passed, 'problem')} resolved")
        if passed:
            parts.append(f"{count(passed, 'problem')} came and went")
        if self.still_open:
            parts.append(f"{len(self.still_open):,} still open")
        return f"dagctl: {', '.join(parts)}"

    def body(self, most: int) -> str:
        """Returns at most `most` characters. The problems that do not fit are counted."""
        passed = self.came_and_went
        blocks = [
            *(_block(one.kind, one, self.base_url) for one in self.opened if one.id not in passed),
            *(
                f"[{'came and went' if one.id in passed else 'resolved'}] {_lines(one)[0]}"
                for one in self.closed
            ),
            *(
                _block(f"still open: {one.kind}", one, self.base_url)
                for one in self.still_open
                if self.is_reminder
            ),
        ]
        footer = f"In {self.place}"
        rest = "And {:,} more: `dagctl status` lists what is open."
        room, shown = most - len(footer) - len(rest.format(len(blocks))) - 4, []
        for block in blocks:
            if len(block) > room:
                break
            shown.append(block)
            room -= len(block) + 2
        if not shown and blocks:
            # Half a command could do harm, so only the first line is cut to fit.
            return blocks[0].partition("\n")[0][:most]
        if len(shown) < len(blocks):
            shown.append(rest.format(len(blocks) - len(shown)))
        return "\n\n".join([*shown, footer])

    def document(self, most: int) -> str:
        """Returns the JSON that `notify_command` reads."""
        lists = {"opened": self.opened, "still_open": self.still_open, "closed": self.closed}
        plain = msgspec.to_builtins(lists, builtin_types=[datetime])
        return json.dumps({"text": f"{self.title}\n\n{self.body(most)}", **plain}, default=datetime.isoformat)


def headline(problem: ProblemInfo) -> str:
    return f"[{problem.kind}] {_lines(problem)[0]}"


def as_code_block(text: str) -> str:
    """Returns Markdown that shows the text as it is. No backticks in the text can end the block."""
    return f"```\n{re.sub('(?<=`)(?=`)', _ZERO_WIDTH_SPACE, text)}\n```"


def _block(heading: str, problem: ProblemInfo, base_url: str) -> str:
    first, *rest = _lines(problem)
    named = ("log", problem.log), ("fix", problem.fix), ("to leave it so", problem.accept)
    commands = [f"{name}: {one}" for name, one in named if one]
    link = [f"see: {url_of(base_url, _address(problem))}"] if base_url else []
    return "\n".join([f"[{heading}] {first}", *rest, *map(_as_text, commands), *link])


def _address(problem: ProblemInfo) -> str:
    if cell := problem.cell:
        return address_of(cell.dag_id, cell.run_id, cell.task_id, cell.map_index)
    return page_of(problem.dag_id) if problem.dag_id else "index.html"


def _lines(problem: ProblemInfo) -> list[str]:
    lines = problem.message.splitlines()
    if len(lines) > _MOST_LINES_OF_A_PROBLEM:
        # The last lines say what the problem holds.
        lines[_MOST_LINES_OF_A_PROBLEM - 3 : -2] = ["..."]
    return [_as_text(line if _stays_whole(line) else f"{line[:_LONGEST_LINE]}...") for line in lines]


def _stays_whole(line: str) -> bool:
    """Half a command could do harm."""
    return len(line) <= _LONGEST_LINE or line.startswith("dagctl ")


def _as_text(line: str) -> str:
    return _MENTIONS.sub(_ZERO_WIDTH_SPACE, escape_controls(line))
