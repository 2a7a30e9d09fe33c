"""Connects and logs in to the mail server of an SMTP Connection, whose extra has Airflow's names."""

from __future__ import annotations

import smtplib
import ssl
from collections.abc import Iterator
from contextlib import contextmanager
from importlib import import_module

from dagctl.sdk.connections import Connection
from dagctl.sdk.exceptions import AirflowException
from dagctl.sdk.logs import mask_secret

_STARTTLS_PORTS = (25, 587)


@contextmanager
def open_session(connection: Connection) -> Iterator[smtplib.SMTP]:
    options = _Options(connection)
    with _connect_patiently(options) as server:
        server.ehlo()
        if not isinstance(server.sock, ssl.SSLSocket) and not options.no_tls and server.has_extn("starttls"):
            server.starttls(context=options.context)
            server.ehlo()
        _log_in(server, connection, options)
        yield server


class _Options:
    def __init__(self, connection: Connection) -> None:
        self.extra, self.where = connection.extra_dejson, f"in the extra of Connection {connection.conn_id!r}"
        self.no_ssl, self.no_tls = (
            str(self.extra.get(name)).lower() in ("1", "true") for name in ("disable_ssl", "disable_tls")
        )
        self.host = connection.host or "localhost"
        self.port = connection.port or (smtplib.SMTP_PORT if self.no_ssl else smtplib.SMTP_SSL_PORT)
        self.timeout, self.retries = self._number("timeout", 30), int(self._number("retry_limit", 5))
        self.uses_oauth = self._choice("auth_type", "basic", "oauth2") == "oauth2"
        # Airflow's hook needs disable_ssl even for the ports of STARTTLS, and for a relay with no login.
        is_relay = not (connection.password or self.uses_oauth or "disable_ssl" in self.extra)
        starts_plain = self.port in _STARTTLS_PORTS or (is_relay and self.port != smtplib.SMTP_SSL_PORT)
        self.starts_with_tls = not self.no_ssl and (self.no_tls or not starts_plain)
        self.context = ssl.create_default_context()
        if self._choice("ssl_context", "default", "none") == "none":
            self.context.check_hostname = False
            self.context.verify_mode = ssl.CERT_NONE

    def _number(self, name: str, default: float) -> float:
        value = self.extra.get(name)
        try:
            return default if value in (None, "") else float(value)
        except (TypeError, ValueError):
            raise AirflowException(f"{name} {self.where} must be a number, not {value!r}.") from None

    def _choice(self, name: str, default: str, other: str) -> str:
        value: str = self.extra.get(name) or default
        if value not in (default, other):
            raise AirflowException(f"{name} {self.where} must be {default} or {other}, not {value!r}.")
        return value


def _connect_patiently(options: _Options) -> smtplib.SMTP:
    for _ in range(options.retries):
        try:
            return _connect(options)
        except smtplib.SMTPServerDisconnected as error:
            # A server that stays silent would use up the time that a callback has.
            if isinstance(error.__context__, TimeoutError):
                raise
    return _connect(options)


def _connect(options: _Options) -> smtplib.SMTP:
    host, port, timeout = options.host, options.port, options.timeout
    if not options.starts_with_tls:
        return smtplib.SMTP(host, port, timeout=timeout)
    try:
        return smtplib.SMTP_SSL(host, port, timeout=timeout, context=options.context)
    except ssl.SSLCertVerificationError:
        raise
    except ssl.SSLError as error:
        raise AirflowException(
            f"TLS with {host}:{port} failed ({error.reason}). If that server does not use TLS from the "
            f"start, set disable_ssl {options.where}."
        ) from None


def _log_in(server: smtplib.SMTP, connection: Connection, options: _Options) -> None:
    if not (options.uses_oauth or (connection.login and connection.password)):
        return
    if not isinstance(server.sock, ssl.SSLSocket) and not options.no_tls:
        raise AirflowException(
            f"{options.host}:{options.port} offers no encryption, so the password was not sent. To send it "
            f"anyway, set disable_ssl and disable_tls {options.where}."
        )
    if not options.uses_oauth:
        server.login(connection.login or "", connection.password or "")
        return
    if not (user := connection.login or options.extra.get("from_email")):
        raise AirflowException(f"OAuth 2 needs a login, or from_email {options.where}.")
    token = options.extra.get("access_token") or _microsoft_token(options)
    # A server that refuses the token sends a challenge, and gives its error after an empty answer.
    server.auth(
        "XOAUTH2", lambda challenge=None: "" if challenge else f"user={user}\x01auth=Bearer {token}\x01\x01"
    )


def _microsoft_token(options: _Options) -> str:
    extra = options.extra
    if not (extra.get("client_id") and extra.get("client_secret")):
        raise AirflowException(
            f"OAuth 2 needs access_token, or client_id and client_secret, {options.where}."
        )
    try:
        msal = import_module("msal")
    except ImportError:
        raise AirflowException(
            "A token for client_id comes from Microsoft's library: pip install msal"
        ) from None
    authority = f"https://login.microsoftonline.com/{extra.get('tenant_id') or 'common'}"
    client = msal.ConfidentialClientApplication(
        extra["client_id"], client_credential=extra["client_secret"], authority=authority
    )
    answer = client.acquire_token_for_client([extra.get("scope") or "https://outlook.office.com/.default"])
    if "access_token" not in answer:
        raise AirflowException(f"Microsoft gave no token: {answer.get('error_description')}")
    mask_secret(answer["access_token"])
    return str(answer["access_token"])
