"""Writes type stubs that lead mypy and editors from the `airflow.*` names to dagctl's SDK.

python -m dagctl.testing.type_stubs typings
"""

import sys
from pathlib import Path

from dagctl.runtimes.compat import table


def stub_of(module: str) -> str:
    homes = table.modules("builtin").get(module, {})
    names = sorted(homes)
    lines = [
        f"from {now.module} import {now.name} as {name}"
        for name in names
        if isinstance(now := homes[name], table.Moved)
    ]
    return "\n".join([*lines, f"__all__ = {names!r}" if names else "", ""])


def main(words: list[str]) -> None:
    if len(words) != 1 or words[0].startswith("-"):
        sys.exit("error: Give the folder to write in, as in `python -m dagctl.testing.type_stubs typings`.")
    try:
        for module in table.packages("builtin"):
            folder = Path(words[0], *module.split("."))
            folder.mkdir(parents=True, exist_ok=True)
            (folder / "__init__.pyi").write_text(stub_of(module))
    except OSError as error:
        sys.exit(f"error: {error.filename} cannot be written: {error.strerror}.")
    print(f"Wrote {Path(words[0], 'airflow')}.")


if __name__ == "__main__":
    main(sys.argv[1:])
