import hashlib
import re
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pytest

from svybayes.errors import InputError, MissingDataError
from svybayes.files import examples, load_catalogue

CONTENT = b"y,w\n1,2\n"
REDIRECTS = {"/moved.csv": "/good.csv", "/misled.csv": "/changed.csv", "/loop.csv": "/loop.csv"}
FAILURES = {
    "changed.csv": "wrong checksum",
    "misled.csv": "wrong checksum",
    "loop.csv": "redirected it too many times",
    "cut.csv": "the download was cut short",
    "cut-unannounced.csv": "wrong checksum",
    "gone.csv": "status 404",
    "silent.csv": "connection",
}


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.requests += 1
        if self.path == "/silent.csv":
            time.sleep(0.5)
        elif self.server.busy:
            self.server.busy -= 1
            self.send_error(503)
        elif self.path == "/gone.csv":
            self.send_error(404)
        elif self.path in REDIRECTS:
            self.send_response(302)
            self.send_header("Location", REDIRECTS[self.path])
            self.server.busy = self.server.busy_after_redirect
            self.end_headers()
        elif self.path == "/cut.csv":
            self.send_response(200)
            self.send_header("Content-Length", str(len(CONTENT)))
            self.end_headers()
            self.wfile.write(CONTENT[:3])
        elif self.path == "/cut-unannounced.csv":  # with no length, only the checksum can tell
            self.send_response(200)
            self.end_headers()
            self.wfile.write(CONTENT[:3])
        else:
            self.send_response(200)
            self.end_headers()
            self.wfile.write(CONTENT if self.path == "/good.csv" else b"something else")

    def log_message(self, *_):
        pass


@pytest.fixture
def server():
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as running:
        running.requests = running.busy = running.busy_after_redirect = 0
        threading.Thread(target=running.serve_forever, args=(0.01,), daemon=True).start()
        yield running
        running.shutdown()


@pytest.fixture
def catalogue(server, tmp_path, monkeypatch):
    monkeypatch.delenv("SVYBAYES_DATA", raising=False)
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    monkeypatch.setattr("svybayes.files.catalogue.BACKOFF_SECONDS", 0)
    path = tmp_path / "data" / "catalogue.toml"
    path.parent.mkdir()
    path.write_text(
        "".join(
            f'["{name}"]\nurl = "http://127.0.0.1:{server.server_port}/{name}"\n'
            f'sha256 = "{hashlib.sha256(CONTENT).hexdigest()}"\ncredit = "A test"\n'
            for name in ("good.csv", "moved.csv", *FAILURES)
        )
    )
    return load_catalogue(path)


def assert_missing(catalogue, name, reason):
    with pytest.raises(MissingDataError, match=reason) as caught:
        catalogue.fetch(name)
    message = str(caught.value)
    assert catalogue.sources[name].url in message
    assert "SVYBAYES_DATA" in message
    assert str(catalogue.folder.parent) not in message


def test_a_file_is_downloaded_once(catalogue, server):
    assert catalogue.locate("good.csv") is None
    assert server.requests == 0
    path = catalogue.fetch("good.csv")
    assert path.read_bytes() == CONTENT
    assert catalogue.fetch("good.csv") == catalogue.locate("good.csv") == path
    assert server.requests == 1


def test_a_redirect_is_followed_and_the_file_keeps_its_own_name(catalogue, server):
    path = catalogue.fetch("moved.csv")
    assert (path.name, path.read_bytes(), server.requests) == ("moved.csv", CONTENT, 2)


def test_a_busy_host_behind_a_redirect_is_asked_again(catalogue, server):
    server.busy_after_redirect = 2
    assert catalogue.fetch("moved.csv").read_bytes() == CONTENT
    assert server.requests == 4


def test_a_busy_server_is_asked_again_but_not_for_ever(catalogue, server):
    server.busy = 7
    assert_missing(catalogue, "good.csv", "status 503")
    assert catalogue.fetch("good.csv").read_bytes() == CONTENT
    assert server.requests == 8


def test_a_download_is_as_readable_as_any_new_file(catalogue):
    mode = (catalogue.folder / "catalogue.toml").stat().st_mode
    assert catalogue.fetch("good.csv").stat().st_mode == mode


def test_nhanes2_is_downloaded_to_the_cache(catalogue, server, tmp_path, monkeypatch):
    monkeypatch.setenv("SVYBAYES_CACHE", str(tmp_path / "new" / "cache"))
    monkeypatch.setattr(examples, "NHANES2", catalogue.sources["gone.csv"])
    with pytest.raises(MissingDataError, match=re.escape(str(tmp_path / "new" / "cache"))):
        examples.read_nhanes2()
    assert server.requests == 1


def test_parallel_jobs_each_get_the_whole_file(catalogue):
    with ThreadPoolExecutor(4) as pool:
        copies = pool.map(lambda name: catalogue.fetch(name).read_bytes(), ["good.csv"] * 4)
        assert list(copies) == [CONTENT] * 4
    assert {path.name for path in catalogue.folder.iterdir()} == {"catalogue.toml", "good.csv"}


@pytest.mark.parametrize(("name", "reason"), FAILURES.items())
def test_a_failed_download_says_why_and_leaves_nothing(catalogue, monkeypatch, name, reason):
    if name == "silent.csv":
        monkeypatch.setattr("svybayes.files.catalogue.TIMEOUT_SECONDS", 0.05)
    assert_missing(catalogue, name, reason)
    assert [path.name for path in catalogue.folder.iterdir()] == ["catalogue.toml"]


def test_an_edited_copy_is_refused_and_kept(catalogue):
    (catalogue.folder / "good.csv").write_text("edited")
    assert_missing(catalogue, "good.csv", "wrong checksum")
    assert (catalogue.folder / "good.csv").read_text() == "edited"


def test_a_supplied_folder_is_the_only_source(catalogue, server, tmp_path, monkeypatch):
    monkeypatch.setenv("SVYBAYES_DATA", str(tmp_path))
    (catalogue.folder / "good.csv").write_bytes(CONTENT)
    assert_missing(catalogue, "good.csv", "not in the folder that SVYBAYES_DATA names")
    (tmp_path / "good.csv").write_text("edited")
    assert_missing(catalogue, "good.csv", "wrong checksum")
    (tmp_path / "good.csv").write_bytes(CONTENT)
    assert catalogue.fetch("good.csv") == tmp_path / "good.csv"
    assert server.requests == 0


def test_an_unknown_name_is_refused(catalogue):
    with pytest.raises(InputError, match=r"no 'typo\.csv'.*good\.csv"):
        catalogue.fetch("typo.csv")


def test_the_projects_addresses_each_name_a_commit():
    sources = load_catalogue(Path(__file__).parents[2] / "data" / "catalogue.toml").sources
    assert sources["nhanes2.dta"] == examples.NHANES2
    for name, source in sources.items():
        assert re.fullmatch(rf"https://.+/[0-9a-f]{{40}}/(.+/)?{re.escape(name)}", source.url)
        assert re.fullmatch("[0-9a-f]{64}", source.sha256)
