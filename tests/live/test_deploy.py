"""What deploy/ ships works: the image as a sidecar, and the rules and dashboard against a real Prometheus."""

import contextlib
import json
import re
import secrets
import subprocess
import sys
import urllib.parse

import pytest

from live.children import Child, eventually
from live.harness import LISTEN, LIVEBYTES, MIB, NEW_PID_NAMESPACE, ROOT, Target, workload
from live.serving import Server, bytes_at, get, serve

pytestmark = pytest.mark.host
DEPLOY = ROOT / "deploy"
LEAK = workload("resident", "drip", 512)
LIMIT = 2048 * MIB


def output(*command, **options):
    return subprocess.check_output([str(word) for word in command], text=True, **options).strip()


def manifest(name):
    """The livebytes container of a manifest."""
    import yaml  # The guests, which skip these tests, lack it.

    spec = yaml.safe_load((DEPLOY / "kubernetes" / name).read_text())["spec"]
    return spec.get("template", {"spec": spec})["spec"]["containers"][-1]


@contextlib.contextmanager
def container(runc, root, process, namespaces, kind=Child, limit=LIMIT):
    """Runs a container that has a memory limit."""
    name = secrets.token_hex(32)
    bundle = root.parent / name
    bundle.mkdir()
    mounts = {"/proc": "proc", "/sys": "sysfs", "/sys/fs/cgroup": "cgroup", "/dev": "tmpfs", "/dev/shm": "tmpfs"}
    config = {
        "ociVersion": "1.0.2",
        "root": {"path": str(root), "readonly": True},
        "process": {"cwd": "/", "noNewPrivileges": True, **process},
        "mounts": [
            {"destination": place, "type": system, "source": system, "options": ["ro"] if "sys" in place else []}
            for place, system in mounts.items()
        ],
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
        yield child, name, bundle / "pid"


@pytest.fixture(params=[[{"type": "cgroup"}], []], ids=["cgroup-namespace", "none"])
def isolation(request):
    """Kubernetes gives containers a cgroup namespace under cgroup v2 only."""
    return request.param


@contextlib.contextmanager
def neighbour(tool, tmp_path, isolation, command):
    """An unprivileged container that is about to leak: its runc, its id and its pid."""
    output(ROOT / "scripts/image-root", command[0], tmp_path / "app")
    process = {
        "args": [f"/usr/bin/{command[0].name}", *map(str, command[1:])],
        "user": {"uid": 1000, "gid": 1000},
        "env": ["RANK=3", "FOLDER=/dev/shm"],
    }
    with container(tool("runc"), tmp_path / "app", process, [{"type": "pid"}, *isolation], Target) as (
        runc,
        name,
        pid_file,
    ):
        yield runc, name, int(eventually(lambda: pid_file.exists() and pid_file.read_text(), bool))


def build_image(buildah, folder):
    """The root and entry point of the shipped Containerfile, with the built program in place of its first stage."""
    output(ROOT / "scripts/image-root", LIVEBYTES, folder / "stage/image")
    buildah = [buildah, "--root", folder / "images", "--runroot", folder / "run", "--storage-driver", "vfs"]
    stage = ["--build-arg", "BASE=scratch", "--build-context", f"build={folder / 'stage'}"]
    output(*buildah, "bud", "--pull-never", "--isolation", "chroot", *stage, "-t", "livebytes", DEPLOY)
    settings = json.loads(output(*buildah, "inspect", "--type", "image", "livebytes"))["OCIv1"]["config"]
    root = folder / "image"
    root.symlink_to(output(*buildah, "mount", output(*buildah, "from", "--pull-never", "livebytes")))
    return root.resolve(), settings["Entrypoint"]


@contextlib.contextmanager
def sidecar_of(pid, tool, tmp_path, isolation, *flags):
    root, entry_point = build_image(tool("buildah"), tmp_path)
    sidecar = manifest("sidecar.yaml")
    capabilities = sidecar["securityContext"]["capabilities"]
    assert manifest("daemonset.yaml")["securityContext"]["capabilities"] == capabilities
    granted = [f"CAP_{capability}" for capability in capabilities["add"]]
    if tuple(map(int, re.findall(r"\d+", output("uname", "-r"))[:2])) < (6, 10):
        granted.append("CAP_SYS_ADMIN")
    if "kernel" in flags:
        granted.append("CAP_SYSLOG")
    process = {
        "args": [*entry_point, *sidecar["args"][: sidecar["args"].index("--listen")], *LISTEN, *flags],
        "user": {"uid": 0, "gid": 0},
        "capabilities": dict.fromkeys(["bounding", "effective", "permitted"], granted),
    }
    namespaces = [{"type": "pid", "path": f"/proc/{pid}/ns/pid"}, *isolation]
    with container(tool("runc"), root, process, namespaces, limit=LIMIT // 2) as (runc, *_):
        yield Server(runc)


def test_the_image_as_a_sidecar_finds_its_neighbours_leak(tool, tmp_path, isolation):
    with (
        neighbour(tool, tmp_path, isolation, LEAK) as (app, name, pid),
        sidecar_of(pid, tool, tmp_path, isolation) as server,
    ):
        app.send()
        labels = {"pid": 1, "container": name, "rank": 3}
        metrics = server.wait_for("livebytes_live_bytes", 8 * MIB, view="resident", **labels)
        snapshot = server.snapshot()
    assert metrics.values("livebytes_cgroup_memory_limit_bytes", **labels) == [LIMIT]
    (cgroup,) = snapshot["cgroups"]
    assert cgroup["path"].endswith(name) and cgroup["limit_bytes"] == LIMIT and cgroup["parts"]["anonymous"] > 4 * MIB
    assert bytes_at(snapshot["stacks"], "leak_block", "resident") > 4 * MIB
    assert bytes_at(snapshot["stacks"], "leak_block", "heap") > 4 * MIB
    assert [process["warnings"] for process in snapshot["processes"]] == [[]]


@pytest.mark.parametrize(
    ("name", "part", "where"), [("tmpfs_file", "shared", ", in /dev/shm/#"), ("unread_sockets", "kernel", "in pages")]
)
def test_a_sidecar_names_the_line_behind_growth_outside_the_rss(name, part, where, tool, tmp_path):
    isolation, flags = [{"type": "cgroup"}], ["--view", "kernel"] if part == "kernel" else []
    with (
        neighbour(tool, tmp_path, isolation, workload("shapes", name)) as (app, _, pid),
        sidecar_of(pid, tool, tmp_path, isolation, *flags) as server,
    ):
        app.send()
        snapshot = eventually(server.snapshot, lambda now: str(now["findings"]).count(f"{name} (shapes.cpp") == 2)
    line, cgroup = sorted(snapshot["findings"], key=lambda finding: finding["kind"], reverse=True)
    assert [(found["kind"], found["part"]) for found in (line, cgroup)] == [("growth", part), ("cgroup_growth", part)]
    assert where in line["message"]
    assert all(part == "kernel" and "could not be hooked" in each["message"] for each in snapshot["warnings"])


def shortened(text):
    """A minute becomes 150 ms."""
    return re.sub(r"\b(\d+)m\b", lambda minutes: f"{int(minutes[1]) * 150}ms", text)


@contextlib.contextmanager
def prometheus(program, folder, target):
    """Yields a function that asks its API."""
    (folder / "rules").write_text(shortened((DEPLOY / "alerts.yaml").read_text()))
    config = {
        "global": {"scrape_interval": "250ms", "evaluation_interval": "250ms"},
        "rule_files": ["rules"],
        "scrape_configs": [{"job_name": "livebytes", "static_configs": [{"targets": [target]}]}],
    }
    (folder / "config").write_text(json.dumps(config))
    flags = [f"--config.file={folder}/config", f"--storage.tsdb.path={folder}/data", "--web.listen-address=127.0.0.1:0"]
    with Child([program, *flags]) as child:
        address = child.stderr.expect(r'msg="Listening on" address=(\S+)')[1]
        child.stderr.expect("Server is ready")

        def ask(route, **parameters):
            status, body = get(f"http://{address}/api/v1/{route}?{urllib.parse.urlencode(parameters)}")
            assert status == 200, body
            return json.loads(body)["data"]

        yield ask


def test_prometheus_fires_on_a_leak_and_answers_the_dashboard(tool, tmp_path, isolation):
    output(tool("promtool"), "check", "rules", DEPLOY / "alerts.yaml")
    # It allocates too fast for continuous probes, and so gives the dashboard a window, but does not grow.
    script = "input('ready\\n'); import time\nkept = [bytes(600) for _ in range(50_000)]; time.sleep(600)"
    with (
        neighbour(tool, tmp_path, isolation, LEAK) as (app, _, pid),
        Target([sys.executable, "-c", script]) as level,
        serve("-p", f"{pid},{level.pid}") as server,
        prometheus(tool("prometheus"), tmp_path, server.address) as ask,
    ):
        level.send()
        app.send()

        def firing():
            return {
                (alert["labels"]["alertname"], alert["labels"].get("pid")): alert["annotations"]
                for alert in ask("alerts")["alerts"]
                if alert["state"] == "firing"
            }

        growth = ("LivebytesSteadyGrowth", str(pid))
        alerts = eventually(firing, lambda alerts: growth in alerts)
        assert set(alerts) == {growth, ("LivebytesMemoryLimitAhead", str(pid))}
        assert "leak_block" in alerts[growth]["site"]

        for panel in json.loads((DEPLOY / "dashboard.json").read_text())["panels"]:
            (target,) = panel["targets"]
            query = re.sub(r"\$(instance|comm)", ".*", target["expr"]).replace("$view", "inferred")
            assert ask("query", query=query)["result"], panel["title"]
        assert output(tool("promtool"), "check", "metrics", input=server.metrics().text) == ""


def test_the_example_config_is_accepted():
    command = [*NEW_PID_NAMESPACE, LIVEBYTES, "serve", "--config", DEPLOY / "serve.conf", *LISTEN]
    with Child(command) as child:
        assert Server(child).read("/readyz") == b"ok\n"
