"""BaseOperator: the settings that every task has, and the methods that a subclass fills in."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping, Sequence
from datetime import datetime, timedelta
from typing import TYPE_CHECKING, Any, NoReturn, Self

from dagctl.core.model.structure import DEFAULT_POOL, DEFAULT_QUEUE
from dagctl.sdk import current, dates
from dagctl.sdk.authoring.arguments import (
    HARMLESS_FOR_TASKS,
    UNSUPPORTED_FOR_TASKS,
    Callbacks,
    callback_list,
    settle_other_arguments,
    whole_number,
)
from dagctl.sdk.authoring.default_args import fills_defaults
from dagctl.sdk.authoring.edges import Nodes, as_nodes
from dagctl.sdk.authoring.graph import TaskNode
from dagctl.sdk.authoring.params import ParamsDict
from dagctl.sdk.authoring.placeholders import nested_fields, producers_in
from dagctl.sdk.authoring.task_group import TaskGroup, enclosing_group
from dagctl.sdk.authoring.xcom_arg import XComArg
from dagctl.sdk.exceptions import AirflowFailException
from dagctl.sdk.logs import LoggingMixin
from dagctl.sdk.running.context import Context

if TYPE_CHECKING:
    import jinja2

    from dagctl.sdk.authoring.dag import DAG
    from dagctl.sdk.authoring.mapped import MappedOperator, PartialOperator
    from dagctl.sdk.authoring.retry_policy import RetryPolicy

_TEARDOWN_RULE = "all_done_setup_success"


class BaseOperator(TaskNode, LoggingMixin):
    """Subclass it, and define `execute(context)`. Attributes named in `template_fields` are rendered."""

    template_fields: Sequence[str] = ()
    # A template field that ends in one of these is the name of a template file.
    template_ext: Sequence[str] = ()
    custom_operator_name = ""
    is_mapped = False
    is_setup = False
    is_teardown = False
    on_failure_fail_dagrun = False
    # This is true if another task, or a group, is mapped over what this one returns.
    feeds_mapping = False
    _under_construction = False
    _mapped_from: MappedOperator | None = None

    def __init_subclass__(cls, **kwargs: Any) -> None:
        super().__init_subclass__(**kwargs)
        if "__init__" in vars(cls):
            cls.__init__ = fills_defaults(cls.__init__)  # type: ignore[method-assign]

    def __init__(
        self,
        task_id: str,
        *,
        owner: str = "airflow",
        email: str | Iterable[str] | None = None,
        email_on_retry: bool = True,
        email_on_failure: bool = True,
        retries: int | None = 0,
        retry_delay: timedelta | float = timedelta(minutes=5),
        retry_exponential_backoff: float = 0,
        max_retry_delay: timedelta | float | None = None,
        retry_policy: RetryPolicy | None = None,
        start_date: datetime | str | None = None,
        end_date: datetime | str | None = None,
        depends_on_past: bool = False,
        ignore_first_depends_on_past: bool = True,
        wait_for_past_depends_before_skipping: bool = False,
        wait_for_downstream: bool = False,
        trigger_rule: str = "all_success",
        execution_timeout: timedelta | None = None,
        sla: timedelta | None = None,
        priority_weight: int = 1,
        weight_rule: str = "downstream",
        queue: str = DEFAULT_QUEUE,
        pool: str | None = None,
        pool_slots: int = 1,
        max_active_tis_per_dag: int | None = None,
        max_active_tis_per_dagrun: int | None = None,
        on_execute_callback: Callbacks = None,
        on_success_callback: Callbacks = None,
        on_failure_callback: Callbacks = None,
        on_retry_callback: Callbacks = None,
        on_skipped_callback: Callbacks = None,
        pre_execute: Callable[..., object] | None = None,
        post_execute: Callable[..., object] | None = None,
        do_xcom_push: bool = True,
        multiple_outputs: bool = False,
        render_template_as_native_obj: bool | None = None,
        inlets: Any = None,
        outlets: Any = None,
        params: Mapping[str, Any] | None = None,
        default_args: Mapping[str, Any] | None = None,
        dag: DAG | None = None,
        task_group: TaskGroup | None = None,
        doc: str | None = None,
        doc_md: str | None = None,
        task_display_name: str | None = None,
        map_index_template: str | None = None,
        run_as_user: str | None = None,
        task_concurrency: int | None = None,
        **other: Any,
    ) -> None:
        if not isinstance(task_id, str):
            raise TypeError(f"task_id must be text, not {task_id!r}")
        if other:
            owner_name = f"Task {task_id!r}" if other.keys() - UNSUPPORTED_FOR_TASKS.keys() else "Tasks"
            settle_other_arguments(owner_name, other, type(self), HARMLESS_FOR_TASKS, UNSUPPORTED_FOR_TASKS)
        self.executor = other.get("executor")
        self.executor_config = other.get("executor_config") or {}
        self.resources = other.get("resources")
        self.run_as_user = run_as_user
        self.owner = owner
        self.email = email
        self.email_on_retry = email_on_retry
        self.email_on_failure = email_on_failure
        self.retries = whole_number(retries or 0, "retries")
        self.retry_delay = dates.duration(retry_delay, "retry_delay")
        self.retry_exponential_backoff = retry_exponential_backoff
        self.max_retry_delay = dates.duration(max_retry_delay, "max_retry_delay") if max_retry_delay else None
        self.retry_policy = retry_policy
        self.start_date = dates.aware(start_date, "start_date") if start_date else None
        self.end_date = dates.aware(end_date, "end_date") if end_date else None
        self.depends_on_past = depends_on_past or wait_for_downstream
        self.ignore_first_depends_on_past = ignore_first_depends_on_past
        self.wait_for_past_depends_before_skipping = wait_for_past_depends_before_skipping
        self.wait_for_downstream = wait_for_downstream
        self.trigger_rule = trigger_rule
        self.sla = dates.duration(sla, "sla") if sla else None
        self.execution_timeout = (
            dates.duration(execution_timeout, "execution_timeout") if execution_timeout else None
        )
        self.priority_weight = whole_number(priority_weight, "priority_weight", least=None)
        self.weight_rule = weight_rule
        self.queue = queue
        self.pool = pool or DEFAULT_POOL
        self.pool_slots = whole_number(pool_slots, "pool_slots", least=1)
        self.max_active_tis_per_dag = task_concurrency or max_active_tis_per_dag
        self.max_active_tis_per_dagrun = max_active_tis_per_dagrun
        self.on_execute_callback: Callbacks = callback_list(on_execute_callback, "on_execute_callback")
        self.on_success_callback: Callbacks = callback_list(on_success_callback, "on_success_callback")
        self.on_failure_callback: Callbacks = callback_list(on_failure_callback, "on_failure_callback")
        self.on_retry_callback: Callbacks = callback_list(on_retry_callback, "on_retry_callback")
        self.on_skipped_callback: Callbacks = callback_list(on_skipped_callback, "on_skipped_callback")
        self.pre_execute_hook = pre_execute
        self.post_execute_hook = post_execute
        self.do_xcom_push = do_xcom_push
        self.multiple_outputs = multiple_outputs
        self.render_template_as_native_obj = render_template_as_native_obj
        self.inlets = _listed(inlets)
        self.outlets = _listed(outlets)
        self.doc = doc
        self.doc_md = doc_md
        self.task_display_name = task_display_name or task_id
        self.map_index_template = map_index_template

        if self._mapped_from is not None:
            self._take_place_of(self._mapped_from)
        else:
            self._place(task_id, enclosing_group(dag, task_group))
            if current.file.open_scopes:
                current.file.open_scopes[-1].append(self)
        if self.task_group:
            self.start_date = self.start_date or self.dag.start_date
            self.end_date = self.end_date or self.dag.end_date
        self.params = ParamsDict(self.dag.params if self.task_group and self.dag.params else None)
        if params:
            self.params.add(params)

    __init__ = fills_defaults(__init__, also=tuple(UNSUPPORTED_FOR_TASKS))

    def __repr__(self) -> str:
        return f"<Task({self.task_type}): {self.task_id}>"

    def execute(self, context: Context) -> Any:
        """Does the task's work. What it returns is passed on as an XCom."""
        raise NotImplementedError(f"{self.task_type} must define execute(context)")

    def pre_execute(self, context: Context) -> None:
        """Called just before `execute`."""

    def post_execute(self, context: Context, result: Any = None) -> None:
        """Called once `execute` has returned."""

    def on_kill(self) -> None:
        """Called when the try times out or is stopped, to end work that it started elsewhere."""

    def defer(self, **kwargs: object) -> NoReturn:
        raise AirflowFailException(
            f"{self.task_type} defers to a trigger, which the builtin runtime cannot run. Use a sensor "
            "with mode='reschedule'."
        )

    @classmethod
    def partial(cls, **kwargs: Any) -> PartialOperator:
        """Fixes the arguments that every cell shares. Follow it with `expand` or `expand_kwargs`."""
        from dagctl.sdk.authoring.mapped import PartialOperator

        return PartialOperator(cls, kwargs)

    @property
    def task_type(self) -> str:
        return type(self).__name__

    @property
    def operator_name(self) -> str:
        return self.custom_operator_name or self.task_type

    @property
    def output(self) -> XComArg:
        return XComArg(self)

    def as_setup(self) -> Self:
        if self.is_teardown:
            raise ValueError(f"Task {self.task_id!r} cannot be both a setup and a teardown")
        self.is_setup = True
        return self

    def as_teardown(self, *, setups: Nodes = (), on_failure_fail_dagrun: bool | None = None) -> Self:
        if self.is_setup:
            raise ValueError(f"Task {self.task_id!r} cannot be both a setup and a teardown")
        self.is_teardown = True
        self.trigger_rule = _TEARDOWN_RULE
        if on_failure_fail_dagrun is not None:
            self.on_failure_fail_dagrun = on_failure_fail_dagrun
        for node in as_nodes(setups):
            for setup in node.roots:
                setup.as_setup()._lead_to(self)
        return self

    def xcom_push(self, context: Context, key: str, value: Any) -> None:
        context["ti"].xcom_push(key, value)

    def xcom_pull(self, context: Context, *args: Any, **kwargs: Any) -> Any:
        return context["ti"].xcom_pull(*args, **kwargs)

    @property
    def template_dag(self) -> DAG:
        """A test may render an operator that is in no DAG, and it then gets the default settings."""
        from dagctl.sdk.authoring.dag import DAG

        return self.get_dag() or DAG(self.dag_id)

    def get_template_env(self) -> jinja2.Environment:
        return self.template_dag.get_template_env()

    def render_template(
        self, content: Any, context: Mapping[str, Any], jinja_env: jinja2.Environment | None = None
    ) -> Any:
        from dagctl.sdk.authoring.templating import Renderer

        return Renderer.for_task(self, context, jinja_env).render(content)

    def render_template_fields(self, context: Context, jinja_env: jinja2.Environment | None = None) -> None:
        from dagctl.sdk.authoring.templating import Renderer

        Renderer.for_task(self, context, jinja_env).render_task(self)

    def templated_values(self) -> list[Any]:
        return [getattr(self, name, None) for name in nested_fields(self)]

    def follow_producers(self) -> None:
        """Puts this task after each one whose output is among its arguments."""
        for producer in producers_in(self.templated_values()):
            producer._lead_to(self)

    def _take_place_of(self, mapped: MappedOperator) -> None:
        self.task_id = mapped.task_id
        self.task_group = mapped.task_group
        self.upstream_task_ids = mapped.upstream_task_ids
        self.downstream_task_ids = mapped.downstream_task_ids
        self.is_setup = mapped.is_setup
        self.is_teardown = mapped.is_teardown


class BaseOperatorLink:
    """A button on Airflow's web pages. Operators may declare these, and nothing calls them."""


def _listed(value: Any) -> list[Any]:
    if value is None:
        return []
    return list(value) if isinstance(value, list | tuple | set) else [value]
