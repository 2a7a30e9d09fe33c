"""The operator that HttpOperator replaced."""

from typing import Any

from airflow.providers.http.hooks.http import HttpHook
from airflow.providers.http.operators.http import HttpOperator


class SimpleHttpOperator(HttpOperator):  # type: ignore[misc]
    template_fields = ("endpoint", "data", "headers")

    @property
    def hook(self) -> Any:
        """Returns an HttpHook whatever the connection's type is, while HttpOperator goes by the type."""
        return HttpHook(
            method=self.method,
            http_conn_id=self.http_conn_id,
            auth_type=self.auth_type,
            tcp_keep_alive=self.tcp_keep_alive,
            tcp_keep_alive_idle=self.tcp_keep_alive_idle,
            tcp_keep_alive_count=self.tcp_keep_alive_count,
            tcp_keep_alive_interval=self.tcp_keep_alive_interval,
        )
