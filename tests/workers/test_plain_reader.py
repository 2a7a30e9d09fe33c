"""Which files are plain, as their source shows."""

import time

import pytest

from dagctl.runtimes.files import stamp
from dagctl.workers.plain.reader import read_source
from tests.project import PRELUDE, ROOT

HEAD = (
    "import abc, collections, contextlib, copy, dataclasses, enum, functools, itertools, json, logging, os, "
    "random, re, socket, subprocess, sys, textwrap, threading, time, typing, uuid, pendulum, yaml; "
    "from datetime import date, datetime, timedelta; from pathlib import Path; "
    "from zoneinfo import ZoneInfo; "
    "from airflow.sdk import DAG, BaseHook, BaseOperator, Variable, dag, task, task_group\n"
)
FILES = {
    "dags/factory.py": "import time\ndef name(n): return f'j{n}'.upper()\ndef stamp():\n  return time.time()",
    "dags/opener.py": "import os; NAMES = os.listdir()",
    "dags/lib/__init__.py": "from . import jobs\nfrom .jobs import make",
    "dags/lib/jobs.py": "from airflow.sdk import DAG\nfrom .deep.names import OWNER, late\n"
    "def make(name): return DAG(name, tags=[OWNER])",
    "dags/lib/deep/names.py": "import os\nOWNER = 'data'\ndef late(): return os.getpid()",
    "dags/settings.py": "import os; os.environ['TZ'] = 'UTC'",
    "dags/requests.py": "",
    "site-packages/company.py": "",
    "site-packages/yaml.py": "",
    "site-packages/pandas.py": "",
}
CLOCK = "def f(*a): return time.time()\n"
HELD = CLOCK + "d = {'on_failure_callback': f}\n"
NOT_PLAIN = {
    "json.dumps = lambda value: time.time()": "it sets json.dumps",
    "setattr(textwrap, 'dedent', open)": "it calls setattr",
    "threading.Thread(target=time.sleep, args=[99], daemon=True).start()": "Thread",
    "kept = open(__file__); sys.kept = kept": "leave a file open",
    "os.environ['MODE'] = 'x'": "os.environ",
    "os.environ.setdefault('MODE', 'x')": "setdefault",
    "env = {**os.environ}": "os.environ",
    "datetime.now()": "datetime.now",
    "date.today()": "date.today",
    "pendulum.now()": "pendulum.now",
    "pendulum.datetime(2026, 1, 1).now()": ".now",
    "pendulum.datetime(2020, 1, 1).age": ".age",
    "getattr(pendulum.datetime(2020, 1, 1), 'age')": "getattr",
    "pendulum.parse('12:00')": "pendulum.parse",
    "from airflow.utils.dates import days_ago; days_ago(1)": "days_ago",
    "random.random()": "random.random",
    "random.Random()": "random.Random",
    "uuid.uuid4()": "uuid.uuid4",
    "hash('a')": "it calls hash",
    "eval('1')": "it calls eval",
    "os.listdir()": "os.listdir",
    "os.path.exists('x')": "exists",
    "Path('.').glob('*')": "glob",
    "socket.socket()": "socket.socket",
    "subprocess.run(['true'])": "subprocess.run",
    "Variable.set('a', 'b')": "Variable.set",
    "with contextlib.suppress(Exception): BaseHook.get_connection('db')": "get_connection",
    "list(map(os.path.exists, ['x']))": "exists",
    "sorted(['.'], key=os.path.getmtime)": "getmtime",
    "functools.partial(time.time)()": "time.time",
    "functools.partial(map, os.path.exists)(['x'])": "exists",
    "list(map(map, [os.path.exists], [['x']]))": "exists",
    "collections.defaultdict(time.time)['a']": "time.time",
    "functools.cache(time.time)()": "time.time",
    "next(iter(time.time, 0))": "time.time",
    "dataclasses.field(default_factory=uuid.uuid4)": "uuid.uuid4",
    "def f(at=time.time()): pass": "time.time",
    "x = f'{time.time()}'": "time.time",
    "class A: at = time.time()": "time.time",
    "class Dice(random.Random): pass": "random.Random",
    "class Wire(socket.socket): pass\nWire()": "socket.socket",
    "import atexit\n@atexit.register\ndef f(): pass": "atexit",
    "@dag\ndef d(): time.time()\nd()": "line 3: it calls time.time",
    "@task_group\ndef g(): time.time()\nwith DAG('d'): g()": "line 3: it calls time.time",
    "dag(uuid.uuid4)()": "uuid.uuid4",
    "for line in sys.stdin: pass": "sys.stdin",
    "import factory\nfactory.stamp()": "line 3 (in factory.py, line 4): it calls time.time",
    "import opener": "line 2 (in opener.py, line 1): it calls os.listdir",
    "with DAG('d') as d: d.get_template_env()": "get_template_env",
    "Variable.get('a')": "Variable.get",
    "import company": "a.py, line 2: it imports company, an installed package",
    "import airflow.providers.acme.operators": "an installed package",
    "from airflow.providers import acme": "an installed package",
    "try: import absent\nexcept ImportError: pass": "absent, which was not found",
    "import requests": "a local module with a library's name",
    "from factory import *": "it imports * from factory",
    "from factory import time as t; t.time()": "time.time",
    "import factory; m = factory; m.stamp()": "it uses factory",
    "import lib; lib.jobs.late()": "(in lib/deep/names.py, line 3): it calls os.getpid",
    "sys.path.append('x')": "sys.path",
    "now = time.time": "time.time",
    "d = datetime; d.now()": ".now",
    "type(date(2026, 1, 1)).today()": ".today",
    "class A:\n  def exists(s): pass\nPath('a').exists()": ".exists",
    "{'a': lambda: time.time()}['a']()": "time.time",
    "pendulum.parse('now')": "pendulum.parse",
    "(Path(__file__).parent / 'current').resolve()": ".resolve",
    "os.path.realpath(os.path.join(os.path.dirname(__file__), 'current'))": "realpath",
    "__file__ = 'current'; Path(__file__).resolve()": "__file__",
    "Path('a').replace('b')": ".replace",
    "Path('a').write_text('b')": ".write_text",
    "with open('a', 'w'): pass": "for writing",
    "with Path('a').open(mode='a'): pass": "for writing",
    "def g():\n  with open('a') as f: yield f\nx = g(); next(x)": "leave a file open",
    "with open('a') as f: yaml.load(f, yaml.Loader)": "yaml.load",
    "open('/dev/urandom', 'rb').read(4)": "/dev/urandom",
    "hash = hash('a')": "hash",
    "def g():\n  [eval for eval in []]\n  eval('1')\ng()": "eval",
    "def g():\n  global t\n  import time as t\ng()": "rebinds t",
    "'{0.age}'.format(pendulum.datetime(2020, 1, 1))": ".age",
    "def task(f): return f()\n@task\ndef t(): time.time()": "time.time",
    "def own(f): return f()\n@task\n@own\ndef t(): time.time()": "time.time",
    "@task\ndef t(): time.time()\nt.function()": ".function",
    "@task\ndef t(): time.time()\nt.__wrapped__()": ".__wrapped__",
    "class A:\n  @property\n  def x(s): return time.time()\nA().x": "time.time",
    "class A:\n  def __init_subclass__(c): time.time()\nclass B(A): pass": "time.time",
    "class M(type):\n  def __call__(c): time.time()\nclass A(metaclass=M): pass\nA()": "time.time",
    "def g(a): a.go()\nclass A:\n  def go(s): time.time()\ng(A())": "time.time",
    "class A:\n  def go(s): time.time()\n  __init__ = go\nA()": "time.time",
    "class A:\n  def __class_getitem__(c, k): time.time()\nx: A[int]": "time.time",
    "class A(enum.Enum):\n  def _missing_(v): time.time()\nA(1)": "time.time",
    "def g(a: time.time()): pass": "time.time",
    "def g(): return [time.time() for _ in 'a']\ng()": "time.time",
    HELD + "d['on_failure_callback']()": "time.time",
    HELD + "for each in d.values(): each()": "time.time",
    HELD + "list(map(d['on_failure_callback'], 'a'))": "time.time",
    HELD + "sorted('a', key=d['on_failure_callback'])": "time.time",
    HELD + "print = d['on_failure_callback']; print()": "time.time",
    HELD + "def g(): pass\ng = d['on_failure_callback']; g()": "time.time",
    HELD + "own = d['on_failure_callback']\n@own\ndef g(): pass": "time.time",
    HELD + "class A: __init__ = d['on_failure_callback']\nA()": "time.time",
    HELD + "x = DAG('d'); x.get = d['on_failure_callback']; x.get()": "time.time",
    CLOCK + "def make(python_callable): python_callable()\nmake(python_callable=f)": "time.time",
    "from airflow.sensors.time_sensor import TimeSensor; TimeSensor()": "TimeSensor",
    "from airflow.triggers.temporal import TimeDeltaTrigger as T; T(timedelta(1))": "TimeDeltaTrigger",
    "import airflow.models.dag as m; m.time.time()": "time.time",
    "Path(__file__).resolve(strict=time.time()).resolve()": ".resolve",
    "def broken(:": "a.py cannot be read",
    "x = " + "+".join(["len('a')"] * 900): "nested too deeply",
}
PLAIN = [
    PRELUDE,
    "json.loads(json.dumps({'a': 1})); textwrap.dedent(' a').strip().split()",
    "os.environ.get('A'); os.getenv('B', 'b'); 'C' in os.environ; os.environ['PATH']",
    "print('hello'); log = logging.getLogger(__name__); log.setLevel('INFO'); log.warning('a %s', 1)",
    "datetime(2026, 1, 1, tzinfo=ZoneInfo('Europe/Paris')) + timedelta(days=1)",
    "datetime.strptime('2026', '%Y').replace(day=2).isoformat()",
    "pendulum.datetime(2026, 1, 1, tz='Asia/Tokyo').add(days=1).year; pendulum.parse('2026-01-01')",
    "pendulum.timezone('Europe/Oslo'); pendulum.duration(hours=1)",
    "str(Path(__file__).resolve().parents[1] / 'sql'); Path(__file__).with_suffix('.sql').stem",
    "os.path.join(os.path.dirname(os.path.abspath(__file__)), 'sql')",
    "import factory; [factory.name(n) for n in range(3)]",
    "re.compile('a').sub('b', 'a'); re.match('(a)', 'a').group(1)",
    "sorted({'a': 1}.items(), key=lambda pair: pair[1]); list(map(str.upper, 'ab')); max(['a'], key=len)",
    "for a, (b, c) in enumerate(zip('ab', itertools.product('a', 'b'))): pass",
    "for each in {'a': 1}.values(): pass",
    "d = collections.defaultdict(list); d['a'].append(1); copy.deepcopy(d); collections.OrderedDict().get(1)",
    "collections.namedtuple('P', 'x')(1).x",
    "def deco(f):\n  @functools.wraps(f)\n  def g(): return f()\n  return g\n@deco\ndef h(): pass\nh()",
    "@contextlib.contextmanager\ndef c(): yield\nwith c(): pass",
    "@dataclasses.dataclass\nclass T:\n  a: list = dataclasses.field(default_factory=list)\nT().a.append(1)",
    "class E(enum.StrEnum):\n  A = enum.auto()\n[e.value for e in E]; E('a').name",
    "T = typing.TypeVar('T')\nclass P(typing.NamedTuple):\n  x: typing.Optional[int]\nP(1)._asdict()",
    "class A(abc.ABC):\n  def __init__(s): s.__x = 1\n  @property\n  def x(s): return s.__x\nA().x",
    "class Op(BaseOperator):\n  def __init__(s, **k): super().__init__(**k); s.a = 1\nOp(task_id='a')",
    "match timedelta(1):\n  case os.sep | timedelta(days=1): pass",
    "@task\ndef t(): open('x'); time.time()\nwith DAG('d') as d: t.override(task_id='u')()\nd.doc_md = 'a'",
    "for n in 'ab': globals()[n] = DAG(n)",
    "if __name__ == '__main__': time.time()",
    "import lib; lib.make('a'); from lib.jobs import make, OWNER; make(OWNER.upper())",
    "import pandas as pd\n@task\ndef t(frame: pd.DataFrame | None): pd.read_csv('a')",
    "for job in json.loads(Path(__file__).with_name('a.json').read_text()): DAG(job['id'].replace('a', 'b'))",
    "with open(Path(__file__).parent / 'a.yaml') as file: jobs = yaml.safe_load(file)",
    "json.load(open('a.json')); open('a.sql').read()",
    "with Path('a').open() as file: yaml.load(file, Loader=yaml.SafeLoader)",
    "os.path.dirname(os.path.realpath(__file__))",
    "for id in 'ab': DAG(id)",
    HELD + "@dag(default_args=d)\ndef x(): task(f)()\nx()",
    CLOCK + "from airflow.operators.python import PythonOperator as P\n"
    "P(python_callable=f, on_failure_callback=[lambda c: f(), functools.partial(f, 1)])",
    "class Op(BaseOperator):\n  def execute(s, c): s.work()\n  def work(s): time.time()\nOp(task_id='a')",
    "from airflow.providers.amazon.aws.operators.s3 import S3ListOperator; S3ListOperator(task_id='a')",
    "if typing.TYPE_CHECKING: import company",
]
LIBRARIES = {
    "import pandas, json\nfrom airflow.providers.http.operators.http import HttpOperator": (
        "pandas json airflow.providers.http.operators.http"
    ),
    "import time; time.time(); import pandas": "time pandas",
    "import lib, yaml": "airflow.sdk os yaml",
    "import json, settings, pandas": "json os",
    "import sys; sys.path.insert(0, 'x'); import pandas": "sys",
    "import json, company, pandas": "json",
    "from os import environ as e\ndef f(): e.update(A='1')\nf(); import pandas": "os",
    "import requests": "",
    "def f(): import pandas": "",
}


@pytest.fixture
def read(tmp_path, monkeypatch):
    for name, text in FILES.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)
    monkeypatch.syspath_prepend(tmp_path / "site-packages")
    monkeypatch.syspath_prepend(tmp_path / "dags")

    def read(text):
        (tmp_path / "dags/a.py").write_text(text)
        return read_source(str(tmp_path / "dags"), "a.py")

    return read


@pytest.mark.parametrize("snippet", NOT_PLAIN, ids=lambda snippet: snippet[-70:])
def test_is_not_plain(read, snippet):
    assert NOT_PLAIN[snippet] in (read(HEAD + snippet).not_plain_because or "plain")


@pytest.mark.parametrize("snippet", PLAIN, ids=lambda snippet: snippet[-70:])
def test_is_plain(read, snippet):
    assert read(HEAD + snippet).not_plain_because is None


@pytest.mark.parametrize("source", LIBRARIES)
def test_libraries_stop_where_the_environment_may_have_changed(read, source):
    assert read(source).libraries == tuple(LIBRARIES[source].split())


def test_sources_are_the_file_and_its_local_modules(read, tmp_path):
    sources = read("import company, lib\ndef f(): import factory").sources
    names = ["a.py", "lib/__init__.py", "lib/jobs.py", "lib/deep/names.py"]
    assert sources == {path: stamp(path) for path in (str(tmp_path / "dags" / name) for name in names)}


def test_a_missing_file_is_not_plain(tmp_path):
    assert "cannot be read" in read_source(str(tmp_path), "gone.py").not_plain_because


@pytest.mark.parametrize("folder", ["tests/benchmarks/dags", "sample_dags"])
def test_our_own_files_are_plain(folder):
    paths = (ROOT / folder).glob("*.py")
    assert {read_source(str(path.parent), path.name).not_plain_because for path in paths} == {None}


def test_time_is_linear(read):
    def seconds(count):
        started = time.process_time()
        lines = (f"def f(): return g{n}\ndef g{n}(): pass\nf()\n" for n in range(count))
        assert read("".join(lines)).not_plain_because is None
        return time.process_time() - started

    assert seconds(3000) < 30 * seconds(300)
