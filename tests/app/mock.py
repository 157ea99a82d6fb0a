"""A strict stand-in for Pyroscope and for Datadog's agent, on a loopback port or a unix socket of its own.

With APP_GO set, Go's pprof must also read every profile, and find the same totals.
"""

import datetime
import email.parser
import gzip
import http.server
import json
import os
import re
import socket
import socketserver
import struct
import subprocess
import tempfile
import threading
import time
import urllib.parse
from collections import Counter, defaultdict
from types import SimpleNamespace

DATADOG_TYPES = {"cpu-samples", "cpu-time", "wall-samples", "wall-time", "alloc-samples", "alloc-space",
                 "inuse-objects", "inuse-space", "lock-acquire", "lock-acquire-wait"}


def varint(data, at):
    value = shift = 0
    while data[at] & 0x80:
        value, shift, at = value | (data[at] & 0x7f) << shift, shift + 7, at + 1
    return value | data[at] << shift, at + 1


def fields(data):
    found, at = defaultdict(list), 0
    while at < len(data):
        tag, at = varint(data, at)
        value, at = varint(data, at)
        assert tag & 7 in (0, 2)
        if tag & 7 == 2:
            value, at = data[at:at + value], at + value
        found[tag >> 3].append(value)
    return found


def packed(data):
    at = 0
    while at < len(data):
        value, at = varint(data, at)
        yield value


class Profile:
    def __init__(self, body):
        raw = gzip.decompress(body)
        top = fields(raw)
        strings = [text.decode() for text in top[6]]
        names = {each[1][0]: strings[each[2][0]] for each in map(fields, top[5])}
        places = {each[1][0]: [names[fields(line)[1][0]] for line in each[4]] for each in map(fields, top[4])}
        self.size, self.time_ns, self.time = len(raw), top[9][0], top[9][0] / 1e9
        self.types = [strings[each[1][0]] for each in map(fields, top[1])]
        self.period_type = strings[fields(top[11][0])[1][0]]
        self.samples = [SimpleNamespace(
            stack=[name for place in packed(each[1][0]) for name in places[place]],
            values=dict(zip(self.types, packed(each[2][0]), strict=True)),
            labels={strings[label[1][0]]: strings[label[2][0]] if label[2] else label[3][0]
                    for label in map(fields, each[3])}) for each in map(fields, top[2])]
        if os.environ.get("APP_GO"):
            self.compare_with_go(body)

    def total(self, kind, function=None, **labels):
        return sum(each.values.get(kind, 0) for each in self.samples
                   if function in (None, *each.stack) and labels.items() <= each.labels.items())

    def compare_with_go(self, body):
        with tempfile.NamedTemporaryFile() as file:
            file.write(body)
            file.flush()
            text = subprocess.run(["go", "tool", "pprof", "-raw", "-symbolize=none", file.name], check=True, text=True,
                                  env=os.environ | {"GOPROXY": "off", "GOTOOLCHAIN": "local"},
                                  stdout=subprocess.PIPE).stdout
        heading, _, rows = text.partition("\nSamples:\n")[2].partition("\nLocations")[0].partition("\n")
        types = [each.split("/")[0] for each in heading.split()]
        totals = Counter()
        for values in re.findall(r"^([ \d]+): [ \d]+$", rows, re.M):
            totals.update(dict(zip(types, map(int, values.split()))))
        assert [(kind, totals[kind]) for kind in types] == [(kind, self.total(kind)) for kind in self.types], text


def form_parts(headers, body):
    message = email.parser.BytesParser().parsebytes(f"Content-Type: {headers['Content-Type']}\r\n\r\n".encode() + body)
    assert message.get_content_type() == "multipart/form-data" and not message.defects
    parts = {part.get_param("name", header="Content-Disposition"): part for part in message.get_payload()}
    assert all(part.get_filename() for part in parts.values()), "a part without a filename counts as empty"
    return parts


def pyroscope_name_of(types, config):
    if "wall" in types:
        return "wall"
    for kind in types:
        shown = config.get(kind, {}).get("display-name", kind)
        for part, name in ("cpu", "process_cpu"), ("alloc_", "memory"), ("inuse_", "memory"), ("mutex_", "mutex"):
            if part in shown:
                return name
    return types[-1]


def read_pyroscope(url, headers, body):
    query = dict(urllib.parse.parse_qsl(url.query, strict_parsing=True, errors="strict"))
    service, labels = re.fullmatch(r"([A-Za-z0-9_./-]+)\{([^{}]*)\}", query["name"]).groups()
    tags = dict(label.split("=", 1) for label in labels.split(",") if labels)
    config = {}
    if query.get("format") != "pprof":
        parts = form_parts(headers, body)
        assert set(parts) == {"profile", "sample_type_config"}
        body, config = parts["profile"].get_payload(decode=True), json.loads(parts["sample_type_config"].get_payload())
    profile = Profile(body)
    assert query["spyName"] == "libprof" and len(query["from"]) == 19 and int(query["from"]) <= int(query["until"])
    assert time.time() - 3600 < profile.time < time.time() + 600
    assert profile.size <= 2_000_000 and len(profile.samples) <= 16000
    assert not any("-" in kind or ":" in kind for kind in [*profile.types, profile.period_type])
    for each in [tags, *(tags | sample.labels for sample in profile.samples)]:
        assert len(each) <= 30 and all(re.fullmatch(r"(?!__)[A-Za-z_][A-Za-z0-9_]*", key) for key in each)
        assert all(0 < len(value.encode()) <= 2048 for value in each.values())
    assert all(len(sample.stack) <= 1000 for sample in profile.samples)
    assert re.fullmatch(r"[\w!.*'()-]{0,150}", headers.get("X-Scope-OrgID", ""), re.A)
    name = pyroscope_name_of(profile.types, config)
    return SimpleNamespace(profile=profile, tags=tags | {"service": service}, name=name,
                           identity=(name, query["name"], profile.time_ns // 1_000_000))


def read_time(text):
    whole = re.fullmatch(r"([\d-]{10}T[\d:]{8})(\.\d{1,9})?Z", text)
    return datetime.datetime.fromisoformat(whole[1] + "+00:00").timestamp() + float(whole[2] or 0)


def read_datadog(url, headers, body):
    parts = form_parts(headers, body)
    assert not url.query and headers["DD-EVP-ORIGIN"] and headers["DD-EVP-ORIGIN-VERSION"]
    assert headers["DD-API-KEY"] or url.path != "/api/v2/profile"
    assert url.path == "/api/v2/profile" or not headers["Host"].startswith("intake.profile.")
    container, entity = headers["Datadog-Container-ID"], headers["Datadog-Entity-ID"]
    assert entity == f"ci-{container}" if container else re.fullmatch(r"(in-\d+)?", entity or "")
    assert {name: part.get_filename() for name, part in parts.items()} == {"event": "event.json",
                                                                           "profile.pprof": "profile.pprof"}
    assert parts["event"].get_content_type() == "application/json"
    event = json.loads(parts["event"].get_payload(decode=True).decode())
    assert (event["version"], event["family"], event["attachments"]) == ("4", "native", ["profile.pprof"])
    assert 0 < read_time(event["start"]) <= read_time(event["end"]) < time.time() + 1
    listed = event["tags_profiler"].split(",")
    assert all(re.match("[A-Za-z]", tag) and len(tag.encode()) <= 200 and tag[-1] != ":" for tag in listed), listed
    tags = dict(tag.partition(":")[::2] for tag in listed)
    assert tags["language"] == "native" and {"service", "host", "profiler_version", "profile_seq"} <= set(tags)
    assert re.fullmatch(r"\w{8}-\w{4}-4\w{3}-[89ab]\w{3}-\w{12}", tags["runtime-id"])
    profile = Profile(parts["profile.pprof"].get_payload(decode=True))
    assert set(profile.types) <= DATADOG_TYPES
    # Only the labels that it names can be filtered by.
    named, own = event["custom_attributes"], {"thread_name", "thread id", "state"}
    keys = {key for sample in profile.samples for key in sample.labels} - own
    assert len(set(named)) == len(named) <= 10 and (keys <= set(named) or len(named) == 10), (keys, named)
    return SimpleNamespace(profile=profile, tags=tags, attributes=named,
                           identity=(tags["runtime-id"], tags["profile_seq"]))


READERS = {"/ingest": read_pyroscope, "/profiling/v1/input": read_datadog, "/api/v2/profile": read_datadog}

# Pyroscope answers 422 both for its own outage and for a bad profile.
PYROSCOPE_422 = {"down": b"rpc error: code = Unavailable desc = service is unavailable",
                 "invalid": b"invalid_argument: profile is outside of ingestion window"}


class Handler(http.server.BaseHTTPRequestHandler):
    def do_POST(self):
        mock = self.server.mock
        answer = mock.answers.pop(0) if len(mock.answers) > 1 else mock.answers[0]
        mock.arrivals.append(time.monotonic())
        if answer == "reset":
            self.connection.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
            os.close(self.connection.detach())
            return
        body = self.rfile.read(int(self.headers["Content-Length"]))
        mock.requests += 1
        if answer == "hold":
            mock.released.wait()
            answer = 200
        if answer == 200 and len(body) == int(self.headers["Content-Length"]):
            mock.bodies.append((urllib.parse.urlsplit(self.path), self.headers, body))
        # Some gateways repeat what they refuse.
        text = f"not for {self.headers['DD-API-KEY'] or self.headers['Authorization']}\r\n\x1b[2J".encode()
        if answer in PYROSCOPE_422:
            answer, text = 422, b'{"code":"unknown","message":"pushing failed: %s"}' % PYROSCOPE_422[answer]
        self.wfile.write(b"HTTP/1.1 %d X\r\nLocation: /b\r\nContent-Length: %d\r\n\r\n%s" % (answer, len(text), text))


class Mock:
    """Gives each of `answers` in turn, and the last from then on: a status, "reset", "hold" until `released`, or one of
    PYROSCOPE_422."""

    def __init__(self, *answers, path=None, tls=None):
        self.answers, self.arrivals, self.bodies = list(answers or [200]), [], []
        self.requests = 0  # that have been read to their end
        self.released = threading.Event()
        if path:
            self.server = socketserver.ThreadingUnixStreamServer(path, Handler)
            self.url = f"unix://{os.path.abspath(path)}"
        else:
            self.server = socketserver.ThreadingTCPServer(("127.0.0.1", 0), Handler)
            self.port = self.server.server_address[1]
            self.url = f"{'https' if tls else 'http'}://127.0.0.1:{self.port}"
        if tls:
            self.server.socket = tls.wrap_socket(self.server.socket, server_side=True, do_handshake_on_connect=False)
        self.server.mock, self.server.daemon_threads = self, True
        self.server.handle_error = lambda *_: None  # a client that has left; tests count what arrived
        threading.Thread(target=self.server.serve_forever, args=[0.01], daemon=True).start()

    def uploads(self, may_repeat=False):
        """What was accepted. A broken rule fails here, in the test's own thread."""
        uploads = [SimpleNamespace(**vars(READERS[url.path](url, headers, body)), path=url.path, headers=headers)
                   for url, headers, body in self.bodies]
        # Pyroscope keeps one profile of a series and a millisecond. To Datadog, the same one twice counts twice.
        identities = sorted(each.identity for each in uploads)
        assert may_repeat or len(set(identities)) == len(uploads), identities
        return uploads

    def close(self):
        self.released.set()
        self.server.shutdown()
        self.server.server_close()
