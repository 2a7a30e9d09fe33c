"""Prints the public surface, one fact on each line. At a release, save this beside that release's store.

python -m tests.promises.surface > tests/fixtures/format_N/surface.txt
"""

import inspect
from importlib import import_module

import msgspec
import typer

from dagctl import sdk, testing
from dagctl.cli.main import build_app
from dagctl.core.settings import Settings
from dagctl.runtimes.builtin import import_hook
from dagctl.runtimes.compat import table
from dagctl.sdk import exceptions
from tests.manual.shapes import json_shapes


def command_facts(command, path):
    yield path
    arguments = [one for one in command.params if one.param_type_name == "argument"]
    yield from (f"{path} takes argument {place + 1}" for place in range(len(arguments)))
    for option in (one for one in command.params if one not in arguments):
        for flag in (*option.opts, *option.secondary_opts):
            yield f"{path} {flag}{'' if option.is_flag else ' VALUE'}"
    for name, inner in getattr(command, "commands", {}).items():
        yield from command_facts(inner, f"{path} {name}")


def key_facts(shape, path):
    for key, inner in shape.items():
        yield f"{path}{key}"
        yield from key_facts(inner or {}, f"{path}{key}.")


def parameter_facts(function, path):
    parameters = [
        one for one in inspect.signature(function).parameters.values() if one.name not in ("self", "cls")
    ]
    for place, one in enumerate(parameters, 1):
        if one.kind is one.POSITIONAL_OR_KEYWORD:
            yield f"{path}({one.name} at {place})"
        if one.kind in (one.POSITIONAL_OR_KEYWORD, one.KEYWORD_ONLY):
            yield f"{path}({one.name}=)"


def name_facts(value, path):
    yield path
    if inspect.isfunction(value):
        yield from parameter_facts(value, path)
    if not inspect.isclass(value):
        return
    # What a class inherits from a public one is listed once, under that one.
    bases = [base for base in value.__mro__[1:] if base.__name__ in sdk.__all__]
    yield from (f"{path} is a {base.__name__}" for base in bases)
    inherited = {owner for base in bases for owner in base.__mro__}
    for owner in (
        one for one in value.__mro__ if one.__module__.startswith("dagctl") and one not in inherited
    ):
        for name in (one for one in vars(owner) if one == "__init__" or not one.startswith("_")):
            member = inspect.getattr_static(value, name)
            yield from name_facts(getattr(member, "__func__", member), f"{path}.{name}")


def is_served(module, name):
    try:
        return hasattr(import_module(module), name)
    except exceptions.AirflowException:
        # It has a value only inside a project.
        return True


def facts():
    yield from command_facts(typer.main.get_command(build_app()), "dagctl")
    yield from (f"setting {name} = {value!r}" for name, value in msgspec.structs.asdict(Settings()).items())
    for command, shape in json_shapes().items():
        yield from key_facts(shape, f"json of {command}: ")
    for name in sdk.__all__:
        yield from name_facts(getattr(sdk, name), f"sdk.{name}")
    for name in testing.__all__:
        yield from name_facts(getattr(testing, name), f"testing.{name}")
    for name, value in vars(exceptions).items():
        if inspect.isclass(value) and issubclass(value, BaseException):
            yield f"sdk.exceptions.{name}"
    import_hook.install()
    for module, names in table.modules("builtin").items():
        yield from (f"{module}.{name}" for name in names if is_served(module, name))


if __name__ == "__main__":
    print(*sorted(set(facts())), sep="\n")
