"""The table of old names, old arguments and Airflow 2's options, as far as they need no Airflow."""

import pytest

from dagctl.runtimes.compat import table
from dagctl.sdk.authoring.old_arguments import RENAMED, Renamed, translate
from dagctl.sdk.configuration import conf
from dagctl.sdk.exceptions import AirflowConfigException


def test_an_old_name_has_a_home_and_a_package_or_advice():
    home = "airflow.providers.postgres.hooks.postgres"
    assert table.look_up("airflow.hooks.postgres_hook", "PostgresHook", "airflow") == table.Moved(
        home, "PostgresHook"
    )
    assert table.package_of("airflow.hooks.mssql_hook", "MsSqlHook").endswith("providers-microsoft-mssql")
    assert "V1Volume" in table.look_up("airflow.kubernetes.volume", "Volume", "airflow").advice
    assert table.look_up(home, "PostgresHook", "airflow") is None


def test_a_providers_own_package_is_never_made_up():
    assert "airflow.providers.mysql.operators" in table.packages("airflow")
    for package in ("providers.mysql", "providers.microsoft", "providers.microsoft.mssql"):
        assert f"airflow.{package}" not in table.packages("airflow")


def test_no_served_name_leads_to_a_removed_one():
    moves = [
        now for old in table.modules("airflow").values() for now in old.values() if type(now) is table.Moved
    ]
    assert moves
    assert [now for now in moves if type(table.look_up(*now, "airflow")) is table.Removed] == []


def test_an_old_option_has_its_default_and_can_be_set_by_either_name(monkeypatch):
    assert conf.get("kubernetes", "NAMESPACE", fallback="unused") == "default"
    assert conf.getint("webserver", "web_server_port") == 8080
    monkeypatch.setenv("AIRFLOW__KUBERNETES_EXECUTOR__NAMESPACE", "later")
    assert conf.get("kubernetes", "namespace") == "later"
    monkeypatch.setenv("AIRFLOW__KUBERNETES__NAMESPACE", "old")
    assert conf.get("kubernetes", "namespace") == "old"
    with pytest.raises(AirflowConfigException, match="AIRFLOW__CORE__FERNET_KEY"):
        conf.get("core", "fernet_key")


def test_the_airflow_runtime_serves_every_name_of_the_builtin_one():
    for module, names in table.modules("builtin").items():
        assert names.keys() <= table.modules("airflow")[module].keys()
    old = "airflow.operators.dummy", "DummyOperator"
    assert table.look_up(*old, "builtin") == ("dagctl.sdk", "EmptyOperator")
    assert table.look_up(*old, "airflow") == ("airflow.providers.standard.operators.empty", "EmptyOperator")


def test_a_name_is_never_fetched_from_the_module_that_lacks_it():
    assert table.look_up("airflow.sdk", "DAG", "airflow") is None


def test_an_old_argument_of_airflows_own_wins_and_a_providers_must_agree():
    given = {"skip_exit_code": 3, "skip_on_exit_code": 99}
    assert translate("BashOperator", RENAMED["BashOperator"], given) == {"skip_on_exit_code": 3}
    with pytest.raises(TypeError, match="Remove skip_exit_code"):
        translate("DockerOperator", {"skip_exit_code": Renamed("skip_on_exit_code")}, given)
