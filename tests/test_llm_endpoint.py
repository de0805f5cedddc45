"""A stand-in server on loopback; `pytest -m live` also starts a real llama-server."""

import json
import math
import re
import shutil
import socket
import ssl
import subprocess
import threading
import time
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, HTTPServer

import numpy as np
import pytest
from llm_models import byte_level, save_gguf, save_model, with_added_tokens

urllib3 = pytest.importorskip("urllib3")

from icl_lab.llm.endpoint import Endpoint
from icl_lab.llm.local import LocalModel
from icl_lab.llm.template import Template
from icl_world import InputError

# The stand-in's model: a token is a word, and its probability is the same everywhere.
P = {" the": 0.4, " yes": 0.3, " no": 0.15, " way": 0.08, "\n": 0.05, "yes": 0.02}
IDS = list(P)
SPACES = {"vllm": " ", "vllm strips": "", "vllm marks": "Ġ", "top only": " "}


def pieces(text):
    return re.findall(r"\n| ?\w+|.", text)


def log_p(token):
    return math.log(P[token]) if token in P else -9999


class StandIn(BaseHTTPRequestHandler):
    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        kind = self.server.kind
        self.server.headers.append({name.title(): text for name, text in self.headers.items()})
        if isinstance(kind, int):
            return self.send(kind, {"error": f"no, {self.headers['Authorization']}"})
        if body.get("model") != "m":  # as llama-server's router
            return self.send(400, {"error": "model name is missing from the request"})
        if body.get("echo") and self.server.busy_echoes:
            self.server.busy_echoes -= 1
            return self.send(429, {})
        if self.path == "/tokenize":
            ids = [IDS.index(p) if p in P else 99 for p in pieces(body["content"])]
            return self.send(404 if kind in SPACES else 200, {"tokens": ids})
        top = IDS[: body["logprobs"]]
        if kind in SPACES:
            echoes = kind != "top only" and body.get("echo")
            tokens = ["<s>", *pieces(body["prompt"])] if echoes else [" the"]
            logprobs = {
                "tokens": [token.replace(" ", SPACES[kind]) for token in tokens],
                "token_logprobs": [None, *map(log_p, tokens[1:])],
                "top_logprobs": [{token.replace(" ", SPACES[kind]): log_p(token) for token in top}],
            }
        else:
            forced = next((int(key) for key in body.get("logit_bias", []) if key.isdigit()), 0)
            score = 0 if kind == "reports the biased score" else log_p(IDS[forced])
            tops = [{"id": IDS.index(t), "token": t, "logprob": log_p(t)} for t in top]
            logprobs = {"content": [{"id": forced, "logprob": score, "top_logprobs": tops}]}
        self.send(200, {"choices": [{"logprobs": None if kind == "no logprobs" else logprobs}]})

    def send(self, status, reply):
        data = json.dumps(reply).encode()
        self.send_response(status)
        self.send_header("Location", self.server.redirect_to)
        if self.server.kind != "cut off, of unknown length":
            self.send_header("Content-Length", len(data))
        self.end_headers()
        self.wfile.write(data[:20] if "cut off" in str(self.server.kind) else data)

    def log_message(self, *_):
        pass


@contextmanager
def stand_in(tls=None):
    with HTTPServer(("127.0.0.1", 0), StandIn) as running:
        if tls:
            running.socket = tls.wrap_socket(running.socket, server_side=True)
        running.headers, running.url = [], f"http://127.0.0.1:{running.server_port}/v1"
        running.kind, running.busy_echoes, running.redirect_to = "vllm", 0, ""
        threading.Thread(target=running.serve_forever, args=[0.01], daemon=True).start()
        try:
            yield running
        finally:
            running.shutdown()


@pytest.fixture
def server(monkeypatch):
    monkeypatch.setattr(time, "sleep", lambda _: None)  # between retries
    with stand_in() as running:
        yield running


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


@pytest.mark.parametrize(
    ("kind", "summary"),
    [
        ("vllm", "by echo: 2 of 3"),
        ("vllm marks", "by echo: 2 of 3"),
        ("vllm strips", "by echo: 3 of 3"),
        ("llama", "by forced tokens: 2 of 3"),
    ],
)
def test_labels_outside_the_top_k_are_recovered_and_counted(server, kind, summary):
    server.kind = kind
    endpoint = Endpoint(server.url, "m", top_k=2)
    (got,) = endpoint.probabilities(["Is it so:"], [" yes", " no", " no way"])
    assert got == pytest.approx([0.3, 0.15, 0.15 * 0.08])
    assert summary in endpoint.summary()


@pytest.mark.parametrize("kind", ["vllm", "llama"])
def test_colliding_labels_are_scored_with_their_ending(server, kind):
    server.kind = kind
    labels = Template().labels(["no", "no way"])
    (got,) = Endpoint(server.url, "m").probabilities(["So:"], labels)
    assert got == pytest.approx([0.15 * 0.05, 0.15 * 0.08 * 0.05])


def test_a_top_token_without_its_space_is_not_taken_for_another(server):
    server.kind = "vllm strips"
    assert Endpoint(server.url, "m").probabilities(["So:"], ["yes"])[0] == pytest.approx([0.02])


def test_a_busy_server_is_not_taken_for_one_without_echo(server):
    server.busy_echoes = 4
    (got,) = Endpoint(server.url, "m", top_k=1).probabilities(["So:"], [" no"])
    assert got == pytest.approx([0.15])
    server.busy_echoes = 100
    with pytest.raises(OSError, match="busy"):
        Endpoint(server.url, "m")


@pytest.mark.parametrize("top_k", [1, 2])
def test_a_confident_model_does_not_hide_that_scores_are_biased(server, monkeypatch, top_k):
    for token, p in zip(IDS, [0.97, 0.012, 0.009, 0.005, 0.003, 0.001], strict=True):
        monkeypatch.setitem(P, token, p)
    server.kind = "llama"
    (got,) = Endpoint(server.url, "m", top_k).probabilities(["So:"], [" no"])
    assert got == pytest.approx([0.009])
    server.kind = "reports the biased score"
    with pytest.raises(InputError, match="' no' is unknown"):
        Endpoint(server.url, "m", top_k).probabilities(["So:"], [" no"])


@pytest.mark.parametrize("kind", ["top only", "reports the biased score"])
def test_what_cannot_be_recovered_is_unknown(server, kind):
    server.kind = kind
    endpoint = Endpoint(server.url, "m", top_k=2)
    assert endpoint.probabilities(["So:"], [" yes"])[0] == pytest.approx([0.3])
    with pytest.raises(InputError, match="' no' is unknown"):
        endpoint.probabilities(["So:"], [" yes", " no"])


@pytest.mark.parametrize(
    ("kind", "says", "requests"),
    [
        (401, "ICL_WORLD_API_KEY", 2),
        (400, "refused", 2),
        (500, "refused", 2),
        (503, "busy", 6),
        ("no logprobs", "no logprobs", 2),
        ("cut off", "cut off", 3),
        ("cut off, of unknown length", "cut off", 1),
    ],
)
def test_failures_end_soon_and_never_show_the_key(
    server, refusal, monkeypatch, kind, says, requests
):
    server.kind = kind
    monkeypatch.setenv("ICL_WORLD_API_KEY", "sesame")
    message = refusal("llm", "--endpoint", server.url, "--model", "m")
    assert says in message
    assert "sesame" not in message
    assert [headers["Authorization"] for headers in server.headers] == ["Bearer sesame"] * requests


@pytest.mark.parametrize("key", ["“sesame”", "sesame\u00a0seed", "sesame\nseed"])
def test_a_malformed_key_is_named_and_not_sent(server, refusal, monkeypatch, key):
    monkeypatch.setenv("ICL_WORLD_API_KEY", key)
    message = refusal("llm", "--endpoint", server.url, "--model", "m")
    assert "ICL_WORLD_API_KEY has" in message
    assert "sesame" not in message
    assert server.headers == []


def test_a_server_that_never_answers(refusal, monkeypatch):
    monkeypatch.setattr(time, "sleep", lambda _: None)
    monkeypatch.setattr("icl_lab.llm.endpoint.TIMEOUT", urllib3.Timeout(connect=60, read=0.01))
    with socket.create_server(("127.0.0.1", 0)) as listener:
        url = f"http://127.0.0.1:{listener.getsockname()[1]}"
        assert "too slow" in refusal("llm", "--endpoint", url, "--model", "m")


@pytest.mark.skipif(not shutil.which("openssl"), reason="needs openssl to make a certificate")
def test_an_unknown_certificate_is_named_and_the_advice_works(refusal, monkeypatch, tmp_path):
    request = (
        "openssl req -x509 -newkey rsa:2048 -nodes -keyout key.pem -out certificate.pem "
        "-subj /CN=test -addext subjectAltName=IP:127.0.0.1"
    )
    subprocess.run(request.split(), cwd=tmp_path, check=True, capture_output=True)
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(tmp_path / "certificate.pem", tmp_path / "key.pem")
    with stand_in(context) as server:
        url = server.url.replace("http", "https")
        assert "certificate; set SSL_CERT_FILE" in refusal("llm", "--endpoint", url, "--model", "m")
        monkeypatch.setenv("SSL_CERT_FILE", str(tmp_path / "certificate.pem"))
        assert Endpoint(url, "m").probabilities(["So:"], [" no"])[0] == pytest.approx([0.15])


def test_nothing_is_taken_from_the_environment(server, monkeypatch):
    for name in "OPENAI_API_KEY", "OPENAI_ORG_ID", "OPENAI_PROJECT_ID":
        monkeypatch.setenv(name, "private")
    monkeypatch.setenv("OPENAI_CUSTOM_HEADERS", "Authorization: private\nX-Team: private")
    with stand_in() as proxy:
        for name in "http_proxy", "HTTP_PROXY", "all_proxy":
            monkeypatch.setenv(name, proxy.url.removesuffix("/v1"))
        for name in "no_proxy", "NO_PROXY":
            monkeypatch.delenv(name, raising=False)
        Endpoint(server.url, "m")
    assert server.headers
    assert "private" not in str(server.headers)
    assert proxy.headers == []


@pytest.mark.parametrize("status", [302, 307, 308])
def test_a_redirect_is_not_followed(server, refusal, status):
    with stand_in() as elsewhere:
        server.kind, server.redirect_to = status, f"{elsewhere.url}/completions"
        assert "redirects" in refusal("llm", "--endpoint", server.url, "--model", "m")
    assert elsewhere.headers == []


def test_an_address_with_no_host(refusal):
    assert "check the URL" in refusal("llm", "--endpoint", "http:///v1", "--model", "m")


def test_a_server_that_is_down(refusal):
    assert "start the server" in refusal(
        "llm", "--endpoint", f"http://127.0.0.1:{free_port()}", "--model", "m"
    )


@contextmanager
def llama_server(*arguments):
    assert shutil.which("llama-server"), "put llama.cpp's llama-server on PATH"
    port = free_port()
    options = f"--host 127.0.0.1 --port {port} -t 1 -np 1 -c 512 -ctk f32 -ctv f32 -fa off"
    with subprocess.Popen(["llama-server", *arguments, *options.split()]) as process:
        try:
            while process.poll() is None:
                with socket.socket() as caller:
                    if caller.connect_ex(("127.0.0.1", port)) == 0:
                        break
                time.sleep(0.1)
            yield f"http://127.0.0.1:{port}"
        finally:
            process.terminate()  # a router then stops its own servers


@pytest.fixture(scope="module")
def twins(tmp_path_factory):
    """One random model, as a folder and behind a real server. It often writes half a character."""
    folder = tmp_path_factory.mktemp("twins")
    save_gguf(save_model(folder, tokenizer=with_added_tokens(byte_level())), folder / "tiny.gguf")
    with llama_server("-m", folder / "tiny.gguf") as url:
        yield str(folder), url


@pytest.mark.live
@pytest.mark.parametrize(
    "pattern", [r"Q: {text}\nA: {label}", "<s>{text}<|turn|></think>:{label}</s>"]
)
@pytest.mark.parametrize(
    "words", [["y", "n", "maybe"], ["满意", "失望"], ["好", "好吃", "1", "10"]]
)
def test_a_real_llama_server_gives_the_local_models_scores(twins, pattern, words):
    (folder, url), template = twins, Template(pattern)
    prompts = template.probes(
        [("花 </s> fine </think> [...] <|turn|>", words[0])]
    ) + template.probes([])
    got = Endpoint(url, "tiny", top_k=2).probabilities(prompts, template.labels(words))
    expected = LocalModel(folder).probabilities(prompts, template.labels(words))
    np.testing.assert_allclose(got, expected, rtol=1e-2)


@pytest.mark.live
def test_a_real_llama_server_as_a_router(twins):
    folder, _ = twins
    with llama_server("--models-dir", folder, "--offline") as url:
        got = Endpoint(url, "tiny").probabilities(["So:"], [" maybe"])
    np.testing.assert_allclose(
        got, LocalModel(folder).probabilities(["So:"], [" maybe"]), rtol=1e-2
    )


@pytest.mark.live
def test_the_command_with_chinese_labels_on_a_real_llama_server(twins, tmp_path, command, refusal):
    (folder, url), path = twins, tmp_path / "rows.csv"
    rows = "".join(f"第{n}盆花,{['满意', '失望'][n % 2]}\n" for n in range(30))
    path.write_text(f"text,label\n{rows}", encoding="utf-8")
    run = "llm", path, "--model", folder, "--only", "llm_calibration", "--limit", 6, "--sets", 1
    out, err = command(*run, "--shots", 0, 2, "--endpoint", url)
    assert out == command(*run, "--shots", 0, 2)[0]
    assert "by forced tokens" in err
    assert "rows.csv line" in refusal(*run, "--shots", 20, "--endpoint", url)
