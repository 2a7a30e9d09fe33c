"""Reads DAG files through the real Importer, all in one child process, as a tick's parser does."""

import json
import os
import subprocess
import sys
from importlib import import_module

import msgspec

from dagctl.clock import Clock
from dagctl.link import messages
from dagctl.link.client import Link
from dagctl.runtimes.child.importing import Importer
from dagctl.runtimes.messages import Loaded
from dagctl.settings import Settings
from tests.project import ROOT

VARIABLES = {"region": "north"}


def read(dags, paths, runtime="builtin", env=None, warm=False, preload=()):
    """Returns what was loaded from each path, in order."""
    order = json.dumps([str(dags), list(paths), runtime, warm, list(preload)])
    command = [sys.executable, "-m", "tests.reading"]
    done = subprocess.run(command, input=order, cwd=ROOT, env=env, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return msgspec.json.decode(done.stdout, type=list[Loaded])


class Store:
    def exchange(self, request):
        value = VARIABLES.get(request.key) if isinstance(request, messages.GetVariable) else None
        return messages.Answer(msgspec.Raw(msgspec.json.encode(value)))


def main():
    dags, paths, runtime_name, warm, preload = json.load(sys.stdin)
    results = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)
    os.chdir(os.path.dirname(dags))
    settings = Settings(home=os.path.abspath(".dagctl"), dags=dags, runtime=runtime_name)
    runtime = import_module(f"dagctl.runtimes.child.{runtime_name}").create(settings)
    link, importer = Link(Store(), settings, Clock()), Importer(settings)
    importer.preload(preload)
    loaded = []
    for path in paths:
        loaded.append(importer.load(path, runtime, link, warm=warm))
        importer.forget()
    results.write(msgspec.json.encode(loaded))
    results.close()
    os._exit(0)


if __name__ == "__main__":
    main()
