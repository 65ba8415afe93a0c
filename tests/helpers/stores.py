"""Stores that fail on cue: a proxy on loopback for a real server, and a file system that behaves as HDFS."""

import http.client
import threading
from collections.abc import Callable
from contextlib import closing, contextmanager
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import ClassVar
from urllib.parse import unquote, urlsplit

import fsspec
from fsspec.implementations.local import LocalFileSystem

_S3_CODES = {403: "AccessDenied", 503: "ServiceUnavailable"}


@dataclass
class Request:
    method: str
    target: str
    n_bytes: int = 0  # of the answer

    def reads(self, name):
        return self.method == "GET" and self.target.endswith(name)

    def lists(self, prefix):
        return f"prefix={prefix}&" in f"{self.target}&"


@contextmanager
def serving(handler):
    with ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}"
        finally:
            server.shutdown()


@dataclass
class Proxy:
    """`cue` sees each request first. It returns a status to answer with, or None to pass the request on."""

    requests: list[Request]
    endpoint: str = ""
    cue: Callable = lambda request: None


@contextmanager
def proxy_for(endpoint):
    proxy = Proxy([])

    class Handler(BaseHTTPRequestHandler):
        protocol_version = "HTTP/1.1"
        disable_nagle_algorithm = True

        def relay(self):
            body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
            proxy.requests.append(request := Request(self.command, unquote(self.path)))
            if status := proxy.cue(request):
                code = _S3_CODES[status]
                content, headers = f"<Error><Code>{code}</Code><Message>{code}</Message></Error>".encode(), {}
            else:
                with closing(http.client.HTTPConnection(urlsplit(endpoint).netloc)) as server:
                    server.request(self.command, self.path, body, dict(self.headers))  # Host is signed
                    answer = server.getresponse()
                    status, content, headers = answer.status, answer.read(), dict(answer.getheaders())
            request.n_bytes = len(content)
            self.send_response_only(status)
            for name, value in ({"Content-Length": len(content)} | headers).items():
                if name not in ("Transfer-Encoding", "Connection"):
                    self.send_header(name, value)
            self.end_headers()
            self.wfile.write(b"" if self.command == "HEAD" else content)

        do_GET = do_HEAD = do_PUT = do_POST = do_DELETE = relay

    with serving(Handler) as proxy.endpoint:
        yield proxy


class FolderStore(fsspec.AbstractFileSystem):
    """Local folders behind `folders://`. Each needs a listing of its own, and a rename never overwrites.

    `cue` sees each operation and its paths first. It may raise, or return True to have a rename ignored.
    """

    protocol, root_marker = "folders", "/"
    cue: ClassVar[Callable] = staticmethod(lambda operation, *paths: None)
    _disk = LocalFileSystem(auto_mkdir=True)

    def ls(self, path, detail=True, **_):
        self.cue("ls", path)
        return self._disk.ls(path, detail)

    def info(self, path, **_):
        self.cue("info", path)
        return self._disk.info(path)

    def _open(self, path, mode="rb", **_):
        self.cue("open", path)
        return self._disk.open(path, mode)

    def mv(self, source, target, **_):
        if not self.cue("mv", source, target) and not Path(target).exists():
            Path(source).rename(target)

    def cp_file(self, source, target, **_):
        self._disk.cp_file(source, target)

    def makedirs(self, path, exist_ok=False):
        self._disk.makedirs(path, exist_ok)

    def rmdir(self, path):
        self._disk.rm(path, recursive=True)  # as Arrow's client does

    def rm_file(self, path):
        self._disk.rm_file(path)


fsspec.register_implementation("folders", FolderStore, clobber=True)


def on_cue(monkeypatch, cue):
    monkeypatch.setattr(FolderStore, "cue", staticmethod(cue))
