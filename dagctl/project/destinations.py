"""Where a project's alerts go."""

import hashlib
import re
from collections.abc import Collection
from urllib.parse import unquote

from msgspec import Struct, structs

from dagctl.core.model.dag_filter import DagFilter
from dagctl.core.model.records import Dag
from dagctl.core.settings import Route, Settings
from dagctl.core.text.masking import TOKEN, mask, spellings


class Destination(Struct, frozen=True):
    # This names it for people, and has no token in it.
    label: str
    # It is an Apprise URL, or else a shell command.
    target: str
    is_command: bool = False
    # The numbers of the routes that it serves. The top level is 0.
    routes: tuple[int, ...] = ()

    @property
    def key(self) -> str:
        """Identifies it in the store, which never holds a URL."""
        return hashlib.sha256(self.target.encode(errors="surrogateescape")).hexdigest()[:16]


def destinations(settings: Settings) -> list[Destination]:
    """One that several routes name is listed once, so that it hears of a problem once."""
    found: dict[str, Destination] = {}
    for number, route in enumerate(
        [Route(notify=settings.notify, notify_command=settings.notify_command), *settings.routes]
    ):
        of = f" of route {number}" if number else ""
        own = [
            Destination(f"notify {place}{of} ({url.partition('://')[0]}://***)", url)
            for place, url in enumerate(dict.fromkeys(route.notify), 1)
        ]
        if route.notify_command:
            own.append(Destination(f"notify_command{of}", route.notify_command, is_command=True))
        for one in own:
            known = found.get(one.key, one)
            found[one.key] = structs.replace(known, routes=(*known.routes, number))
    return list(found.values())


def routes_of(settings: Settings, kind: str, own: Dag | None, concerned: Collection[Dag]) -> set[int]:
    """Returns the numbers of the routes that take a problem.

    The top level, which is 0, takes it if no route takes its own DAG, even if it holds work that one does.
    """

    def taking(dag: Dag | None) -> set[int]:
        return {
            number
            for number, route in enumerate(settings.routes, 1)
            if kind in (route.kinds or [kind])
            and (_filter(route).matches(dag) if dag else not _filter(route))
        }

    subjects: Collection[Dag | None] = concerned or [None]
    by_dag = {dag: taking(dag) for dag in subjects}
    is_untaken = not by_dag[own] if own else not all(by_dag.values())
    taken = {number for numbers in by_dag.values() for number in numbers}
    return taken | {0} if is_untaken else taken


def idle_routes(settings: Settings, dags: Collection[Dag]) -> list[str]:
    """Returns a warning for each route that matches no DAG."""
    return [
        f"Route {number} in dagctl.toml ({describe_route(settings, number)}) matches no DAG."
        for number, route in enumerate(settings.routes, 1)
        if _filter(route) and not any(map(_filter(route).matches, dags))
    ]


def describe_route(settings: Settings, number: int) -> str:
    if not number:
        return "what no route takes" if settings.routes else "every problem"
    route = settings.routes[number - 1]
    lists = {"dags": route.dags, "tags": route.tags, "owners": route.owners, "kinds": route.kinds}
    return "; ".join(f"{name} {', '.join(one)}" for name, one in lists.items() if one) or "every problem"


def _filter(route: Route) -> DagFilter:
    return DagFilter(route.dags, route.tags, route.owners)


def secrets_in_settings(settings: Settings) -> set[str]:
    """Returns what may be tokens in the URLs. A task that posts to the same webhook can quote them."""
    urls = [*(one.target for one in destinations(settings) if not one.is_command), settings.ping_url]
    parts = [part for url in urls for part in _parts(url)]
    return spellings(part for part in parts if TOKEN.fullmatch(part))


def mask_url(text: str, url: str) -> str:
    """Hides every part of the URL, since some services put their token where a host would be."""
    return mask(text, spellings(_parts(url)))


def _parts(url: str) -> list[str]:
    parts = re.split(r"[/?&#=@:,]", url.partition("://")[2])
    return [*parts, *map(unquote, parts)]
