"""The page's addresses. The server keeps no state of a visitor, so no two requests can mix.

The handlers are async, which makes them run one at a time: matplotlib is not safe in threads.
"""

from importlib.resources import files
from urllib.parse import parse_qsl

from starlette.applications import Starlette
from starlette.exceptions import HTTPException
from starlette.middleware import Middleware
from starlette.middleware.trustedhost import TrustedHostMiddleware
from starlette.requests import ClientDisconnect, Request
from starlette.responses import JSONResponse, Response
from starlette.routing import Route

from icl_lab.page.controls import Controls, read_controls
from icl_lab.page.presets import starting_fields
from icl_lab.page.prompt import drawn_question, new_seed
from icl_lab.page.render import page_html, results_html
from icl_world import InputError, require

MOST_BYTES = 20_000  # the longest prompt that the parser takes needs about 5,000
LOCAL_HOSTS = ["127.0.0.1", "localhost"]  # any other name is some web site's, pointed at us
NO_INTERNET = "default-src 'self'; style-src 'self' 'unsafe-inline'; img-src data:"
HEADERS = {"Content-Security-Policy": NO_INTERNET, "Cache-Control": "no-store"}


def reply(text: str, media_type: str) -> Response:
    return Response(text.encode(errors="replace"), media_type=media_type, headers=HEADERS)


def file_route(name: str, media_type: str) -> Route:
    """The type is given, not guessed: some Windows systems say that .js is plain text."""

    async def send(_: Request) -> Response:
        path = files("icl_lab.page") / "files" / name
        return reply(path.read_text(encoding="utf-8"), media_type)

    return Route(f"/{name}", send)


async def page(request: Request) -> Response:
    """The address holds the controls, so a link reproduces them."""
    try:
        fields = starting_fields() | fields_in(request.scope["query_string"])
        read_controls(fields)
    except InputError as error:
        return reply(page_html(starting_fields(), f"This link was not used: {error}."), "text/html")
    return reply(page_html(fields), "text/html")


async def results(request: Request) -> Response:
    return reply(results_html(await controls_in(request)), "text/html")


async def draw(request: Request) -> Response:
    """New values for two of the controls."""
    chosen = await controls_in(request)
    seed = new_seed(chosen.draw_from)
    question = drawn_question(seed)
    assert question is not None
    return JSONResponse({"prompt": " ".join(question.prompt[1:]), "drawn": seed})


async def controls_in(request: Request) -> Controls:
    body = b""
    try:
        async for chunk in request.stream():
            body += chunk[: MOST_BYTES + 1 - len(body)]
        return read_controls(fields_in(body))
    except (InputError, ClientDisconnect) as error:
        raise HTTPException(400, f"There are no results: {error}.") from None


def fields_in(query: bytes) -> dict[str, str]:
    require(len(query) <= MOST_BYTES, "the prompt is too long; shorten it")
    fields = dict(parse_qsl(query.decode(errors="replace"), keep_blank_values=True))
    for name in fields.keys() - starting_fields().keys():  # a mail program may add some
        require(not name.startswith("prior-"), f"there is no {name!r}; add its task to PRIORS")
    return fields


app = Starlette(
    routes=[
        Route("/", page),
        Route("/results", results, methods=["POST"]),
        Route("/draw", draw, methods=["POST"]),
        file_route("page.js", "text/javascript"),
        file_route("page.css", "text/css"),
    ],
    middleware=[Middleware(TrustedHostMiddleware, allowed_hosts=LOCAL_HOSTS)],
)
