"""Which files are plain. One process reads them all in turn, so no file may sway the next one's verdict."""

import json
import os
from textwrap import dedent
from zipfile import ZipFile

import pytest

from tests.project import PRELUDE, ROOT
from tests.reading import read

HEAD = (
    "import abc, collections, contextlib, copy, dataclasses, enum, functools, itertools, json, logging, os, "
    "random, re, socket, subprocess, sys, textwrap, threading, time, typing, uuid, pendulum; "
    "from datetime import date, datetime, timedelta; from pathlib import Path; "
    "from zoneinfo import ZoneInfo; "
    "from airflow.sdk import DAG, BaseHook, BaseOperator, Variable, dag, task, task_group\n"
)
LOCAL = {
    "factory.py": "import time\ndef name(n): return f'job_{n}'.upper()\ndef stamp():\n    return time.time()",
    "opener.py": "TEXT = open(__file__).read()",
    "../company/common.py": "import time\nOWNER = 'data'\ndef stamp(): return time.time()",
}
INSTALLED = {
    "quiet.py": """
        import time
        from airflow.sdk import BaseOperator
        DEFAULTS = {}
        class Settings:
            @property
            def token(self): return time.time()
        settings = Settings()
        class Registered:
            def __init_subclass__(cls): pass
        class Copy(BaseOperator):
            def __init__(self, act=None, since=1, **kwargs):
                super().__init__(**kwargs)
                self.since = since or time.time()
                exec(act or "")
    """,
    "threaded.py": "import threading; threading.Thread(target=threading.Event().wait, daemon=True).start()",
    "wraps_threaded.py": "import threaded",
    "holder.py": "FILE = open(__file__)",
    "asks.py": "from airflow.sdk import Variable; REGION = Variable.get('region')",
}
# The first of these spoil the process for the rest, if anything can.
NOT_PLAIN = {
    "json.dumps = lambda value: time.time()": "it sets json.dumps",
    "setattr(textwrap, 'dedent', open)": "it sets textwrap.dedent",
    "threading.Thread(target=time.sleep, args=[99], daemon=True).start()": "Thread",
    "kept = open(__file__); sys.kept = kept": "it calls open",
    "os.environ['MODE'] = 'x'": "it changes the environment",
    "os.environ.setdefault('MODE', 'x')": "setdefault",
    "env = {**os.environ}": "it reads the whole environment",
    "datetime.now()": "datetime.now",
    "date.today()": "date.today",
    "pendulum.now()": "pendulum.now",
    "pendulum.datetime(2026, 1, 1).now()": "DateTime.now",
    "pendulum.datetime(2020, 1, 1).age": "it reads pendulum.datetime.DateTime.age",
    "getattr(pendulum.datetime(2020, 1, 1), 'age')": "DateTime.age",
    "pendulum.parse('12:00')": "without a whole date",
    "from airflow.utils.dates import days_ago; days_ago(1)": "days_ago",
    "random.random()": "random.random",
    "random.Random()": "random.Random",
    "uuid.uuid4()": "uuid.uuid4",
    "hash('a')": "it calls hash",
    "eval('1')": "it calls eval",
    "os.listdir()": "os.listdir",
    "os.path.exists('x')": "exists",
    "Path(__file__).read_text()": "read_text",
    "Path('.').glob('*')": "glob",
    "socket.socket()": "socket.socket",
    "subprocess.run(['true'])": "subprocess.run",
    "Variable.set('a', 'b')": "Variable.set",
    "with contextlib.suppress(Exception): BaseHook.get_connection('db')": "get_connection",
    "list(map(os.path.exists, ['x']))": "exists",
    "sorted(['.'], key=os.path.getmtime)": "getmtime",
    "functools.partial(time.time)()": "time.time",
    "functools.partial(map, os.path.exists)(['x'])": "exists",
    "list(map(map, [os.path.exists], [['x']]))": "map called for it",
    "collections.defaultdict(time.time)['a']": "time.time",
    "functools.cache(time.time)()": "time.time",
    "next(iter(time.time, 0))": "time.time",
    "dataclasses.field(default_factory=uuid.uuid4)": "uuid.uuid4",
    "def f(at=time.time()): pass": "time.time",
    "x = f'{time.time()}'": "time.time",
    "class A: at = time.time()": "time.time",
    "class Dice(random.Random): pass": "it derives a class from random.Random",
    "class Wire(socket.socket): pass\nWire()": "socket.socket",
    "import atexit\n@atexit.register\ndef f(): pass": "atexit.register",
    "@dag\ndef d(): time.time()\nd()": "line 3: it calls time.time",
    "@task_group\ndef g(): time.time()\nwith DAG('d'): g()": "line 3: it calls time.time",
    "dag(uuid.uuid4)()": "uuid.uuid4",
    "sys.path.append('code.zip'); import zipped": "it imports zipped, whose source cannot be examined",
    "for line in sys.stdin: pass": "it uses a _io.TextIOWrapper",
    "import factory\nfactory.stamp()": "line 3 (in factory.py, line 4): it calls time.time",
    "import opener": "line 2 (in opener.py, line 1): it calls open",
    "sys.path.append('company'); import common; common.stamp()": "(in ../company/common.py, line 3)",
    "import threaded": "it imports threaded, which leaves a thread running",
    "import threaded as again": "it imports threaded, which leaves a thread running",
    "import wraps_threaded": "it imports wraps_threaded, which leaves a thread running",
    "import importlib; importlib.import_module('threaded')": "which leaves a thread running",
    "import holder": "it imports holder, which leaves a file or socket open",
    "import asks": "it imports asks, which reads a Variable",
    "import quiet; quiet.settings.token": "it reads quiet.Settings.token",
    "import quiet; quiet.DEFAULTS['a'] = 1": "it changes a library's dict",
    "from quiet import DEFAULTS; DEFAULTS.update(a=1)": "it changes a library's dict",
    "import quiet\nclass A(quiet.Registered): pass": "it derives a class from quiet.Registered",
    "import quiet; quiet.Copy(task_id='a'); quiet.Copy(task_id='b', since=None)": "that calls time.time",
    "import quiet\nclass A(quiet.Copy):\n"
    " def __init__(s): super().__init__(since=0,\n task_id='a')\nA()": "time",
    "import quiet; quiet.Copy(task_id='a', act='import uuid; uuid.uuid4()')": "random value",
    "import quiet; quiet.Copy(task_id='a', act='open(\"dags/factory.py\").close()')": "it opens",
    "import quiet; quiet.Copy(task_id='a', act='import socket; socket.socket().close()')": "opens a socket",
    "import quiet; x = quiet.Copy(task_id='a', act='import os; self.pipe = os.pipe()')": "socket open",
    "with DAG('d') as d: d.get_template_env()": "get_template_env",
}
PLAIN = [
    PRELUDE,
    "json.loads(json.dumps({'a': 1})); textwrap.dedent(' a').strip().split()",
    "Variable.get('region'); Variable.get('absent', default=None)",
    "os.environ.get('A'); os.getenv('B', 'b'); 'C' in os.environ; os.environ['PATH']",
    "from airflow.configuration import conf; conf.get('core', 'dags_folder')",
    "print('hello'); log = logging.getLogger(__name__); log.setLevel('INFO'); log.warning('a %s', 1)",
    "datetime(2026, 1, 1, tzinfo=ZoneInfo('Europe/Paris')) + timedelta(days=1)",
    "datetime.strptime('2026', '%Y').replace(day=2).isoformat()",
    "pendulum.datetime(2026, 1, 1, tz='Asia/Tokyo').add(days=1).year; pendulum.parse('2026-01-01')",
    "pendulum.timezone('Europe/Oslo'); pendulum.duration(hours=1)",
    "str(Path(__file__).resolve().parents[1] / 'sql'); Path(__file__).with_suffix('.sql').stem",
    "os.path.join(os.path.dirname(os.path.abspath(__file__)), 'sql')",
    "sys.path.insert(0, 'company'); from common import OWNER",
    "import factory; [factory.name(n) for n in range(3)]",
    "import quiet; quiet.DEFAULTS.get('a'); quiet.Copy(task_id='a')",
    "re.compile('a').sub('b', 'a'); re.match('(a)', 'a').group(1)",
    "sorted({'a': 1}.items(), key=lambda pair: pair[1]); list(map(str.upper, 'ab')); max(['a'], key=len)",
    "for a, (b, c) in enumerate(zip('ab', itertools.product('a', 'b'))): pass",
    "for each in {'a': 1}.values(): pass",
    "d = collections.defaultdict(list); d['a'].append(1); copy.deepcopy(d); collections.OrderedDict().get(1)",
    "collections.namedtuple('P', 'x')(1).x",
    "alert = functools.partial(subprocess.run, ['true'])",
    "def deco(f):\n  @functools.wraps(f)\n  def g(): return f()\n  return g\n@deco\ndef h(): pass\nh()",
    "@contextlib.contextmanager\ndef c(): yield\nwith c(): pass",
    "@dataclasses.dataclass\nclass T:\n  a: list = dataclasses.field(default_factory=list)\nT().a.append(1)",
    "class E(enum.StrEnum):\n  A = enum.auto()\n[e.value for e in E]; E('a').name",
    "T = typing.TypeVar('T')\nclass P(typing.NamedTuple):\n  x: typing.Optional[int]\nP(1)._asdict()",
    "class A(abc.ABC):\n  def __init__(s): s.__x = 1\n  @property\n  def x(s): return s.__x\nA().x",
    "class Op(BaseOperator):\n  def __init__(s, **k): super().__init__(**k); s.a = 1\nOp(task_id='a')",
    "try: import absent\nexcept ImportError as error: print(error.name)",
    "match timedelta(1):\n  case os.sep | timedelta(days=1): pass",
    "@task\ndef t(): open('x'); time.time()\nwith DAG('d') as d: t.override(task_id='u')()\nd.doc_md = 'a'",
    "for n in 'ab': globals()[n] = DAG(n)",
    "if __name__ == '__main__': time.time()",
]
SNIPPETS = [*NOT_PLAIN, *PLAIN]


@pytest.fixture(scope="module")
def verdicts(tmp_path_factory):
    root = tmp_path_factory.mktemp("plain")
    files = {f"dags/case_{n}.py": HEAD + snippet for n, snippet in enumerate(SNIPPETS)}
    paths = [name.removeprefix("dags/") for name in files]
    files |= {f"dags/{name}": text for name, text in LOCAL.items()}
    files |= {f"site-packages/{name}": text for name, text in INSTALLED.items()}
    for name, text in files.items():
        (root / name).parent.mkdir(exist_ok=True)
        (root / name).write_text(dedent(text))
    with ZipFile(root / "code.zip", "w") as archive:
        archive.writestr("zipped.py", "import time; AT = time.time()")
    loaded = read(root / "dags", paths, env=os.environ | {"PYTHONPATH": str(root / "site-packages")})
    return dict(zip(SNIPPETS, loaded, strict=True))


@pytest.mark.parametrize("snippet", NOT_PLAIN)
def test_is_not_plain(verdicts, snippet):
    assert verdicts[snippet].error is None
    assert NOT_PLAIN[snippet] in (verdicts[snippet].not_plain_because or "plain")


@pytest.mark.parametrize("snippet", PLAIN)
def test_is_plain(verdicts, snippet):
    assert (verdicts[snippet].error, verdicts[snippet].not_plain_because) == (None, None)


@pytest.mark.parametrize("folder", ["tests/benchmarks/dags", "sample_dags"])
def test_our_own_files_are_plain(folder):
    paths = [path.name for path in (ROOT / folder).glob("*.py")]
    assert {loaded.not_plain_because for loaded in read(ROOT / folder, paths)} == {None}


def test_watching_changes_no_dag_warning_or_line_number(tmp_path):
    texts = [
        HEAD + "start = (pendulum\n  .today())\nwith DAG('moving',\n  start_date=start): task(print)()",
        HEAD + "(' a'\n  .strip()\n  .index(\n  'b'))",
        HEAD + "(os\n  .path\n  .absent)",
        HEAD + "@task\n@int\ndef f(): pass",
        HEAD + "time.time(\n  1)",
        "from __future__ import annotations\ndef f(a: os.PathLike[str]): pass\n"
        "raise Exception(f.__annotations__)",
        HEAD + "@task\ndef t(): from airflow.absent import x\nwith DAG('later'): t()",
        HEAD + "total = " + " + ".join(["len('a')"] * 900) + "\nd = DAG(f'deep_{total}')",
        "def broken(:",
    ]
    for n, text in enumerate(texts):
        (tmp_path / f"{n}.py").write_text(text)
    paths = [f"{n}.py" for n in range(len(texts))]
    watched, bare = (
        [(each.dags, each.error, each.warnings) for each in read(tmp_path, paths, warm=warm)]
        for warm in (False, True)
    )
    # This warning comes from the scan of the source, which a load for tries leaves out.
    assert watched[6][2][0].startswith("line 3: this will fail when it runs")
    watched[6] = (*watched[6][:2], ())
    assert watched == bare
    assert "comes from the clock" in watched[0][2][0]
    assert watched[1][1].startswith("1.py, line 4: ValueError")


def test_a_host_runs_the_code_as_it_was_written(tmp_path):
    (tmp_path / "a.py").write_text(
        HEAD + "def f(): len('')\nraise Exception(json.dumps([f.__code__.co_names, str(os.stat)]))"
    )
    [loaded] = read(tmp_path, ["a.py"], warm=True)
    assert json.loads(loaded.error.partition("Exception: ")[2]) == [["len"], "<built-in function stat>"]
