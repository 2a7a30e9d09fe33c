"""Where a project's alerts go."""

import hashlib
import re
from urllib.parse import unquote

from msgspec import Struct

from dagctl.core.settings import Settings
from dagctl.core.text.masking import mask, spellings

# A host, or a channel that is named after a DAG, must stay readable in an error.
_TOKEN = re.compile(r"(?=.*[\dA-Z])[\w-]{20,}")


class Destination(Struct, frozen=True):
    # This names it for people, and has no token in it.
    label: str
    # It is an Apprise URL, or else a shell command.
    target: str
    is_command: bool = False

    @property
    def key(self) -> str:
        """Identifies it in the store, which never holds a URL."""
        return hashlib.sha256(self.target.encode(errors="surrogateescape")).hexdigest()[:16]


def destinations(settings: Settings) -> list[Destination]:
    found = [
        Destination(f"notify {number} ({url.partition('://')[0]}://***)", url)
        for number, url in enumerate(dict.fromkeys(settings.notify), 1)
    ]
    if settings.notify_command:
        found.append(Destination("notify_command", settings.notify_command, is_command=True))
    return found


def secrets_in_settings(settings: Settings) -> set[str]:
    """Returns what may be tokens in the URLs. A task that posts to the same webhook can quote them."""
    urls = [*settings.notify, settings.ping_url or ""]
    parts = [part for url in urls for part in _parts(url)]
    return spellings(part for part in parts if _TOKEN.fullmatch(part))


def mask_url(text: str, url: str) -> str:
    """Hides every part of the URL, since some services put their token where a host would be."""
    return mask(text, spellings(_parts(url)))


def _parts(url: str) -> list[str]:
    parts = re.split(r"[/?&#=@:,]", url.partition("://")[2])
    return [*parts, *map(unquote, parts)]
