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

from icl_lab.page.controls import Controls, prior_sliders, read_controls, usable
from icl_lab.page.presets import starting_fields
from icl_lab.page.prompt import drawn_question, new_seed
from icl_lab.page.render import page_html, results_html
from icl_lab.page.words import as_html
from icl_world import InputError, require, say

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
    """The address holds what differs from icl_world.py, so a reload shows an edit to that file."""
    query = request.scope["query_string"].rstrip(b".")  # a sentence may have ended with the link
    try:
        link, problems = usable(fields_in(query))
    except InputError as error:
        link, _ = usable({"lang": request.query_params.get("lang", "")})
        problems = [say("The link was not used: {}.", error.args[0])]
    lang = request.app.state.lang
    unsaid = starting_fields() | {"lang": "en" if lang == "en" else ""}  # a link keeps its Chinese
    fields = starting_fields() | {"lang": lang} | link
    return reply(page_html(fields, unsaid, problems), "text/html")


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
        fields = fields_in(body)
        shown = {name for name in fields if name.startswith("prior-")}
        is_current = shown == {slider.name for slider in prior_sliders().values()}
        require(is_current, say("the world has changed; reload the page"))
        return read_controls(fields)
    except ClientDisconnect:
        raise HTTPException(400) from None
    except InputError as error:
        problem = say("There are no results: {}.", error.args[0])
        lang = "zh" if request.query_params.get("lang") == "zh" else "en"
        raise HTTPException(400, str(as_html(problem, lang)), HEADERS) from None


def fields_in(query: bytes) -> dict[str, str]:
    require(len(query) <= MOST_BYTES, say("the prompt is too long; shorten it"))
    return dict(parse_qsl(query.decode(errors="replace"), keep_blank_values=True))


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
app.state.lang = "en"  # of an address that names none
