"""Serve a live page with sliders for the priors, to this computer only."""

import socket
import sys
import webbrowser
from argparse import Namespace
from contextlib import suppress
from threading import Thread

from icl_lab import flags
from icl_world import InputError, require, say

USUAL_PORT = 11667  # the same for everyone, so that a teacher's link opens on a student's laptop


def add_flags(parser: flags.Parser) -> None:
    parser.add_argument("--port", type=flags.whole_number(0, 65535), help=f"({USUAL_PORT})")
    parser.add_argument("--headless", action="store_true", help="do not open a browser")
    flags.add(parser, "--lang", "--shipped")


def listen(port: int | None) -> socket.socket:
    for candidate in [USUAL_PORT, 0] if port is None else [port]:  # 0 is any free port
        with suppress(OSError):
            return socket.create_server(("127.0.0.1", candidate))
    raise InputError(f"cannot use port {port}; give another --port, or none")


def main(chosen: Namespace) -> None:
    require("ipykernel" not in sys.modules, "run `icl-world explore` in a terminal, not a notebook")
    flags.require_extra("explore", "jinja2", "matplotlib", "starlette", "uvicorn")
    import uvicorn

    from icl_lab.page.learners import load_models, original_lab
    from icl_lab.page.server import app

    with listen(chosen.port) as listener, suppress(KeyboardInterrupt):
        listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)  # or a reply waits 40 ms
        app.state.lang = original_lab().lang = chosen.lang
        load_models(chosen.shipped)  # a mistake in the settings is named here
        port = listener.getsockname()[1]
        if chosen.port is None and port != USUAL_PORT:
            original_lab().tell(
                say("Port {} is taken, so a link to it reaches another server.", USUAL_PORT)
            )
        address = f"http://127.0.0.1:{port}"
        original_lab().tell(say("The page is at {} (Ctrl-C stops it).", address))
        if not chosen.headless:
            # In a thread, because with some browsers `open` returns only when they close.
            Thread(target=webbrowser.open, args=[address], daemon=True).start()
        config = uvicorn.Config(app, log_level="warning", lifespan="off", ws="none")
        uvicorn.Server(config).run(sockets=[listener])
