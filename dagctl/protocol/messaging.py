"""Knows the operators and the Connections that send messages to people."""

import re
from functools import lru_cache

_OPERATORS = re.compile(
    r"""(Email|Smtp|Ses|SesEmail|SendGrid|SendGridEmail|SnsPublish|Apprise|Twilio|Sms
    |SlackAPIPost|SlackAPIFile|\w+ToSlack\w*|Opsgenie(CreateAlert|Alert)|Pagerduty(Alert|Events?|Incident)?
    |(Slack|(MS|Microsoft)Teams|Discord|Telegram|Dingding|DingTalk|Chime|Mattermost|Zulip|GoogleChat)(Webhook)?
    |TeamsWebhook|HipChatAPISendRoomNotification)Operator""",
    re.IGNORECASE | re.VERBOSE,
)
_CONNECTION_TYPES = re.compile(
    "smtp|email|ses|sendgrid|slack(_?webhook)?|(ms_?)?teams|discord|telegram|dingding|opsgenie"
    "|pagerduty(_events)?|chime|apprise|twilio"
)
# A webhook is often kept as a plain HTTP Connection.
_HOSTS = re.compile(
    r"hooks\.slack\.com|webhook\.office\.com|discord(app)?\.com|api\.telegram\.org|oapi\.dingtalk\.com"
    r"|events\.pagerduty\.com|hooks\.chime\.aws|chat\.googleapis\.com"
)


@lru_cache(maxsize=256)
def is_messaging_operator(kind: type) -> bool:
    """It goes by the names of the class and its bases, so no provider has to be imported."""
    names = [base.__name__ for base in kind.__mro__]
    if "BaseSensorOperator" in names or "SlackAPIConversationsHistoryOperator" in names:
        return False
    return "SlackAPIOperator" in names or any(map(_OPERATORS.fullmatch, names))


def is_messaging_connection(conn_type: str | None, host: str | None) -> bool:
    return bool(_CONNECTION_TYPES.fullmatch((conn_type or "").lower()) or _HOSTS.search(host or ""))
