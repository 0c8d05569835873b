"""A small S3 on loopback that checks every signature and hash, and misbehaves on cue."""

import base64
import hashlib
import re
import sys
import threading
import traceback
from collections import defaultdict, deque
from dataclasses import dataclass, field, replace
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, unquote
from xml.etree import ElementTree
from xml.sax.saxutils import escape

import sigv4

KEY_ID, SECRET, REGION = "mock-key", "mock/secret+with:odd%characters", "eu-north-1"
TOKEN = base64.b64encode(hashlib.shake_128(b"token").digest(1000)).decode()
PAGE_SIZE = 2


@dataclass
class Reply:
    status: int = 200
    body: bytes = b""
    headers: dict = field(default_factory=dict)
    cut_at: int | None = None  # hangs up after so much of the body


@dataclass
class Request:
    operation: str
    key: str
    query: dict
    headers: dict
    body: bytes
    port: int


def elements(**fields):
    return "".join(f"<{name}>{escape(str(text))}</{name}>" for name, text in fields.items())


def document(root, inner="", status=200, **fields):
    text = f'<?xml version="1.0"?>\n<{root} xmlns="s3">{elements(**fields)}{inner}</{root}>'
    return Reply(status, text.encode())


def refusal(status, code, **fields):
    return document("Error", status=status, Code=code, **fields)


def etag(data):
    return f'"{hashlib.md5(data).hexdigest()}"'


def operation_of(method, key, query):
    if "uploads" in query:
        return {"POST": "begin", "GET": "uploads"}[method]
    if "uploadId" in query:
        return {"PUT": "part", "POST": "complete", "DELETE": "abort"}[method]
    return method.lower() if key else "list"


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def log_message(self, *_):
        pass

    def check(self, headers, body):
        signed = re.search("SignedHeaders=([^,]*)", headers["authorization"])[1].split(";")
        assert {"host", *(name for name in headers if name.startswith("x-amz-"))} <= set(signed)
        assert headers["authorization"] == sigv4.authorization(
            self.command, self.path, {n: headers[n] for n in signed}, KEY_ID, SECRET, REGION
        )
        assert headers["x-amz-security-token"] == TOKEN
        assert headers["x-amz-content-sha256"] == hashlib.sha256(body).hexdigest()
        if self.command in ("PUT", "POST"):
            assert "content-length" in headers
            assert base64.b64decode(headers["content-md5"]) == hashlib.md5(body).digest()

    def serve(self):
        headers = {name.lower(): value for name, value in self.headers.items()}
        size = int(headers.get("content-length", 0))
        body = self.rfile.read(size)
        reply = None
        if len(body) == size:
            self.check(headers, body)
            path, _, query = self.path.partition("?")
            key = unquote(path).removeprefix("/dumps").removeprefix("/")
            query = dict(parse_qsl(query, keep_blank_values=True))
            operation = operation_of(self.command, key, query)
            port = self.client_address[1]
            reply = self.server.answer(Request(operation, key, query, headers, body, port))
        self.close_connection = not reply or reply.cut_at is not None
        if reply:
            self.send_response(reply.status)
            for name, value in ({"Content-Length": len(reply.body)} | reply.headers).items():
                self.send_header(name, value)
            self.end_headers()
            self.wfile.write(reply.body[: reply.cut_at])

    do_GET = do_PUT = do_POST = do_DELETE = serve


class MockS3(ThreadingHTTPServer):
    """Holds one bucket, `dumps`."""

    request_queue_size = 64

    def __init__(self, tls=None):
        super().__init__(("127.0.0.1", 0), Handler)
        if tls:
            self.socket = tls.wrap_socket(self.socket, server_side=True)
        self.objects, self.metadata, self.unfinished = {}, {}, {}
        self.requests, self.faults = [], []
        self.cues = defaultdict(deque)
        self.is_stalling, self.is_closing = threading.Event(), threading.Event()
        self.env = {
            "AWS_ACCESS_KEY_ID": KEY_ID,
            "AWS_SECRET_ACCESS_KEY": SECRET,
            "AWS_SESSION_TOKEN": TOKEN,
            "AWS_REGION": REGION,
            "AWS_ENDPOINT_URL": f"http{'s' if tls else ''}://127.0.0.1:{self.server_port}",
        }
        threading.Thread(target=self.serve_forever, args=[0.01], daemon=True).start()

    def __exit__(self, *_):
        self.is_closing.set()
        self.shutdown()
        self.server_close()
        assert not self.faults, self.faults[0]

    def handle_error(self, *_):
        if not isinstance(sys.exception(), OSError):  # a client may hang up
            self.faults.append(traceback.format_exc())

    def cue(self, operation, *cues):
        """Each is for one request: a reply, or a function of the request that gives one."""
        self.cues[operation].extend(cues)

    def seen(self, operation):
        return [request for request in self.requests if request.operation == operation]

    def answer(self, request):
        self.requests.append(request)
        cues = self.cues[request.operation]
        cue = cues.popleft() if cues else self.obey
        return cue(request) if callable(cue) else cue

    def obey(self, request):
        if "uploadId" in request.query and request.query["uploadId"] not in self.unfinished:
            return refusal(404, "NoSuchUpload")
        return getattr(self, f"on_{request.operation}")(request)

    def obey_unheard(self, request):
        self.obey(request)
        return refusal(504, "")

    def stall(self, _):
        self.is_stalling.set()
        self.is_closing.wait()

    def cut_at(self, size):
        return lambda request: replace(self.obey(request), cut_at=size)

    def on_put(self, request):
        self.objects[request.key] = request.body
        return Reply(headers={"ETag": etag(request.body)})

    def on_delete(self, request):
        self.objects.pop(request.key, None)
        return Reply(204)

    def on_get(self, request):
        if (data := self.objects.get(request.key)) is None:
            return refusal(404, "NoSuchKey")
        headers = {"ETag": etag(data)} | self.metadata.get(request.key, {})
        if request.headers.get("if-match", headers["ETag"]) != headers["ETag"]:
            return refusal(412, "PreconditionFailed")
        if "range" not in request.headers:
            return Reply(200, data, headers)
        first, last = request.headers["range"].removeprefix("bytes=").split("-")
        first, last = int(first), int(last or len(data) - 1)
        if first >= len(data):
            return refusal(416, "InvalidRange")
        headers["Content-Range"] = f"bytes {first}-{last}/{len(data)}"
        return Reply(206, data[first : last + 1], headers)

    def on_list(self, request):
        after = request.query.get("continuation-token", "").removeprefix("a+/=&")
        keys = sorted(
            k for k in self.objects if k.startswith(request.query["prefix"]) and k > after
        )
        page = keys[:PAGE_SIZE]
        inner = "".join(
            f"<Contents>{elements(Key=key, Size=len(self.objects[key]))}</Contents>" for key in page
        )
        more = {"NextContinuationToken": f"a+/=&{page[-1]}"} if page != keys else {}
        return document("ListBucketResult", inner, IsTruncated=str(bool(more)).lower(), **more)

    def on_begin(self, request):
        name = f"{len(self.requests):04}+/=&"
        metadata = {n: value for n, value in request.headers.items() if n.startswith("x-amz-meta-")}
        self.unfinished[name] = (request.key, metadata, {})
        return document("InitiateMultipartUploadResult", UploadId=name)

    def on_part(self, request):
        self.unfinished[request.query["uploadId"]][2][request.query["partNumber"]] = request.body
        return Reply(headers={"ETag": etag(request.body)})

    def on_complete(self, request):
        key, self.metadata[request.key], parts = self.unfinished.pop(request.query["uploadId"])
        listed = ElementTree.fromstring(request.body)
        pieces = [parts[part.findtext("{*}PartNumber")] for part in listed]
        assert [part.findtext("{*}ETag") for part in listed] == list(map(etag, pieces))
        assert all(len(piece) >= 5 << 20 for piece in pieces[:-1])
        self.objects[key] = b"".join(pieces)
        return document("CompleteMultipartUploadResult", Key=key)

    def on_abort(self, request):
        del self.unfinished[request.query["uploadId"]]
        return Reply(204)

    def on_uploads(self, request):
        after = request.query.get("key-marker", ""), request.query.get("upload-id-marker", "")
        found = sorted((key, name) for name, (key, *_) in self.unfinished.items())
        found = [u for u in found if u[0].startswith(request.query["prefix"]) and u > after]
        page = found[:PAGE_SIZE]
        inner = "".join(f"<Upload>{elements(Key=key, UploadId=n)}</Upload>" for key, n in page)
        more = {}
        if page != found:
            more = {"NextKeyMarker": page[-1][0], "NextUploadIdMarker": page[-1][1]}
        truncated = str(bool(more)).lower()
        return document("ListMultipartUploadsResult", inner, IsTruncated=truncated, **more)
