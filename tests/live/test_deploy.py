"""The image works with the arguments, capabilities and volumes that the manifests, the chart and the unit give it."""

import contextlib
import http.client
import json
import os
import platform
import re
import shlex
import shutil
import subprocess
from pathlib import Path

import pytest

from live.children import TIMEOUT, Child, eventually
from live.containers import CGROUP_NAMESPACE, DEPLOY, LIMIT, container, load_yaml, neighbour, output
from live.harness import BUILD, LISTEN, LIVEBYTES, MIB, NEW_PID_NAMESPACE, ROOT, report_of, workload
from live.serving import Server, bytes_at, get

pytestmark = pytest.mark.host
LEAK = workload("resident", "drip", 512)
HAS_UPROBE_LINKS = tuple(map(int, re.findall(r"\d+", platform.release())[:2])) >= (6, 10)
HELM = shutil.which("helm", path=Path(os.environ.get("LIVEBYTES_TOOLS", ""), "helm/bin")) or shutil.which("helm")
needs_helm = pytest.mark.skipif(not HELM, reason="needs helm, which scripts/install-deps fetches with micromamba")

SECRETS = {"scrape": {"bearer": "sesame", "other": "not this one"}}
EVERY_OPTION = {
    "token": {"secretName": "scrape", "key": "bearer"},
    "captures": {"enabled": True, "maxDuration": "5s"},
    "dumps": {"enabled": True, "max": 3},
    "extraArgs": ["--max-blocks", 4000000],
    "podMonitor": {"enabled": True, "labels": {"release": "monitoring"}},
    "prometheusRule": {"enabled": True, "labels": {"release": "monitoring"}},
    "dashboard": {"enabled": True},
}


def manifest(name):
    """The pod's spec."""
    (document,) = load_yaml((DEPLOY / "kubernetes" / name).read_text())
    return document["spec"].get("template", document)["spec"]


def capabilities_of(pod):
    return pod["containers"][-1]["securityContext"]["capabilities"]["add"]


def helm_template(values, chart=DEPLOY / "helm"):
    command = [HELM, "template", "livebytes", chart, "--values", "-"]
    return subprocess.run(command, input=json.dumps(values), capture_output=True, text=True)


def render(values, chart=DEPLOY / "helm"):
    """The chart's objects, by kind."""
    done = helm_template(values, chart)
    assert done.returncode == 0, done.stderr
    return {document["kind"]: document for document in load_yaml(done.stdout)}


@pytest.fixture(params=[CGROUP_NAMESPACE, []], ids=["cgroup-namespace", "none"])
def isolation(request):
    """Kubernetes gives containers a cgroup namespace under cgroup v2 only."""
    return request.param


@pytest.fixture(scope="module")
def image(tool, tmp_path_factory):
    """The root and entry point of the shipped Containerfile, with the built program in place of its first stage."""
    folder = tmp_path_factory.mktemp("image")
    output(ROOT / "scripts/image-root", LIVEBYTES, folder / "stage/image")
    buildah = [tool("buildah"), "--root", folder / "images", "--runroot", folder / "run", "--storage-driver", "vfs"]
    stage = ["--build-arg", "BASE=scratch", "--build-context", f"build={folder / 'stage'}"]
    output(*buildah, "bud", "--pull-never", "--isolation", "chroot", *stage, "-t", "livebytes", DEPLOY)
    settings = json.loads(output(*buildah, "inspect", "--type", "image", "livebytes"))["OCIv1"]["config"]
    return output(*buildah, "mount", output(*buildah, "from", "--pull-never", "livebytes")), settings["Entrypoint"]


@pytest.fixture
def run_image(tool, image, tmp_path):
    """Runs the image on loopback and in a neighbour's pid namespace, which also stands in for a whole machine's."""
    root, entry_point = image

    @contextlib.contextmanager
    def run(arguments, capabilities, volumes, pid, isolation=CGROUP_NAMESPACE):
        process = {
            "args": [*entry_point, *arguments, *LISTEN],
            "user": {"uid": 0, "gid": 0},
            "capabilities": dict.fromkeys(["bounding", "effective", "permitted"], capabilities),
        }
        namespaces = [{"type": "pid", "path": f"/proc/{pid}/ns/pid"}, *isolation]
        with container(tool("runc"), root, tmp_path, process, namespaces, limit=LIMIT // 2, volumes=volumes) as started:
            yield Server(started[0]), started[2]

    return run


def make_volume(volume, folder):
    folder.mkdir()
    if secret := volume.get("secret"):
        # The kubelet's files are links, which it turns at an update.
        (folder / "..data").mkdir()
        for item in secret["items"]:
            (folder / "..data" / item["path"]).write_text(SECRETS[secret["secretName"]][item["key"]])
            (folder / item["path"]).symlink_to(f"..data/{item['path']}")
    return folder


@pytest.fixture
def run_pod(run_image, tmp_path):
    """Runs a pod's livebytes container. Each volume is the folder of its name in tmp_path."""

    @contextlib.contextmanager
    def run(pod, pid, isolation=CGROUP_NAMESPACE):
        spec = pod["containers"][-1]
        listen = spec["args"].index("--listen")
        arguments = spec["args"][:listen] + spec["args"][listen + 2 :]
        granted = [f"CAP_{name}" for name in capabilities_of(pod) + ([] if HAS_UPROBE_LINKS else ["SYS_ADMIN"])]
        folders = {volume["name"]: make_volume(volume, tmp_path / volume["name"]) for volume in pod["volumes"]}
        volumes = [
            (folders[mount["name"]], mount["mountPath"], "ro" if mount.get("readOnly") else "rw")
            for mount in spec["volumeMounts"]
        ]
        with run_image(arguments, granted, volumes, pid, isolation) as (server, _):
            yield server

    return run


def capture(server, query, token, folder):
    """The report of the recording that a capture answers with."""
    with contextlib.closing(http.client.HTTPConnection(server.address, timeout=TIMEOUT)) as connection:
        connection.request("POST", f"/capture/{query}", headers={"Authorization": f"Bearer {token}"})
        answer = connection.getresponse()
        body = answer.read()
    assert answer.status == 200, body
    (folder / "capture.db").write_bytes(body)
    return report_of(folder / "capture.db", folder)


def wait_for_crash_dump(folder):
    # The profile is written last.
    (profile,) = eventually(lambda: list(folder.glob("livebytes-dump-*-fatal_signal.pb.gz")), bool)
    return profile.with_name(profile.name.replace(".pb.gz", ".db"))


def crash_beside(pid):
    """Crashes a second process in a neighbour's pid namespace, whose first must outlive the tracer."""
    command = ["nsenter", "--pid", "--target", pid, "sh", "-c", "echo $$; read _; kill -SEGV $$"]
    return Child(command)


def test_the_image_as_a_sidecar_finds_its_neighbours_leak(tool, run_pod, tmp_path, isolation):
    with (
        neighbour(tool, tmp_path, isolation, LEAK) as (app, name, pid),
        run_pod(manifest("sidecar.yaml"), pid, isolation=isolation) as server,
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
def test_a_sidecar_names_the_line_behind_growth_outside_the_rss(name, part, where, tool, run_pod, tmp_path):
    pod = manifest("sidecar.yaml")
    if part == "kernel":
        pod["containers"][-1]["args"] += ["--view", "kernel"]
        capabilities_of(pod).append("SYSLOG")
    with (
        neighbour(tool, tmp_path, CGROUP_NAMESPACE, workload("shapes", name)) as (app, _, pid),
        run_pod(pod, pid) as server,
    ):
        app.send()
        snapshot = eventually(server.snapshot, lambda now: str(now["findings"]).count(f"{name} (shapes.cpp") == 2)
        metrics = server.metrics().text
    line, cgroup = sorted(snapshot["findings"], key=lambda finding: finding["kind"], reverse=True)
    assert [(found["kind"], found["part"]) for found in (line, cgroup)] == [("growth", part), ("cgroup_growth", part)]
    assert where in line["message"]
    # The limit alert makes one of a process's series and its cgroup's, so their other labels must agree.
    series = re.findall(r"^livebytes_(?:running|cgroup_limit_bytes){(.*)}", metrics, re.MULTILINE)
    places = [re.sub(r',?(pid|comm|rank)="[^"]*",?', "", labels) for labels in series]
    assert len(places) == 2 and places[0] == places[1] and "cgroup=" in places[0]
    assert all(part == "kernel" and "could not be hooked" in each["message"] for each in snapshot["warnings"])


@pytest.mark.parametrize("name", ["sidecar.yaml", "daemonset.yaml"])
def test_a_manifest_has_a_folder_for_dumps(name, tool, run_pod, tmp_path):
    pod = manifest(name)
    pod["containers"][-1]["args"] += ["--dump-dir", "/var/lib/livebytes"]
    with neighbour(tool, tmp_path, [], LEAK) as (*_, pid), run_pod(pod, pid) as server, crash_beside(pid) as shell:
        server.wait_for("livebytes_running", 1, pid=shell.stdout.expect(r"\d+")[0], comm="sh")
        shell.send()
        dump = wait_for_crash_dump(tmp_path / pod["volumes"][0]["name"])
    assert "fatal_signal" in [finding["kind"] for finding in report_of(dump, tmp_path).json["findings"]]


@pytest.mark.parametrize("name", ["sidecar.yaml", "daemonset.yaml"])
def test_a_process_whose_first_thread_ended_is_probed_or_names_the_capability(name, tool, run_pod, tmp_path):
    def outcome(snapshot):
        return bytes_at(snapshot["stacks"], "keep_mib", "heap"), "CAP_SYS_ADMIN" in json.dumps(snapshot["processes"])

    # For libgcc_s, which pthread_exit loads.
    output(ROOT / "scripts/image-root", LIVEBYTES, tmp_path / "app")
    with neighbour(tool, tmp_path, [], workload("processes", "leader_exits")) as (app, _, pid):
        app.run_to("alone")
        with run_pod(manifest(name), pid) as server:
            app.run_to("done")
            found = eventually(lambda: outcome(server.snapshot()), any)
    # Only patched kernels ask for the capability.
    assert found in ([(2 * MIB, False)] if name == "daemonset.yaml" else [(2 * MIB, False), (0, True)])


@needs_helm
class TestTheChart:
    def test_passes_lint_and_has_the_programs_version(self):
        output(HELM, "lint", "--strict", DEPLOY / "helm")
        (chart,) = load_yaml((DEPLOY / "helm/Chart.yaml").read_text())
        assert output(LIVEBYTES, "--version") == f"livebytes {chart['appVersion']}"

    def test_is_the_plain_daemonset_by_default(self):
        (daemonset,) = render({}).values()
        (plain,) = load_yaml((DEPLOY / "kubernetes/daemonset.yaml").read_text())
        pod, plain_pod = daemonset["spec"]["template"], plain["spec"]["template"]
        assert pod["spec"] == plain_pod["spec"]
        assert pod["metadata"]["annotations"] == plain_pod["metadata"]["annotations"]

    def test_holds_the_rules_and_the_dashboard_once_installed_and_packaged(self, tmp_path):
        output("cmake", "--install", BUILD, "--prefix", tmp_path)
        installed = tmp_path / "share/doc/livebytes/deploy"
        output(HELM, "package", installed / "helm", "--destination", tmp_path)
        objects = render(EVERY_OPTION, *tmp_path.glob("*.tgz"))
        assert [objects["PrometheusRule"]["spec"]] == load_yaml((DEPLOY / "alerts.yaml").read_text())
        assert objects["PrometheusRule"]["metadata"]["labels"]["release"] == "monitoring"
        assert objects["ConfigMap"]["data"] == {"livebytes.json": (DEPLOY / "dashboard.json").read_text()}

    @pytest.mark.parametrize(
        ("values", "cause"),
        [
            ({"captures": {"enabled": True}}, "needs token.secretName"),
            ({"token": {"secret": "scrape"}}, "secret"),
            ({"hostPath": "dumps"}, "hostPath"),
        ],
    )
    def test_refuses_bad_values(self, values, cause):
        done = helm_template(values)
        assert done.returncode != 0 and cause in done.stderr

    def test_mounts_extra_volumes_beside_its_own(self):
        volume, mount = {"name": "store", "secret": {"secretName": "store"}}, {"name": "store", "mountPath": "/store"}
        pod = render({"extraVolumes": [volume], "extraVolumeMounts": [mount]})["DaemonSet"]["spec"]["template"]["spec"]
        assert pod["volumes"] == [volume, {"name": "state", "emptyDir": {}}]
        assert pod["containers"][0]["volumeMounts"] == [mount, {"name": "state", "mountPath": "/var/lib/livebytes"}]

    def test_serves_its_pod_monitor_and_makes_captures_and_dumps(self, tool, run_pod, tmp_path):
        objects = render(EVERY_OPTION)
        pod, monitor = objects["DaemonSet"]["spec"]["template"], objects["PodMonitor"]["spec"]
        (endpoint,), (spec,) = monitor["podMetricsEndpoints"], pod["spec"]["containers"]
        assert monitor["selector"]["matchLabels"].items() <= pod["metadata"]["labels"].items()
        assert spec["ports"] == [{"name": endpoint["port"], "containerPort": 9851}]
        assert not pod["metadata"]["annotations"]
        credentials = endpoint["authorization"]["credentials"]
        token = SECRETS[credentials["name"]][credentials["key"]]

        with neighbour(tool, tmp_path, [], LEAK) as (app, _, pid), run_pod(pod["spec"], pid) as server:
            app.send()
            eventually(lambda: get(server.url + spec["readinessProbe"]["httpGet"]["path"])[0], (200).__eq__)
            assert get(server.url + spec["livenessProbe"]["httpGet"]["path"])[0] == 200
            assert [get(f"{server.url}/metrics", given)[0] for given in (None, token)] == [401, 200]
            assert capture(server, "trace?pid=1&duration=1s&sample=512KiB", token, tmp_path).live("leak_block")[0] > 0
            assert capture(server, "inspect?pid=1", token, tmp_path).stacks(view="objects")
            with crash_beside(pid) as shell:
                series = f'pid="{shell.stdout.expect(r"[0-9]+")[0]}",comm="sh"'.encode()
                eventually(lambda: get(f"{server.url}/metrics", token)[1], lambda body: series in body)
                shell.send()
                assert wait_for_crash_dump(tmp_path / "state").exists()


def test_the_example_config_is_accepted():
    command = [*NEW_PID_NAMESPACE, LIVEBYTES, "serve", "--config", DEPLOY / "serve.conf", *LISTEN]
    with Child(command) as child:
        assert Server(child).read("/readyz") == b"ok\n"


def test_the_units_commands_work_with_the_configs_options_turned_on(tool, run_image, tmp_path):
    """The image's read-only root stands in for ProtectSystem."""
    unit = dict(re.findall(r"^(\w+)=(.*)", (DEPLOY / "livebytes.service").read_text(), re.MULTILINE))
    settings, state = tmp_path / "etc", tmp_path / "state"
    settings.mkdir()
    state.mkdir(int(unit["StateDirectoryMode"], 8))
    # All but those that need a certificate or a store.
    config = re.sub(r"^# (?!tls-|push-)([\w-]+ = )", r"\1", (DEPLOY / "serve.conf").read_text(), flags=re.MULTILINE)
    (settings / "serve.conf").write_text(config)
    (settings / "token").write_text("first")
    volumes = [(settings, "/etc/livebytes", "ro"), (state, f"/var/lib/{unit['StateDirectory']}", "rw")]
    start = shlex.split(unit["ExecStart"])[1:], unit["CapabilityBoundingSet"].split(), volumes

    with neighbour(tool, tmp_path, [], LEAK) as (*_, pid):
        with run_image(*start, pid) as (server, main_pid):
            eventually(lambda: get(f"{server.url}/metrics", "first")[0], (200).__eq__)
            (settings / "token").write_text("second")
            output(*shlex.split(unit["ExecReload"].replace("${MAINPID}", str(main_pid))))
            eventually(lambda: get(f"{server.url}/metrics", "second")[0], (200).__eq__)
        # As after a failure.
        with run_image(*start, pid):
            eventually(lambda: list(state.glob("serve*.db")), lambda recordings: len(recordings) == 2)
