"""The default of an argument for which None is a value like any other."""

from enum import Enum
from typing import Any


class Unset(Enum):
    UNSET = "unset"


UNSET: Any = Unset.UNSET
