"""A FastAPI service that leaks through an lru_cache on a method, and through a list of log records."""

import functools
import logging
import time

from fastapi import FastAPI
from pydantic import BaseModel

app = FastAPI()
log = logging.getLogger("shop")
# From before the fork, so that the workers share its pages.
CATALOGUE = {number: {"title": f"product {number}", "price": number % 97 + 0.5} for number in range(100_000)}
RECENT = {}


class Order(BaseModel):
    id: int
    items: list[int]
    leaks: bool


class Audit(logging.Handler):
    def __init__(self):
        super().__init__()
        self.records = []

    def emit(self, record):
        self.records.append(record)


class Pricing:
    @functools.lru_cache(maxsize=None)  # noqa: B019, UP033
    def quote(self, items):
        return [f"{CATALOGUE[item]['title']} at {time.time()}".ljust(120) for item in items]  # line: quote


audit = Audit()
log.addHandler(audit)
log.setLevel(logging.INFO)
log.propagate = False


@app.post("/orders")
async def place(order: Order):
    lines = Pricing().quote(tuple(order.items))
    log.info("order %s has %s lines", order.id, len(lines))  # line: log
    RECENT[order.id % 500] = {"id": order.id, "first": lines[0].strip()}
    if not order.leaks:
        Pricing.quote.cache_clear()
        audit.records.clear()
    return {"id": order.id, "lines": [line.strip() for line in lines]}
