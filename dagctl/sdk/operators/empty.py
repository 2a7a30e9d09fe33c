"""A task that does nothing, to gather or fan out edges."""

from __future__ import annotations

from typing import TYPE_CHECKING

from dagctl.sdk.authoring.operator import BaseOperator

if TYPE_CHECKING:
    from dagctl.sdk.running.context import Context


class EmptyOperator(BaseOperator):
    def execute(self, context: Context) -> None:
        pass
