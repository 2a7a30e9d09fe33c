"""Draws the verdicts of `check`: the files that load, then those that do not, then what many share."""

from collections.abc import Iterator
from typing import NamedTuple

from dagctl.cli import output
from dagctl.core.text.naming import count, some
from dagctl.core.text.packages import AIRFLOW_EXTRA, install_advice, install_command
from dagctl.core.text.warnings import SharedWarning, split_shared

_INDENT = " " * 6
_MOST_PLACES = 12


class Verdict(NamedTuple):
    path: str
    dags: list[str]
    errors: list[str]
    warnings: list[str]
    runtime: str | None
    loads: bool
    not_plain_because: str | None
    plain: bool
    packages: tuple[str, ...]


def as_json(verdicts: list[Verdict], helpers: list[str]) -> dict[str, object]:
    files = [
        {
            "path": file.path,
            "ok": not file.errors,
            "dags": file.dags,
            "errors": file.errors,
            "warnings": file.warnings,
            "runtime": file.runtime,
            "plain": file.plain,
            "not_plain_because": file.not_plain_because,
        }
        for file in verdicts
    ]
    return {"files": files, "not_loaded": helpers}


def lines(verdicts: list[Verdict], helpers: list[str]) -> Iterator[str | output.Line]:
    own, shared = split_shared({file.path: _without_advice(file, file.warnings) for file in verdicts})
    own_reasons, shared_reasons = split_shared({file.path: _why_not_plain(file) for file in verdicts})
    for file in sorted(verdicts, key=lambda file: bool(file.errors)):
        yield from _file_lines(file, own.get(file.path, []), explain=file.path in own_reasons)
    for reason in shared_reasons:
        files = count(len(reason.paths), "file")
        yield from _shared_lines(f"{files} are not plain, so each try imports its file", reason)
    for warning in shared:
        yield from _shared_lines(f"warning in {count(len(warning.paths), 'file')}", warning)
    if any(len(each.places) > _MOST_PLACES for each in (*shared_reasons, *shared)):
        yield "\n`dagctl check --json` lists these for every file."
    if packages := {package for file in verdicts for package in file.packages}:
        needy = count(sum(bool(file.packages) for file in verdicts), "file")
        place = " from dagctl's folder" if AIRFLOW_EXTRA in packages else ""
        yield f"\nTo install what is missing for {needy}, run{place}:"
        yield f"  {install_command(packages)}"
    if shared_reasons or shared or packages:
        yield ""
    if helpers:
        yield f"Not loaded, as they mention no DAG of Airflow or dagctl: {some(helpers, 8)}."
    broken = sum(bool(file.errors) for file in verdicts)
    yield f"{count(len(verdicts), 'file')} checked, {broken} with errors."


def _file_lines(file: Verdict, warnings: list[str], *, explain: bool) -> Iterator[str | output.Line]:
    word = output.state_word("failed", "FAIL") if file.errors else output.state_word("success", "ok  ")
    kind = f"{file.runtime} runtime, plain" if file.plain else f"{file.runtime} runtime"
    holds = f": {some(file.dags, 6) or 'no DAGs'} ({kind})" if file.loads else ""
    yield word, f"  {file.path}{holds}"
    notes = [f"error: {text}" for text in _without_advice(file, file.errors)]
    notes += [f"warning: {text}" for text in warnings]
    if explain:
        notes.insert(0, f"not plain, so each try imports it: {file.not_plain_because}")
    for note in notes:
        yield _INDENT + note


def _shared_lines(heading: str, shared: SharedWarning) -> Iterator[str]:
    yield ""
    yield f"{heading}: {shared.text}"
    yield _INDENT + some(shared.places, _MOST_PLACES)


def _why_not_plain(file: Verdict) -> list[str]:
    return [file.not_plain_because] if file.loads and file.not_plain_because else []


def _without_advice(file: Verdict, texts: list[str]) -> list[str]:
    """Drops the file's own pip command, since one command for all files ends the output."""
    advice = install_advice(file.packages)
    return [rest for text in texts if (rest := text.removesuffix(advice).rstrip())]
