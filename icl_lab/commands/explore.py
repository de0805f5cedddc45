"""Serve a live page with sliders for the priors, to this computer only."""

import os
import socket
import webbrowser
from argparse import Namespace
from pathlib import Path

from icl_lab import flags
from icl_lab.output import notice
from icl_world import InputError


def add_flags(parser: flags.Parser) -> None:
    parser.add_argument("--port", type=flags.whole_number(0, 65535), default=0, help="(any free)")
    parser.add_argument("--headless", action="store_true", help="do not open a browser")


def main(chosen: Namespace) -> None:
    flags.require_extra("explore", "marimo", "matplotlib")
    import marimo
    import uvicorn

    from icl_lab.commands.page_parts import original_lab

    try:
        listener = socket.create_server(("127.0.0.1", chosen.port))
    except OSError:
        raise InputError(f"cannot use port {chosen.port}; give another --port, or none") from None
    original_lab()  # a mistake in the settings is named here, and the first visit is quick
    page = Path(__file__).with_name("page.py")
    app = marimo.create_asgi_app(quiet=True).with_app(path="", root=str(page)).build()
    address = f"http://127.0.0.1:{listener.getsockname()[1]}"
    notice(f"The page is at {address} (Ctrl-C stops it). To edit it: marimo edit {page}")
    if not chosen.headless:
        webbrowser.open(address)

    class Server(uvicorn.Server):
        def handle_exit(self, sig: int, frame: object) -> None:
            os._exit(0)  # nothing needs saving, and an open tab would keep its thread alive

    Server(uvicorn.Config(app, log_level="warning")).run(sockets=[listener])
