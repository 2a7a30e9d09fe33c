"""The old arguments and methods of the SSH and SFTP providers."""

from functools import wraps
from importlib import import_module
from typing import Any

from dagctl.runtimes.airflow.legacy.arguments import accept
from dagctl.sdk.authoring.old_arguments import Arguments, Kept, Renamed, Rewritten


def _ssh_hook(module: Any) -> None:
    def create_tunnel(self: Any, local_port: int, remote_port: int, remote_host: str = "localhost") -> Any:
        return self.get_tunnel(remote_port, remote_host, local_port)

    accept(module.SSHHook, {"timeout": Rewritten(_timeout)})
    module.SSHHook.create_tunnel = create_tunnel


def _timeout(seconds: int, others: Arguments) -> Arguments:
    return {"conn_timeout": others.get("conn_timeout") or seconds}


def _sftp_hook(module: Any) -> None:
    # Today's hook takes ssh_hook and ignores it, so it would connect to the host of sftp_default.
    accept(module.SFTPHook, {"ssh_hook": Kept()})
    make = module.SFTPHook.__init__

    def init(self: Any, *args: Any, **kwargs: Any) -> None:
        ssh_hook = kwargs.get("ssh_hook")
        if ssh_hook is None:
            make(self, *args, **kwargs)
            return
        make(self, **{**kwargs, "ssh_conn_id": None, "remote_host": ssh_hook.remote_host})
        vars(self).update({name: value for name, value in vars(ssh_hook).items() if name != "client"})

    module.SFTPHook.__init__ = wraps(make)(init)


def _sftp_operator(module: Any) -> None:
    accept(module.SFTPOperator, {"ssh_hook": Renamed("sftp_hook", _as_sftp_hook)})


def _as_sftp_hook(ssh_hook: Any) -> Any:
    return import_module("airflow.providers.sftp.hooks.sftp").SFTPHook(ssh_hook=ssh_hook)


PATCHES = {
    "sftp.hooks.sftp": _sftp_hook,
    "sftp.operators.sftp": _sftp_operator,
    "ssh.hooks.ssh": _ssh_hook,
}
