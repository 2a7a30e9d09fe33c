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
    # It is so large or so slow that an import in each try is worth a word.
    imports_matter: bool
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
            "plain": file.not_plain_because is None,
            "not_plain_because": file.not_plain_because,
        }
        for file in verdicts
    ]
    return {"files": files, "not_loaded": helpers}


def lines(verdicts: list[Verdict], helpers: list[str]) -> Iterator[output.Line]:
    own, shared = split_shared({file.path: _without_advice(file, file.warnings) for file in verdicts})
    for file in sorted(verdicts, key=lambda file: bool(file.errors)):
        yield from _file_lines(file, own.get(file.path, []))
    for warning in shared:
        yield from _shared_lines(f"warning in {count(len(warning.paths), 'file')}", warning)
    if any(len(each.places) > _MOST_PLACES for each in shared):
        yield "\n`dagctl check --json` lists these for every file."
    if packages := {package for file in verdicts for package in file.packages}:
        needy = count(sum(bool(file.packages) for file in verdicts), "file")
        place = " from dagctl's folder" if AIRFLOW_EXTRA in packages else ""
        yield f"\nTo install what is missing for {needy}, run{place}:"
        yield f"  {install_command(packages)}"
    if shared or packages:
        yield ""
    if helpers:
        yield f"Not loaded, as they mention no DAG of Airflow or dagctl: {some(helpers, 8)}."
    broken = sum(bool(file.errors) for file in verdicts)
    yield f"{count(len(verdicts), 'file')} checked, {broken} with errors."


def _file_lines(file: Verdict, warnings: list[str]) -> Iterator[output.Line]:
    word = output.state_word("failed", "FAIL") if file.errors else output.state_word("success", "ok  ")
    holds = f": {some(file.dags, 6) or 'no DAGs'} ({file.runtime} runtime)" if file.loads else ""
    yield word, f"  {file.path}{holds}"
    notes = [f"error: {text}" for text in _without_advice(file, file.errors)]
    notes += [f"warning: {text}" for text in warnings]
    if file.imports_matter and file.not_plain_because:
        notes.append(
            f"It is large or slow, and each try imports it, as it is not plain: {file.not_plain_because}"
        )
        notes.append(f'If its tries may share one import, add "{file.path}" to the setting share_imports.')
    for note in notes:
        yield _INDENT + note


def _shared_lines(heading: str, shared: SharedWarning) -> Iterator[str]:
    yield ""
    yield f"{heading}: {shared.text}"
    yield _INDENT + some(shared.places, _MOST_PLACES)


def _without_advice(file: Verdict, texts: list[str]) -> list[str]:
    """Drops the file's own pip command, since one command for all files ends the output."""
    advice = install_advice(file.packages)
    return [rest for text in texts if (rest := text.removesuffix(advice).rstrip())]
