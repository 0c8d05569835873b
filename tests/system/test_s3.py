"""The S3 client: against SeaweedFS, and against a mock for what SeaweedFS never says."""

import contextlib
import json
import os
import random
import shlex
import signal
import socket
import ssl
import subprocess
import time
from dataclasses import replace

import pytest
from harness import BUILD, ROOT, run
from s3_mock import SECRET, TOKEN, MockS3, Reply, document, etag, refusal
from shared_servers import Seaweed

MIB = 1 << 20
PART = 16 * MIB
ATTEMPTS = 6
SMALL = random.Random(1).randbytes(300_000)
ODD_PREFIX = "a b+c/é&<%41>*'=?#"


@pytest.fixture(scope="module")
def driver(tmp_path_factory):
    """`make sanitize` and `make races` export the CC and CFLAGS of the libraries."""
    program = tmp_path_factory.mktemp("bucket") / "bucket"
    compiler = shlex.split(f"{os.environ.get('CC', 'cc')} {os.environ.get('CFLAGS', '')}")
    inputs = (ROOT / "tests/bucket/main.c", BUILD / "libserver.a", BUILD / "libengine.a")
    flags = ("-D_GNU_SOURCE", f"-I{ROOT}", "-pthread", "-o", program)
    libraries = ("-ljansson", "-lcrypto", "-lzstd")
    run(*compiler, *flags, *inputs, *shlex.split(os.environ.get("LDFLAGS", "")), *libraries)
    return program


@pytest.fixture(scope="module")
def large():
    return random.Random(2).randbytes(PART + 12345)


class Client:
    def __init__(self, process, folder):
        self.process, self.file = process, folder / "object"
        self.opening = self.hear()

    def tell(self, *words):
        print(*words, sep="\t", file=self.process.stdin, flush=True)

    def hear(self):
        return json.loads(self.process.stdout.readline())

    def do(self, *words):
        self.tell(*words)
        answer = self.hear()
        assert answer["ok"] and not answer["code"], answer
        return answer["result"]

    def fail(self, *words, code="away"):
        self.tell(*words)
        answer = self.hear()
        assert (answer["ok"], answer["code"]) == (False, code), answer
        assert SECRET[:16] not in answer["message"] and TOKEN[:16] not in answer["message"]
        return answer["message"]

    def holding(self, data):
        self.file.write_bytes(data)
        return self.file

    def put(self, key, data):
        assert self.do("put", key, self.holding(data)) == 0, "the file's offset has moved"

    def get(self, key):
        self.do("get", key, self.file)
        return self.file.read_bytes()

    def every_call(self):
        yield from (("put", "k", self.holding(b"x")), ("get", "k", self.file), ("size", "k"))
        yield from (("remove", "k"), ("abort", "k"), ("list", ""), ("probe",))


@pytest.fixture
def connect(driver, tmp_path):
    processes = []

    def start(env, url="s3://dumps"):
        assert "://127.0.0.1:" in env["AWS_ENDPOINT_URL"]
        own = {name: value for name, value in os.environ.items() if not name.startswith("AWS_")}
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "encoding": "utf-8"}
        processes.append(subprocess.Popen([driver, url], env=own | env, **pipes))
        return Client(processes[-1], tmp_path)

    yield start
    for process in processes:
        process.send_signal(signal.SIGUSR1)
        process.communicate(timeout=60)
        assert process.returncode == 0


@pytest.fixture
def mock():
    with MockS3() as server:
        yield server


@pytest.fixture
def client(mock, connect):
    return connect(mock.env)


@contextlib.contextmanager
def taking(least, most):
    start = time.monotonic()
    yield
    assert least <= time.monotonic() - start < most


# Settings


@pytest.mark.parametrize(
    ("change", "advice"),
    [
        ({"AWS_ACCESS_KEY_ID": ""}, "set both AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY"),
        ({"AWS_SECRET_ACCESS_KEY": ""}, "set both"),
        ({"AWS_SESSION_TOKEN": TOKEN + "\n"}, "AWS_SESSION_TOKEN holds a line break"),
        ({"AWS_CA_BUNDLE": "/no/such.pem"}, "/no/such.pem, which AWS_CA_BUNDLE names"),
    ],
)
def test_bad_settings_are_named(mock, connect, change, advice):
    opening = connect(mock.env | change).opening
    assert opening["code"] == "invalid" and advice in opening["message"]
    assert not mock.requests


@pytest.mark.large
def test_a_private_authority_must_be_named(connect, tmp_path):
    key, certificate = tmp_path / "key.pem", tmp_path / "certificate.pem"
    subject = ("-subj", "/CN=mock", "-addext", "subjectAltName=IP:127.0.0.1")
    files = ("-keyout", key, "-out", certificate)
    run("openssl", "req", "-x509", "-newkey", "ed25519", "-nodes", *subject, *files)
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(certificate, key)
    with MockS3(tls) as mock:
        assert "AWS_CA_BUNDLE" in connect(mock.env).fail("probe")
        assert not mock.requests
        client = connect(mock.env | {"AWS_CA_BUNDLE": str(certificate)})
        client.put("k", SMALL)
        assert client.get("k") == SMALL


# Requests and retries


def test_every_request_is_signed_and_shares_a_connection(mock, connect, large):
    client = connect(mock.env, f"s3://dumps/{ODD_PREFIX}/")
    objects = {"a/empty": b"", "a/large": large, "a/one": b"1", "a/small": SMALL, "b": b"b"}
    for key, data in objects.items():
        client.put(key, data)
        assert client.get(key) == data and client.do("size", key) == len(data)
    assert mock.objects == {f"{ODD_PREFIX}/{key}": data for key, data in objects.items()}
    client.do("remove", "b")
    client.do("probe")
    assert client.do("list", "") == [[key, len(objects[key])] for key in objects if key != "b"]
    assert len({request.port for request in mock.requests}) == 1


def test_threads_share_a_bucket(mock, client):
    client.do("fill", "k", 100)
    assert mock.objects == {f"k{n}": f"k{n}".encode() for n in range(100)}


@pytest.mark.parametrize(
    "cue",
    [
        refusal(500, "InternalError"),
        Reply(502, b"<html>Bad Gateway"),
        refusal(503, "SlowDown"),
        Reply(504),
        Reply(429),
        refusal(400, "RequestTimeout"),
        refusal(400, "BadDigest"),
        refusal(409, "OperationAborted"),
        refusal(409, "ConditionalRequestConflict"),
        refusal(200, "InternalError"),
        None,  # hangs up
    ],
)
def test_what_may_pass_is_retried(mock, client, cue):
    mock.cue("put", cue)
    client.put("k", SMALL)
    assert [request.body for request in mock.requests] == [SMALL, SMALL]


def test_a_kept_connection_may_have_died(mock, client):
    client.do("probe")
    mock.cue("put", None)
    client.put("k", SMALL)
    assert mock.objects == {"k": SMALL}


def test_retries_back_off_and_end(mock, client):
    mock.cue("delete", *[refusal(500, "InternalError")] * 20)
    with taking(0.75, 10):
        assert "500 InternalError" in client.fail("remove", "k")
    assert len(mock.requests) == ATTEMPTS


def test_retry_after_is_heeded(mock, client):
    mock.cue("delete", Reply(503, headers={"Retry-After": 1}))
    with taking(1, 10):
        client.do("remove", "k")


@pytest.mark.parametrize(
    ("cue", "advice"),
    [
        (refusal(403, "AccessDenied"), "allowed s3:GetObject and s3:ListBucket"),
        (refusal(403, "InvalidAccessKeyId"), "AWS_ACCESS_KEY_ID"),
        (refusal(403, "RequestTimeTooSkewed"), "clock"),
        (refusal(400, "ExpiredToken"), "new credentials"),
        (refusal(404, "NoSuchBucket"), "create the bucket"),
        (Reply(404, b"<html>Not Found</html>"), "is an S3 server"),
        (refusal(501, "NotImplemented", Message="No\n\x1b[2J"), "the server says: No\\"),
        (refusal(400, "InvalidToken", Message=f"Bad: {TOKEN[5:]}"), "quotes the credentials"),
        (refusal(400, SECRET), "quotes the credentials"),
        (refusal(400, "AuthorizationHeaderMalformed", Region="us-west-2"), "REGION to us-west-2"),
        (Reply(301, headers={"x-amz-bucket-region": "sa-east-1"}), "AWS_REGION to sa-east-1"),
        (
            replace(refusal(307, "TemporaryRedirect", Endpoint="there"), headers={"Location": "/"}),
            "to match there",
        ),
    ],
)
def test_what_will_not_pass_says_what_to_do(mock, client, cue, advice):
    mock.cue("get", cue, cue)
    for message in (client.fail("get", "k", client.file), client.fail("size", "k")):
        assert advice in message and "s3://dumps/k" in message and message.isprintable()
    assert len(mock.requests) == 2


def test_a_plain_web_server_is_no_bucket(mock, client):
    mock.cue("put", Reply(200, b"<html>Welcome</html>"))
    mock.cue("list", Reply(200, b"<html>Welcome</html>"))
    assert "no ETag" in client.fail("put", "k", client.holding(b"x"))
    assert "no whole ListBucketResult" in client.fail("probe")


def test_replies_are_bounded(mock, client):
    mock.cue("list", Reply(200, b"<a>" * 3 * MIB), Reply(403, b" " * MIB))
    assert "too long" in client.fail("probe") and "too long" in client.fail("probe")


def test_a_refused_connection_fails_soon(mock, connect):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        endpoint = f"http://127.0.0.1:{closed.getsockname()[1]}"
        client = connect(mock.env | {"AWS_ENDPOINT_URL": endpoint})
        with taking(0.75, 5):
            assert f"check {endpoint}/dumps" in client.fail("size", "k")


def test_a_probe_is_one_short_request(mock, client):
    mock.cue("list", refusal(503, "SlowDown"), mock.stall)
    assert "SlowDown" in client.fail("probe")
    with taking(2.5, 8):
        client.fail("probe")
    assert len(mock.requests) == 2


@pytest.mark.soak
def test_a_silent_server_is_given_up(mock, client):
    mock.cue("put", *[mock.stall] * ATTEMPTS)
    with taking(25, 35):
        assert "silent" in client.fail("put", "k", client.holding(SMALL))
    assert len(mock.requests) == 2


@pytest.mark.parametrize("is_pausing", [False, True])
def test_an_interruption_ends_all_calls(mock, client, is_pausing):
    def throttle(_):
        mock.is_stalling.set()
        return Reply(503, headers={"Retry-After": 5})

    mock.cue("get", throttle if is_pausing else mock.stall)
    client.tell("size", "k")
    assert mock.is_stalling.wait(30)
    with taking(0, 4):
        client.process.send_signal(signal.SIGUSR1)
        assert client.hear()["message"] == "GET s3://dumps/k: interrupted"
        assert all("interrupted" in client.fail(*call) for call in client.every_call())
    assert len(mock.requests) == 1


# Downloads


def test_a_download_resumes_as_long_as_it_advances(mock, client):
    mock.objects["k"] = SMALL
    mock.cue("get", *[mock.cut_at(1000)] * 8, refusal(500, "InternalError"))
    assert client.get("k") == SMALL
    asked = [(r.headers["range"], r.headers["if-match"]) for r in mock.requests[1:]]
    assert asked == [(f"bytes={n}000-", etag(SMALL)) for n in (*range(1, 9), 8)]


def test_a_server_may_ignore_ranges(mock, client):
    whole = Reply(200, SMALL, {"ETag": '"e"'})
    mock.cue("get", replace(whole, cut_at=70_001), replace(whole, cut_at=5), whole, whole)
    assert client.get("k") == SMALL
    assert client.do("size", "k") == len(SMALL)


def test_a_short_range_is_not_the_end(mock, client):
    mock.objects["k"] = SMALL
    headers = {"ETag": etag(SMALL), "Content-Range": f"bytes 10-19/{len(SMALL)}"}
    mock.cue("get", mock.cut_at(10), Reply(206, SMALL[10:20], headers))
    assert client.get("k") == SMALL


@pytest.mark.parametrize(
    ("second", "why"),
    [
        (refusal(412, "PreconditionFailed"), "replaced"),
        (Reply(200, b"ABCDEF", {"ETag": "other"}), "replaced"),
        (Reply(200, b"", {"ETag": "e"}), "replaced"),
        (Reply(206, b"ef", {"ETag": "e", "Content-Range": "bytes 4-5/6"}), "another range"),
        (Reply(206, b"def", {"ETag": "e"}), "another range"),
        (Reply(206, b"defg", {"ETag": "e", "Content-Range": "bytes 3-5/6"}), "more than"),
    ],
)
def test_a_download_is_never_spliced_wrongly(mock, client, second, why):
    mock.cue("get", Reply(200, b"abcdef", {"ETag": "e"}, cut_at=3), second)
    assert why in client.fail("get", "k", client.file)
    assert client.file.read_bytes() == b"abc"


def test_a_download_without_an_etag_is_not_resumed(mock, client):
    mock.cue("get", Reply(200, b"abcdef", cut_at=3))
    client.fail("get", "k", client.file)
    assert len(mock.requests) == 1


def test_the_callers_errors_come_back_as_they_are(mock, client):
    mock.objects |= {"unwelcome": SMALL, "x": b"", "y": b""}
    assert client.fail("get", "unwelcome", "/dev/full", code="full") == "the sink is full"
    assert client.fail("list", "", code="conflict") == "the visitor stops"
    assert len(mock.requests) == 2


# Uploads in parts


def test_each_step_of_an_upload_is_retried(mock, client, large):
    late_error = refusal(200, "InternalError")
    mock.cue("begin", mock.obey_unheard)
    mock.cue("part", mock.obey, refusal(500, "InternalError"))
    mock.cue("complete", replace(late_error, body=b" \n " + late_error.body), Reply(200, b"  "))
    client.do("put-memory", "k", client.holding(large))
    assert mock.objects == {"k": large} and not mock.unfinished
    assert [request.query["partNumber"] for request in mock.seen("part")] == ["1", "2", "2"]


def test_a_completion_whose_reply_is_lost_counts(mock, client, large):
    mock.cue("complete", mock.obey_unheard)
    client.put("k", large)
    assert mock.objects == {"k": large} and len(mock.seen("complete")) == 2


def test_an_older_object_does_not_pass_for_a_lost_upload(mock, client, large):
    client.put("k", large)
    mock.cue("complete", Reply(504), refusal(404, "NoSuchUpload"))
    assert "NoSuchUpload" in client.fail("put", "k", client.holding(large[::-1]))


@pytest.mark.parametrize(
    ("operation", "cue"),
    [("part", refusal(403, "AccessDenied")), ("complete", refusal(200, "InvalidPart"))],
)
def test_a_failed_upload_is_aborted(mock, client, large, operation, cue):
    mock.cue(operation, cue)
    client.fail("put", "k", client.holding(large))
    assert len(mock.seen("abort")) == 1 and not mock.unfinished and not mock.objects


def test_a_file_that_shrinks_is_not_the_servers_fault(mock, client, large):
    def shrink(request):
        os.truncate(client.file, PART)
        return mock.obey(request)

    mock.cue("part", shrink)
    assert "shorter" in client.fail("put", "k", client.holding(large), code="io")
    assert not mock.unfinished


def test_only_the_keys_uploads_are_aborted(mock, client):
    mock.unfinished = {f"{n}+&": (key, {}, {}) for n, key in enumerate([*"kkkkk", "k2", "j"])}
    mock.cue("abort", mock.obey_unheard)
    client.do("abort", "k")
    assert [key for key, *_ in mock.unfinished.values()] == ["k2", "j"]


# Listings


def page(inner="", token=None):
    fields = {"NextContinuationToken": token} if token else {}
    return document("ListBucketResult", inner, IsTruncated=str(bool(token)).lower(), **fields)


def test_a_listing_survives_empty_and_broken_pages(mock, connect):
    keys = ("p/&#x1;", "p/&#0;", "other", "p/a&amp;b")
    last = page("".join(f"<Contents><Key>{k}</Key><Size>7</Size></Contents>" for k in keys))
    mock.cue("list", page(token="t"), replace(last, body=last.body[:-5]), last)
    assert connect(mock.env, "s3://dumps/p").do("list", "") == [["\x01", 7], ["a&b", 7]]


@pytest.mark.parametrize(
    ("pages", "why"),
    [
        ([page(token=token) for token in "abc" * 9], "never ends"),
        ([document("ListBucketResult", IsTruncated="true")], "how to go on"),
        ([document("ListBucketResult")], "how to go on"),
        ([page("<Contents><Key>k</Key><Size>-1</Size></Contents>")], "no size"),
    ],
)
def test_a_senseless_listing_fails(mock, client, pages, why):
    mock.cue("list", *pages)
    assert why in client.fail("list", "")


# A real server


@pytest.fixture(scope="module")
def seaweed():
    with Seaweed() as server:
        server.create_bucket("dumps")
        yield server


@pytest.mark.large
def test_objects_come_back_from_seaweed(seaweed, connect, large):
    client = connect(seaweed.env, f"s3://dumps/{ODD_PREFIX}")
    client.do("probe")
    objects = {"a/empty": b"", "a/part": large[:PART], "a/parts": large * 2, "a/small": SMALL}
    for key, data in objects.items():
        client.put(key, data)
        assert seaweed.get("dumps", f"{ODD_PREFIX}/{key}") == data
        assert client.get(key) == data and client.do("size", key) == len(data)
    assert client.do("list", "a/") == [[key, len(data)] for key, data in objects.items()]
    for key in objects:
        client.do("remove", key)
        client.do("remove", key)
        client.fail("get", key, client.file, code="not found")
        client.fail("size", key, code="not found")
    assert client.do("list", "") == []


@pytest.mark.large
def test_seaweed_lists_many_pages(seaweed, connect):
    client = connect(seaweed.env, "s3://dumps/many")
    seaweed.put("dumps", "many-more/k/1", b"x")
    client.do("fill", "k/", 1100)
    assert sorted(client.do("list", "")) == sorted([f"k/{n}", len(f"k/{n}")] for n in range(1100))


@pytest.mark.large
def test_seaweed_drops_unfinished_uploads(seaweed, connect):
    seaweed.create_bucket("unfinished")
    for key in ("k", "k", "k2"):
        seaweed.begin_upload("unfinished", f"{ODD_PREFIX}/{key}")
    client = connect(seaweed.env, f"s3://unfinished/{ODD_PREFIX}")
    client.do("abort", "k")
    client.do("abort", "none")
    assert seaweed.uploads("unfinished") == [f"{ODD_PREFIX}/k2"]


@pytest.mark.large
def test_seaweed_refuses_a_wrong_secret_or_bucket(seaweed, connect):
    client = connect(seaweed.env | {"AWS_SECRET_ACCESS_KEY": SECRET})
    for call in client.every_call():
        assert "check AWS_SECRET_ACCESS_KEY" in client.fail(*call)
    client = connect(seaweed.env, "s3://absent")
    for call in (("probe",), ("size", "k"), ("get", "k", client.file), ("list", "")):
        assert "create the bucket" in client.fail(*call)


@pytest.mark.large
def test_a_client_outlasts_a_restart_of_seaweed(seaweed, connect):
    client = connect(seaweed.env, "s3://dumps/lasting")
    client.put("k", SMALL)
    seaweed.kill()
    client.fail("probe")
    seaweed.start(writable=False)
    assert client.get("k") == SMALL
