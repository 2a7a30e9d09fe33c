import os
import shutil
from contextlib import nullcontext
from unittest.mock import Mock

import pytest

from dagctl.core.model.connections import parse_connection
from dagctl.core.settings import Option, Settings
from dagctl.core.text import masking
from dagctl.project import airflow_config
from dagctl.project.config import read_settings
from dagctl.queries.airflow_options import given_options
from dagctl.sdk import current
from dagctl.sdk.configuration import conf
from dagctl.sdk.mail import smtp_connection
from dagctl.system.airflow_options import is_secret, rows
from tests.configuration.airflow_options import STOCK


@pytest.fixture
def resolve(tmp_path, monkeypatch):
    for name in [name for name in os.environ if name.startswith(("AIRFLOW_", "DAGCTL_"))]:
        monkeypatch.delenv(name)
    monkeypatch.setattr(masking, "configured_words", set())

    def resolve(text, remembered=None, **environment):
        (tmp_path / "airflow.cfg").write_text(text)
        for name, value in environment.items():
            monkeypatch.setenv(f"AIRFLOW__{name}", value)
        monkeypatch.setattr(current, "config", airflow_config.resolve(tmp_path, remembered))
        return current.config

    return resolve


@pytest.mark.parametrize(("major", "catchup", "syntax"), [(2, True, "regexp"), (3, False, "glob")])
def test_a_stock_file_loads_and_the_table_has_all_its_options(resolve, tmp_path, major, catchup, syntax):
    shutil.copy(STOCK / f"airflow{major}.cfg", tmp_path / "airflow.cfg")
    names = {name for name, _ in airflow_config._read_file(str(tmp_path / "airflow.cfg"))}
    assert len(names) > 250
    assert names <= rows().keys()
    settings = read_settings(tmp_path, {})
    assert settings.airflow.faults == ()
    assert settings.airflow.is_on("[scheduler] catchup_by_default", not catchup) == catchup
    assert settings.airflow.get("[core] dag_ignore_file_syntax") == syntax
    assert not settings.airflow.xcom_backend and not settings.airflow.secrets_backend
    assert (settings.new_dags_paused, settings.max_map_length) == (True, 1024)


def test_the_environment_beats_the_file_which_beats_what_was_remembered(resolve):
    before = resolve("", MINE__A="old", MINE__B="old", MINE__C="old", CORE__FERNET_KEY="key")
    remembered = airflow_config.to_remember(before)
    for key in "BC":
        del os.environ[f"AIRFLOW__MINE__{key}"]
    config = resolve("[mine]\na = file\nb = 100%% ${AIRFLOW__MINE__A}", remembered, MINE__A="new")
    assert [config.get(f"[mine] {key}") for key in "abc"] == ["new", "100% new", "old"]
    assert "fernet" not in remembered


def test_what_is_taken_out_of_the_file_is_not_remembered(resolve):
    assert resolve("", airflow_config.to_remember(resolve("[mine]\na = 1"))).options == {}


@pytest.mark.parametrize(
    ("text", "said"),
    [
        ("parallelism = 1", "line 1: write"),
        ("[core]\n\nhunter2", "line 3: write"),
        ("[core]\na = 1\na = 2", "line 3: this is given twice"),
        ("[core]\n# parallelism = 1\nparallelism = many", "line 3: [core] parallelism cannot be 'many'"),
        ("[core]\ndefault_timezone = Mars/Base", "line 2: [core] default_timezone cannot be"),
        ("[scheduler]\ncatchup_by_default = no", "Use True or False"),
        ("[scheduler]\nuse_job_schedule = false", "line 2: [scheduler] use_job_schedule changes"),
    ],
)
def test_a_fault_names_its_line(resolve, text, said):
    [fault] = resolve(text).faults
    assert said in fault and "airflow.cfg, line" in fault and "hunter2" not in fault


def test_old_names_commands_and_sections_of_ones_own(resolve):
    resolve(
        "[core]\ndag_concurrency = 3\n[smtp]\nsmtp_password =\nsmtp_password_cmd = echo 'a b'\n"
        "[mine]\nsize = 2\nclient_secret = x"
    )
    assert conf.getint("core", "max_active_tasks_per_dag") == conf.getint("core", "dag_concurrency") == 3
    assert conf.get("smtp", "smtp_password") == "a b"
    assert conf.getsection("mine") == {"size": 2, "client_secret": "x"}


def test_dagctls_settings_win_and_the_report_says_so(resolve, tmp_path):
    resolve(
        "[core]\nparallelism = 3\ndagbag_import_timeout = 90\nexecutor = CeleryExecutor\n"
        "sensitive_var_conn_names = PIN, iban\n[smtp]\nsmtp_password = hunter2\n[mine]\na = hunter2"
    )
    (tmp_path / "dagctl.toml").write_text("workers = 32")
    settings = read_settings(tmp_path, {})
    assert (settings.workers, settings.import_timeout) == (32, 90)
    assert masking.looks_secret("my_IBAN")
    assert [(one.use, one.value) for one in given_options(settings)] == [
        ("in force", "90"),
        ("no effect", None),
        ("overruled", "3"),
        ("in force", "PIN, iban"),
        ("passed on", None),
        ("in force", None),
    ]


@pytest.mark.parametrize(
    ("stored", "host", "expected"),
    [
        (None, "mail", ("mail", 2525, "me", "secret")),
        ("smtp://you:other@stored:587", "mail", ("mail", 2525, "you", "other")),
        ("smtp://you:other@stored:587", "localhost", ("stored", 587, "you", "other")),
    ],
)
def test_the_mail_server(resolve, monkeypatch, stored, host, expected):
    resolve(f"[smtp]\nsmtp_host = {host}\nsmtp_port = 2525\nsmtp_user = me\nsmtp_password = secret")
    gateway = Mock(
        settings=Settings(), aside=nullcontext, connection=lambda _: stored and parse_connection(stored)
    )
    monkeypatch.setattr(current, "gateway", gateway)
    found = smtp_connection(None)
    assert (found.host, found.port, found.login, found.password) == expected


def test_which_options_stay_off_the_broker():
    assert is_secret("[smtp] smtp_password", Option("x", ""))
    assert is_secret("[celery] broker_url", Option("redis://:hunter2@host", ""))
    assert not is_secret("[secrets] backend", Option("vault.Backend", ""))
