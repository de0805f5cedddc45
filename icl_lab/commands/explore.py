"""Serve a live page with sliders for the priors, to this computer only."""

import socket
import webbrowser
from argparse import Namespace
from contextlib import suppress
from threading import Thread

from icl_lab import flags
from icl_lab.output import notice
from icl_world import InputError


def add_flags(parser: flags.Parser) -> None:
    parser.add_argument("--port", type=flags.whole_number(0, 65535), default=0, help="(any free)")
    parser.add_argument("--headless", action="store_true", help="do not open a browser")


def main(chosen: Namespace) -> None:
    flags.require_extra("explore", "jinja2", "matplotlib", "starlette", "uvicorn")
    import uvicorn

    from icl_lab.page.learners import original_lab
    from icl_lab.page.server import app

    try:
        listener = socket.create_server(("127.0.0.1", chosen.port))
    except OSError:
        raise InputError(f"cannot use port {chosen.port}; give another --port, or none") from None
    with listener, suppress(KeyboardInterrupt):
        original_lab()  # a mistake in the settings is named here, and the first visit is quick
        address = f"http://127.0.0.1:{listener.getsockname()[1]}"
        notice(f"The page is at {address} (Ctrl-C stops it).")
        if not chosen.headless:
            # In a thread, because with some browsers `open` returns only when they close.
            Thread(target=webbrowser.open, args=[address], daemon=True).start()
        config = uvicorn.Config(app, log_level="warning", lifespan="off", ws="none")
        uvicorn.Server(config).run(sockets=[listener])
