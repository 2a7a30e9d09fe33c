"""Configures Celery only to deliver jobs. dagctl handles retries, results and cancelling itself."""

from typing import Any

from celery import Celery

from dagctl.settings import Settings

TASK_NAME = "dagctl.run"


def celery_app(settings: Settings) -> Any:
    url = settings.broker_url
    if url.startswith("rediss:") and "ssl_cert_reqs=" not in url:
        # Unlike the Redis client, Celery checks no certificate unless it is told to.
        url += f"{'&' if '?' in url else '?'}ssl_cert_reqs=required"
    app = Celery("dagctl", broker=url, set_as_current=False)
    app.conf.update(
        task_ignore_result=True,
        task_publish_retry=False,
        # A message is acknowledged as its job begins. With late acknowledgement, a long job would be
        # delivered twice.
        task_acks_late=False,
        worker_disable_prefetch=True,
        worker_prefetch_multiplier=1,
        worker_enable_remote_control=False,
        worker_redirect_stdouts=False,
        broker_connection_retry_on_startup=True,
        broker_connection_max_retries=None,
        broker_transport_options={
            "visibility_timeout": settings.worker_lease,
            "socket_timeout": 5,
            "socket_connect_timeout": 5,
        },
    )
    return app
