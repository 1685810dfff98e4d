import re

from hypothesis import given, settings
from hypothesis import strategies as st

from pytest_lats.github.text import annotation, code, fence, prose
from tests.support.github import blocks, outside_code

PIECES = [
    "`",
    "```",
    "~~~",
    "\\",
    " ",
    "\n",
    "\r",
    "\x85",
    "@a",
    "<b>",
    "#1",
    "*",
    "[",
    "](x)",
    "a",
]
TEXT = st.lists(st.sampled_from(PIECES), max_size=150).map("".join)


@settings(derandomize=True, deadline=None, max_examples=300)
@given(TEXT)
def test_no_text_gets_out_of_a_span_or_a_fence(text):
    assert re.fullmatch("[a ]*", outside_code(f"a {code(text)} a {prose(text)} a"))
    lines = text.replace("\r", "") + "\n"
    assert blocks(fence(lines, "diff"), "diff") == [lines]


def test_an_ordinary_sentence_is_left_as_it_is():
    sentence = "All 1,204 tests (in 2.5 s) pass: the model's edit is re-run, 100% green."
    assert prose(sentence) == sentence


def test_an_annotation_is_escaped_as_the_runner_expects():
    text = annotation("notice", "100%\nnext", file="a,b:c.py")
    assert text == "::notice title=pytest-lats,file=a%2Cb%3Ac.py::100%25%0Anext"


def test_an_option_or_a_command_can_be_copied_without_the_full_stop():
    sentence = "Set --lats-model. Or run git apply -R a.patch."
    assert prose(sentence) == "Set `--lats-model`. Or run `git apply -R a.patch`."


def test_a_quoted_subject_stays_whole():
    sentence = 'It undoes commit 12ab by Jo ("Revert "Raise it", as @ann asked") in fee.py.'
    assert prose(sentence) == (
        'It undoes commit `12ab` by Jo (`Revert "Raise it", as @ann asked`) in `fee.py`.'
    )


def test_values_that_differ_in_spaces_look_different():
    assert code("'a  b'") == "`'a  b'`"
