"""A loopback HTTP server that serves files from memory and injects faults, and builders of dumps to serve."""

import bz2
import gzip
import json
import threading
import time
from contextlib import contextmanager, suppress
from hashlib import sha1, sha256
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from corpus_assets.resources.storage.retry import retry_after_by_host
from tests.support import generate_random_words


class Handler(BaseHTTPRequestHandler):
    """Each GET takes the next of its path's faults: a status, or a dict that alters the answer."""

    def log_message(self, *_):
        pass

    def do_GET(self):
        host = self.server
        with host.lock:
            host.log.append((self.command, self.path, self.headers, time.monotonic()))
            faults = host.faults.get(self.path) if self.command == "GET" else None
            fault = faults.pop(0) if faults else {}
            host.active_count += 1
            host.max_active_count = max(host.max_active_count, host.active_count)
        fault = {"status": fault} if isinstance(fault, int) else fault
        time.sleep(fault.get("wait", 0))
        with host.lock:
            host.active_count -= 1
        with suppress(ConnectionError):
            self.send_reply(fault, fault.get("body", host.files.get(self.path)))

    do_HEAD = do_GET

    def send_reply(self, fault, body):
        status, headers = fault.get("status", 404 if body is None else 200), {}
        if status != 200:
            body = b""
        else:
            headers["ETag"] = f'"{sha1(body).hexdigest()}"'
            if self.headers["Range"] and self.headers["If-Range"] == headers["ETag"] and not fault.get("whole"):
                start = int(self.headers["Range"][6:-1]) + fault.get("shift", 0)
                headers["Content-Range"] = f"bytes {start}-{len(body) - 1}/{len(body)}"
                status, body = 206, body[start:]
        self.send_response(status)
        for name, value in (headers | {"Content-Length": len(body)} | fault.get("headers", {})).items():
            self.send_header(name, str(value))
        self.end_headers()
        if self.command == "GET":
            self.wfile.write(body[: fault.get("cut")])
            time.sleep(fault.get("stall", 0))


class FakeHost(ThreadingHTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.files, self.faults, self.log = {}, {}, []
        self.lock, self.active_count, self.max_active_count = threading.Lock(), 0, 0

    def get_requested_paths(self, suffix="", method="GET"):
        return [path for command, path, *_ in self.log if command == method and path.endswith(suffix)]

    def stop(self):
        self.shutdown()
        self.server_close()


@contextmanager
def serve_host():
    host = FakeHost()
    threading.Thread(target=host.serve_forever, args=(0.01,), daemon=True).start()
    try:
        yield host
    finally:
        host.stop()
        retry_after_by_host.pop(host.url.removeprefix("http://"), None)  # a later server may get the same port


def build_warc_record(record_type, block, *headers):
    head = "\r\n".join(["WARC/1.0", f"WARC-Type: {record_type}", f"Content-Length: {len(block)}", *headers, "", ""])
    return head.encode() + block + b"\r\n\r\n"


def build_crawl_files(crawls, count):
    """Build the files of `crawls`, each with `count` WET files of one page."""
    index = [{"id": name} for name in [*crawls, "CC-MAIN-2012", "CC-MAIN-2009-2010"]]
    files = {"/collinfo.json": json.dumps(index).encode()}
    for crawl in crawls:
        names = [f"crawl-data/{crawl}/segments/1.0/wet/{index:05}.warc.wet.gz" for index in range(count)]
        files[f"/crawl-data/{crawl}/wet.paths.gz"] = gzip.compress("\n".join(names).encode())
        for name in names:
            page = build_warc_record(
                "conversion", "".join(generate_random_words(name, 80)).encode(), "Content-Type: text/plain"
            )
            files[f"/{name}"] = gzip.compress(page)
    return files


def build_dump_files(date, count=2, status="done"):
    """Build the files of a `/wiki` dump, in the layout that the format of `date` implies."""
    page = "<mediawiki><page><title>Lock {0}</title><ns>0</ns><id>{0}</id><revision><text>{1}</text></revision></page>"
    parts = {
        f"wiki-{date}-{index}.xml.bz2": bz2.compress(f"{page.format(index, 'It opens.')}</mediawiki>".encode())
        for index in range(count)
    }
    if "-" in date:
        sums = "".join(f"{sha256(content).hexdigest()}  {name}\n" for name, content in parts.items())
        parts |= {"SHA256SUMS": sums.encode()} if status == "done" else {}
        return {f"/wiki/{date}/xml/bzip2/{name}": content for name, content in parts.items()}
    metadata = {name: {"sha1": sha1(content).hexdigest(), "size": 9_000_000} for name, content in parts.items()}
    metadata[f"wiki-{date}-multistream-index1.txt.bz2"] = {"sha1": "0", "size": 1}
    jobs = {"articlesmultistreamdump": {"status": status, "files": metadata}}
    parts["dumpstatus.json"] = json.dumps({"jobs": jobs}).encode()
    return {f"/wiki/{date}/{name}": content for name, content in parts.items()}
