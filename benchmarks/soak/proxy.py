"""moto's S3 server behind a proxy that fails on request, both on loopback.

It prints its port. Each line of input is a plan, `KIND SKIP COUNT`: after SKIP requests, COUNT go wrong. It answers
each line with how many requests, and how many faults, the plan before it has seen.
"""

import http.client
import logging
import sys
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

REFUSALS = {"500": "InternalError", "503": "SlowDown", "403": "AccessDenied"}
KINDS = (*REFUSALS, "cut", "lost")
"""`cut` sends half an answer. `lost` carries the request out and sends none."""


class FaultPlan:
    def __init__(self, line: str = "none 0 0") -> None:
        self.kind, skip, count = line.split()
        self.failing, self.requests, self.faults = range(int(skip), int(skip) + int(count)), 0, 0

    def get_next_fault(self, path: str) -> str | None:
        """Return the fault for this request. Locks are exempt, or most rounds would wait for a lease to expire."""
        if "lock" in path:
            return None
        failing = self.requests in self.failing
        self.requests, self.faults = self.requests + 1, self.faults + failing
        return self.kind if failing else None


class Proxy(BaseHTTPRequestHandler):
    protocol_version, disable_nagle_algorithm = "HTTP/1.1", True
    plan, port = FaultPlan(), 0

    def forward_request(self) -> None:
        length = int(self.headers.get("Content-Length", 0))
        body, fault = self.rfile.read(length), self.plan.get_next_fault(self.path)
        if len(body) < length:  # the sender was killed, and S3 would drop the request too
            self.close_connection = True
        elif fault in REFUSALS:
            error = f"<Error><Code>{REFUSALS[fault]}</Code></Error>".encode()
            self.send_answer(int(fault), [("Content-Length", str(len(error)))], error)
        else:
            behind = http.client.HTTPConnection("127.0.0.1", self.port)
            headers = {name: value for name, value in self.headers.items() if name != "Expect"}
            behind.request(self.command, self.path, body, headers)
            response = behind.getresponse()
            content, self.close_connection = response.read(), bool(fault)
            if fault != "lost":
                self.send_answer(
                    response.status, response.getheaders(), content[: len(content) // 2] if fault else content
                )

    do_GET = do_PUT = do_POST = do_HEAD = do_DELETE = forward_request

    def send_answer(self, status: int, headers: list[tuple[str, str]], content: bytes) -> None:
        self.send_response_only(status)
        for name, value in headers:
            if name.lower() != "connection":
                self.send_header(name, value)
        self.end_headers()
        self.wfile.write(content * (self.command != "HEAD"))


class QuietServer(ThreadingHTTPServer):
    def handle_error(self, *_: object) -> None:
        """Clients are killed all the time."""


def main() -> None:
    from moto.server import ThreadedMotoServer

    logging.getLogger("werkzeug").setLevel(logging.ERROR)
    moto = ThreadedMotoServer("127.0.0.1", 0, verbose=False)
    moto.start()
    Proxy.port = moto.get_host_and_port()[1]
    server = QuietServer(("127.0.0.1", 0), Proxy)
    threading.Thread(target=server.serve_forever, daemon=True).start()
    print(server.server_port, flush=True)
    for line in sys.stdin:
        last, Proxy.plan = Proxy.plan, FaultPlan(line)
        print(last.requests, last.faults, flush=True)


if __name__ == "__main__":
    main()
