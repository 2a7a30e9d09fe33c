"""Adds the findings of a scan to the result of a file's import."""

import os

from msgspec import structs

from dagctl.core.text.packages import install_advice
from dagctl.runtimes.interface import Failure, NeedsAirflow
from dagctl.workers.messages import Loaded
from dagctl.workers.scan.findings import Finding


def with_findings(
    loaded: Loaded, findings: list[Finding], failure: Failure | None, folder: str, path: str
) -> Loaded:
    """A file that loads gets only warnings. One that does not also gets its further errors."""

    error, errors, warnings = loaded.error, [], list(loaded.warnings)
    packages = sorted({package for finding in findings for package in finding.problem.packages})
    for finding in findings:
        file, text = os.path.relpath(finding.file, folder), finding.problem.text
        if failure and (file, finding.line) == (failure.file, failure.line):
            if _is_about_airflow(failure.error):
                error = f"{failure.where}: {text}"
                loaded = structs.replace(loaded, needs_airflow=finding.problem.needs_airflow)
            failure = None
        elif finding.at_import:
            errors.append(f"{file}, line {finding.line}: {text}")
        else:
            place = f"line {finding.line}" if file == path else f"{file}, line {finding.line}"
            warnings.append(f"{place}: this will fail when it runs: {text}")
    if packages and error:
        error = f"{error.rstrip('.')}. {install_advice(packages)}"
    elif packages:
        warnings.append(install_advice(packages))
    return structs.replace(
        loaded, error=error, further_errors=tuple(errors), warnings=tuple(warnings), packages=tuple(packages)
    )


def _is_about_airflow(error: BaseException) -> bool:
    """Returns whether an `airflow` import failed, which the finding on that line explains better."""
    if isinstance(error, ImportError):
        return "airflow" in f"{error.name} {error}"
    return isinstance(error, NeedsAirflow)
