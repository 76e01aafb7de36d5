"""`forks.py [freeze]`: a child that never reads its parent's objects, though the collector does."""

import gc
import os
import sys

table = [{"key": [number]} for number in range(200_000)]
if "freeze" in sys.argv:
    gc.freeze()
if os.fork() == 0:
    own = [[] for _ in range(400_000)]
    os._exit(0)
os.wait()
