"""Makes a worker the user that its task's `run_as_user` names."""

import os
import pwd
from collections.abc import Callable


def become(user: str, before_switch: Callable[[], None]) -> str | None:
    """Returns why it cannot, in which case the task must not run."""
    try:
        account = pwd.getpwnam(user)
    except KeyError:
        return f"The task is to run as the user {user!r}, and this machine has no such user."
    if account.pw_uid == os.geteuid():
        return None
    try:
        if os.geteuid() == 0:
            before_switch()
        os.initgroups(user, account.pw_gid)
        os.setgid(account.pw_gid)
        os.setuid(account.pw_uid)
    except OSError as error:
        return (
            f"The task is to run as the user {user!r}, and dagctl cannot switch to that: {error.strerror}. "
            "Run dagctl as root or as that user, or remove run_as_user."
        )
    os.environ.update(HOME=account.pw_dir, USER=user, LOGNAME=user)
    if not os.access(os.__file__, os.R_OK):
        print(f"Warning: the user {user} cannot read {os.path.dirname(os.__file__)}, so imports may fail.")
    return None
