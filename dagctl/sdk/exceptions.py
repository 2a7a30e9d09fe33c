"""The exceptions that tasks raise and catch, under the names that Airflow gives them."""

from __future__ import annotations

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from datetime import datetime

    from dagctl.protocol.messages import Watch


class AirflowException(Exception):
    """An ordinary failure: the task is retried if it has tries left."""


class AirflowSkipException(AirflowException):
    """Ends the task as skipped."""


class AirflowFailException(AirflowException):
    """Ends the task as failed, with no retry."""


class AirflowSensorTimeout(AirflowException):
    """A sensor has waited for longer than its timeout. It is not retried."""


class AirflowRescheduleException(AirflowException):
    """Gives up the worker, to go on with the same try at `reschedule_date`."""

    def __init__(
        self, reschedule_date: datetime, *, watch: Watch | None = None, resume: str | None = None
    ) -> None:
        super().__init__(reschedule_date)
        self.reschedule_date = reschedule_date
        self.watch = watch
        self.resume = resume


class AirflowTaskTimeout(BaseException):
    """The try has outlived its execution_timeout. `except Exception` does not catch it."""


class AirflowTaskTerminated(BaseException):
    """The try was told to stop. `except Exception` does not catch it."""


class AirflowBadRequest(AirflowException):
    pass


class AirflowClusterPolicyViolation(AirflowException):
    """A cluster policy raises this to make the DAG's file a load error."""


class AirflowClusterPolicySkipDag(AirflowException):
    """A cluster policy raises this to leave the DAG out."""


class AirflowConfigException(AirflowException):
    pass


class AirflowDagCycleException(AirflowException):
    pass


class AirflowNotFoundException(AirflowException):
    pass


class AirflowOptionalProviderFeatureException(AirflowException):
    pass


class AirflowRuntimeError(Exception):
    pass


class VariableNotFound(AirflowRuntimeError, KeyError):
    """Airflow 3 raises the first of its bases and Airflow 2 the second, so files catch either."""

    def __str__(self) -> str:
        return str(self.args[0])


class DagNotFound(AirflowNotFoundException):
    pass


class DagRunAlreadyExists(AirflowFailException):
    pass


class DagRunNotFound(AirflowNotFoundException):
    pass


class DuplicateTaskIdFound(AirflowException):
    pass


class ParamValidationError(AirflowException):
    pass


class TaskNotFound(AirflowException):
    pass


class XComNotFound(AirflowException):
    pass
