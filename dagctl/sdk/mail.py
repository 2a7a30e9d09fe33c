"""Sends email through an SMTP Connection."""

from __future__ import annotations

import mimetypes
from collections.abc import Iterable, Mapping
from email.message import EmailMessage
from email.utils import formatdate, make_msgid
from pathlib import Path
from typing import Any

from dagctl.sdk import current
from dagctl.sdk.connections import Connection
from dagctl.sdk.smtp import open_session

Addresses = str | Iterable[str] | None


def smtp_connection(conn_id: str | None) -> Connection:
    """Returns `conn_id`, or else the Connection that the setting smtp_connection names."""
    gateway = current.require_gateway()
    # A dry run needs the Connection too, so only a delivery counts as a message.
    with gateway.aside():
        return Connection.get(conn_id or gateway.settings.smtp_connection)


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
