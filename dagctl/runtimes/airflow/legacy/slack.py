"""Lets Slack's hooks and operators take a token as an argument, and their old connections."""

from copy import copy
from functools import cached_property, wraps
from typing import Any
from urllib.parse import urlsplit

from airflow.sdk import Connection
from airflow.sdk.log import mask_secret

from dagctl.runtimes.airflow.legacy.arguments import OldAttribute, accept, accepting
from dagctl.sdk.authoring.old_arguments import Kept, Refused, Renamed, Rule, Unused, WasOptional

# The parts of a message that the webhook hook took in its constructor, and their names in `send`.
_MESSAGE = {"message": "text"} | {
    name: name
    for name in ("attachments", "blocks", "channel", "username", "icon_emoji", "icon_url", "link_names")
}
# The webhook operator once derived from the HTTP operator, and took these without using them.
_HTTP_ARGUMENTS = """
    auth_type data endpoint extra_options headers log_response method response_check response_filter
    tcp_keep_alive tcp_keep_alive_count tcp_keep_alive_idle tcp_keep_alive_interval
"""
_WEBHOOK: dict[str, Rule] = {
    "http_conn_id": Renamed("slack_webhook_conn_id"),
    "slack_webhook_conn_id": WasOptional(None),
    "webhook_token": Kept(),
}


def _webhook_hook(module: Any) -> None:
    cls = module.SlackWebhookHook
    build_params, send = cls._build_conn_params, cls.send
    accept(cls, _WEBHOOK | dict.fromkeys(_MESSAGE, Kept()), ("slack_webhook_conn_id", "webhook_token"))

    def get_params(self: Any) -> Any:
        return self._build_conn_params(_connection(self, self.slack_webhook_conn_id, self.webhook_token))

    def build_params_with_token(self: Any, conn: Any) -> Any:
        return build_params(self, _with_webhook_token(conn, self.webhook_token))

    @wraps(send)
    def send_with_defaults(self: Any, **given: Any) -> Any:
        for attribute, name in _MESSAGE.items():
            if given.get(name) is None and getattr(self, attribute):
                given[name] = getattr(self, attribute)
        return send(self, **given)

    cls._get_conn_params, cls._build_conn_params = get_params, build_params_with_token
    cls.send = send_with_defaults
    cls.execute = lambda self: self.send()


def _webhook_operator(module: Any) -> None:
    cls = module.SlackWebhookOperator
    accept(cls, _WEBHOOK | {"link_names": Kept()} | dict.fromkeys(_HTTP_ARGUMENTS.split(), Unused()))
    cls.template_fields = (*cls.template_fields, "webhook_token")
    cls.http_conn_id = OldAttribute("slack_webhook_conn_id")
    _hand_to_hook(cls, "hook", "webhook_token", "link_names")


def _api_hook(module: Any) -> None:
    cls = module.SlackHook
    accept(cls, {"token": Kept(), "use_session": Unused()}, ("token", "slack_conn_id"))

    def client(self: Any) -> Any:
        # A token needs no connection, so the default one is not looked up.
        needless = self.token and self.slack_conn_id == self.default_conn_name
        conn = _connection(self, None if needless else self.slack_conn_id, self.token)
        if self.token:
            conn = _with_password(conn, self.token)
        return module.WebClient(**self._get_conn_params(conn=conn))

    def send_file(self: Any, *, filetype: str | None = None, **kwargs: Any) -> Any:
        # Slack has closed the endpoint that this method used.
        return self.send_file_v1_to_v2(snippet_type=filetype, **kwargs)[-1]

    _set_cached(cls, "client", client)
    cls.send_file = send_file


def _api_operators(module: Any) -> None:
    accept(module.SlackAPIOperator, {"token": Kept(), "method": WasOptional(None)})
    accept(module.SlackAPIFileOperator, {"channel": Renamed("channels")})
    _hand_to_hook(module.SlackAPIOperator, "hook", "token")


def _hand_to_hook(cls: Any, attribute: str, *names: str) -> None:
    make = getattr(cls, attribute).func

    def hook(self: Any) -> Any:
        made = make(self)
        vars(made).update({name: getattr(self, name) for name in names})
        return made

    _set_cached(cls, attribute, hook)


def _set_cached(cls: type, name: str, function: Any) -> None:
    cached = cached_property(function)
    cached.__set_name__(cls, name)
    setattr(cls, name, cached)


def _connection(hook: Any, conn_id: str | None, token: str | None) -> Any:
    if conn_id:
        return hook.get_connection(conn_id)
    if not token:
        raise ValueError(f"{type(hook).__name__} needs {hook.conn_name_attr}.")
    return Connection(conn_id=hook.default_conn_name, conn_type=hook.conn_type)


def _with_webhook_token(conn: Any, token: str | None) -> Any:
    """Returns the connection with the token as its password, which is the only place that is read now."""
    token = token or conn.password or conn.extra_dejson.get("webhook_token")
    if token:
        return _with_password(conn, token)
    host = conn.host or ""
    url = host if "://" in host else f"{conn.schema or 'https'}://{host}"
    path = urlsplit(url).path.strip("/")
    if path in ("", "services"):
        return conn
    mask_secret(path)
    return _with_password(conn, url)


def _with_password(conn: Any, password: str) -> Any:
    mask_secret(password)
    conn = copy(conn)
    conn.password = password
    return conn


PATCHES = {
    "slack.hooks.slack": _api_hook,
    "slack.hooks.slack_webhook": _webhook_hook,
    "slack.operators.slack": _api_operators,
    "slack.operators.slack_webhook": _webhook_operator,
    "slack.transfers.sql_to_slack_webhook": accepting(
        SqlToSlackWebhookOperator={
            "slack_conn_id": Renamed("slack_webhook_conn_id"),
            "slack_webhook_token": Refused("Put the token in a connection, and pass slack_webhook_conn_id."),
        }
    ),
}
