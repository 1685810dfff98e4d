"""Check the client against two real servers of one GGUF file: the embedded one and Ollama.

python -m tests.benchmarks.servers MODEL.gguf --ollama PATH/bin/ollama

Both are started here, on loopback. The file must use the ChatML template, as SmolLM2 and Qwen do.
"""

import argparse
import contextlib
import os
import socket
import subprocess
import sys
import tempfile
from pathlib import Path

from pytest_lats.errors import Stop
from pytest_lats.llm.budget import Budget
from pytest_lats.llm.model import Prompt, TooLong, open_model
from pytest_lats.settings import Settings

TEMPLATE = "<|im_start|>user\n{{ .Prompt }}<|im_end|>\n<|im_start|>assistant\n"
WINDOW = 2048  # not Ollama's default, so that the client has to find it out


@contextlib.contextmanager
def ollama(program, weights):
    with socket.socket() as free:
        free.bind(("127.0.0.1", 0))
        address = f"127.0.0.1:{free.getsockname()[1]}"
    with tempfile.TemporaryDirectory() as home:
        Path(home, "Modelfile").write_text(f'FROM {weights}\nTEMPLATE """{TEMPLATE}"""\n')
        environ = {
            "PATH": os.environ["PATH"],
            "HOME": home,
            "OLLAMA_HOST": address,
            "OLLAMA_NO_CLOUD": "1",
            "OLLAMA_CONTEXT_LENGTH": str(WINDOW),
        }
        quiet = {"env": environ, "stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
        with subprocess.Popen([program, "serve"], **quiet) as server:
            try:
                patience = Budget(1, 60)
                while subprocess.run([program, "list"], **quiet).returncode:
                    patience.sleep(0.5)
                subprocess.run([program, "create", "check"], cwd=home, check=True, **quiet)
                yield f"http://{address}/v1"
            finally:
                server.terminate()


def stop_of(model, prompt):
    try:
        model.ask(prompt, Budget(50_000, 300))
    except Stop as stop:
        return stop
    return None


def checks(model):
    budget = Budget(3000, 300)
    question = "What is the capital of France? Answer in one word."
    reply = model.ask(Prompt(question, max_tokens=16, temperature=0), budget)
    yield f"answers ({reply.text!r})", "Paris" in reply.text and not reply.cut
    yield f"knows the window ({model.window})", model.window == WINDOW
    share = budget.child()
    story = Prompt("Tell a long story.", max_tokens=12, temperature=2)
    first, second = (model.ask(story, share) for _ in range(2))
    yield "cuts a reply at its limit", first.cut and share.usage.completion_tokens == 24
    yield "draws different samples", first.text != second.text
    yield "refuses 9,000 tokens", isinstance(stop_of(model, Prompt(" word" * 9000)), TooLong)
    small = Budget(115, 300)
    model.ask(Prompt(story.text), small)
    yield f"holds a cap of 115 tokens ({small.usage.tokens})", 64 < small.usage.tokens <= 115


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("weights", type=lambda text: Path(text).resolve())
    parser.add_argument("--ollama", default="ollama")
    options = parser.parse_args()
    results = []

    def record(server, check, passed):
        results.append(passed)
        print(f"{'ok  ' if passed else 'FAIL'} {server}: {check}", flush=True)

    def run(server, **settings):
        with contextlib.closing(open_model(Settings(cache="off", **settings), print)) as model:
            for check, passed in checks(model):
                record(server, check, passed)

    run("embedded", model=f"local:{options.weights}", window=WINDOW)
    with ollama(options.ollama, options.weights) as url:
        run("Ollama", model="check", base_url=url)
        absent = open_model(Settings(model="absent", base_url=url, cache="off"), print)
        stop = stop_of(absent, Prompt("Hello"))
        record("Ollama", f"names an unknown model ({stop})", "has no model" in str(stop))
    return 0 if all(results) else 1


if __name__ == "__main__":
    sys.exit(main())
