"""A callback written as a class, with templated fields."""

from __future__ import annotations

import copy
from collections.abc import Sequence

from dagctl.sdk.logs import LoggingMixin
from dagctl.sdk.running.context import Context


class BaseNotifier(LoggingMixin):
    template_fields: Sequence[str] = ()
    template_ext: Sequence[str] = ()

    def __init__(self, context: Context | None = None) -> None:
        super().__init__()

    def notify(self, context: Context) -> None:
        raise NotImplementedError(f"{type(self).__name__} must define notify(context)")

    def __call__(self, context: Context) -> None:
        from dagctl.sdk.authoring.templating import Renderer

        notifier = copy.copy(self)
        context = context.copy()
        context.update({name: getattr(self, name) for name in self.template_fields})
        Renderer(context, context["dag"], self.template_ext).render_fields(notifier)
        notifier.notify(context)
