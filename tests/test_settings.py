import pytest

from pytest_lats.errors import SettingsError
from pytest_lats.settings import load


def test_a_flag_beats_a_variable_which_beats_the_file(tmp_path, monkeypatch):
    text = (
        '[tool.pytest-lats]\r\nn = 2\r\niterations = 2\r\nmax_tokens = 2\r\npatch = "a.patch"\r\n'
    )
    (tmp_path / "pyproject.toml").write_bytes(text.encode("utf-8-sig"))
    monkeypatch.setenv("LATS_N", "3")
    monkeypatch.setenv("LATS_ITERATIONS", " 3 ")
    settings = load({"n": "4"}, tmp_path / "tests")
    assert (settings.n, settings.iterations, settings.max_tokens) == (4, 3, 2)
    assert settings.patch == tmp_path / "a.patch"


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("n", "0"),
        ("n", "1.5"),
        ("max_time", "nan"),
        ("strategy", "best"),
        ("base_url", "localhost:8000"),
        ("target", "::total"),
        ("price", "3"),
        ("patch", "tests/test_cart.py"),
    ],
)
def test_a_bad_flag_is_named_with_its_remedy(tmp_path, name, value):
    with pytest.raises(SettingsError, match=f"^--lats-{name.replace('_', '-')} must be "):
        load({name: value}, tmp_path)


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("modle = 'x'", "did you mean model"),
        ("api-key = 'x'", "set LATS_API_KEY"),
        ("workers = true", "workers in .tool.pytest-lats. must be a whole number"),
        ("n =", "not valid TOML"),
    ],
)
def test_a_bad_file_is_explained(tmp_path, line, message):
    (tmp_path / "pyproject.toml").write_text(f"[tool.pytest-lats]\n{line}\n")
    with pytest.raises(SettingsError, match=message):
        load({}, tmp_path)


def test_two_outputs_cannot_share_a_file(tmp_path):
    with pytest.raises(SettingsError, match="their own file"):
        load({"patch": "out", "report": "./out"}, tmp_path)


def test_a_path_may_start_with_a_tilde_that_names_nobody(tmp_path):
    assert load({"patch": "~fix.patch"}, tmp_path).patch.name == "~fix.patch"
