"""Assets: named data that one task updates and other DAGs are scheduled on."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any, Literal, Self

from dagctl.core.model.asset_uris import tidy_uri
from dagctl.core.model.structure import AssetCondition


class BaseAsset:
    def condition(self) -> AssetCondition:
        raise NotImplementedError

    def __and__(self, other: BaseAsset) -> BaseAsset:
        return AssetAll(self, other)

    def __or__(self, other: BaseAsset) -> BaseAsset:
        return AssetAny(self, other)


class Asset(BaseAsset):
    """An asset has a name and a URI. If only one is given, it serves as both."""

    def __init__(
        self,
        name: str | None = None,
        uri: str | None = None,
        *,
        group: str | None = None,
        extra: dict[str, Any] | None = None,
        watchers: Iterable[object] | None = None,
        access_control: object = None,
    ) -> None:
        known_as = name or uri
        if not isinstance(known_as, str) or not isinstance(uri or "", str):
            raise TypeError("An asset needs a name or a uri, as text")
        self.name = known_as
        self.uri = tidy_uri(uri or known_as)
        self.group = group or "asset"
        self.extra = extra or {}
        if watchers:
            raise ValueError(
                f"The asset {self.name!r} has watchers, and nothing here runs them. Update it from a DAG "
                "with a sensor instead."
            )

    @staticmethod
    def ref(*, name: str | None = None, uri: str | None = None) -> Asset:
        return Asset(name, uri)

    @property
    def _key(self) -> tuple[str, str]:
        """A name that only spells the URI stands for the URI."""
        return self.uri if tidy_uri(self.name) == self.uri else self.name, self.uri

    def condition(self) -> AssetCondition:
        return AssetCondition("asset", self._key[0])

    def serialize(self) -> dict[str, Any]:
        return {"name": self.name, "uri": self.uri, "group": self.group, "extra": self.extra}

    @classmethod
    def deserialize(cls, data: dict[str, Any], version: int) -> Self:
        return cls(**data)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Asset) and self._key == other._key

    def __hash__(self) -> int:
        return hash(self._key)

    def __fspath__(self) -> str:
        return self.uri

    def __repr__(self) -> str:
        return f"{type(self).__name__}(name={self.name!r}, uri={self.uri!r})"


class Dataset(Asset):
    """Airflow 2's name for an asset, which takes the URI first."""

    def __init__(self, uri: str | None = None, extra: dict[str, Any] | None = None, **kwargs: Any) -> None:
        super().__init__(uri=uri, extra=extra, **kwargs)


class AssetAlias(Asset):
    """An outlet whose assets the task names as it runs. It counts as updated when any of them is."""


class _Combination(BaseAsset):
    kind: Literal["all", "any"]

    def __init__(self, *objects: BaseAsset) -> None:
        if not objects or not all(isinstance(each, BaseAsset) for each in objects):
            raise TypeError(f"A schedule on assets needs one or more assets, not {list(objects)!r}")
        # Flattening keeps a long run of & or | from nesting ever deeper.
        self.objects: list[BaseAsset] = [
            inner for each in objects for inner in (each.objects if isinstance(each, type(self)) else [each])
        ]

    def condition(self) -> AssetCondition:
        return AssetCondition(self.kind, of=tuple(each.condition() for each in self.objects))


class AssetAll(_Combination):
    kind = "all"


class AssetAny(_Combination):
    kind = "any"


class Metadata:
    """What a task yields to attach `extra` to its update of an asset."""

    def __init__(
        self, asset: Asset, extra: dict[str, Any] | None = None, alias: AssetAlias | str | None = None
    ) -> None:
        self.asset = asset
        self.extra = extra or {}
        self.alias = AssetAlias(alias) if isinstance(alias, str) else alias
