"""The alert rules against written series, and with the dashboard against a real Prometheus."""

import contextlib
import json
import re
import signal
import sys
import urllib.parse
from pathlib import Path

import pytest

from live.cgroups import memory_cgroup
from live.children import Child, eventually
from live.containers import CGROUP_NAMESPACE, DEPLOY, LIMIT, neighbour, output
from live.harness import LISTEN, LIVEBYTES, MIB, Target, workload
from live.serving import Server, get, serve

pytestmark = pytest.mark.host
RULES = DEPLOY / "alerts.yaml"
CASES = Path(__file__).with_name("alert_cases.yaml")
# The labels that the Operator gives a target, which push those of livebytes aside.
OPERATORS_LABELS = {"namespace": "tracing", "pod": "livebytes-x7k2p", "container": "livebytes"}


def test_each_rule_fires_on_its_cases_and_not_on_their_look_alikes(tool):
    with Child([tool("promtool"), "test", "rules", CASES]) as promtool:
        assert promtool.finish() == 0, promtool.stdout.text() + promtool.stderr.text()
    assert set(re.findall(r"alert: (\w+)", RULES.read_text())) == set(
        re.findall(r"alertname: (\w+)", CASES.read_text())
    )


def shortened(text):
    """A minute becomes 150 ms."""
    return re.sub(r"\b(\d+)m\b", lambda minutes: f"{int(minutes[1]) * 150}ms", text)


@contextlib.contextmanager
def prometheus(program, folder, targets):
    """Scrapes each target twice, plainly and as the Operator would. Yields a function that asks its API."""
    (folder / "rules").write_text(shortened(RULES.read_text()))
    config = {
        "global": {"scrape_interval": "250ms", "evaluation_interval": "250ms"},
        "rule_files": ["rules"],
        "scrape_configs": [
            {"job_name": job, "static_configs": [{"targets": targets, "labels": labels}]}
            for job, labels in [("plain", {}), ("operator", OPERATORS_LABELS)]
        ],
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


def check_dashboard(ask):
    def expanded(query):
        return re.sub(r"\$(instance|cgroup|comm)", ".*", query).replace("$view", "inferred")

    dashboard = json.loads((DEPLOY / "dashboard.json").read_text())
    for variable in dashboard["templating"]["list"][1:]:
        series, label = re.fullmatch(r"label_values\((.*), (\w+)\)", expanded(variable["query"])).groups()
        assert ask(f"label/{label}/values", **{"match[]": series}), variable["name"]
    for panel in dashboard["panels"]:
        for target in panel.get("targets", []):
            query = expanded(target["expr"])
            _, found = eventually(lambda query=query: (query, ask("query", query=query)["result"]), all)
            assert set(re.findall(r"{{(\w+)}}", target.get("legendFormat", ""))) - {"site"} <= set(found[0]["metric"])


def test_prometheus_fires_for_each_sick_process_alone_and_answers_the_dashboard(tool, tmp_path):
    # It allocates too fast for continuous probes, and so gives the dashboard a window, but does not grow.
    level = "input('ready\\n'); import time\nkept = [bytes(600) for _ in range(50_000)]; time.sleep(600)"
    waits = "input('ready\\n'); "
    commands = {
        "shared": (LIMIT, workload("shapes", "tmpfs_file")),
        "kernel": (LIMIT, workload("shapes", "unread_sockets")),
        "cache": (256 * MIB, workload("shapes", "log_file")),
        "level": (LIMIT, [sys.executable, "-c", level]),
        "oom": (32 * MIB, [sys.executable, "-c", waits + "b'x' * (64 << 20)"]),
        "stopped": (LIMIT, [sys.executable, "-c", waits + f"import os; os.kill(os.getpid(), {signal.SIGTERM:d})"]),
        "misuse": (LIMIT, workload("misuse", "double_free")),
    }
    with contextlib.ExitStack() as stack:
        leak = workload("resident", "drip", 512)
        app, container, pid = stack.enter_context(neighbour(tool, tmp_path, CGROUP_NAMESPACE, leak))
        names, targets = {container: "leak"}, {}
        for name, (limit, command) in commands.items():
            cgroup = stack.enter_context(memory_cgroup(limit))
            targets[name] = stack.enter_context(Target([*cgroup.enter, *command]))
            names[cgroup.folder.name] = name
        folders = {name: folder for folder, name in names.items()}
        misuse = targets.pop("misuse")
        server = stack.enter_context(serve("-p", ",".join([str(pid), *(str(each.pid) for each in targets.values())])))
        # A trace ends with its last target.
        idle = stack.enter_context(Target(workload("accounting", "large")))
        checked = [LIVEBYTES, "trace", "--check", "-p", f"{misuse.pid},{idle.pid}", *LISTEN]
        checker = Server(stack.enter_context(Child(checked)))
        ask = stack.enter_context(prometheus(tool("prometheus"), tmp_path, [server.address, checker.address]))
        eventually(lambda: ask("query", query="livebytes_warnings")["result"], lambda series: len(series) == 4)
        for target in (app, misuse, *targets.values()):
            target.send()

        fired = {}

        def still_missing():
            for alert in ask("alerts")["alerts"]:
                labels = alert["labels"]
                name = names.get(labels.get("cgroup", "").rpartition("/")[2])
                if alert["state"] == "firing":
                    fired[labels["job"], labels["alertname"].removeprefix("Livebytes"), name] = alert
            return expected - set(fired)

        sick = {
            "leak": ["SteadyGrowth", "MemoryLimitAhead"],
            "shared": ["CgroupGrowth", "MemoryLimitAhead"],
            "kernel": ["CgroupGrowth", "MemoryLimitAhead"],
            "oom": ["OomKill"],
            "misuse": ["HeapCorruption", "Crash"],
        }
        expected = {(job, alert, name) for job in ("plain", "operator") for name in sick for alert in sick[name]}
        eventually(still_missing, lambda missing: not missing)
        check_dashboard(ask)
        metrics = server.metrics()

    assert output(tool("promtool"), "check", "metrics", input=metrics.text) == ""
    (cached,) = re.findall(rf'cgroup_reclaimable_bytes{{.*/{folders["cache"]}"}} (.*)', metrics.text)
    assert float(cached) > 4 * MIB
    # The line that fills the tmpfs has a finding of its own.
    assert {key for key in fired if key[1:] != ("SteadyGrowth", "shared")} == expected
    assert "error expanding" not in json.dumps(list(fired.values()))
    growth, limit = fired["operator", "SteadyGrowth", "leak"], fired["operator", "MemoryLimitAhead", "shared"]
    assert growth["labels"]["exported_container"] == container and "leak_block" in growth["annotations"]["site"]
    assert limit["annotations"]["part"] == "shared" and "tmpfs_file" in limit["annotations"]["site"]
    assert f"http://{server.address}/capture/trace?pid={targets['shared'].pid}&" in limit["annotations"]["next_step"]
