"""The spellings of broker_url. These need neither Celery nor Redis."""

import ssl

import pytest

from dagctl.core.errors import Refused
from dagctl.executors.celery.address import parse_address


@pytest.mark.parametrize(
    ("url", "for_redis"),
    [
        ("redis://", "redis://localhost:6379/0"),
        (" REDIS://host/3/ ", "redis://host:6379/3"),
        ("redis://host:7000?db=2", "redis://host:7000/2"),
        ("redis://[::1]:7000//", "redis://[::1]:7000/0"),
        ("redis://me:p@s;s%2F@host", "redis://me:p%40s%3Bs%2F@host:6379/0"),
        ("rediss://:pw@host?ssl_cert_reqs=CERT_REQUIRED", "rediss://:pw@host:6379/0"),
        ("redis+socket:///run/redis.sock?virtual_host=4", "unix:///run/redis.sock?db=4"),
        ("socket://:pw@/run/redis@1.sock", "unix://:pw@/run/redis%401.sock?db=0"),
    ],
)
def test_a_spelling_that_celery_takes(url, for_redis):
    assert parse_address(url).redis_url == for_redis


@pytest.mark.parametrize(
    ("query", "level", "checks_name"),
    [
        ("", ssl.CERT_REQUIRED, True),
        ("ssl_cert_reqs=CERT_NONE", ssl.CERT_NONE, False),
        ("ssl_cert_reqs=optional&ssl_check_hostname=False", ssl.CERT_OPTIONAL, False),
    ],
)
def test_tls_checks_all_unless_it_is_told_not_to(query, level, checks_name):
    tls = parse_address(f"rediss://host/0?{query}").tls
    assert tls == {"ssl_cert_reqs": level, "ssl_check_hostname": checks_name}


@pytest.mark.parametrize(
    ("url", "complaint"),
    [
        ("", "is not set"),
        ("host:6379", "is not a Redis address"),
        ("amqp://guest:sesame@host//", "amqp://, which is not supported"),
        ("sentinel://:sesame@a:26379;sentinel://b:26379", "sentinel://, which is not supported"),
        ("redis://:sesame@a/0;redis://b/0", "several brokers"),
        ("redis://:sesame@host/zero", "not a number"),
        ("redis://host:port/0", "a port that cannot be read"),
        ("redis://host:0/0", "a port that cannot be read"),
        ("redis://a..b/0", "a host or a port"),
        ("redis://[::1/0", "a host or a port"),
        ("redis://:open/sesame@host/0", "write / as %2F"),
        ("redis://:12?sesame=x@host/0", "write / as %2F"),
        ("redis://:12#sesame@host/0", "write / as %2F"),
        ("redis://:sesame@host/0?socket_timeout=9", "the option socket_timeout"),
        ("redis://host/0?ssl_cert_reqs=none", "must begin with rediss://"),
        ("rediss://host/0?ssl_cert_reqs=maybe", "required, optional or none"),
        ("rediss://host/0?ssl_ca_certs=/no/such/file", "/no/such/file as ssl_ca_certs"),
        ("redis+socket://run/redis.sock", "whole path"),
    ],
)
def test_what_is_refused_is_named_without_the_password(url, complaint):
    with pytest.raises(Refused, match=complaint) as caught:
        parse_address(url)
    assert "sesame" not in str(caught.value)
