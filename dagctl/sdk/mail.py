"""Sends email through an SMTP Connection."""

from __future__ import annotations

import json
import mimetypes
from collections.abc import Iterable, Mapping
from email.message import EmailMessage
from email.utils import formatdate, make_msgid
from pathlib import Path
from typing import Any

from dagctl.sdk import current
from dagctl.sdk.configuration import conf
from dagctl.sdk.connections import Connection
from dagctl.sdk.exceptions import AirflowNotFoundException
from dagctl.sdk.logs import mask_secret
from dagctl.sdk.smtp import open_session

Addresses = str | Iterable[str] | None


def smtp_connection(conn_id: str | None) -> Connection:
    """Returns `conn_id`, or else the Connection that smtp_connection names, with what `[smtp]` adds."""
    gateway = current.require_gateway()
    conn_id = conn_id or gateway.settings.smtp_connection
    is_configured = any(name.startswith("[smtp] ") for name in current.config.options)
    try:
        # A dry run needs the Connection too, so only a delivery counts as a message.
        with gateway.aside():
            found = Connection.get(conn_id)
    except AirflowNotFoundException:
        if not is_configured:
            raise
        found = Connection(conn_id=conn_id)
    # Airflow 2 takes only the login from the Connection, and Airflow 3 the server too.
    names_server = current.config.get("[smtp] smtp_host", "localhost") != "localhost"
    if not is_configured or (found.host and not (names_server and gateway.settings.compat != "airflow3")):
        return found
    password = found.password or conf.get("smtp", "smtp_password", None)
    mask_secret(password or "")
    extra = {
        "disable_ssl": not conf.getboolean("smtp", "smtp_ssl"),
        "disable_tls": not conf.getboolean("smtp", "smtp_starttls"),
        "timeout": conf.get("smtp", "smtp_timeout"),
        "retry_limit": conf.get("smtp", "smtp_retry_limit"),
        "from_email": conf.get("email", "from_email", None) or conf.get("smtp", "smtp_mail_from"),
        "ssl_context": conf.get("email", "ssl_context"),
    }
    return Connection(
        conn_id=conn_id,
        host=conf.get("smtp", "smtp_host"),
        port=conf.getint("smtp", "smtp_port"),
        login=found.login or conf.get("smtp", "smtp_user", None),
        password=password,
        extra=json.dumps(found.extra_dejson | extra),
    )


def send_email(
    to: Addresses,
    subject: str,
    html_content: str,
    files: Iterable[str] | None = None,
    dryrun: bool = False,
    cc: Addresses = None,
    bcc: Addresses = None,
    mime_subtype: str = "mixed",
    mime_charset: str = "utf-8",
    conn_id: str | None = None,
    custom_headers: Mapping[str, Any] | None = None,
    from_email: str | None = None,
) -> None:
    connection = smtp_connection(conn_id)
    message = EmailMessage()
    message["Subject"] = " ".join(subject.split())
    message["From"] = from_email or connection.extra_dejson.get("from_email") or _sender(connection)
    message["Date"] = formatdate()
    message["Message-ID"] = make_msgid(domain="dagctl")
    for header, addresses in (("To", to), ("Cc", cc), ("Bcc", bcc)):
        if addresses:
            message[header] = (addresses if isinstance(addresses, str) else ", ".join(addresses)).replace(
                ";", ","
            )
    for header, value in (custom_headers or {}).items():
        del message[header]
        message[header] = value
    message.set_content(html_content, subtype="html", charset=mime_charset)
    for path in map(Path, files or ()):
        maintype, subtype = (mimetypes.guess_type(path)[0] or "application/octet-stream").split("/")
        message.add_attachment(path.read_bytes(), maintype=maintype, subtype=subtype, filename=path.name)
    if message.is_multipart():
        message.set_type(f"multipart/{mime_subtype}")
    if not dryrun:
        _deliver(message, connection)


def _sender(connection: Connection) -> str:
    if configured := current.config.get("[email] from_email"):
        return configured
    return connection.login if connection.login and "@" in connection.login else "dagctl@localhost"


def _deliver(message: EmailMessage, connection: Connection) -> None:
    current.require_gateway().note_message()
    with open_session(connection) as server:
        refused = server.send_message(message)
    if refused:
        reasons = (f"{to} ({code} {text.decode(errors='replace')})" for to, (code, text) in refused.items())
        problem = f"The mail server refused {', '.join(reasons)}. The other recipients got the email"
        print(f"{problem}.")
        current.require_gateway().report_failed_callback(problem)
