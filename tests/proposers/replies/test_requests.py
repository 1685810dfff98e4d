import pytest
from hypothesis import given, seed, settings
from hypothesis import strategies as st

from pytest_lats.proposers.replies import Grep, NoEdit, Read, Value, read_intent, read_requests
from tests.support.replies import edited

REQUESTS = {
    "READ: shop/my_cart.py": Read("shop/my_cart.py"),
    "READ: cart.py::Cart.__init__": Read("cart.py", "Cart.__init__"),
    "READ: cart.py:10-20": Read("cart.py", first=10, last=20),
    "GREP: def total(": Grep("def total("),
    "GREP: VAT = 1": Grep("VAT = 1"),
    "VALUE: cart.py:12 self.items[0]": Value("cart.py", 12, "self.items[0]"),
}


@pytest.mark.parametrize(
    "frame",
    [
        "{}:{}",
        "I need more.\n\n- `{}:{}` to see it\n\nThen I will fix it.",
        "1. **{}:**{}",
        "* **{}**:{}\r\n",
        "```\n{}:{}\n```",
        "```python\n{}:{}\n```",
        "<think>\nREAD: other.py\n</think>\n{}:{}",
    ],
)
@pytest.mark.parametrize(("line", "request_"), REQUESTS.items())
def test_a_request_is_read_however_it_is_decorated(frame, line, request_):
    reply = frame.format(*line.split(":", 1))
    with pytest.raises(NoEdit):
        edited({"cart.py": "VAT = 2\n"}, reply, "cart.py::VAT")
    assert read_requests(reply) == [request_]
    assert str(request_) == line


def test_requests_keep_their_order_and_lose_their_remarks():
    reply = "READ: `./a.py` (for the rate)\nREAD: b.py:7  # here\nGREP: 'x y'\nREAD: a.py"
    assert read_requests(reply) == [Read("a.py"), Read("b.py", first=7, last=7), Grep("x y")]


@pytest.mark.parametrize(
    "reply",
    [
        "```python\nclass Mode:\n    READ: int\nVALUE: int\n```",
        "m.py\n<<<<<<< SEARCH\nREAD: int\n=======\nREAD: str\n>>>>>>> REPLACE",
        "--- a/m.py\n+++ b/m.py\n@@ -1 +1 @@\n-READ: int\n+READ: str",
        "I will READ: nothing. The value: none.",
    ],
)
def test_a_line_of_code_or_prose_is_no_request(reply):
    assert read_requests(reply) == []


@pytest.mark.parametrize(
    "line", ["READ:", "READ: a.py::", "READ: a.py:9-3", "GREP: ", "VALUE: a.py x", "VALUE: a.py:3"]
)
def test_a_malformed_request_is_shown_its_form(line):
    sound, malformed = read_requests(f"READ: b.py\n{line}")
    assert sound == Read("b.py")
    assert f"is no request. Write `{line[:4]}" in malformed.answer


def test_edits_requests_and_an_intent_share_a_reply():
    block = "m.py\n<<<<<<< SEARCH\nA = 1\n=======\nA = 2\nINTENDED: int\n>>>>>>> REPLACE"
    reply = f"READ: a.py\n{block}\n**INTENDED:** test_a asks for `2`.\nGREP: A"
    assert edited({"m.py": "A = 1\n"}, reply) == {"m.py": "A = 2\nINTENDED: int\n"}
    assert read_requests(reply) == [Read("a.py"), Grep("A")]
    assert read_intent(reply) == "test_a asks for `2`."
    assert read_intent(block) == ""


PARTS = ["READ:", "GREP:", "VALUE:", " ", "a.py", ":", "1", "-", "`", "*", "\n", "x", "```", "'"]


@seed(8)
@settings(database=None, deadline=None, max_examples=200)
@given(st.lists(st.sampled_from(PARTS), max_size=10).map("".join))
def test_any_text_gives_requests_of_one_line(text):
    assert all("\n" not in str(request) for request in read_requests(text))
