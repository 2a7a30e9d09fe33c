"""Values to send. The tests copy this file beside their DAGs, so a task makes the same ones from a seed."""

import enum
import random
from dataclasses import dataclass, field
from datetime import UTC, date, datetime, time, timedelta, timezone
from decimal import Decimal
from uuid import UUID
from zoneinfo import ZoneInfo

import pendulum

NEW_YORK = ZoneInfo("America/New_York")


class Colour(enum.Enum):
    RED = 1
    BLUE = (0, 0, 255)


class Right(enum.Flag):
    READ = 1
    WRITE = 2


@dataclass
class Price:
    cents: object
    history: list = field(init=False, default_factory=list)

    def __post_init__(self):
        self.cents = [self.cents]


TEXTS = [
    "",
    "007",
    "1e5",
    "null",
    "a\0b",
    " two\r\nlines\n",
    "Zürich 東京 🚚",
    "\\ud800",
    "__classname__",
    "\x1b[2J",
]
JSON_LEAVES = [
    None,
    True,
    False,
    0,
    -1,
    2**53 + 1,
    2**63,
    -(2**64) - 1,
    10**40,
    0.1,
    -0.0,
    1.0,
    5e-324,
    1.7976931348623157e308,
    *TEXTS,
]
NOT_JSON = [
    float("nan"),
    float("inf"),
    float("-inf"),
    "caf\udce9.csv",
    "\ud800",
    Decimal("0.10"),
    date(2026, 1, 2),
]
LEAVES = [
    *JSON_LEAVES,
    *NOT_JSON,
    -(7**4000),
    Decimal("NaN"),
    Decimal("-0E+3"),
    UUID(int=5),
    date.min,
    datetime.max,
    datetime.min.replace(tzinfo=NEW_YORK),
    datetime(2026, 1, 1, tzinfo=UTC),
    datetime(2026, 11, 1, 1, 30, fold=1),
    datetime(2026, 11, 1, 1, 30, tzinfo=NEW_YORK),
    datetime(2026, 11, 1, 1, 30, tzinfo=NEW_YORK, fold=1),
    datetime(2026, 3, 8, 2, 30, tzinfo=NEW_YORK),
    datetime(2026, 1, 1, tzinfo=timezone(timedelta(minutes=-90))),
    time(1, 2, 3, 4),
    time(1, tzinfo=NEW_YORK, fold=1),
    time(1, tzinfo=UTC),
    timedelta.max,
    timedelta.min,
    timedelta(days=9999, microseconds=1),
    timedelta(days=200_000, microseconds=1),
    timedelta(microseconds=-1),
    pendulum.datetime(2026, 11, 1, 1, 30, tz="America/New_York"),
    pendulum.datetime(2026, 1, 1),
    pendulum.naive(2026, 1, 1),
    pendulum.parse("2026-01-01T00:00+02:00"),
    pendulum.date(2026, 1, 1),
    pendulum.time(1, 2),
    pendulum.duration(months=1, days=9, seconds=5),
    pendulum.duration(days=-1, microseconds=3),
    pendulum.datetime(2026, 1, 1) - pendulum.datetime(2026, 3, 1),
    NEW_YORK,
    UTC,
    pendulum.timezone("Asia/Tokyo"),
    pendulum.FixedTimezone(3600),
    Colour.RED,
    Colour.BLUE,
    Right.READ | Right.WRITE,
]


def json_value(dice, depth=0):
    if depth > 2 or dice.random() < 0.4:
        return dice.choice(JSON_LEAVES)
    items = [json_value(dice, depth + 1) for _ in range(dice.randint(0, 4))]
    return items if dice.random() < 0.5 else {dice.choice(TEXTS): item for item in items}


def any_value(dice, depth=0):
    if depth > 2 or dice.random() < 0.3:
        return dice.choice(LEAVES)
    items = [any_value(dice, depth + 1) for _ in range(dice.randint(0, 4))]
    kind = dice.choice([list, tuple, dict, set, frozenset, Price])
    if kind is dict:
        return {dice.choice([*TEXTS, "\udce9"]): item for item in items}
    if kind is Price:
        price = Price(items)
        price.history.append(any_value(dice, depth + 1))
        return price
    return kind(items if kind in (list, tuple) else dice.sample(TEXTS, len(items)))


def xcom_values(seed, count=60):
    dice = random.Random(seed)
    return [*LEAVES, *(any_value(dice) for _ in range(count))]


def json_values(seed):
    dice = random.Random(seed)
    return {"leaves": JSON_LEAVES, "more": [json_value(dice) for _ in range(30)]}


def exactly(value):
    """Equal for two values only if their types, digits, signs, zones and order are too."""
    if isinstance(value, dict):
        return "dict", [(key, exactly(item)) for key, item in value.items()]
    if isinstance(value, list | tuple):
        return type(value), [exactly(item) for item in value]
    if isinstance(value, set | frozenset):
        return type(value), sorted(value)
    if isinstance(value, Price):
        return Price, exactly(vars(value))
    return type(value), repr(value), getattr(value, "fold", 0)
