from dataclasses import replace

from pytest_lats.proposers.model.excerpts import Excerpt
from pytest_lats.proposers.prompts import NarrowRequest, for_code

HEADER = 'def f(x):\n    """Twice x."""\n'
STUB = NarrowRequest(["f"], "m.py", f"{HEADER}    ...\n", HEADER, "def f(x):", [], is_stub=True)


def test_a_begun_reply_holds_the_docstring_and_the_prompt_does_not():
    retry = replace(STUB, code=f"{HEADER}    return x\n", is_stub=False, retry=True)
    for request in (STUB, retry):
        prompt = for_code(request, prefills=True, allowance=500, window=4000)
        assert prompt.prefill == f"```python\n{HEADER}"
        assert "Twice" not in prompt.text
    assert "def f(x):\n    return x" in prompt.text


def test_the_least_useful_excerpt_is_trimmed_first_and_the_failing_test_stays():
    excerpts = [
        Excerpt("m.py", "maybe = 1\n" * 100, 5),
        Excerpt("m.py", "used = 1", 1),
        Excerpt("test_m.py", "assert f(1) == 2\n" * 10, 0, is_test=True),
    ]

    def kept(allowance):
        request = replace(STUB, excerpts=excerpts)
        text = for_code(request, prefills=False, allowance=allowance, window=8000).text
        return [word for word in ("maybe", "used", "f(1)") if word in text]

    assert [kept(4000), kept(400), kept(1)] == [
        ["maybe", "used", "f(1)"],
        ["used", "f(1)"],
        ["f(1)"],
    ]
