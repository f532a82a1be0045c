import copy
import hashlib
import http.server
import threading
import time
from pathlib import Path

import pytest

from kgjax.data import builtin
from kgjax.data.download import Remote, ensure_cached
from kgjax.data.load import load_dataset
from kgjax.data.names import builtin_names
from kgjax.errors import KgjaxError

SHARED = Path(__file__).parents[2].parent / "shared"
BODY = b"a\tr\tb\n" * 30_000
REMOTE = Remote("owner/repo", "c0ffee", "data/train.txt", hashlib.sha256(BODY).hexdigest())


class Handler(http.server.BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.requests.append(self.path)
        status, body, length = self.server.answer(self.path)
        self.send_response(status)
        if status == 429:
            self.send_header("Retry-After", "7")
        self.send_header("Content-Length", str(length))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *arguments):
        pass


@pytest.fixture(autouse=True)
def server(tmp_path, monkeypatch):
    with http.server.HTTPServer(("127.0.0.1", 0), Handler) as server:
        server.requests, server.answer = [], lambda path: (200, BODY, len(BODY))
        monkeypatch.setenv("KGJAX_MIRROR", f"http://127.0.0.1:{server.server_port}")
        monkeypatch.setenv("KGJAX_CACHE", str(tmp_path))
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.shutdown()


def test_a_file_is_downloaded_once_and_again_if_damaged(server, capsys):
    seen = []
    for _ in range(2):
        ensure_cached([REMOTE], lambda *news: seen.append(news))
    assert server.requests == ["/owner/repo/c0ffee/data/train.txt"]
    assert seen[0][1] < seen[-1][1] == seen[-1][2] == len(BODY)
    REMOTE.cached.write_bytes(b"damaged")
    ensure_cached([REMOTE])
    assert REMOTE.cached.read_bytes() == BODY
    assert capsys.readouterr() == ("", "")


@pytest.mark.parametrize(
    ("answer", "message"),
    [
        ((200, BODY[:1000], len(BODY)), "cut off"),
        ((200, BODY.upper(), len(BODY)), "corrupted"),
        ((404, b"", 0), "404"),
    ],
    ids=["cut off", "corrupted", "missing"],
)
def test_a_bad_download_leaves_nothing(server, answer, message):
    server.answer = lambda path: answer
    with pytest.raises(KgjaxError, match=message):
        ensure_cached([REMOTE])
    assert not list(REMOTE.cached.parent.iterdir())


@pytest.mark.parametrize(("status", "expected"), [(429, [7, 7]), (503, [2])])
def test_a_busy_server_is_asked_again(server, status, expected, monkeypatch):
    waits = []
    monkeypatch.setattr(time, "sleep", waits.append)
    server.answer = lambda _: (200, BODY, len(BODY)) if server.requests[2:] else (status, b"", 0)
    ensure_cached([REMOTE])
    assert REMOTE.cached.read_bytes() == BODY and waits == expected


def test_a_server_that_stays_busy_is_given_up(server, monkeypatch):
    monkeypatch.setattr(time, "sleep", lambda _: None)
    server.answer = lambda _: (429, b"", 0)
    with pytest.raises(KgjaxError, match="answered 429"):
        ensure_cached([REMOTE])
    assert len(server.requests) == 5


def test_offline_the_user_can_put_the_file_in_place(server):
    server.shutdown()
    server.server_close()
    with pytest.raises(KgjaxError, match="cannot be reached") as error:
        ensure_cached([REMOTE])
    assert REMOTE.address in str(error.value)
    assert str(REMOTE.cached.parent) in str(error.value)
    REMOTE.cached.write_bytes(BODY)
    ensure_cached([REMOTE])


def test_git_blob_hashes(tmp_path):
    remote = copy.replace(REMOTE, digest="git:ce013625030ba8dba906f756967f9e9ca394464a")
    for content, matches in ((b"hello\n", True), (b"hallo\n", False)):
        (tmp_path / "blob").write_bytes(content)
        assert remote.is_at(tmp_path / "blob") is matches


def test_every_name_has_a_source():
    assert {name for name in builtin_names() if not builtin.benchmark_remotes(name)} == {"world"}


@pytest.mark.skipif(not SHARED.exists(), reason="the upstream files are not here")
@pytest.mark.parametrize("name", sorted(set(builtin_names()) - {"world", "fb15k"}))
def test_downloads_equal_the_reference_folders(server, name):
    def answer(path):
        _, _, repository, _, rest = path.split("/", 4)
        body = (SHARED / "upstream" / repository / rest).read_bytes()
        return 200, body, len(body)

    server.answer = answer
    assert load_dataset(name).fingerprint() == load_dataset(SHARED / "data" / name).fingerprint()
