import threading
from http.client import HTTPConnection
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from corpus_assets.resources.storage.path import StoragePath
from corpus_assets.resources.storage.s3.client import S3Config


class FaultProxy(BaseHTTPRequestHandler):
    """Passes requests on to the test server. `server.fault(request)` may name an error, `cut` or `unanswered`.

    For `accepted`, it answers 200 without forwarding the request.
    """

    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def forward_request(self):
        body = self.body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        self.server.requests.append("LIST" if "list-type" in self.path else self.command)
        fault = self.server.fault(self)
        if isinstance(fault, tuple):
            status, code = fault
            error = f"<Error><Code>{code}</Code><Message>{self.headers['Authorization']}</Message></Error>".encode()
            self.send_reply(status, {"Content-Length": len(error)}, b"" if self.command == "HEAD" else error)
            return
        if fault == "accepted":
            self.send_reply(200, {"Content-Length": 0, "ETag": '"0"'}, b"")
            return
        upstream = HTTPConnection(self.server.upstream)
        upstream.request(self.command, self.path, body, {k: v for k, v in self.headers.items() if k != "Expect"})
        reply = upstream.getresponse()
        data = reply.read()
        upstream.close()
        headers = {k: v for k, v in reply.getheaders() if k.lower() not in ("connection", "transfer-encoding")}
        self.close_connection = bool(fault)
        if fault != "unanswered":
            self.send_reply(
                reply.status, {"Content-Length": len(data)} | headers, data[: len(data) // 2] if fault else data
            )

    do_GET = do_PUT = do_POST = do_HEAD = do_DELETE = forward_request

    def send_reply(self, status, headers, body):
        self.send_response_only(status)
        for name, value in headers.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_):
        pass


@pytest.fixture
def proxy(s3, s3_endpoint):
    """A proxy that records requests and injects faults. `bucket` is the bucket's path through the proxy."""
    with ThreadingHTTPServer(("127.0.0.1", 0), FaultProxy) as server:
        server.upstream, server.requests, server.fault = s3_endpoint.partition("://")[2], [], lambda request: None
        server.endpoint = f"http://127.0.0.1:{server.server_port}"
        server.bucket = StoragePath.parse(str(s3), S3Config(server.endpoint))
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.shutdown()
