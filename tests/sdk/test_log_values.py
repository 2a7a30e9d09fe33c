"""What is masked in a log, and what the site leaves out of one."""

import random
import re

import pytest

from dagctl.core.text import masking
from dagctl.core.text.log_marks import marked, unmarked, without_values
from dagctl.workers.log_filter import StreamMasker
from tests.sdk import secrets as journeys


@pytest.mark.parametrize("count", [3, 300])
def test_a_stream_is_masked_alike_wherever_it_is_cut(count):
    chance = random.Random(count)
    secrets = {bytes(chance.choices(b"abcde", k=chance.randint(4, 9))) for _ in range(count)}
    secrets |= {secret + b"-more" for secret in secrets}
    text = b"".join(chance.choices([*sorted(secrets), *[b"a", b" ", b"-mo"] * count], k=400))
    masker, at, got = StreamMasker(), 0, b""
    masker.learn(secrets)
    while at < len(text):
        got += masker.feed(text[at : (at := at + chance.randint(1, 12))])
    got += masker.feed(b"", is_last=True)
    assert got == re.sub(b"|".join(sorted(secrets, key=len, reverse=True)), b"***", text)


def test_the_environment_has_secrets_and_settings_that_only_sound_like_them(tmp_path):
    secret = ["AIRFLOW__CORE__FERNET_KEY", "AIRFLOW__SMTP__SMTP_PASSWORD", "SENTRY_DSN", "api.key"]
    plain = {"TOKENIZERS_PARALLELISM": "false", "MAX_TOKENS": "4096", "no_proxy": "localhost"}
    plain |= {"SECRETS_DIR": str(tmp_path), "REGION": "north"}
    found = masking.environment_secrets(plain | {name: f"of {name}" for name in secret})
    assert found == {f"of {name}" for name in secret}


def test_no_part_of_a_log_shows_a_part_of_a_value():
    log = f"one {marked('X' + chr(10) + 'X')}\nReturned 5\ntwo {marked('XX')}\n"
    assert unmarked(log) == "one X\nX\nReturned 5\ntwo XX\n"
    assert without_values(log, has_marks=True) == "one (left out)\nReturned 5\ntwo (left out)\n"
    assert not any("X" in without_values(log[cut:], has_marks=True) for cut in range(len(log)))
    assert not any("X" in without_values(log[:cut], has_marks=True) for cut in range(len(log)))


@pytest.mark.parametrize(
    "log",
    [
        'It Returned 5\nReturned {"a": "VALUE"}\n',
        "It Returned 5\nRunning: true\ntrue VALUE\n",
        "10:00:00.000Z INFO Hook: Running statement: a\nVALUE\n10:00:00.001Z INFO root: It Returned 5\n",
        "[2026-01-01T10:00:00.000+0000] {ti.py:1} INFO - Exporting env vars: A='VALUE'\n"
        "[2026-01-01, 10:00:01 UTC] {x.py:1} INFO - It Returned 5\n",
        "[2026-01-01T10:00:00Z] INFO Done. Returned value was: a\nVALUE\n"
        "[2026-01-01T10:00:01Z] INFO It Returned 5\n",
    ],
)
def test_a_log_with_no_marks_is_read_by_its_wording(log):
    shown = without_values(log, has_marks=False)
    assert "VALUE" not in shown
    assert "It Returned 5" in shown


def test_the_site_has_what_tasks_printed_and_no_value_logged_for_them(project):
    journeys.check_that_the_site_has_what_tasks_printed_and_no_value_logged_for_them(project)
