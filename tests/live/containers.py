"""Containers under runc, which stand in for a pod's."""

import contextlib
import json
import secrets
import subprocess

from live.children import Child, eventually
from live.harness import MIB, ROOT, Target

DEPLOY = ROOT / "deploy"
LIMIT = 2048 * MIB
CGROUP_NAMESPACE = [{"type": "cgroup"}]


def output(*command, **options):
    return subprocess.check_output([str(word) for word in command], text=True, **options).strip()


def load_yaml(text):
    """Every document."""
    import yaml  # The guests, which skip these tests, lack it.

    return [document for document in yaml.safe_load_all(text) if document]


@contextlib.contextmanager
def container(runc, root, folder, process, namespaces, kind=Child, limit=LIMIT, volumes=()):
    """Runs a container that has a memory limit and a read-only root. A volume is a folder, its place, and ro or rw."""
    name = secrets.token_hex(32)
    bundle = folder / name
    bundle.mkdir()
    mounts = {"/proc": "proc", "/sys": "sysfs", "/sys/fs/cgroup": "cgroup", "/dev": "tmpfs", "/dev/shm": "tmpfs"}
    config = {
        "ociVersion": "1.0.2",
        "root": {"path": str(root), "readonly": True},
        "process": {"cwd": "/", "noNewPrivileges": True, **process},
        "mounts": [
            {"destination": place, "type": system, "source": system, "options": ["ro"] if "sys" in place else []}
            for place, system in mounts.items()
        ]
        + [{"destination": place, "source": str(source), "options": ["bind", mode]} for source, place, mode in volumes],
        "linux": {
            "cgroupsPath": name,
            "resources": {"memory": {"limit": limit}},
            "namespaces": [{"type": "mount"}, *namespaces],
        },
    }
    (bundle / "config.json").write_text(json.dumps(config))
    command = [runc, "--root", bundle / "state"]
    with contextlib.ExitStack() as cleanup:
        cleanup.callback(subprocess.run, [*command, "delete", "--force", name], check=False)
        child = cleanup.enter_context(kind([*command, "run", "--bundle", bundle, "--pid-file", bundle / "pid", name]))
        pid_file = bundle / "pid"
        yield child, name, int(eventually(lambda: pid_file.exists() and pid_file.read_text(), bool))


def neighbour(tool, folder, isolation, command):
    """An unprivileged container that waits at its first step. It yields its runc, its id and its pid."""
    output(ROOT / "scripts/image-root", command[0], folder / "app")
    process = {
        "args": [f"/usr/bin/{command[0].name}", *map(str, command[1:])],
        "user": {"uid": 1000, "gid": 1000},
        "env": ["RANK=3", "FOLDER=/dev/shm"],
    }
    return container(tool("runc"), folder / "app", folder, process, [{"type": "pid"}, *isolation], Target)
