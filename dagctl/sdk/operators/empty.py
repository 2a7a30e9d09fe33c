"""A task that does nothing, to gather or fan out edges."""

from __future__ import annotations

from dagctl.sdk.authoring.operator import BaseOperator
from dagctl.sdk.running.context import Context


class EmptyOperator(BaseOperator):
    def execute(self, context: Context) -> None:
        pass
