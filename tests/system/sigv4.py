"""AWS Signature Version 4 for S3, which shares no code with the server's."""

import hashlib
import hmac
from urllib.parse import quote, unquote_to_bytes


def respelled(text, safe=""):
    return quote(unquote_to_bytes(text), safe=safe)


def authorization(method, target, headers, key_id, secret, region):
    """The header's value. `headers` are those to sign, named in lower case."""
    path, _, query = target.partition("?")
    pairs = sorted(tuple(map(respelled, p.partition("=")[::2])) for p in query.split("&") if p)
    names = sorted(headers)
    request = (
        method,
        respelled(path, "/"),
        "&".join(map("=".join, pairs)),
        "".join(f"{name}:{' '.join(headers[name].split())}\n" for name in names),
        ";".join(names),
        headers["x-amz-content-sha256"],
    )
    time = headers["x-amz-date"]
    scope = f"{time[:8]}/{region}/s3/aws4_request"
    digest = hashlib.sha256("\n".join(request).encode()).hexdigest()
    key = f"AWS4{secret}".encode()
    for step in (*scope.split("/"), f"AWS4-HMAC-SHA256\n{time}\n{scope}\n{digest}"):
        key = hmac.digest(key, step.encode(), "sha256")
    return (
        f"AWS4-HMAC-SHA256 Credential={key_id}/{scope}, "
        f"SignedHeaders={';'.join(names)}, Signature={key.hex()}"
    )
