"""A stand-in for huggingface.co on loopback, which serves one tiny model."""

import hashlib
import os
import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pytest
from llm_models import save_model

from icl_lab.llm import local
from icl_world import InputError

pytestmark = pytest.mark.slow  # a new process for each run: HF_ENDPOINT is read on import

ROOT = Path(__file__).resolve().parent.parent
COMMIT = "1" * 40
NO_WAITS = "import time; time.sleep = lambda _: None; from icl_lab.cli import main; main()"


class Hub(BaseHTTPRequestHandler):
    def do_GET(self):
        file = self.server.folder / self.path.rpartition("/")[2].partition("?")[0]
        if self.server.drops(self):
            return None
        if self.server.is_down:
            self.server.refused += 1
            return self.send(503, {})
        if "xet-read-token" in self.path:
            return self.send(404, {})
        if "/old/" in self.path:
            return self.send(307, {"Location": self.path.replace("/old/", "/new/")})
        if "/new/tiny" not in self.path:
            return self.send(404, {"X-Error-Code": "RepoNotFound"})
        if "/tree/" in self.path:
            return self.send(200, {}, b"[]")
        if self.path.startswith("/api/"):
            return self.send(200, {}, f'{{"id": "new/tiny", "sha": "{COMMIT}"}}'.encode())
        if not file.is_file():
            return self.send(404, {"X-Error-Code": "EntryNotFound"})
        data = file.read_bytes()
        headers = {"ETag": hashlib.sha256(data).hexdigest()}
        if file.suffix == ".safetensors":  # a mirror passes these on, and cannot serve them
            headers["X-Xet-Hash"] = headers["ETag"]
            headers["X-Xet-Refresh-Route"] = f"{self.server.url}/api/xet-read-token"
        return self.send(200, headers, data)

    def do_HEAD(self):
        self.do_GET()

    def send(self, status, headers, data=b""):
        self.send_response(status)
        for name, text in {"X-Repo-Commit": COMMIT, "Content-Length": len(data), **headers}.items():
            self.send_header(name, text)
        self.end_headers()
        if self.command == "GET":
            self.wfile.write(data)

    def log_message(self, *_):
        pass


@pytest.fixture
def hub(tmp_path):
    with ThreadingHTTPServer(("127.0.0.1", 0), Hub) as running:
        running.folder = Path(save_model(tmp_path / "model"))
        running.url = f"http://127.0.0.1:{running.server_port}"
        running.drops = lambda request: False
        running.is_down = False
        running.refused = 0
        threading.Thread(target=running.serve_forever, args=[0.01], daemon=True).start()
        yield running
        running.shutdown()


@pytest.fixture
def llm(hub, tmp_path):
    """Runs the command; returns its table, or else its last message."""
    variables = {name: text for name, text in os.environ.items() if not name.startswith("HF_")}
    variables |= {"HF_ENDPOINT": hub.url, "HF_HOME": str(tmp_path / "cache"), "no_proxy": "*"}

    def run(model, status):
        arguments = "llm", "--model", model, "--only", "llm_calibration", "--shots", "0"
        program = [sys.executable, "-c", NO_WAITS, *arguments]
        done = subprocess.run(program, cwd=ROOT, env=variables, capture_output=True, text=True)
        assert done.returncode == status, done.stderr
        assert "Traceback" not in done.stderr
        return done.stdout or done.stderr.splitlines()[-1]

    return run


def test_a_renamed_model_loads_and_then_needs_no_hub(hub, llm):
    table = llm("old/tiny", status=0)
    hub.drops = lambda request: True
    assert llm("old/tiny", status=0) == table


def test_a_downloaded_model_does_not_keep_asking_a_failing_mirror(hub, llm):
    table = llm("new/tiny", status=0)
    hub.is_down = True
    assert llm("new/tiny", status=0) == table
    assert hub.refused <= 2


def test_a_renamed_embedding_model_is_still_refused(hub, llm):
    (hub.folder / "modules.json").write_text("[]")
    assert "embedding model" in llm("old/tiny", status=2)
    hub.drops = lambda request: True
    assert "embedding model" in llm("old/tiny", status=2)


def test_a_hub_that_cannot_be_reached_is_named(hub, llm):
    hub.drops = lambda request: True
    message = llm("new/tiny", status=2)
    assert f"cannot reach {hub.url}" in message
    assert "HF_ENDPOINT" in message
    assert "--model" not in message


@pytest.mark.parametrize("lost", ["tokenizer", "safetensors"])
def test_a_download_that_breaks_off(hub, llm, lost):
    hub.drops = lambda request: lost in request.path
    assert "HF_ENDPOINT" in llm("new/tiny", status=2)
    hub.drops = lambda request: True
    assert "cannot reach" in llm("new/tiny", status=2)


def test_a_wrong_name_is_not_blamed_on_the_connection(llm):
    message = llm("new/typo", status=2)
    assert "--model" in message
    assert "cannot reach" not in message


def test_a_package_that_a_proxy_needs_is_named(monkeypatch):
    def lacking(*_):
        raise ImportError("the 'socksio' package is not installed")

    monkeypatch.setattr("huggingface_hub.file_exists", lacking)
    with pytest.raises(InputError, match="socksio") as refusal:
        local.load("new/never-downloaded")
    assert "HF_ENDPOINT" not in str(refusal.value)
