"""`train.py [WORKERS]` is a training loop that keeps a tensor each step. Each line of input names what to do next."""

import sys
import tempfile
import time

import torch

torch.set_num_threads(1)
model = torch.nn.Sequential(torch.nn.Linear(256, 512), torch.nn.ReLU(), torch.nn.Linear(512, 512))
optimizer = torch.optim.SGD(model.parameters(), lr=0.01)
kept = []


class Batches(torch.utils.data.Dataset):
    def __len__(self):
        return 1 << 20

    def __getitem__(self, index):
        batch = torch.ones(64, 256)
        if torch.utils.data.get_worker_info():
            kept.append(batch.clone())  # line: worker
        return batch


def train(steps):
    global batches
    batches = batches or iter(torch.utils.data.DataLoader(Batches(), batch_size=None, num_workers=workers))
    start = time.process_time()
    for _ in range(int(steps)):
        output = model(next(batches))
        optimizer.zero_grad()
        output.square().mean().backward()
        optimizer.step()
        kept.append(output.detach().clone())  # line: leak
    return time.process_time() - start


class Names(torch.utils.data.Dataset):
    def __len__(self):
        return 2

    def __getitem__(self, index):
        total = 0
        for name in kept:  # line: read
            total += len(name)
        return total


def make_names():
    kept.extend(f"image-{number:012}.jpg" for number in range(1_000_000))


def read_names():
    return sum(torch.utils.data.DataLoader(Names(), batch_size=None, num_workers=2))


def train_under_memray(steps):
    try:
        import memray
    except ImportError:
        return None
    with tempfile.TemporaryDirectory() as folder, memray.Tracker(f"{folder}/out", native_traces=True):
        return train(steps)


def exhaust():
    try:
        torch.empty(1 << 50)
    except RuntimeError:
        return "caught"
    return "granted"


batches = None
workers = int(sys.argv[1]) if sys.argv[1:] else 0
print("ready", flush=True)
for line in sys.stdin:
    name, *arguments = line.split()
    print("result", globals()[name](*arguments), flush=True)
