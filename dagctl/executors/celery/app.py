"""Configures Celery only to deliver jobs. dagctl handles retries, results and cancelling itself."""

from typing import Any

from celery import Celery

from dagctl.core.settings import Settings
from dagctl.executors.celery.address import parse_address
from dagctl.executors.celery.sender import transport_options


def celery_app(settings: Settings) -> Any:
    address = parse_address(settings.broker_url)
    # With its usual fixups, Celery would load a Django project that the environment names.
    app = Celery("dagctl", broker=address.celery_url, set_as_current=False, fixups=[])
    app.conf.update(
        task_ignore_result=True,
        # A message is acknowledged as its job begins. With late acknowledgement, a long job would be
        # delivered twice.
        task_acks_late=False,
        worker_disable_prefetch=True,
        worker_prefetch_multiplier=1,
        worker_enable_remote_control=False,
        worker_redirect_stdouts=False,
        broker_connection_retry_on_startup=True,
        broker_connection_max_retries=None,
        # In a failover, Redis refuses commands without closing the connection.
        broker_channel_error_retry=True,
        broker_use_ssl=address.tls,
        broker_transport_options=transport_options(address) | {"visibility_timeout": settings.worker_lease},
    )
    return app
