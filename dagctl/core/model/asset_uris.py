"""Gives the spellings of an asset's URI one form, as Airflow and its providers do."""

from urllib.parse import parse_qsl, urlencode, urlsplit, urlunsplit

_SCHEMES = {"postgresql": "postgres", "mariadb": "mysql"}
_PORTS = {"mysql": 3306, "postgres": 5432, "redshift": 5439, "sftp": 22, "trino": 8080}


def tidy_uri(text: str) -> str:
    """Text that is no URI, or has a private `x-` scheme, is returned as it is."""
    try:
        parts = urlsplit(text)
        scheme = _SCHEMES.get(parts.scheme, parts.scheme)
        host = parts.netloc.rpartition("@")[2] if parts.password else parts.netloc
        if host and scheme in _PORTS and parts.port is None:
            host = f"{host.rstrip(':')}:{_PORTS[scheme]}"
    except ValueError:
        return text
    if not scheme or ":/" not in text or scheme.startswith("x-"):
        return text
    return urlunsplit(
        (scheme, host, parts.path.rstrip("/") or "/", urlencode(sorted(parse_qsl(parts.query))), "")
    )
