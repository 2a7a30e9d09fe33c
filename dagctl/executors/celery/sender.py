"""Puts jobs on Celery's queues, in version 2 of its message protocol.

It uses kombu, Celery's messaging library. Celery's own client would obey the CELERY_* variables,
which a tick must keep for the DAG files that it imports.
"""

from typing import Any
from uuid import uuid4

import kombu
import msgspec

from dagctl.executors.celery.address import Address
from dagctl.executors.celery.broker import LONGEST_SILENCE_SECONDS, RedisError
from dagctl.executors.celery.messages import RemoteJob

TASK_NAME = "dagctl.run"


def transport_options(address: Address) -> dict[str, object]:
    return {
        "global_keyprefix": address.celery_prefix,
        "socket_timeout": LONGEST_SILENCE_SECONDS,
        "socket_connect_timeout": LONGEST_SILENCE_SECONDS,
    }


class Sender:
    def __init__(self, address: Address) -> None:
        options = transport_options(address) | {"max_retries": 0}
        self._connection: Any = kombu.Connection(
            address.celery_url, ssl=address.tls, transport_options=options
        )

    def send(self, job: RemoteJob, queue: str) -> None:
        connection = self._connection
        body: object = [msgspec.json.encode(job).decode()], {}, {}
        headers = {"lang": "py", "task": TASK_NAME, "id": str(uuid4())}
        try:
            connection.Producer().publish(body, routing_key=queue, headers=headers, serializer="json")
        except (
            kombu.exceptions.KombuError,
            *connection.connection_errors,
            *connection.channel_errors,
        ) as error:
            # After a failover, only a new connection reaches the new primary.
            self._connection = connection.clone()
            connection.collect()
            raise RedisError(str(error)) from error

    def close(self) -> None:
        self._connection.collect()
