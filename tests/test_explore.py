"""The command that serves the page, and what its server refuses."""

import re
import signal
import socket
import sys
from contextlib import contextmanager
from http.client import HTTPConnection

import pytest
from conftest import Clone

from icl_lab.commands import explore

pytest.importorskip("starlette")
pytest.importorskip("uvicorn")
pytest.importorskip("matplotlib")


@contextmanager
def serving(clone, *flags):
    """Gives the port. The server must end without a traceback."""
    server = clone.start("explore", "--port", "0", *flags)
    try:
        lines = (re.search(r"http://127.0.0.1:(\d+)", line) for line in server.stderr)
        address = next(filter(None, lines))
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
    with serving(clone, "--headless", "--shipped") as port:  # or that edit would train
        yield port


def test_a_port_in_use_is_named(refusal):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        assert "another --port" in refusal("explore", "--port", taken.getsockname()[1])


def test_an_edited_fine_tune_is_trained_before_the_page_opens_unless_shipped_is_given(clone):
    clone.replace("steps=200", "steps=2", "exercises/narrow*")
    with serving(clone, "--headless", "--shipped") as port:
        assert "the shipped weights are used" in fetch(port, "/")[2]
    assert not clone.cache.exists()
    with serving(clone, "--headless"):
        assert len(list(clone.cache.glob("aligned_narrow-*"))) == 1


def test_the_usual_port_is_tried_first(monkeypatch):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        usual = taken.getsockname()[1]
        monkeypatch.setattr(explore, "USUAL_PORT", usual)
        with explore.listen(None) as other:
            assert other.getsockname()[1] != usual
    with explore.listen(None) as listener:
        assert listener.getsockname()[1] == usual


def test_a_taken_usual_port_is_pointed_out(clone):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        clone.replace("PORT = 11667", f"PORT = {taken.getsockname()[1]}", "icl_lab/*/explore.py")
        server = clone.start("explore", "--headless")
        line = server.stderr.readline()
        server.kill()
        server.communicate()
    assert "is taken, so a link to it reaches another server" in line


def test_lang_is_the_language_of_an_address_that_names_none(clone):
    with serving(clone, "--headless", "--lang", "zh") as port:
        assert "重置滑块" in fetch(port, "/")[2]
        assert "Reset the sliders" in fetch(port, "/?lang=en")[2]


def test_a_broken_letter_in_a_link_stays_text(port):
    status, _, page = fetch(port, "/?prompt=%ED%A0%80%3C/textarea%3E")
    assert status == 200
    assert "\ufffd&lt;/textarea&gt;" in page


def test_files_have_their_own_types_whatever_the_system_says(port):
    assert fetch(port, "/page.js")[1].startswith("text/javascript")
    assert fetch(port, "/page.css")[1].startswith("text/css")


def test_only_local_host_names_are_served(port):
    assert fetch(port, "/", Host=f"localhost:{port}")[0] == 200
    assert fetch(port, "/", Host="elsewhere.invalid")[0] == 400


@pytest.mark.parametrize(
    ("body", "status", "says"),
    [
        ("x" * 30_000, 400, "too long"),
        (b"\xed\xa0\x80", 400, "reload the page"),
        ("prior-yak=1", 400, "the world has changed; reload the page"),
    ],
    ids=["long", "surrogate", "task"],
)
def test_a_bad_request_gets_one_sentence(port, body, status, says):
    got, _, text = fetch(port, "/results", body)
    assert got == status
    assert says in text


def test_it_serves_while_the_browser_stays_in_the_foreground(clone):
    clone.edit("import threading, webbrowser\nwebbrowser.open = lambda _: threading.Event().wait()")
    with serving(clone, "--shipped") as port:
        assert "icl-world" in fetch(port, "/")[2]


@pytest.mark.skipif(sys.platform == "win32", reason="Windows cannot send Ctrl-C to one process")
def test_ctrl_c_stops_it_quietly(clone):
    # A test run in the background inherits "ignore Ctrl-C"; a terminal has Python's handler.
    clone.edit("import signal\nsignal.signal(signal.SIGINT, signal.default_int_handler)")
    server = clone.start("explore", "--headless", "--port", "0", "--shipped")
    try:
        fetch(int(re.search(r":(\d+) ", server.stderr.readline())[1]), "/")
        server.send_signal(signal.SIGINT)
        assert server.communicate(timeout=60) == ("", "")
        assert server.returncode == 0
    finally:
        server.kill()
