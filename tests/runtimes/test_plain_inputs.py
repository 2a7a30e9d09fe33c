"""What a plain file's import is recorded to depend on, and which libraries may be loaded ahead of it."""

import os

import pytest

from tests.reading import VARIABLES, read

FILES = {
    "site-packages/tuned.py": "import os; LEVEL = os.environ.get('TUNED_LEVEL')",
    "site-packages/outer.py": "import tuned",
    "site-packages/scans.py": "import os; NAMES = [name for name in os.environ if name.startswith('X_')]",
    "site-packages/late.py": "",
    "site-packages/broken.py": "raise SystemExit(1)",
    "editable/company/__init__.py": "from . import names",
    "editable/company/names.py": "",
    "dags/helper.py": "",
    "dags/first.py": "import tuned, company",
    "dags/etl.py": """
import os, outer, helper, company, croniter
from airflow.sdk import Variable
try: import overrides
except ImportError: pass
os.getenv("STAGE"), os.getenv("UNSET")
Variable.get("region"), Variable.get("absent", None), Variable.get("shadowed")
""",
    "dags/scanning.py": "import scans",
    "dags/clock.py": "import outer, time\ntime.time()\nimport late",
}


@pytest.fixture
def env(tmp_path):
    for name, text in FILES.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)
    path = os.pathsep.join(str(tmp_path / folder) for folder in ("editable", "site-packages"))
    given = {"STAGE": "test", "AIRFLOW_VAR_SHADOWED": "x", "PYTHONPATH": path, "PYTHONDONTWRITEBYTECODE": "1"}
    return os.environ | given


@pytest.mark.parametrize(
    ("path", "matters"),
    [
        ("dags/etl.py", True),
        ("dags/helper.py", True),
        ("dags/overrides.py", True),
        ("dags/helper/__init__.py", True),
        ("editable/company/names.py", True),
        ("editable/outer.py", True),
        ("site-packages/new-1.0.dist-info/METADATA", True),
        ("dags/unrelated.py", False),
    ],
)
def test_files(tmp_path, env, path, matters):
    inputs = read(tmp_path / "dags", ["first.py", "etl.py"], env=env)[1].inputs
    assert not inputs.files_changed()
    (tmp_path / path).parent.mkdir(exist_ok=True)
    (tmp_path / path).write_text("# Changed.")
    assert inputs.files_changed() == matters


def test_environment_and_variables(tmp_path, env):
    etl, scanning = read(tmp_path / "dags", ["etl.py", "scanning.py"], env=env)
    assert (etl.not_plain_because, scanning.not_plain_because) == (None, None)
    for name in ("STAGE", "UNSET", "TUNED_LEVEL", "AIRFLOW_VAR_REGION", "AIRFLOW__CORE__ANY", "TZ"):
        assert etl.inputs.environment_changed(env | {name: "other"}), name
    assert not etl.inputs.environment_changed(env | {"X_NEW": "1"})
    assert scanning.inputs.environment_changed(env | {"X_NEW": "1"})
    assert set(etl.inputs.variables) == {"region", "absent"}
    assert not etl.inputs.variables_changed(VARIABLES.get)
    assert etl.inputs.variables_changed({"region": "south"}.get)
    assert etl.inputs.variables_changed((VARIABLES | {"absent": ""}).get)


def test_a_library_that_an_earlier_file_imported_counts_the_same(tmp_path, env):
    [alone] = read(tmp_path / "dags", ["etl.py"], env=env)
    *_, later = read(tmp_path / "dags", ["first.py", "clock.py", "etl.py"], env=env)
    assert later == alone


def test_libraries_end_at_the_first_act_that_is_not_plain(tmp_path, env):
    [clock] = read(tmp_path / "dags", ["clock.py"], env=env)
    assert clock.libraries == ("outer",)


def test_preloading_goes_on_after_a_library_that_fails(tmp_path, env):
    (tmp_path / "dags/a.py").write_text("import sys; assert 'late' in sys.modules")
    [loaded] = read(tmp_path / "dags", ["a.py"], env=env, warm=True, preload=["absent", "broken", "late"])
    assert loaded.error is None


@pytest.mark.integration
def test_data_libraries(tmp_path):
    texts = {
        "pandas_.py": "import pandas as pd, numpy as np, pyarrow.parquet",
        "polars_.py": "import polars as pl",
        "frame.py": "import pandas as pd\npd.DataFrame({'a': [1]}).sum()",
        "engine.py": "import sqlalchemy\nsqlalchemy.create_engine('sqlite://')",
        "again.py": "import pandas, sqlalchemy",
    }
    for name, text in texts.items():
        (tmp_path / name).write_text(text)
    pandas, polars, frame, engine, again = read(tmp_path, texts)
    assert [each.not_plain_because for each in (pandas, again)] == [None, None]
    # Polars starts a thread of its own, which a forked try would lack.
    assert "polars" not in polars.libraries
    assert polars.not_plain_because.endswith("it imports polars, which leaves a native thread running")
    assert frame.not_plain_because == "frame.py, line 2: it calls pandas.DataFrame"
    assert engine.not_plain_because == "engine.py, line 2: it calls sqlalchemy.create_engine"
    assert (engine.libraries, again.libraries) == (("sqlalchemy",), ("pandas", "sqlalchemy"))
