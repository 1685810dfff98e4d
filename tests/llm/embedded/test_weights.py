"""Choosing and fetching weights, through the hub's own client and a hub on loopback."""

import hashlib
import json
import os
import re
import subprocess
import sys

import gguf
import pytest

from tests.support.server import Answer, ScriptedServer

SHARDS = [f"Q4_K_M/m-Q4_K_M-0000{number}-of-00002.gguf" for number in (1, 2)]
FILES = ["README.md", "m-Q2_K.gguf", "mmproj-Q4_K_M.gguf", *SHARDS]
COMMIT = "c0" * 20
FIND = """
import pathlib, shutil, sys, types
from pytest_lats.errors import LatsError
from pytest_lats.llm.embedded import weights

shutil.disk_usage = lambda _: types.SimpleNamespace(free=int(sys.argv[2]))
try:
    print(weights.find(sys.argv[1], pathlib.Path("cache"), print)[1].as_posix())
except LatsError as error:
    print(error)
"""


class Hub(ScriptedServer):
    def __init__(self, size=4):
        super().__init__([])
        self.size = size

    def answer(self, path, request):
        self.probes.append(path)
        if "/tree/" in path:
            return Answer(body=[{"type": "file", "path": f, "size": 4, "oid": f} for f in FILES])
        if "/resolve/" not in path:
            return Answer(body=json.dumps({"id": "o/m", "siblings": []}))
        tag = hashlib.sha1(path.encode()).hexdigest()
        commit = path.partition("/resolve/")[2].partition("/")[0].replace("main", COMMIT)
        headers = {"X-Repo-Commit": commit, "ETag": tag, "X-Linked-Size": self.size}
        return Answer(body=b"GGUF", headers=headers)


def find(hub, folder, source, free=10**12):
    environ = {name: value for name, value in os.environ.items() if not name.startswith("HF_")}
    environ |= {"HF_ENDPOINT": hub.url.removesuffix("/v1"), "HF_HOME": str(folder / "hub")}
    command = [sys.executable, "-c", FIND, source, str(free)]
    done = subprocess.run(command, cwd=folder, env=environ, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stdout.splitlines()


def fetched(folder):
    return sorted(f"{file.parent.name}/{file.name}" for file in folder.rglob("*.gguf"))


@pytest.mark.parametrize("source", ["o/m", f"o/m/{SHARDS[1]}"])
def test_every_shard_is_fetched_once_and_the_size_is_said_first(tmp_path, source):
    with Hub() as hub:
        note, first = find(hub, tmp_path, source)
        assert note.startswith("Downloading 0 MB to ")
        assert first.endswith(SHARDS[0])
        assert fetched(tmp_path) == SHARDS
        hub.probes.clear()
        assert find(hub, tmp_path, source) == [first]
    assert hub.probes == []


@pytest.mark.parametrize("source", ["", "ggml-org/SmolLM3-3B-GGUF"])
def test_the_files_that_we_choose_come_from_a_fixed_commit_and_only_once(tmp_path, source):
    with Hub() as hub:
        file = find(hub, tmp_path, source)[-1]
        asked = [path for path in hub.probes if re.search("/(resolve|tree)/", path)]
        assert asked and all(re.search("/(resolve|tree)/[0-9a-f]{40}", path) for path in asked)
        hub.probes.clear()
        assert find(hub, tmp_path, source) == [file]
    assert hub.probes == []


@pytest.mark.parametrize(
    ("size", "free", "words"),
    [(600 * 10**6, 10**6, "needs 600 MB in"), (10**14, 10**15, "choose a smaller model")],
)
def test_weights_that_cannot_fit_are_refused_before_the_download(tmp_path, size, free, words):
    with Hub(size) as hub:
        [refusal] = find(hub, tmp_path, "", free)  # and no larger model is tried in their place
    assert words in refusal
    assert fetched(tmp_path) == []


def shard(name):
    header = json.dumps({name: {"dtype": "F32", "shape": [32], "data_offsets": [0, 128]}}).encode()
    return len(header).to_bytes(8, "little") + header + bytes(128)


SIZES = ["max_position_embeddings", "hidden_size", "intermediate_size", "num_hidden_layers"]
SIZES += ["num_attention_heads", "num_key_value_heads", "bos_token_id", "eos_token_id"]
TENSORS = {"model.norm.weight": "1.safetensors", "model.embed_tokens.weight": "2.safetensors"}
CHECKPOINT = {
    "config.json": {"model_type": "smollm3", "rms_norm_eps": 1e-6, "rope_theta": 5e6}
    | dict.fromkeys(SIZES, 1),
    "tokenizer.json": {
        "pre_tokenizer": {"pretokenizers": [{"type": "Split"}, {"type": "ByteLevel"}]},
        "added_tokens": [],
        "model": {"vocab": {"a": 0, "aa": 1}, "merges": [["a", "a"]]},
    },
    "tokenizer_config.json": {"eos_token": "a"},
    "model.safetensors.index.json": {"weight_map": TENSORS},
    **{file: shard(name) for name, file in TENSORS.items()},
}


class CheckpointHub(Hub):
    """It has the makers' SmolLM3, in two shards, and nothing else."""

    def answer(self, path, request):
        body = CHECKPOINT.get(path.removeprefix("/HuggingFaceTB/SmolLM3-3B/resolve/main/"))
        if body is None:
            return Answer(status=404)
        tag = hashlib.sha1(path.encode()).hexdigest()
        return Answer(body=body, headers={"X-Repo-Commit": COMMIT, "ETag": tag})


def test_with_no_ready_made_file_the_shards_of_smollm3_are_converted(tmp_path):
    with CheckpointHub() as hub:
        *notes, file = find(hub, tmp_path, "")
        assert find(hub, tmp_path, "")[1:] == [file]
    assert "falling back to ggml-org/SmolLM3-3B-GGUF" in notes[0]
    assert [note.split()[0] for note in notes[2:]] == ["Downloading", "Converting"]
    written = gguf.GGUFReader(tmp_path / file)
    assert b"smollm3" in written.fields["general.architecture"].parts[-1].tobytes()
    assert [each.name for each in written.tensors] == ["output_norm.weight", "token_embd.weight"]
