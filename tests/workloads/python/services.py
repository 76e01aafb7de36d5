"""`services.py KIND` works, leaking a little, for the seconds on each line of input, and prints rounds a CPU second."""

import json
import sqlite3
import sys
import time

kept = []


def sqlite():
    database = sqlite3.connect(":memory:")
    rows = "with recursive n(i) as (select 1 union all select i + 1 from n where i < 2000) select i, hex(i) from n"
    database.executescript("create table t(i, text); create index by_text on t(text)")
    # A database of its own, or it would take over the pages that the first has freed, and allocate nothing itself.
    log = sqlite3.connect(":memory:")
    log.execute("create table log(entry)")
    while True:
        database.executescript(f"insert into t {rows}; delete from t")
        log.execute("insert into log values (randomblob(4000))")  # line: sqlite
        yield


def service():
    request = json.dumps({"items": [{"id": number, "text": "x" * 700} for number in range(100)]})
    while True:
        for _ in range(5):
            reply = json.dumps(sorted(json.loads(request)["items"], key=lambda item: -item["id"]))
        kept.append(reply[:4000])  # line: service
        yield


def records():
    while True:
        rows = [{"id": number, "name": f"row {number}", "score": number / 7} for number in range(500)]
        kept.append(max(rows, key=lambda row: row["score"]))
        yield


def pytorch():
    import torch

    torch.set_num_threads(1)
    model = torch.nn.Sequential(torch.nn.Linear(256, 512), torch.nn.ReLU(), torch.nn.Linear(512, 512))
    optimizer = torch.optim.SGD(model.parameters(), lr=0.01)
    while True:
        output = model(torch.ones(64, 256))
        optimizer.zero_grad()
        output.square().mean().backward()
        optimizer.step()
        kept.append(output[:16].detach().clone())  # line: pytorch
        yield


work = globals()[sys.argv[1]]()
next(work)
print("ready", flush=True)
for seconds in sys.stdin:
    end, start, rounds = time.monotonic() + float(seconds), time.process_time(), 0
    while time.monotonic() < end:
        next(work)
        rounds += 1
    print("rate", rounds / (time.process_time() - start), flush=True)
