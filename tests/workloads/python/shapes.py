"""`shapes.py SHAPE` works until its input ends. It begins to leak at the first line of input, as shapes.cpp does."""

import asyncio
import atexit
import collections
import mmap
import random
import select
import sqlite3
import sys
import time

kept = []
leaking = False


def keep(item):
    if leaking:
        kept.append(item)


def buffers():
    while True:
        keep(bytearray(100_000))  # line: buffers
        yield


def slow_exit():
    atexit.register(time.sleep, 3)
    while True:
        keep(bytearray(100_000))  # line: slow_exit
        yield


def small_objects():
    while True:
        for _ in range(100):
            scratch = bytearray(1000)
        keep([{"id": "x" * 200 + str(number)} for number in range(100)])  # line: small_objects
        yield scratch


def many_objects():
    while True:
        keep([{"id": "x" * 200 + str(number)} for number in range(1000)])  # line: many_objects
        yield


def replay_buffer():
    import numpy as np

    rows = np.empty((20_000, 16_384))
    row = 0
    while True:
        rows[row] = row  # line: replay_buffer
        row = row + 1 if leaking or row < 10 else 0
        yield


def segments():
    while True:
        segment = mmap.mmap(-1, 128 << 10)  # line: segments
        segment.write(bytes(128 << 10))  # line: segment_pages
        keep(segment)
        yield


def database():
    connection = sqlite3.connect(":memory:")
    connection.execute("create table log(entry)")
    while True:
        connection.execute("insert into log select randomblob(20000) from (values (1), (2), (3))")  # line: database
        if not leaking:
            connection.execute("delete from log")
        yield


def unfinished_tasks():
    async def handle(reply):
        body = ["x" * 300 + str(number) for number in range(60)]  # line: unfinished_tasks
        await reply
        return body

    loop = asyncio.new_event_loop()
    while True:
        replies = [loop.create_future() for _ in range(10)]
        tasks = [loop.create_task(handle(reply)) for reply in replies]
        for reply in replies[5 if leaking else 0 :]:
            reply.set_result(None)
        keep(tasks[:5])
        loop.run_until_complete(tasks[-1])
        yield


def cycles():
    while True:
        for _ in range(100):
            node = [bytes(2000)]
            node.append(node)
        yield


def bounded_cache():
    cache = collections.OrderedDict()
    while True:
        for _ in range(20 if cache else 3000):
            cache[random.random()] = bytes(4000) + b"."
        while len(cache) > 3000:
            cache.popitem(last=False)
        yield


def model_and_optimizer():
    import torch

    torch.set_num_threads(1)
    model = torch.nn.Sequential(torch.nn.Linear(64, 512), torch.nn.ReLU(), torch.nn.Linear(512, 64))
    return torch, model, torch.optim.SGD(model.parameters(), lr=0.001)


def training():
    torch, model, optimizer = model_and_optimizer()
    while True:
        output = model(torch.ones(256, 64))
        optimizer.zero_grad()
        output.square().mean().backward()
        optimizer.step()
        keep(output.detach().clone())  # line: training
        yield


def summed_losses():
    torch, model, _ = model_and_optimizer()
    total = 0
    while True:
        loss = model(torch.ones(64, 64)).mean()  # line: summed_losses
        total = total + (loss if leaking else loss.item())
        yield


def retained_graph():
    torch, model, optimizer = model_and_optimizer()
    while True:
        optimizer.zero_grad()
        model(torch.ones(64, 64)).mean().backward()
        optimizer.step()
        score = model(torch.ones(64, 64)).square().mean()  # line: retained_graph
        keep(score)
        yield


def input_shapes():
    torch, _, _ = model_and_optimizer()
    layer = torch.nn.Conv2d(16, 16, 3)
    batch = torch.ones(2, 16, 48, 48)
    while True:
        height, width = (random.randrange(8, 48), random.randrange(8, 48)) if leaking else (32, 32)
        with torch.no_grad():
            layer(batch[:, :, :height, :width])  # line: input_shapes
        yield


work = globals()[sys.argv[1]]()
next(work)
print("ready", flush=True)
due = time.monotonic()
while True:
    due += 0.05
    if select.select([sys.stdin], [], [], max(0, due - time.monotonic()))[0]:
        if not sys.stdin.readline():
            break
        leaking = True
    next(work)
