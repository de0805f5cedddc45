"""A stand-in server on loopback; `pytest -m live` also starts a real llama-server."""

import json
import math
import shutil
import socket
import subprocess
import threading
import time
from http.server import BaseHTTPRequestHandler, HTTPServer

import numpy as np
import pytest

pytest.importorskip("openai")

from icl_lab.llm.endpoint import Endpoint
from icl_world import InputError

# The stand-in's model: a token is a word, and its probability is the same everywhere.
P = {" the": 0.5, " yes": 0.3, " no": 0.15, " way": 0.05}
IDS = list(P)


def pieces(text):
    first, *rest = text.split(" ")
    return [first, *(" " + word for word in rest)]


def log_p(token):
    return math.log(P[token]) if token in P else -9999


class StandIn(BaseHTTPRequestHandler):
    def do_POST(self):
        body, kind = (
            json.loads(self.rfile.read(int(self.headers["Content-Length"]))),
            self.server.kind,
        )
        self.server.headers.append({name.title(): text for name, text in self.headers.items()})
        if isinstance(kind, int):
            return self.send(kind, {"error": f"no, {self.headers['Authorization']}"})
        if self.path == "/tokenize":
            ids = [IDS.index(p) if p in P else 99 for p in pieces(body["content"])]
            return self.send(404 if kind in ("vllm", "top only") else 200, {"tokens": ids})
        top = {token: log_p(token) for token in IDS[: body["logprobs"]]}
        if kind in ("vllm", "top only"):
            tokens = (
                ["<s>", *pieces(body["prompt"])]
                if kind == "vllm" and body.get("echo")
                else [" the"]
            )
            logprobs = {
                "tokens": tokens,
                "token_logprobs": [None, *map(log_p, tokens[1:])],
                "top_logprobs": [top],
            }
        else:
            forced = int(next(iter(body.get("logit_bias", [0]))))
            score = 0 if kind == "reports the biased score" else log_p(IDS[forced])
            tops = [{"token": token, "logprob": value} for token, value in top.items()]
            logprobs = {"content": [{"id": forced, "logprob": score, "top_logprobs": tops}]}
        self.send(200, {"choices": [{"logprobs": None if kind == "no logprobs" else logprobs}]})

    def send(self, status, reply):
        self.send_response(status)
        self.send_header("Content-Type", "application/json")
        self.send_header("Retry-After-Ms", "1")
        self.end_headers()
        self.wfile.write(json.dumps(reply).encode())

    def log_message(self, *_):
        pass


@pytest.fixture
def server():
    with HTTPServer(("127.0.0.1", 0), StandIn) as running:
        running.headers, running.url = [], f"http://127.0.0.1:{running.server_port}/v1"
        threading.Thread(target=running.serve_forever, args=[0.01], daemon=True).start()
        yield running
        running.shutdown()


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


@pytest.mark.parametrize(("kind", "how"), [("vllm", "by echo"), ("llama", "by forced tokens")])
def test_labels_outside_the_top_k_are_recovered_and_counted(server, kind, how):
    server.kind = kind
    endpoint = Endpoint(server.url, "m", top_k=2)
    (got,) = endpoint.probabilities(["Is it so:"], [" yes", " no", " no way"])
    assert got == pytest.approx([0.3, 0.15, 0.15 * 0.05])
    assert "2 of 3" in endpoint.summary()[0]
    assert how in endpoint.summary()[0]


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
        (401, "ICL_WORLD_API_KEY", 1),
        (400, "refused", 1),
        (500, "refused", 3),
        ("no logprobs", "no logprobs", 1),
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


def test_openais_credentials_stay_at_home(server, monkeypatch):
    server.kind = "vllm"
    for name in "OPENAI_API_KEY", "OPENAI_ORG_ID", "OPENAI_PROJECT_ID":
        monkeypatch.setenv(name, "private")
    Endpoint(server.url, "m")
    assert "private" not in str(server.headers)


def test_a_server_that_is_down(refusal):
    assert "start the server" in refusal(
        "llm", "--endpoint", f"http://127.0.0.1:{free_port()}", "--model", "m"
    )


def write_random_llama(path):
    gguf = pytest.importorskip("gguf")
    printable = ["▁", *map(chr, range(33, 127))]
    tokens = [
        "<unk>",
        "<s>",
        "</s>",
        *(f"<0x{byte:02X}>" for byte in range(256)),
        *printable,
        "▁n",
        "▁y",
    ]
    writer, rng, width = gguf.GGUFWriter(path, "llama"), np.random.default_rng(0), 64
    writer.add_context_length(512)
    writer.add_embedding_length(width)
    writer.add_feed_forward_length(width)
    writer.add_block_count(1)
    writer.add_head_count(2)
    writer.add_layer_norm_rms_eps(1e-5)
    writer.add_tokenizer_model("llama")
    writer.add_token_list(tokens)
    writer.add_token_scores([0.0] * len(tokens))
    writer.add_token_types([2, 3, 3] + [6] * 256 + [1] * (len(tokens) - 259))
    for name in "output_norm", "blk.0.attn_norm", "blk.0.ffn_norm":
        writer.add_tensor(f"{name}.weight", np.ones(width, np.float32))
    for name in "attn_q", "attn_k", "attn_v", "attn_output", "ffn_gate", "ffn_up", "ffn_down":
        writer.add_tensor(
            f"blk.0.{name}.weight", rng.normal(0, 0.15, (width, width)).astype(np.float32)
        )
    for name in "token_embd", "output":
        matrix = rng.normal(0, 0.2, (len(tokens), width)).astype(np.float32)
        if name == "output":
            matrix[:259] = 0  # like a trained model, it does not favour stray bytes
        writer.add_tensor(f"{name}.weight", matrix)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()
    return tokens


@pytest.mark.live
def test_recovery_from_a_real_llama_server_equals_its_full_distribution(tmp_path, refusal, command):
    assert shutil.which("llama-server"), "put llama.cpp's llama-server on PATH"
    tokens, port = write_random_llama(tmp_path / "tiny.gguf"), free_port()
    url, options = f"http://127.0.0.1:{port}", ["-m", tmp_path / "tiny.gguf", "-t", "1", "-np", "1"]
    with subprocess.Popen(
        ["llama-server", *options, "--host", "127.0.0.1", "--port", str(port)]
    ) as process:
        try:
            for _ in range(30):
                try:
                    endpoint = Endpoint(url, "tiny", top_k=2)
                    break
                except InputError:
                    time.sleep(0.3)
            prompt, labels = "Review: </s> fine\nSentiment:", [" y", " n", " no", " yes"]
            got, expected = endpoint.probabilities([prompt], labels)[0], []
            for label in labels:
                ids, total = endpoint.tokenise(prompt), 0
                for token in endpoint.tokenise(prompt + label)[len(ids) :]:
                    everything = endpoint.complete(ids, logprobs=len(tokens))["content"][0][
                        "top_logprobs"
                    ]
                    assert sum(math.exp(entry["logprob"]) for entry in everything) == pytest.approx(
                        1, abs=1e-3
                    )
                    total += next(entry["logprob"] for entry in everything if entry["id"] == token)
                    ids = [*ids, token]
                expected.append(math.exp(total))
            assert got == pytest.approx(expected, rel=1e-3, abs=0)
            assert endpoint.recovered >= 2

            run = (
                "llm",
                "--endpoint",
                url,
                "--model",
                "tiny",
                "--only",
                "llm_calibration",
                "--limit",
                4,
            )
            assert "by forced tokens" in command(*run, "--shots", 1, "--sets", 1)[0]
            assert "sample.csv line" in refusal(*run, "--shots", 20)
        finally:
            process.kill()
