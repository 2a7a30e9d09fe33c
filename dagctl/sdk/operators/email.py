"""A task that sends an email."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

from dagctl.sdk.authoring.operator import BaseOperator
from dagctl.sdk.running.context import Context


class EmailOperator(BaseOperator):
    template_fields: Sequence[str] = ("to", "subject", "html_content", "files", "cc", "bcc", "from_email")
    template_ext: Sequence[str] = (".html",)

    def __init__(
        self,
        *,
        to: str | Iterable[str],
        subject: str | None = None,
        html_content: str | None = None,
        files: Iterable[str] | None = None,
        cc: str | Iterable[str] | None = None,
        bcc: str | Iterable[str] | None = None,
        from_email: str | None = None,
        mime_subtype: str = "mixed",
        mime_charset: str = "utf-8",
        conn_id: str | None = None,
        custom_headers: Mapping[str, Any] | None = None,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        self.to = to
        self.subject = subject
        self.html_content = html_content
        self.files = files
        self.cc = cc
        self.bcc = bcc
        self.from_email = from_email
        self.mime_subtype = mime_subtype
        self.mime_charset = mime_charset
        self.conn_id = conn_id
        self.custom_headers = custom_headers

    def execute(self, context: Context) -> None:
        from dagctl.sdk.mail import send_email, smtp_connection

        connection = smtp_connection(self.conn_id)
        for name in (name for name in ("subject", "html_content") if getattr(self, name) is None):
            if not (path := connection.extra_dejson.get(f"{name}_template")):
                raise ValueError(
                    f"The email has no {name}. Give one, or set {name}_template "
                    f"in the extra of Connection {connection.conn_id!r}."
                )
            setattr(self, name, self.render_template(Path(path).read_text(encoding="utf-8"), context))
        fields = (*EmailOperator.template_fields, "mime_subtype", "mime_charset", "conn_id", "custom_headers")
        send_email(**{name: getattr(self, name) for name in fields})
