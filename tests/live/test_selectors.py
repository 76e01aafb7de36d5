"""Selectors take the processes that match, now and later, in cgroups, pid namespaces and containers."""

import contextlib
import json
import os
import re
import secrets
import shutil
import signal
import subprocess
import uuid
from pathlib import Path

import pytest

from live.harness import LISTEN, MIB, NEW_PID_NAMESPACE, Target, Tracer, workload

LEAK = workload("processes", "leak", 5)


def kept_by_pid(report):
    return {stack["pid"]: stack["live_bytes"] / MIB for stack in report.stacks("keep_mib")}


def only_child(pid):
    (child,) = [
        int(status.parent.name) for status in Path("/proc").glob("[0-9]*/status") if f"PPid:\t{pid}\n" in read(status)
    ]
    return child


def read(path):
    """Empty if the process has ended."""
    with contextlib.suppress(OSError):
        return path.read_text(errors="replace")
    return ""


def trace_earlier_and_later(flags, command, env=None):
    """Checks that a selector takes a process that was running and one that starts later, and no bystander."""
    with Target(command, env) as earlier, Target(LEAK) as bystander, Tracer(*flags, *LISTEN) as tracer:
        tracer.wait_for_probes()
        with Target(command, env) as later:
            tracer.wait_for_heap(pid=later.pid, comm=Path(command[-3]).name)
            tracer.wait_for_a_later_snapshot()
            for target in (earlier, bystander, later):
                target.run_to("done")
            report = tracer.stop()
    assert kept_by_pid(report) == {earlier.pid: 5, later.pid: 5}
    first, second = report.process_with(earlier.pid), report.process_with(later.pid)
    assert first["seen_since_seconds"] < second["seen_since_seconds"]
    return second


def test_comm_takes_processes_by_name(tmp_path):
    program = tmp_path / f"lb{secrets.token_hex(6)}"
    program.symlink_to(LEAK[0])
    process = trace_earlier_and_later(["--comm", program.name], [program, *LEAK[1:]], {"RANK": "3"})
    assert (process["comm"], process["rank"]) == (program.name, 3)


def own_cgroups():
    """This process's folder in the version 2 hierarchy and in version 1's `pids`, where they are mounted."""
    paths = dict(line.split(":", 2)[1:] for line in Path("/proc/self/cgroup").read_text().splitlines())
    folders = {}
    for _, place, kind, options, *_ in map(str.split, Path("/proc/mounts").read_text().splitlines()):
        if kind == "cgroup2":
            folders["v2"] = Path(place + paths[""])
        elif kind == "cgroup" and "pids" in options.split(","):
            folders["v1"] = Path(place + paths["pids"])
    return folders


@pytest.mark.parametrize("selector", ["--cgroup", "--container"])
@pytest.mark.parametrize("version", own_cgroups())
def test_a_cgroup_selects_its_processes_and_names_their_container_and_pod(version, selector):
    uid, container = str(uuid.uuid4()), secrets.token_hex(32)
    pod = own_cgroups()[version] / f"livebytes-test-pod{uid.replace('-', '_')}.slice"
    scope = pod / f"cri-containerd-{container}.scope"
    with contextlib.ExitStack() as cleanup:
        for folder in (pod, scope):
            folder.mkdir()
            cleanup.callback(folder.rmdir)
        command = ["sh", "-c", 'echo $$ >"$0/cgroup.procs" && exec "$@"', scope, *LEAK]
        process = trace_earlier_and_later([selector, pod if selector == "--cgroup" else container[:12]], command)
    assert (process["container"], process["pod_uid"]) == (container, uid)


def stop_sidecar(tracer):
    """nsenter passes no signal on."""
    os.kill(only_child(tracer.pid), signal.SIGINT)
    return tracer.report()


def test_all_takes_every_process_of_its_pid_namespace_and_no_other():
    with Target([*NEW_PID_NAMESPACE, *LEAK]) as first, Target(LEAK) as outsider:
        enter = ["nsenter", "--target", only_child(first.pid), "--pid", "--mount"]
        with Tracer("--all", *LISTEN, prefix=enter) as tracer:
            tracer.wait_for_probes()
            with Target([*enter, *workload("static", "leak", 2)]) as later:
                tracer.wait_for_heap(comm="static")
                # Its new name can show a moment before its exec does.
                tracer.wait_for_a_later_snapshot()
                for target in (first, outsider, later):
                    target.run_to("done")
                kept = kept_by_pid(stop_sidecar(tracer))
    assert kept.pop(1) == 5
    assert list(kept.values()) == [2]


@pytest.fixture
def containers(tool, tmp_path):
    """Two containers on one image, by their ids, each with a workload as its pid 1."""
    image = tmp_path / "image"
    for library in re.findall(r"/\S+", subprocess.check_output([tool("ldd"), LEAK[0]], text=True)):
        copy = image / library.lstrip("/")
        copy.parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(library, copy)
    shutil.copy(LEAK[0], image / "app")
    runc = [tool("runc"), "--root", tmp_path / "state"]
    # The mounts end with their namespace.
    script = """cd "$0" && mount -t tmpfs tmpfs layer && mkdir layer/upper layer/work &&
        mount -t overlay overlay -o lowerdir=../image,upperdir=layer/upper,workdir=layer/work rootfs && exec "$@" """
    with contextlib.ExitStack() as cleanup:
        started = {}
        for name in (secrets.token_hex(32), secrets.token_hex(32)):
            bundle = tmp_path / name
            for folder in ("layer", "rootfs"):
                (bundle / folder).mkdir(parents=True)
            config = {
                "ociVersion": "1.0.2",
                "root": {"path": "rootfs"},
                "process": {"args": ["/app", "leak", "5"], "cwd": "/", "user": {"uid": 0, "gid": 0}},
                "mounts": [{"destination": "/proc", "type": "proc", "source": "proc"}],
                "linux": {"cgroupsPath": name, "namespaces": [{"type": "pid"}, {"type": "mount"}]},
            }
            (bundle / "config.json").write_text(json.dumps(config))
            cleanup.callback(subprocess.run, [*runc, "delete", "--force", name], check=False)
            command = ["unshare", "--mount", "sh", "-c", script, bundle, *runc, "run", name]
            started[name] = cleanup.enter_context(Target(command))
        yield started


@pytest.mark.host
@pytest.mark.parametrize("selector", ["--container", "--cgroup"])
def test_containers_on_one_image_are_kept_apart_from_the_host(selector, containers):
    pids = {name: only_child(runc.pid) for name, runc in containers.items()}

    def select(name):
        cgroup = re.search(rf":(/\S*{name})$", read(Path(f"/proc/{pids[name]}/cgroup")), re.MULTILINE)[1]
        return f"{selector}={name[:12] if selector == '--container' else cgroup}"

    with Tracer(*map(select, containers)) as tracer:
        tracer.wait_for_probes()
        for container in containers.values():
            container.run_to("done")
        report = tracer.stop()
    assert kept_by_pid(report) == dict.fromkeys(pids.values(), 5)
    assert {process["container"]: process["pid"] for process in report.json["processes"]} == pids


@pytest.mark.host
def test_a_sidecar_sees_local_pids_and_full_symbols(containers):
    name, runc = next(iter(containers.items()))
    sidecar = ["nsenter", "--target", only_child(runc.pid), "--pid", "unshare", "--mount-proc"]
    with Tracer("-p", 1, prefix=sidecar) as tracer:
        tracer.wait_for_probes()
        for container in containers.values():
            container.run_to("done")
        report = stop_sidecar(tracer)
    assert kept_by_pid(report) == {1: 5}
    assert report.process["container"] == name
    assert report.stack("keep_mib")["complete"] and report.stack("keep_mib")["frames"][0]["line"]
