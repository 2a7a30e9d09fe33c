"""Whether and when a failed try is followed by another."""

import math
import zlib
from datetime import datetime, timedelta

from dagctl.core.model.records import Cell
from dagctl.core.model.structure import TaskSpec


def last_try(cell: Cell) -> int:
    task = cell.task
    return cell.retry_base + 1 + (task.spec.retries if task else 0)


def retry_at(cell: Cell, now: datetime) -> datetime | None:
    """None when no tries are left."""
    task = cell.task
    if task is None or cell.try_number >= last_try(cell):
        return None
    name = f"{cell.run.dag.dag_id} {cell.task_id} {cell.run.run_id} {cell.map_index} {cell.try_number}"
    return now + retry_delay(task.spec, cell.try_number - cell.retry_base, name)


def retry_delay(spec: TaskSpec, failures: int, try_name: str) -> timedelta:
    delay = spec.retry_delay
    if spec.retry_backoff > 0 and spec.retry_backoff != 1:
        for _ in range(failures - 1):
            delay = min(delay * spec.retry_backoff, spec.longest_backoff)
        # Up to twice as long, the same for the same try, so that cells that failed together spread out.
        shortest = max(math.ceil(delay), 1)
        delay = min(shortest + zlib.crc32(try_name.encode()) % shortest, spec.longest_backoff)
        delay = min(delay, spec.max_retry_delay or delay)
    return timedelta(seconds=delay)
