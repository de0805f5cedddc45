"""The command that serves the page, and what its server refuses."""

import re
import signal
import socket
import sys
from contextlib import contextmanager
from http.client import HTTPConnection

import pytest
from conftest import Clone

pytest.importorskip("starlette")
pytest.importorskip("uvicorn")
pytest.importorskip("matplotlib")


@contextmanager
def serving(clone, *flags):
    """Gives the port. The server must end without a traceback."""
    server = clone.start("explore", *flags)
    try:
        line = server.stderr.readline()
        address = re.search(r"http://127.0.0.1:(\d+)", line)
        assert address, line
        yield int(address[1])
        server.terminate()
        assert "Traceback" not in server.communicate(timeout=60)[1]
    finally:
        server.kill()
        server.wait()


def fetch(port, path, body=None, **headers):
    connection = HTTPConnection("127.0.0.1", port, timeout=60)
    try:
        connection.request("GET" if body is None else "POST", path, body, headers)
        response = connection.getresponse()
        return response.status, response.getheader("Content-Type"), response.read().decode()
    finally:
        connection.close()


@pytest.fixture(scope="module")
def port(tmp_path_factory, world):
    """Of a server on a system that calls .js and .css plain text, as some Windows systems do."""
    clone = Clone(tmp_path_factory.mktemp("page"), world)
    clone.edit("import mimetypes")
    clone.edit("mimetypes.add_type('text/plain', '.js')\nmimetypes.add_type('text/plain', '.css')")
    with serving(clone, "--headless") as port:
        yield port


def test_a_port_in_use_is_named(refusal):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        assert "another --port" in refusal("explore", "--port", taken.getsockname()[1])


def test_the_page_never_trains(clone):
    (clone.root / "checkpoints" / "small.npz").unlink()
    assert "icl-world train" in clone.run("explore", "--headless", status=2)[1]
    assert list(clone.cache.glob("*")) == []


def test_files_have_their_own_types_whatever_the_system_says(port):
    assert fetch(port, "/page.js")[1].startswith("text/javascript")
    assert fetch(port, "/page.css")[1].startswith("text/css")


def test_only_local_host_names_are_served(port):
    assert fetch(port, "/", Host=f"localhost:{port}")[0] == 200
    assert fetch(port, "/", Host="elsewhere.invalid")[0] == 400


@pytest.mark.parametrize(
    ("body", "status", "says"),
    [
        ("x" * 30_000, 413, "too long"),
        ("not JSON", 400, "not a JSON object"),
        ("[]", 400, "not a JSON object"),
        ("{}", 400, "set draw_from to one of"),
    ],
    ids=["long", "text", "list", "empty"],
)
def test_a_bad_request_gets_one_sentence(port, body, status, says):
    got, _, text = fetch(port, "/results", body)
    assert got == status
    assert says in text


def test_it_serves_while_the_browser_stays_in_the_foreground(clone):
    clone.edit("import threading, webbrowser\nwebbrowser.open = lambda _: threading.Event().wait()")
    with serving(clone) as port:
        assert "icl-world" in fetch(port, "/")[2]


@pytest.mark.skipif(sys.platform == "win32", reason="Windows cannot send Ctrl-C to one process")
def test_ctrl_c_stops_it_quietly(clone):
    # A test run in the background inherits "ignore Ctrl-C"; a terminal has Python's handler.
    clone.edit("import signal\nsignal.signal(signal.SIGINT, signal.default_int_handler)")
    server = clone.start("explore", "--headless")
    try:
        fetch(int(re.search(r":(\d+) ", server.stderr.readline())[1]), "/")
        server.send_signal(signal.SIGINT)
        assert server.communicate(timeout=60) == ("", "")
        assert server.returncode == 0
    finally:
        server.kill()
