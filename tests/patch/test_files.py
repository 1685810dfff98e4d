import warnings

import pytest
from hypothesis import given, seed, settings
from hypothesis import strategies as st

from pytest_lats.errors import LatsError, Rejected
from pytest_lats.patch.files import MAX_BYTES, SourceFile

CP1251 = "# coding: cp1251\nname = 'кот'\n".encode("cp1251")


def test_only_real_line_ends_split_lines():
    file = SourceFile("m.py", "\ufeffa = 1\r\n\fb = '\u2028'\rc = 3".encode())
    assert file.lines == ["a = 1\n", "\fb = '\u2028'\n", "c = 3"]
    assert len(file.tree.body) == 3


def test_an_invalid_escape_does_not_warn():
    with warnings.catch_warnings(record=True, action="always") as caught:
        assert SourceFile("m.py", b"pattern = '\\d'\n").tree.body[0].value.value == "\\d"
    assert caught == []


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (b"a = 1\nb = 2\nc = '\xe9'\n", "cannot be decoded"),
        ("a = 1\n".encode("utf-16"), "cannot be decoded"),
        (b"# coding: klingon\n", "unknown encoding"),
        (b"a = 1\ndef f(:\n", "line 2"),
        (b"a = 1\0\n", "null bytes"),
        (b"#" * (MAX_BYTES + 1), "limit of 5 MB"),
    ],
    ids=["latin-1", "utf-16", "coding", "syntax", "null", "size"],
)
def test_an_unreadable_file_names_itself_and_the_cause(data, cause):
    with pytest.raises(LatsError, match=f"^src/m.py .*{cause}"):
        _ = SourceFile("src/m.py", data).tree


def test_new_text_is_in_the_files_encoding_and_escaped_where_it_must_be():
    file = SourceFile("m.py", CP1251)
    assert (
        file.with_text(file.text + "b = 'пёс→'\n").data == CP1251 + b"b = '\xef\xb8\xf1\\u2192'\n"
    )


@pytest.mark.parametrize("line", ["b = r'→'\n", "λ = 1\n"])
def test_text_that_no_escape_can_stand_for_is_rejected(line):
    file = SourceFile("m.py", CP1251)
    with pytest.raises(Rejected, match="cp1251"):
        file.with_text(file.text + line)


@seed(1)
@settings(database=None, deadline=None)
@given(st.lists(st.sampled_from(["\n", "\r\n"]), min_size=3, max_size=12), st.booleans(), st.data())
def test_untouched_lines_keep_their_bytes(ends, marked, data):
    raw = [f"v{index} = 'é'{end}".encode() for index, end in enumerate(ends)]
    mark = b"\xef\xbb\xbf" * marked
    file = SourceFile("m.py", mark + b"".join(raw))
    usual = b"\r\n" if ends.count("\r\n") > ends.count("\n") else b"\n"
    lines = list(file.lines)
    for index in data.draw(st.sets(st.integers(0, len(ends) - 1))):
        lines[index], raw[index] = f"w{index} = 0\n", f"w{index} = 0{ends[index]}".encode()
    assert file.with_text("".join(lines)).data == mark + b"".join(raw)
    assert file.with_text(f"{file.text}new\n").data == file.data + b"new" + usual
