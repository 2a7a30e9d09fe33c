"""The expected files are those that Airflow 3.3 finds."""

import pytest

from dagctl.runtimes.files import python_files

FILES = ("top", "team/wanted", "team/draft", "team/old/job")


@pytest.mark.parametrize(
    ("top", "inner", "regexp", "found"),
    [
        ("* !top.py !team/ !team/wanted.py", "", False, "team/wanted top"),
        ("* !*/ !job.py", "", False, "team/old/job"),
        ("*.py !team", "", False, ""),
        ("team/ !team/wanted.py", "", False, "top"),
        ("draft.py", "!draft.py /old", False, "team/draft team/wanted top"),
        ("^team$", "", True, "top"),
        (r".*aft\.py", "", False, "team/old/job team/wanted top"),
        ("^top ant *.txt", "", False, "team/draft team/old/job"),
        (".*_old .*/job", "", False, "team/draft team/wanted top"),
        (".* top.* ant", "", False, "team/draft team/old/job team/wanted"),
        ("", "^team/old$ ^draft", True, "team/draft team/wanted top"),
    ],
)
def test_what_is_ignored(tmp_path, top, inner, regexp, found):
    (tmp_path / "team/old").mkdir(parents=True)
    for name in FILES:
        (tmp_path / f"{name}.py").touch()
    (tmp_path / ".airflowignore").write_text(top.replace(" ", "\n"))
    (tmp_path / "team/.airflowignore").write_text(inner.replace(" ", "\n"))
    paths = python_files(str(tmp_path), "regexp" if regexp else None)
    assert sorted(path.removesuffix(".py") for path in paths) == found.split()
