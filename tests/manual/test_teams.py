"""The manual's recipes for several people, with the real sudo and a real SSH server on loopback."""

import getpass
import json
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from tests.project import ROOT, eventually
from tests.servers import free_port, is_listening

pytestmark = pytest.mark.integration


@pytest.fixture
def recipe(project):
    project.dag('with DAG("orders", schedule=None): task(print)()')
    (project.folder / ".venv").symlink_to(sys.prefix)
    section = (ROOT / "docs/unattended.md").read_text().partition("## Several people")[2]
    here = section.replace("/srv/pipelines", str(project.folder)).replace(
        "-u pipelines", f"-u {getpass.getuser()}"
    )
    return re.findall(r"```\w+\n(.*?)```", here, re.DOTALL)


def test_the_wrapper_records_who_called_it(project, recipe):
    subprocess.run(["/usr/sbin/visudo", "-cf", project.write("sudoers", recipe[0])], check=True)
    wrapper = project.write("wrapper", recipe[1])
    subprocess.run(["sh", wrapper, "trigger", "orders", "--note", "a late file"], cwd="/", check=True)
    event = project.json("events")["events"][0]
    assert (event["by"], event["note"]) == (getpass.getuser(), "a late file")


def test_a_key_can_only_trigger_its_dag(project, recipe):
    folder, port = project.folder, free_port()
    for name in ("host", "client"):
        subprocess.run(["ssh-keygen", "-qt", "ed25519", "-N", "", "-f", folder / name], check=True)
    project.write("keys", recipe[2].replace("ssh-ed25519 KEY", (folder / "client.pub").read_text()))
    os.makedirs("/run/sshd", exist_ok=True)
    options = f"ListenAddress=127.0.0.1:{port} HostKey={folder}/host StrictModes=no PidFile=none"
    options += f" AuthorizedKeysFile={folder}/keys"
    server = subprocess.Popen(
        [shutil.which("sshd", path="/usr/sbin"), "-Df", os.devnull, *(f"-o{one}" for one in options.split())]
    )
    try:
        eventually(lambda: is_listening(port))
        ssh = f"ssh -F none -p {port} -i {folder}/client -oStrictHostKeyChecking=no"
        ssh += f" -oUserKnownHostsFile={folder}/known 127.0.0.1"
        assert subprocess.run([*ssh.split(), '"; touch owned; "'], check=False).returncode == 2
        subprocess.run([*ssh.split(), json.dumps({"region": "north"})], check=True)
    finally:
        server.terminate()
        server.wait()
    assert project.json("events")["events"][0]["by"] == "shop"
    assert not Path(folder, "owned").exists()
