"""Imports sqlite-utils, and spares commands two of its costs."""

import sqlite3
import sys

# It would load these whenever they are installed.
_hidden = [name for name in ("pandas", "numpy") if name not in sys.modules]
sys.modules.update(dict.fromkeys(_hidden))  # type: ignore[arg-type]
try:
    from sqlite_utils import Database, Migrations
finally:
    for _name in _hidden:
        del sys.modules[_name]

__all__ = ["Database", "Migrations", "StoreDatabase"]


class StoreDatabase(Database):
    def executescript(self, sql: str) -> sqlite3.Cursor:
        """The library seeks a statement's end after every character, which makes a new store take 0.1 s."""
        statement = ""
        for piece in sql.split(";"):
            statement += f"{piece};"
            if sqlite3.complete_statement(statement):
                self.execute(statement)
                statement = ""
        return self.execute(statement)
