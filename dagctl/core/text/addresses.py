"""Where a DAG and a cell are in the site that `report` writes. People keep these, so they cannot change."""

import hashlib
import re
from urllib.parse import quote

# Any other id could clash with another on a disk that ignores case, or be too long or odd for a file name.
_PLAIN_ID = re.compile(r"[a-z0-9_][a-z0-9_-]{0,99}")


def page_of(dag_id: str) -> str:
    """Returns the path of a DAG's page within the site."""
    if _PLAIN_ID.fullmatch(dag_id):
        return f"dag/{dag_id}.html"
    readable = re.sub(r"[^a-z0-9_]", "_", dag_id.lower())[:60]
    return f"dag/{readable}.{hashlib.sha256(dag_id.encode()).hexdigest()[:12]}.html"


def address_of(dag_id: str, run_id: str, task_id: str | None = None, map_index: int | None = None) -> str:
    """Returns the address of a run, or of a cell in it, within the site."""
    address = page_of(dag_id) + run_fragment(run_id)
    if task_id is not None:
        address += task_fragment(task_id)
    return address if map_index is None or map_index < 0 else f"{address}&map_index={map_index}"


def run_fragment(run_id: str) -> str:
    return f"#run={quote(run_id, safe=':')}"


def task_fragment(task_id: str) -> str:
    return f"&task={quote(task_id)}"


def url_of(base_url: str, address: str) -> str:
    return f"{base_url.removesuffix('index.html').rstrip('/')}/{address}"
