"""Puts dagctl's stand-ins in the place of Airflow's sessions, which would reach no database."""

from importlib import import_module

from dagctl.sdk import removed


def install() -> None:
    vars(import_module("airflow.utils.session")).update(
        create_session=removed.create_session, provide_session=removed.provide_session
    )
    vars(import_module("airflow.settings"))["Session"] = removed.Session
