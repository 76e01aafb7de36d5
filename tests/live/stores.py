"""Stand-ins for Pyroscope and Parca, which no package provides. Their rules and limits are the stores' defaults."""

import base64
import json
import re
import struct
import threading
import time
import urllib.parse
from collections import namedtuple
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from live.pprof import Profile, message

HEAP_TYPES = [
    ("alloc_objects", "count"),
    ("alloc_space", "bytes"),
    ("inuse_objects", "count"),
    ("inuse_space", "bytes"),
]
LABEL_NAME = re.compile(r"[a-zA-Z_]\w*", re.ASCII)
Push = namedtuple("Push", "labels profile")


def check_for_parca(profile):
    """Its ValidatePprofProfile. Decoding has already followed every reference to a location, function or string."""
    for table in (profile.mappings, profile.locations, profile.functions):
        assert [entry[1][0] for entry in table] == list(range(1, len(table) + 1)), "ids are not sequential"
    assert all(sum(place[2]) <= len(profile.mappings) for place in profile.locations), "invalid mapping id"
    assert all("" not in sample.labels for sample in profile.samples), "a label has no key"
    assert not profile.fields[10], "with a duration it would be taken for a change"


def check_for_pyroscope(profile, labels):
    """Its ValidateProfile and ValidateLabels. A sample's string labels join those of its series."""
    assert -600 < time.time() - profile.fields[9][0] / 1e9 < 3600, "outside of the ingestion window"
    assert profile.size <= 4 << 20 and len(profile.samples) <= 16_000, "too large"
    assert profile.types == HEAP_TYPES and profile.value_type(profile.fields[11][0]) == ("space", "bytes")
    assert labels.get("service_name") and LABEL_NAME.fullmatch(labels["__name__"]), "no name"
    for sample in profile.samples:
        joined = {name: value for name, value in sample.labels.items() if isinstance(value, str)} | labels
        assert len(joined) <= 30, "too many labels"
        assert all(LABEL_NAME.fullmatch(name) and len(value.encode()) <= 2048 for name, value in joined.items())
        assert len(sample.addresses) <= 1000, "it would lose frames"
        assert all(value < 1 << 63 for value in sample.values.values()), "a negative sample would be dropped"


def check_for_alloy(*scrapes):
    """Its fastdelta knows a sample by its addresses and labels, and subtracts the totals of the scrape before."""
    stacks, before = {}, {}
    for profile in scrapes:
        totals = {}
        for sample in profile.samples:
            key = (sample.addresses, *sorted(sample.labels.items()))
            assert stacks.setdefault(key, sample.stack) == sample.stack, "two stacks would be merged"
            totals[key] = totals.get(key, 0) + sample.values["alloc_space"]
        assert all(total >= before.get(key, 0) for key, total in totals.items()), "a change would be negative"
        before |= totals


def read_series(series, labels):
    pairs = [(text_of(label[1]), text_of(label[2])) for label in map(message, labels)]
    assert len(dict(pairs)) == len(pairs), "duplicate label name"
    assert all(LABEL_NAME.fullmatch(name) for name, _ in pairs) and dict(pairs).get("__name__"), "invalid labels"
    return [Push(dict(pairs), Profile(message(sample)[1][0])) for sample in series[2]]


def text_of(parts):
    return b"".join(parts).decode()


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"

    def do_POST(self):
        body = self.rfile.read(int(self.headers["Content-Length"]))
        self.server.requests.append(self.headers)
        answer = self.server.answer(self.path, self.headers, body)
        if answer is None:
            self.server.closing.wait()
            self.close_connection = True
            return
        status, headers, content = answer
        self.send_response(status)
        for name, value in {**headers, "Content-Length": len(content)}.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(content)

    def log_message(self, *_):
        pass


class Store(ThreadingHTTPServer):
    """Listens on loopback. While `trouble` is set, it is called for the answer; None stands for none at all."""

    def __init__(self, tls=None, authorization=None, prefix=""):
        super().__init__(("127.0.0.1", 0), Handler)
        if tls:
            self.socket = tls.wrap_socket(self.socket, server_side=True)
        self.url = f"{'https' if tls else 'http'}://127.0.0.1:{self.server_port}{prefix}"
        self.authorization, self.prefix = authorization, prefix
        self.pushes, self.requests, self.broken_rules = [], [], []
        self.trouble = None
        self.closing = threading.Event()
        threading.Thread(target=self.serve_forever, args=(0.02,), daemon=True).start()

    def __exit__(self, *details):
        self.closing.set()
        self.shutdown()
        super().__exit__(*details)
        assert not self.broken_rules

    def answer(self, path, headers, body):
        if trouble := self.trouble:
            return trouble()
        if headers["Authorization"] != self.authorization:
            # As a careless proxy would.
            return 401, {"Content-Type": "text/plain"}, f"refused {headers['Authorization']}".encode()
        if path != self.prefix + self.ROUTE:
            return self.UNKNOWN_PATH
        try:
            assert headers["Content-Type"] == self.CONTENT_TYPE, "unsupported media type"
            pushes = self.read(body)
            assert len({frozenset(push.labels.items()) for push in pushes}) == len(pushes), "a series comes twice"
        except (AssertionError, LookupError, ValueError) as error:
            self.broken_rules.append(error)
            return self.refusal(str(error))
        self.pushes += pushes
        return self.SUCCESS

    def of(self, pid):
        return [push for push in self.pushes if push.labels["pid"] == str(pid)]


class Pyroscope(Store):
    """push.v1.PusherService, by the Connect protocol."""

    ROUTE = "/push.v1.PusherService/Push"
    CONTENT_TYPE = "application/proto"
    SUCCESS = (200, {"Content-Type": CONTENT_TYPE}, b"")
    UNKNOWN_PATH = (404, {"Content-Type": "text/plain"}, b"404 page not found\n")

    def read(self, body):
        pushes = [push for series in map(message, message(body)[1]) for push in read_series(series, series[1])]
        for labels, profile in pushes:
            check_for_pyroscope(profile, labels)
        sizes = [profile.size + sum(len(name + value) for name, value in labels.items()) for labels, profile in pushes]
        assert sum(sizes) <= 2 << 20, "push rate limit exceeded"
        return pushes

    @staticmethod
    def refusal(text, status=400, code="invalid_argument"):
        return status, {"Content-Type": "application/json"}, json.dumps({"code": code, "message": text}).encode()


class Parca(Store):
    """parca.profilestore.v1alpha1.ProfileStoreService, by gRPC-Web."""

    ROUTE = "/parca.profilestore.v1alpha1.ProfileStoreService/WriteRaw"
    CONTENT_TYPE = "application/grpc-web+proto"
    SUCCESS = (200, {"Content-Type": CONTENT_TYPE}, bytes(5) + struct.pack(">BI", 0x80, 16) + b"grpc-status: 0\r\n")
    UNKNOWN_PATH = (200, {"Content-Type": "text/html"}, b"<!doctype html>")

    def read(self, body):
        assert struct.unpack_from(">BI", body) == (0, len(body) - 5) and len(body) <= 32 << 20, "bad frame"
        all_series = map(message, message(body[5:])[2])
        pushes = [push for series in all_series for push in read_series(series, message(series[1][0])[1])]
        for push in pushes:
            check_for_parca(push.profile)
        return pushes

    @classmethod
    def refusal(cls, text):
        return 200, {"Content-Type": cls.CONTENT_TYPE, "Grpc-Status": 3, "Grpc-Message": urllib.parse.quote(text)}, b""


def basic(user, password):
    return "Basic " + base64.b64encode(f"{user}:{password}".encode()).decode()
