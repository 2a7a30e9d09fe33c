"""What a chat service is sent for an error that is full of markup. Its address is a local webhook's."""

import pytest
from apprise.plugins.discord import NotifyDiscord
from apprise.plugins.slack import NotifySlack

from dagctl.alerts.alert import Alert
from dagctl.alerts.delivery import deliver, recipients
from dagctl.project.destinations import Destination
from dagctl.queries.results import ProblemInfo
from tests.simulation.world import START

MENTIONS = ("@everyone", "@here", "@alice", "<!channel>", "<@U123>", "<@&456>")
ERROR = f"{' '.join(MENTIONS)} ``` **bold** [safe](http://x.test) <http://x.test|safe> ann@x.test"
FIX = "dagctl clear d t scheduled__2026-01-01T00:00:00+00:00"
DISCORD = f"discord://{'1' * 18}/{'t' * 64}"


@pytest.fixture
def send(webhook, monkeypatch):
    address = f"127.0.0.1:{webhook.server_port}"
    monkeypatch.setattr(NotifyDiscord, "notify_url", f"http://{address}")
    monkeypatch.setattr(NotifySlack, "webhook_url", f"http://{address}")

    def send(url, problems=1):
        alert = Alert("here", [ProblemInfo("id", "failed", "d", START, ERROR, None, FIX, None)] * problems)
        [recipient] = recipients(Destination("chat", url.format(address)))
        assert deliver(alert, recipient, ".", 60) is None
        [message] = webhook.messages
        assert not [mention for mention in MENTIONS if mention in str(message)]
        return message

    return send


def test_slack_is_told_that_it_is_plain_text(send):
    message = send("slack://T1JJ3T3L2/A1BRTD4JD/TIiajkdnlazkcOXrIdevi7FQ")
    text = message["attachments"][0]["text"]
    assert message["mrkdwn"] is False
    assert "&lt;http://x.test|safe&gt; ann@x.test" in text
    assert FIX in text


@pytest.mark.parametrize("problems", [1, 50])
@pytest.mark.parametrize(
    ("url", "key", "most"), [(DISCORD, "content", 2000), ("mmost://{}/token", "text", 4000)]
)
def test_a_service_that_draws_markdown_gets_one_code_block(send, url, key, most, problems):
    text = send(url, problems)[key]
    title, block, after = text.split("```")
    assert (title.split()[:2], after) == (["dagctl:", str(problems)], "")
    assert "**bold** [safe](http://x.test)" in block
    assert FIX in block
    assert len(text) <= most


def test_markdown_that_a_url_asks_for_is_escaped(send):
    text = send(f"{DISCORD}?format=markdown")["embeds"][0]["description"]
    assert r"\*\*bold\*\* \[safe\]" in text
    assert "```" not in text
