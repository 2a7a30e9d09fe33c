"""The kinds of SMTP Connection that Airflow's hook takes, against a server on loopback."""

import json
import ssl
import sys
from base64 import b64decode
from contextlib import ExitStack
from datetime import UTC, datetime, timedelta
from types import SimpleNamespace
from unittest.mock import Mock

import pytest
from aiosmtpd.controller import Controller
from aiosmtpd.smtp import AuthResult
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec

from dagctl.sdk import smtp
from dagctl.sdk.connections import Connection
from dagctl.sdk.exceptions import AirflowException
from dagctl.sdk.smtp import open_session
from tests.servers import free_port

pytestmark = pytest.mark.filterwarnings("ignore::DeprecationWarning", "ignore::UserWarning")


@pytest.fixture(scope="module")
def certificate(tmp_path_factory):
    """The path of a key and its certificate for localhost, which nobody vouches for."""
    key, name = ec.generate_private_key(ec.SECP256R1()), x509.Name.from_rfc4514_string("CN=localhost")
    now = datetime.now(UTC)
    builder = x509.CertificateBuilder(name, name, key.public_key(), 1, now - timedelta(1), now + timedelta(1))
    pem, path = serialization.Encoding.PEM, tmp_path_factory.mktemp("smtp") / "server.pem"
    private = key.private_bytes(pem, serialization.PrivateFormat.PKCS8, serialization.NoEncryption())
    path.write_bytes(private + builder.sign(key, hashes.SHA256()).public_bytes(pem))
    return path


class Logins(list):
    def with_password(self, server, session, envelope, mechanism, given):
        self.append(given.password.decode())
        return AuthResult(success=True)

    async def auth_XOAUTH2(self, server, words):
        self.append(b64decode(words[1]).decode())
        return AuthResult(success=True)


@pytest.fixture
def log_in(certificate):
    """Logs in to a server of this kind. Returns whether that was encrypted, and what the server was given."""
    context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    context.load_cert_chain(certificate)
    kinds = {"plain": {}, "tls": {"ssl_context": context}, "starttls": {"tls_context": context}}

    def log_in(kind, **extra):
        logins, port = Logins(), free_port()
        server = Controller(
            logins,
            "127.0.0.1",
            port,
            authenticator=logins.with_password,
            auth_require_tls=False,
            server_hostname="localhost",
            **kinds[kind],
        )
        server.start()
        stack.callback(server.stop)
        connection = Connection(
            conn_id="mail",
            host="localhost",
            port=port,
            login="me",
            password="sesame",
            extra=json.dumps(extra),
        )
        with open_session(connection) as session:
            return isinstance(session.sock, ssl.SSLSocket), *logins

    with ExitStack() as stack:
        yield log_in


@pytest.mark.parametrize(
    ("kind", "extra"),
    [
        ("tls", {"disable_tls": True, "disable_ssl": False}),
        ("tls", {}),
        ("starttls", {"disable_ssl": True, "timeout": "10", "retry_limit": None}),
    ],
)
def test_encryption_works_on_any_port_and_checks_the_certificate(
    log_in, certificate, monkeypatch, kind, extra
):
    with pytest.raises(ssl.SSLCertVerificationError):
        log_in(kind, **extra)
    assert log_in(kind, **extra, ssl_context="none") == (True, "sesame")
    monkeypatch.setenv("SSL_CERT_FILE", str(certificate))
    assert log_in(kind, **extra, ssl_context="default") == (True, "sesame")


def test_the_usual_ports_of_starttls_need_no_extra(log_in, monkeypatch):
    monkeypatch.setattr(smtp, "_STARTTLS_PORTS", range(2**16))
    assert log_in("starttls", ssl_context="none") == (True, "sesame")
    assert log_in("tls", ssl_context="none", disable_tls=True) == (True, "sesame")


def test_a_password_goes_unencrypted_if_the_extra_says_so(log_in):
    assert log_in("plain", disable_tls="true", disable_ssl=True) == (False, "sesame")


@pytest.mark.parametrize(
    ("extra", "complaint"),
    [
        ({}, "set disable_ssl in the extra"),
        ({"disable_ssl": True}, "offers no encryption"),
        ({"disable_tls": True, "disable_ssl": False}, "set disable_ssl in the extra"),
        ({"ssl_context": "strict"}, "must be default or none"),
        ({"timeout": "long"}, "must be a number"),
        ({"auth_type": "oauth2", "disable_tls": True, "disable_ssl": True}, "needs access_token"),
    ],
)
def test_what_is_refused(log_in, extra, complaint):
    with pytest.raises(AirflowException, match=complaint):
        log_in("plain", **extra)


def test_oauth_with_a_token_or_with_microsofts_library(log_in, monkeypatch):
    oauth = {"auth_type": "oauth2", "ssl_context": "none"}
    assert log_in("tls", **oauth, access_token="given") == (True, "user=me\x01auth=Bearer given\x01\x01")
    client = Mock(**{"return_value.acquire_token_for_client.return_value": {"access_token": "fetched"}})
    monkeypatch.setitem(sys.modules, "msal", SimpleNamespace(ConfidentialClientApplication=client))
    assert (
        "Bearer fetched" in log_in("tls", **oauth, client_id="id", client_secret="hush", tenant_id="shop")[1]
    )
    assert client.call_args.kwargs["authority"].endswith("/shop")
