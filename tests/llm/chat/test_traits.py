"""Which kind of prompt a model gets."""

import pytest

from tests.support.server import ScriptedServer

SMALL = ["qwen2.5-coder:1.5b", "HuggingFaceTB/SmolLM2-360M-Instruct", "deepseek-coder:6.7b-q4_0"]
NOT_SMALL = [
    "qwen2.5-coder:7b",
    "qwen3-coder:30b-a3b",
    "Qwen/Qwen1.5-MoE-A2.7B-Chat",
    "mixtral:8x7b",
    "phi-4x3.8b",
    "Llama-3.3-70B-Instruct-4bit",
    "devstral-4bit",
    "qwen-turbo-1m",
    "MiniMax-M2",
    "llama3.2",
]


def llama(parameters):
    return {
        "/props": {"default_generation_settings": {"n_ctx": 2048}},
        "/v1/models": {"data": [{"id": "m", "meta": {"n_params": parameters}}]},
    }


def ollama(parameters):
    shown = {"model_info": {"general.parameter_count": parameters}}
    return {"/api/ps": {"models": []}, "/api/show": shown}


@pytest.mark.parametrize("name", SMALL + NOT_SMALL)
def test_a_name_may_state_the_size(connect, name):
    with ScriptedServer([]) as server:
        assert connect(server, model=name).is_small == (name in SMALL)


@pytest.mark.parametrize("pages", [llama, ollama])
@pytest.mark.parametrize(
    ("parameters", "small"), [(3_212_749_888, True), (30_532_122_624, False), (None, False)]
)
def test_a_server_may_state_the_size_and_its_software_says_nothing(
    connect, pages, parameters, small
):
    with ScriptedServer([], pages(parameters)) as server:
        assert connect(server).is_small == small


def test_the_setting_decides(connect):
    assert not connect(model="local", prompts="large").is_small
    assert connect(model="qwen3:32b", base_url="http://127.0.0.1/v1", prompts="small").is_small


def test_the_embedded_model_is_sized_without_starting_it(connect):
    names = ["local", "local:a/SmolLM3-3B-GGUF", "local:a/Coder-14B-GGUF", "local:a/unsized"]
    models = [connect(model=name) for name in names]
    assert [model.is_small for model in models] == [True, True, False, False]
    assert not any(model._server._process for model in models)
