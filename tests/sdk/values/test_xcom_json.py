"""The stored form of XComs, for values that need no extra."""

import enum
import threading
from collections import OrderedDict, namedtuple
from dataclasses import InitVar, dataclass, field
from datetime import datetime, timedelta
from typing import Any

import attrs
import pydantic
import pytest

from dagctl.sdk.running.xcom_json import dumps, loads
from tests.sdk.values.samples import NEW_YORK, exactly, xcom_values


class Size(enum.StrEnum):
    SMALL = "s"


@attrs.define
class Parcel:
    _grams: int = attrs.field(converter=lambda kilos: kilos * 1000)
    stamps: int = attrs.field(init=False, default=0)


class Reading(pydantic.BaseModel, extra="allow"):
    value: float = pydantic.Field(alias="Value")
    size: Size = Size.SMALL
    anything: Any = None
    hidden: int = pydantic.Field(0, exclude=True)


class Login(pydantic.BaseModel):
    password: pydantic.SecretStr


@dataclass
class Seeded:
    seed: InitVar[int]


@dataclass
class Guarded:
    lock: object = field(init=False, default_factory=threading.Lock)


@pytest.mark.parametrize("seed", range(3))
def test_random_values_come_back_exactly(seed):
    for value in xcom_values(seed, 300):
        assert exactly(loads(dumps(value))) == exactly(value)


def test_an_object_keeps_what_its_constructor_would_change_or_leave_out():
    parcel = Parcel(2)
    parcel.stamps = 3
    reading = Reading(Value=float("inf"), anything=(datetime(2026, 1, 1),), hidden=4, more={1})
    for value in (parcel, reading):
        got = loads(dumps(value))
        assert (got, repr(got)) == (value, repr(value))


def test_keys_become_text_and_a_subclass_arrives_as_the_equal_builtin():
    sent = [{1: 0, None: 0, Size.SMALL: 0}, Size.SMALL, namedtuple("Pair", "a b")(1, 2), OrderedDict(a=1)]
    assert repr(loads(dumps(sent))) == "[{'1': 0, 'None': 0, 's': 0}, 's', (1, 2), {'a': 1}]"


def test_a_value_that_would_change_is_refused():
    circle = []
    circle.append(circle)
    for value, said in [
        ({1: 0, "1": 0}, "two would be '1'"),
        (chr(0xD83D) + chr(0xDE00), "JSON would join them"),
        (10**5000, "over 4,000 digits"),
        (circle, "contain itself"),
        (b"bytes", "cannot hold a bytes"),
        (Login(password="hunter2"), "cannot hold a SecretStr"),
        (Seeded(1), "could not make this Seeded again"),
        (Guarded(), "cannot hold a lock"),
        (enum.Enum("Unlisted", "A").A, "cannot import that class"),
    ]:
        with pytest.raises(TypeError, match=said):
            dumps(value)


def test_times_stored_by_the_first_release_are_read():
    stored = """[
        {"__classname__": "datetime.datetime", "__version__": 1,
         "__data__": {"time": "2026-11-01T01:30:00-05:00", "zone": "America/New_York"}},
        {"__classname__": "datetime.timedelta", "__version__": 1, "__data__": 90.5}
    ]"""
    sent = [datetime(2026, 11, 1, 1, 30, tzinfo=NEW_YORK, fold=1), timedelta(seconds=90.5)]
    assert exactly(loads(stored)) == exactly(sent)
