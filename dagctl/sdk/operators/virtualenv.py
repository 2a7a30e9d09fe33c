"""Tasks that call a function in a virtual environment, which is built for them."""

from __future__ import annotations

import os
import shutil
import sys
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from dagctl.sdk.exceptions import AirflowException
from dagctl.sdk.missing import NotProvided
from dagctl.sdk.operators.branch import BranchMixIn
from dagctl.sdk.operators.external import OtherInterpreterOperator
from dagctl.sdk.running.context import Context


class PythonVirtualenvOperator(OtherInterpreterOperator):
    """Each try builds the environment anew, unless `venv_cache_path` names a folder to keep it in."""

    template_fields: Sequence[str] = (
        *OtherInterpreterOperator.template_fields,
        "requirements",
        "index_urls",
        "venv_cache_path",
    )
    template_ext: Sequence[str] = (".txt",)

    def __init__(
        self,
        *,
        requirements: Iterable[str] | str | None = None,
        python_version: str | None = None,
        system_site_packages: bool = True,
        pip_install_options: Iterable[str] | None = None,
        index_urls: Iterable[str] | str | None = None,
        index_urls_from_connection_ids: Iterable[str] | str | None = None,
        venv_cache_path: str | os.PathLike[str] | None = None,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        self.requirements = [requirements] if isinstance(requirements, str) else list(requirements or ())
        self.python_version = python_version
        self.system_site_packages = system_site_packages
        self.pip_install_options = list(pip_install_options or ())
        self.index_urls = [index_urls] if isinstance(index_urls, str) else index_urls
        self.venv_cache_path = venv_cache_path
        if index_urls_from_connection_ids:
            raise NotProvided("index_urls_from_connection_ids")

    @contextmanager
    def interpreter(self) -> Iterator[str]:
        from tempfile import TemporaryDirectory

        if self.venv_cache_path:
            yield str(self._cached(Path(self.venv_cache_path).absolute()) / "bin" / "python")
            return
        with TemporaryDirectory(prefix="dagctl-venv-") as folder:
            self._build(Path(folder))
            yield os.path.join(folder, "bin", "python")

    def _cached(self, cache: Path) -> Path:
        import fcntl
        import hashlib

        recipe = (self._base_python(), self.requirements, self.system_site_packages, self._pip_options())
        folder = cache / f"venv-{hashlib.sha256(repr(recipe).encode()).hexdigest()[:12]}"
        cache.mkdir(parents=True, exist_ok=True)
        with folder.with_suffix(".lock").open("w") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            if not (folder / "complete").exists():
                self._build(folder)
                (folder / "complete").touch()
        return folder

    def _build(self, folder: Path) -> None:
        import site

        from dagctl.sdk.operators.process import run_process

        base = self._base_python()
        options = ["--system-site-packages"] if self.system_site_packages else []
        options += [] if self.requirements else ["--without-pip"]
        run_process([base, "-m", "venv", "--clear", *options, str(folder)]).check("Creating the environment")
        if self.system_site_packages and base == sys.executable:
            # If dagctl is in a virtual environment, that environment's packages count as the system's.
            for packages in folder.glob("lib/*/site-packages"):
                (packages / "dagctl-host.pth").write_text("\n".join(site.getsitepackages()))
        if self.requirements:
            listed = folder / "requirements.txt"
            listed.write_text("\n".join(self.requirements))
            install = [str(folder / "bin" / "python"), "-m", "pip", "install", *self._pip_options()]
            run_process([*install, "-r", str(listed)], cwd=os.getcwd()).check("Installing the requirements")

    def _base_python(self) -> str:
        wanted = str(self.python_version or "")
        if not wanted or f"{sys.version.split()[0]}.".startswith(f"{wanted}."):
            return sys.executable
        found = shutil.which(f"python{wanted}")
        if found is None:
            raise AirflowException(f"python_version is {wanted}, but there is no python{wanted} on PATH")
        return found

    def _pip_options(self) -> list[str]:
        options = ["--disable-pip-version-check", *self.pip_install_options]
        if self.index_urls is None:
            return options
        indexes = [
            f"--extra-index-url={url}" if position else f"--index-url={url}"
            for position, url in enumerate(self.index_urls)
        ]
        return options + (indexes or ["--no-index"])


class BranchPythonVirtualenvOperator(PythonVirtualenvOperator, BranchMixIn):
    def execute(self, context: Context) -> Any:
        return self.do_branch(context, super().execute(context))
