"""Renders template fields: placeholders get their values, and text goes through Jinja if it needs to."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

from dagctl.sdk.authoring.placeholders import Placeholder, nested_fields
from dagctl.sdk.running.task_instance import RunningTask

if TYPE_CHECKING:
    import jinja2

    from dagctl.sdk.authoring.dag import DAG
    from dagctl.sdk.authoring.operator import BaseOperator


def has_markers(text: str) -> bool:
    return "{{" in text or "{%" in text or "{#" in text


class Renderer:
    def __init__(
        self,
        context: Mapping[str, Any],
        dag: DAG,
        file_endings: Sequence[str],
        native: bool | None = None,
        environment: jinja2.Environment | None = None,
    ) -> None:
        self._context = context
        self._dag = dag
        self._file_endings = (file_endings,) if isinstance(file_endings, str) else tuple(file_endings)
        self._native = dag.render_template_as_native_obj if native is None else native
        self._environment = environment
        self._all_text = bool(self._native or dag.jinja_environment_kwargs or environment)
        self._verbatim = {id(value) for value in getattr(context, "verbatim", ())}
        self._templates_rendered = 0

    @classmethod
    def for_task(
        cls, task: BaseOperator, context: Mapping[str, Any], environment: jinja2.Environment | None = None
    ) -> Renderer:
        return cls(
            context, task.template_dag, task.template_ext, task.render_template_as_native_obj, environment
        )

    def render_task(self, task: BaseOperator) -> None:
        changed = self.render_fields(task)
        if changed and isinstance(ti := self._context.get("ti"), RunningTask):
            ti.rendered.update({name: str(getattr(task, name)) for name in changed})

    def render_fields(self, owner: object) -> list[str]:
        """Renders the owner's fields in place, and returns the names of those that held a template."""
        self._verbatim.add(id(owner))
        changed = []
        for name in nested_fields(owner):
            if not hasattr(owner, name):
                raise AttributeError(
                    f"{type(owner).__name__} has {name!r} in its template_fields, but no such attribute"
                )
            before, value = self._templates_rendered, getattr(owner, name)
            try:
                rendered = self.render(value)
            except Exception as error:
                error.add_note(f"while rendering the field {name}")
                raise
            if rendered is not value:
                setattr(owner, name, rendered)
            if self._templates_rendered > before:
                changed.append(name)
        return changed

    def render(self, value: Any) -> Any:
        if value is None or id(value) in self._verbatim:
            return value
        if isinstance(value, str):
            return self._render_text(value)
        if isinstance(value, Placeholder):
            return value.resolve(self._context)
        if isinstance(value, dict):
            return {key: self.render(item) for key, item in value.items()}
        if isinstance(value, list):
            return [self.render(item) for item in value]
        if isinstance(value, tuple):
            items = [self.render(item) for item in value]
            return type(value)(*items) if hasattr(value, "_fields") else tuple(items)
        if isinstance(value, set):
            return {self.render(item) for item in value}
        if nested_fields(value):
            self.render_fields(value)
        return value

    def _render_text(self, text: str) -> Any:
        is_file = text.endswith(self._file_endings)
        if not (is_file or self._all_text or has_markers(text)):
            return text
        from dagctl.sdk.authoring import jinja

        self._templates_rendered += 1
        environment = self._environment or jinja.environment(self._dag, self._native)
        return jinja.render(environment, text, is_file, self._context)
