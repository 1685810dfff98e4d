"""The real embedded path, with the smallest chat model: fetch, convert, serve and ask."""

import os
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import pytest

from pytest_lats.errors import Stop, StopReason
from pytest_lats.llm.budget import Budget
from pytest_lats.llm.model import Prompt, TooLong, estimate_tokens, open_model
from pytest_lats.settings import Settings
from tests.support.server import ScriptedServer

SMALLEST = "local:HuggingFaceTB/SmolLM2-135M-Instruct"
PROMPT = Prompt(
    "Write a Python function add(a, b) that returns the sum of a and b. No docstring.",
    prefill="```python\ndef add(a, b):\n    return",
    stop=("\n",),
    max_tokens=8,
    temperature=0,
)


@pytest.fixture(scope="module")
def converted(tmp_path_factory):
    """The GGUF file left by two first runs at once."""
    folder, notes = tmp_path_factory.mktemp("weights"), []

    def first_run(_):
        model = open_model(Settings(model=SMALLEST, cache_dir=folder), notes.append)
        try:
            model.warm()
            assert model.name == "SmolLM2-135M-Instruct", model.ask(PROMPT, Budget(500, 60))
        finally:
            model.close()

    with ThreadPoolExecutor(2) as pool:
        list(pool.map(first_run, range(2)))
    steps = [note.split()[0] for note in notes]
    assert steps in (["Converting"], ["Downloading", "Converting"])  # the hub has its own cache
    [file] = folder.rglob("*.gguf")
    return file


@pytest.fixture
def refusing_hub(monkeypatch, tmp_path):
    with ScriptedServer([]) as hub:
        monkeypatch.setenv("HF_ENDPOINT", hub.url.removesuffix("/v1"))
        monkeypatch.setenv("HF_HOME", str(tmp_path / "hub"))
        for name in ("HF_HUB_CACHE", "HF_TOKEN"):
            monkeypatch.delenv(name, raising=False)
        yield hub


def test_the_embedded_model_writes_code_within_its_caps(connect, converted):
    model = connect(model=SMALLEST, cache_dir=converted.parents[1], window=512, cache="off")
    budget = Budget(3000, 300, max_cost=0.01)
    reply = model.ask(PROMPT, budget)
    assert (reply.text, reply.cut) == (f"{PROMPT.prefill} a + b", False)
    assert budget.usage.cost == 0
    assert budget.usage.prompt_tokens <= estimate_tokens(PROMPT.text + PROMPT.prefill) + 40

    # The server counts the prompt beforehand, so a cap is met to the token.
    size, short = budget.usage.prompt_tokens, replace(PROMPT, max_tokens=2)
    with pytest.raises(Stop, match="--lats-max-tokens"):
        model.ask(short, Budget(size + 1, 300))
    exact = Budget(size + 2, 300)
    assert model.ask(short, exact).cut
    # Of a prompt that it has kept, llama.cpp reads only the last token again.
    assert (exact.usage.prompt_tokens, exact.usage.completion_tokens) == (1, 2)

    story = Prompt("Tell a story.", max_tokens=6, temperature=5)
    assert model.ask(story, budget).text != model.ask(story, budget).text
    with pytest.raises(TooLong, match="window of 512"):
        model.ask(Prompt(" word" * 9000), budget)

    model._server._process.kill()
    model._server._process.wait()
    with pytest.raises(Stop, match="process ended"):
        model.ask(PROMPT, budget)
    model.close()
    with pytest.raises(Stop, match="closed"):
        model.ask(PROMPT, budget)


def test_where_the_hub_refuses_the_default_the_run_says_so_and_falls_back(
    connect, converted, refusing_hub, tmp_path, notes
):
    fallback = tmp_path / "cache/models/HuggingFaceTB--SmolLM2-1.7B-Instruct.gguf"
    fallback.parent.mkdir(parents=True)
    fallback.hardlink_to(converted)
    model = connect(model=None, window=512)
    model.warm()
    assert model.name == "SmolLM2-1.7B-Instruct"
    assert refusing_hub.probes and "did not supply Qwen/Qwen2.5-Coder-1.5B" in notes[0]


def test_a_file_of_smollm3_is_told_not_to_think_whatever_its_own_template(
    connect, converted, tmp_path
):
    (tmp_path / "SmolLM3-3B-Q4_K_M.gguf").hardlink_to(converted)
    model = connect(model=f"local:{tmp_path}/SmolLM3-3B-Q4_K_M.gguf", window=512)
    model.warm()
    chat = {"messages": [{"role": "user", "content": "Hi"}]}
    assert model._client.page(f"{model._client.endpoint.root}/apply-template", chat)["prompt"] == (
        "<|im_start|>system\n/no_think<|im_end|>\n<|im_start|>user\nHi<|im_end|>\n"
        "<|im_start|>assistant\n<think>\n\n</think>\n"
    )


def test_an_unknown_repository_is_named(connect, refusing_hub):
    with pytest.raises(Stop, match=r"did not supply .* of nobody/nothing"):
        connect(model="local:nobody/nothing").ask(PROMPT, Budget(500, 120))


def test_a_damaged_file_is_named(connect, converted, tmp_path):
    with converted.open("rb") as whole:
        (tmp_path / "half.gguf").write_bytes(whole.read(5_000_000))
    with pytest.raises(Stop, match=r"could not serve .*half\.gguf") as caught:
        connect(model=f"local:{tmp_path}/half.gguf").ask(PROMPT, Budget(500, 120))
    assert caught.value.reason == StopReason.MODEL_ERROR


@pytest.mark.skipif(os.name != "posix", reason="sends signals to a process group")
def test_the_server_outlives_ctrl_c_and_not_a_kill(converted):
    script = """
import os, signal, sys
from pytest_lats.llm.budget import Budget
from pytest_lats.llm.model import Prompt, open_model
from pytest_lats.settings import Settings

signal.signal(signal.SIGINT, lambda *_: None)
model = open_model(Settings(model=sys.argv[1], window=512, cache="off"), print)
model.warm()
os.killpg(0, signal.SIGINT)
model.ask(Prompt("Hi", max_tokens=1), Budget(500, 120))
print(model._server._process.pid, flush=True)
sys.stdin.read()
"""
    command = [sys.executable, "-c", script, f"local:{converted}"]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen(command, start_new_session=True, **pipes) as run:
        server = int(run.stdout.readline())
        assert running(server)
        run.send_signal(signal.SIGKILL)
    patience = Budget(1, 30)
    while running(server):
        patience.sleep(0.05)


def running(pid):
    state = subprocess.run(["ps", "-o", "stat=", "-p", str(pid)], capture_output=True, text=True)
    return state.stdout.strip()[:1] not in ("", "Z")
