"""Reads `broker_url`, once for both Celery and the Redis client, which spell some of it differently."""

import os
import re
from typing import Any, NamedTuple
from urllib.parse import SplitResult, parse_qsl, quote, unquote, urlsplit

from dagctl.core.errors import Refused

_SOCKET_SCHEMES = ("redis+socket", "socket", "unix")
_TLS_FILES = ("ssl_ca_certs", "ssl_ca_path", "ssl_certfile", "ssl_keyfile")
_TLS_OPTIONS = (
    *_TLS_FILES,
    "ssl_ca_data",
    "ssl_cert_reqs",
    "ssl_check_hostname",
    "ssl_ciphers",
    "ssl_password",
)
_OPTIONS = ("global_keyprefix", "virtual_host", "db", *_TLS_OPTIONS)
_ESCAPE = "In a password, write / as %2F, ? as %3F, # as %23, [ as %5B and ] as %5D"


class Address(NamedTuple):
    # This is HOST:PORT, or the path of a socket.
    place: str
    database: int
    # This is USER:PASSWORD@ as a URL has it, or nothing.
    login: str
    # These are the Redis client's arguments for TLS. There are none without TLS.
    tls: dict[str, Any]
    # Every key of the project begins with this.
    prefix: str

    @property
    def shown(self) -> str:
        """The address without its password."""
        return self._replace(login="").celery_url

    @property
    def celery_url(self) -> str:
        if self.place.startswith("/"):
            return f"redis+socket://{self.login}{quote(self.place)}?virtual_host={self.database}"
        return self.redis_url

    @property
    def redis_url(self) -> str:
        if self.place.startswith("/"):
            return f"unix://{self.login}{quote(self.place)}?db={self.database}"
        return f"{'rediss' if self.tls else 'redis'}://{self.login}{self.place}/{self.database}"

    @property
    def celery_prefix(self) -> str:
        """Keeps the queues apart from those of other Celery applications, such as Airflow's `default`."""
        return f"{self.prefix}celery:"


def parse_address(url: str) -> Address:
    """No message repeats a part of the URL that could be a piece of its password."""
    try:
        return _parse(url.strip())
    except ValueError as error:
        raise Refused(
            f"broker_url {error}. Give it in dagctl.toml or DAGCTL_BROKER_URL, as redis://:PASSWORD@HOST:PORT/0."
        ) from None


def _parse(url: str) -> Address:
    parts = _split(url)
    options = dict(parse_qsl(parts.query))
    if unknown := sorted(options.keys() - set(_OPTIONS)):
        raise ValueError(f"has the option {unknown[0]}, and only these are supported: {', '.join(_OPTIONS)}")
    if parts.scheme in _SOCKET_SCHEMES:
        place, database = unquote(parts.path), "0"
        if parts.hostname or not place.startswith("/"):
            raise ValueError("must give a socket's whole path, as in redis+socket:///run/redis.sock")
    else:
        host = parts.hostname or "localhost"
        place = f"{f'[{host}]' if ':' in host else host}:{parts.port or 6379}"
        database = parts.path.strip("/") or "0"
    database = options.get("virtual_host", options.get("db", database))
    if not database.isdecimal():
        raise ValueError("names a database that is not a number")
    user, password = (quote(unquote(part or ""), safe="") for part in (parts.username, parts.password))
    login = f"{user}:{password}@" if user or password else ""
    prefix = f"{options.get('global_keyprefix', '')}dagctl:"
    return Address(place, int(database), login, _tls(parts.scheme, options), prefix)


def _split(url: str) -> SplitResult:
    if not url:
        raise ValueError("is not set")
    if not (scheme := re.match(r"([\w+]+)://", url)):
        raise ValueError("is not a Redis address")
    if scheme[1].lower() not in ("redis", "rediss", *_SOCKET_SCHEMES):
        raise ValueError(f"begins with {scheme[0]}, which is not supported: the broker must be one Redis")
    if re.search(r";\s*[\w+]+://", url):
        raise ValueError("lists several brokers, which is not supported: give one address that fails over")
    try:
        parts = urlsplit(url)
        (parts.hostname or "").encode("idna")
        cut_short = parts.fragment or (
            parts.scheme not in _SOCKET_SCHEMES and "@" in parts.path + parts.query
        )
        if parts.port != 0 and not cut_short:
            return parts
    except ValueError:
        pass
    raise ValueError(f"has a host or a port that cannot be read. {_ESCAPE}")


def _tls(scheme: str, options: dict[str, str]) -> dict[str, Any]:
    import ssl

    given: dict[str, Any] = {name: options[name] for name in _TLS_OPTIONS if name in options}
    if scheme != "rediss":
        if given:
            raise ValueError(f"has the option {next(iter(given))}, so it must begin with rediss://")
        return {}
    for name in _TLS_FILES:
        if name in given and not os.access(given[name], os.R_OK):
            raise ValueError(f"gives {given[name]} as {name}, and that cannot be read")
    level = f"CERT_{given.get('ssl_cert_reqs', 'required').upper().removeprefix('CERT_')}"
    if level not in ssl.VerifyMode.__members__:
        raise ValueError("must give ssl_cert_reqs as required, optional or none")
    check_hostname = level != "CERT_NONE" and given.get("ssl_check_hostname", "").lower() not in (
        "false",
        "no",
        "0",
    )
    return given | {"ssl_cert_reqs": ssl.VerifyMode[level], "ssl_check_hostname": check_hostname}
