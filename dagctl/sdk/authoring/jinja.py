"""Renders with Jinja. Only this module imports it, so a task with no template never pays for that."""

from __future__ import annotations

import os
from collections import ChainMap
from collections.abc import Mapping
from functools import cache
from typing import TYPE_CHECKING, Any

import jinja2
from jinja2.nativetypes import NativeEnvironment

from dagctl.sdk.running import stamps
from dagctl.sdk.running.context import Context

if TYPE_CHECKING:
    from dagctl.sdk.authoring.dag import DAG

_FILTERS = (stamps.ds, stamps.ds_nodash, stamps.ts, stamps.ts_nodash, stamps.ts_nodash_with_tz)


@cache
def environment(dag: DAG, native: bool) -> jinja2.Environment:
    declared_in = (os.path.dirname(code.co_filename) for code in reversed(dag.origin.codes))
    options: dict[str, Any] = {
        "loader": jinja2.FileSystemLoader([*dict.fromkeys(declared_in), *dag.template_searchpath]),
        "undefined": dag.template_undefined,
        "extensions": ["jinja2.ext.do"],
        **(dag.jinja_environment_kwargs or {}),
    }
    made = NativeEnvironment(**options) if native else jinja2.Environment(**options)
    made.filters.update({stamp.__name__: stamp for stamp in _FILTERS})
    made.filters.update(dag.user_defined_filters or {})
    made.globals.update(dag.user_defined_macros or {})
    return made


def render(environment: jinja2.Environment, text: str, is_file: bool, context: Mapping[str, Any]) -> Any:
    template = _load(environment, text) if is_file else environment.from_string(text)
    # Template.render would copy the context, and so work out every value in it.
    names: Any = ChainMap({}, context, template.globals)  # type: ignore[arg-type]
    try:
        result = environment.concat(template.root_render_func(template.new_context(names, shared=True)))
        if isinstance(result, jinja2.StrictUndefined):
            str(result)  # A native template hands an undefined name back, and only this raises.
    except jinja2.UndefinedError as error:
        name = str(error).partition("'")[2].partition("'")[0]
        why = context.why_missing(name) if isinstance(context, Context) else ""
        raise jinja2.UndefinedError(f"{error}.{why}") from None
    return result


def _load(environment: jinja2.Environment, name: str) -> jinja2.Template:
    try:
        return environment.get_template(name)
    except jinja2.TemplateNotFound:
        folders = ", ".join(getattr(environment.loader, "searchpath", ()))
        raise jinja2.TemplateNotFound(
            name,
            f"{name!r} ends like a template file, but there is none in {folders}. If it is not meant as "
            "one, end it with a space.",
        ) from None
