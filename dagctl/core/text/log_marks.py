"""Marks the values that dagctl and Airflow write into a log, so that the site can leave them out."""

import re

# A terminal shows neither mark. Each is two characters, since data may hold any single one as a separator.
_OPEN, _CLOSE = "\x02\x1f", "\x1f\x03"
LEFT_OUT = "(left out)"
_MARKED = re.compile(f"{_OPEN}.*?(?:{_CLOSE}|\\Z)|\\A(?:(?!{_OPEN}).)*?{_CLOSE}", re.DOTALL)
# A log with no marks gives only its wording to go by, and nothing in it says where a Bash command ends.
_BY_WORDING = re.compile(
    # Trying only the letters that can begin a match makes the search more than twice as fast.
    r"(?=[IRW])(?:^(Returned |Waiting for )[^\n]*"
    r"|^(Running: ).*?(?=\nTraceback |\Z)"
    r"|(\b(?:INFO|WARNING) +(?:- |[\w.]+: )?(?:Done\. Returned value was:|Condition result is|Branch \w+"
    r"|Running|Executing|Exporting|Poking|Found File|Record|Result|Sending|Uploading|Downloading|Calling))"
    r".*?(?=\n[\d:.]{12}Z |\n(?:INFO|WARNING|ERROR) |"
    r"\n\[?\d{4}-\d\d-\d\d[T ,]+\d\d:\d\d[^\n]{0,25} [{A-Z]|\Z))",
    re.DOTALL | re.MULTILINE,
)
# These are the sentences in which a sensor's reason or error quotes its rendered field.
_AWAITED = re.compile(r"((?:waits|s\) waiting) for )(?:`.*?(?:` to succeed|\Z)|the file [^\n]*)", re.DOTALL)


def marked(value: str) -> str:
    return f"{_OPEN}{unmarked(value)}{_CLOSE}"


def unmarked(text: str) -> str:
    return text.replace(_OPEN, "").replace(_CLOSE, "")


def without_values(log: str, *, has_marks: bool) -> str:
    """Takes any part of a log, which may begin or end within a value."""
    if _OPEN in log or _CLOSE in log:
        log = _MARKED.sub(LEFT_OUT, log)
    return log if has_marks else _BY_WORDING.sub(lambda found: f"{_lead(found)} {LEFT_OUT}", log)


def without_awaited(message: str) -> str:
    return _AWAITED.sub(rf"\1{LEFT_OUT}", message) if " for " in message else message


def _lead(found: re.Match[str]) -> str:
    return (found[1] or found[2] or found[3]).rstrip()
