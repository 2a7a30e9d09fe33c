"""Finds the DAG files, and tells when one has changed."""

import os
import re
import stat
import sys
from collections.abc import Callable, Iterable, Iterator, Mapping
from fnmatch import fnmatchcase
from pathlib import Path

from dagctl.core.errors import Refused
from dagctl.core.settings import Settings
from dagctl.runtimes.archives import dag_modules, is_archive

# A rule is given a path from the DAG folder, which ends in a slash if it is a folder's. It returns True to
# ignore that, False to let it back in, and None if it does not match.
Rule = Callable[[str], bool | None]
_IMPORTS = re.compile(rb"^(?:from|import)\s+(\w+)", re.MULTILINE)
# A glob has no use for these. It may well end in `.*`, or have that for a whole name.
_REGEXP_SIGNS = re.compile(r"\\[.dwsb]|^\^|\$$|\.\+|\||[\])][+{]|(?<!/)\.\*[^/.]|[_-]\.\*|^\.\*/")
_OWN_FOLDERS = (os.path.dirname(os.__file__) + os.sep, os.path.dirname(os.path.dirname(__file__)) + os.sep)


def folder_of(dags: str) -> str:
    """Returns the DAG folder. The setting `dags` may name a folder or one file."""
    return os.path.dirname(dags) if os.path.isfile(dags) else dags


def import_folders(settings: Settings) -> list[str]:
    """Returns the folders from which DAG files may import local modules."""
    folder = folder_of(settings.dags)
    others = (os.path.join(folder, "plugins"), *plugin_folders(settings), *config_folders(settings))
    return list(dict.fromkeys([folder, *filter(os.path.isdir, others)]))


def plugin_folders(settings: Settings) -> list[str]:
    """The first of these that exists has the plugins."""
    named = settings.airflow.get("[core] plugins_folder")
    usual = [os.path.join(home, "plugins") for home in _homes(settings)]
    return [os.path.abspath(os.path.expanduser(named)), *usual] if named else usual


def config_folders(settings: Settings) -> list[str]:
    return [os.path.join(home, "config") for home in _homes(settings)]


def _homes(settings: Settings) -> list[str]:
    """Anyone may put code into a shared folder such as /tmp, so that is no home unless it is named."""
    folder, remembered = folder_of(settings.dags), settings.airflow.get("[core] airflow_home")
    parent = os.path.dirname(folder)
    is_shared = os.path.isdir(parent) and os.stat(parent).st_mode & stat.S_ISVTX
    is_project = os.path.isfile(os.path.join(folder, "dagctl.toml"))
    homes = os.environ.get("AIRFLOW_HOME"), is_project and folder, not is_shared and parent, remembered
    return [os.path.abspath(os.path.expanduser(home)) for home in homes if home]


def stamp(path: str) -> str:
    """Returns text that changes whenever the file does, or an empty string if it is missing."""
    try:
        found = os.stat(path)
    except OSError:
        return ""
    return f"{found.st_ino} {found.st_size} {found.st_mtime_ns} {found.st_ctime_ns}"


def content_of(path: str | os.PathLike[str]) -> bytes:
    """Returns nothing for a file that cannot be read."""
    try:
        # A user's test may have mocked the builtin `open`.
        return Path(path).read_bytes()
    except OSError:
        return b""


def have_changed(stamps: Mapping[str, str]) -> bool:
    return any(stamp(path) != seen for path, seen in stamps.items())


def is_installed(path: str) -> bool:
    """The standard library and dagctl count as installed code. An editable install is local."""
    path = os.path.join(path, "")
    return path.startswith(_OWN_FOLDERS) or "/site-packages/" in path or "/dist-packages/" in path


def is_vouched_for(path: str, share_imports: Iterable[str]) -> bool:
    """Takes a DAG file's path from the DAG folder."""
    return any(fnmatchcase(path, pattern) for pattern in share_imports)


def package_stamps() -> dict[str, str]:
    """Returns the stamps of the folders of installed packages, which change with any install or removal."""
    return {folder: stamp(folder) for folder in sys.path if is_installed(folder)}


def list_files(settings: Settings) -> list[str]:
    syntax = settings.airflow.get("[core] dag_ignore_file_syntax")
    return python_files(
        settings.dags, syntax or {"airflow2": "regexp", "airflow3": "glob"}.get(settings.compat)
    )


def python_files(dags: str, ignore_syntax: str | None = None) -> list[str]:
    """Returns the paths of the Python files and the zip files, relative to the DAG folder.

    A file or folder that links lead to twice is listed once.
    """
    if os.path.isfile(dags):
        return [os.path.basename(dags)]
    return list(_walk(dags, "", [], set(), ignore_syntax)) if os.path.isdir(dags) else []


def may_hold_dags(settings: Settings, path: str) -> bool:
    """Returns whether the file should be imported.

    Like Airflow, this looks for two words in the source, so that helpers and scripts are not run.
    """
    folder = folder_of(settings.dags)
    try:
        if is_archive(path):
            return bool(dag_modules(os.path.join(folder, path)))
        with open(os.path.join(folder, path), "rb") as file:
            source = file.read()
    except Exception:
        # The import will say what is wrong with it.
        return True
    text = source.lower().replace(b"\0", b"")
    if folder != settings.dags:
        return True
    if b"dag" not in text and b"asset" not in text:
        return False
    if b"airflow" in text or b"dagctl" in text:
        return True
    # A file may leave all mention of Airflow to a factory in a local module.
    modules = (
        os.path.join(place, name.decode())
        for name in _IMPORTS.findall(source)
        for place in import_folders(settings)
    )
    return b"__main__" not in text and any(
        os.path.isdir(path) or os.path.isfile(f"{path}.py") for path in modules
    )


def _walk(root: str, prefix: str, ignores: list[Rule], seen: set[str], syntax: str | None) -> Iterator[str]:
    folder = os.path.realpath(os.path.join(root, prefix))
    if folder in seen:
        return
    seen.add(folder)
    try:
        entries = sorted(os.scandir(folder), key=lambda entry: (entry.is_symlink(), entry.name))
    except OSError as error:
        raise Refused(f"The folder {error.filename} cannot be read: {error.strerror}.") from error
    names = {entry.name for entry in entries}
    if "pyvenv.cfg" in names:
        return
    if ".airflowignore" in names:
        ignores = [*ignores, *_read_ignores(os.path.join(folder, ".airflowignore"), prefix, syntax)]
    for entry in entries:
        is_folder = os.path.isdir(entry.path) if entry.is_symlink() else entry.is_dir()
        path = prefix + entry.name + ("/" if is_folder else "")
        if entry.name.startswith(".") or entry.name == "__pycache__" or _ignored(path, ignores):
            continue
        if is_folder:
            yield from _walk(root, path, ignores, seen, syntax)
        elif entry.name.endswith(".py") or is_archive(entry.name):
            real = os.path.realpath(entry.path) if entry.is_symlink() else entry.path
            if real not in seen:
                seen.add(real)
                yield path


def _ignored(path: str, ignores: list[Rule]) -> bool:
    """The last rule that matches decides."""
    verdicts = (rule(path) for rule in reversed(ignores))
    return next((verdict for verdict in verdicts if verdict is not None), False)


def _read_ignores(path: str, prefix: str, syntax: str | None) -> list[Rule]:
    try:
        with open(path, encoding="utf-8-sig") as file:
            lines = [line for raw in file if (line := re.sub(r"#.*", "", raw).strip())]
        if syntax == "regexp":
            return list(map(_regexp_rule, lines))
        # Airflow reads a whole file in one syntax, so one such line tells what the others are.
        if syntax is None and any(map(_is_plainly_regexp, lines)):
            return [_regexp_rule(line) if _compiles(line) else _glob_rule(line, prefix) for line in lines]
        return [_glob_rule(line, prefix) for line in lines]
    except (OSError, ValueError, re.error) as error:
        kind = "regular expression" if syntax == "regexp" else "glob"
        raise Refused(f"{path} cannot be read: {error}. It must be UTF-8, with one {kind} a line.") from error


def _is_plainly_regexp(line: str) -> bool:
    return bool(_REGEXP_SIGNS.search(line)) and _compiles(line)


def _compiles(line: str) -> bool:
    """A line that begins with `!` or holds `**` is a glob, whatever the other lines are."""
    try:
        re.compile(line)
    except re.error:
        return False
    return not line.startswith("!")


def _regexp_rule(line: str) -> Rule:
    pattern = re.compile(line)
    return lambda path: True if pattern.search(path.rstrip("/")) else None


def _glob_rule(line: str, prefix: str) -> Rule:
    """A glob with a slash before its end is matched from the folder `prefix`, and any other by name."""
    from pathspec import GitIgnoreSpec

    [pattern] = GitIgnoreSpec.from_lines([line]).patterns
    anchored, only_folders = "/" in line.rstrip("/"), line.endswith("/")

    def rule(path: str) -> bool | None:
        if only_folders and not path.endswith("/"):
            return None
        start = len(prefix) if anchored else path.rstrip("/").rfind("/") + 1
        return pattern.include if pattern.match_file(path[start:]) else None

    return rule
