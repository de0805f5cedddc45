"""Where a command's results and errors go."""

import argparse
import errno
import gc
import io
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stdout
from pathlib import Path
from uuid import uuid4

from icl_lab.display.sentences import translated
from icl_world import InputError, notice, require, require_writable, say


def run_command(parser: argparse.ArgumentParser, arguments: list[str] | None = None) -> None:
    """Calls the `run` that the arguments choose."""
    with plain_errors():
        chosen = parser.parse_args(arguments)
    with plain_errors(getattr(chosen, "lang", "en")):
        if getattr(chosen, "output", None):
            with results_into(chosen.output):
                chosen.run(chosen)
        else:
            chosen.run(chosen)


@contextmanager
def results_into(given: Path) -> Iterator[None]:
    """The file changes only once all is printed, and then in one step."""
    path = given.resolve()
    require(path.is_file() or not path.exists(), f"{given} is no file; give --output a file's name")
    require_writable(path.parent, "give --output another file")
    with redirect_stdout(io.StringIO()) as printed:
        yield
    aside = path.with_name(f"{uuid4().hex}.tmp")
    try:
        aside.write_text(printed.getvalue(), encoding="utf-8", errors="backslashreplace")
        aside.replace(path)
    except OSError as error:
        raise InputError(
            say(
                "cannot write {} ({}); close it, or give --output another file",
                given,
                error.strerror,
            )
        ) from None
    finally:
        aside.unlink(missing_ok=True)


@contextmanager
def plain_errors(lang: str = "en") -> Iterator[None]:
    """What the user can put right ends in one line and a non-zero exit, not in a traceback."""
    prepare_python()
    try:
        yield
        sys.stdout.flush()
    except (InputError, OSError) as error:
        if is_closed_pipe(error):  # as after `| head`: nobody is left to tell
            os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
            sys.exit(1)
        notice(f"error: {translated(message_of(error), lang)}")
        sys.exit(2)
    except KeyboardInterrupt:
        notice(translated(say("interrupted; models that had finished training are kept"), lang))
        sys.exit(130)


def message_of(error: Exception) -> str:
    """str would turn a sentence that can be translated into plain text."""
    return error.args[0] if isinstance(error, InputError) else str(error)


def is_closed_pipe(error: Exception) -> bool:
    on_windows = isinstance(error, OSError) and error.errno == errno.EINVAL and not error.filename
    return on_windows or isinstance(error, BrokenPipeError)


def prepare_python() -> None:
    gc.freeze()  # or each collection, and the exit, walks all of torch's objects
    gc.set_threshold(100_000)  # corpora and questions are many small tuples, with no cycles
    # A command that a notebook starts inherits its backend, which may not be installed here.
    if "ipykernel" not in sys.modules:
        os.environ.pop("MPLBACKEND", None)
    for stream in sys.stdout, sys.stderr:
        if isinstance(stream, io.TextIOWrapper):
            encoding = stream.encoding if stream.isatty() else "utf-8"
            stream.reconfigure(encoding=encoding, errors="backslashreplace")
