"""The commands that dagctl prints, as three kinds of reader would pick them."""


class Fix(str):
    """A command that is printed as safe to run unread, and so may repeat no once-only cell."""


class NeverAccepts:
    """Stands in for the dice, and takes the first command of each choice, which does the work."""

    def choice(self, commands):
        return commands[0]


def from_status(dice, person, problems):
    return [problem["fix"] for problem in problems if problem["fix"]]


def from_holes(dice, person, problems):
    return person.holes()["repair"]


def from_why(dice, person, problems):
    return [cause["fix"] for cause in person.causes() if cause["fix"]]


def from_choices(dice, person, problems):
    """What no repair does is left to a person, who does it or accepts it."""
    choices = [[one["do"], one["accept"]] for one in person.holes()["choices"]]
    choices += [[problem["accept"]] for problem in problems if problem["kind"] == "gone"]
    endings = (problem["message"].splitlines()[-1] for problem in problems)
    choices = choices or [[line] for line in endings if line.startswith("dagctl ")]
    return [dice.choice(list(filter(None, commands))) for commands in choices]


READERS = [from_status, from_holes, from_why]


def next_commands(dice, reader, person, problems):
    """`holes` says nothing of a pause, nor `why` of what is stale, so their readers go on to `status`."""
    for source in (reader, from_status, from_choices):
        if commands := source(dice, person, problems):
            return list(dict.fromkeys(commands if source is from_choices else map(Fix, commands)))
    return []
