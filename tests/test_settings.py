import pytest

from pytest_lats.errors import SettingsError
from pytest_lats.settings import Settings, load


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
        ("lats-max-cost = 1", "did you mean max-cost"),
        ("Model = 'x'", "did you mean model"),
        ("fill = true", "on the command line"),
        ("max-tokens = 1\nmax_tokens = 2", "sets max-tokens twice"),
        ("max-tokens = '50,000'", "must be a whole number"),
        ("allow-write = true", "must be a path or a list of paths"),
        ('report = "a\\u0000b"', "must be the path of a file"),
        ("effort = 3", "must be one of none, minimal, low"),
    ],
)
def test_a_bad_file_is_explained(tmp_path, line, message):
    (tmp_path / "pyproject.toml").write_text(f"[tool.pytest-lats]\n{line}\n")
    with pytest.raises(SettingsError, match=message):
        load({}, tmp_path)


@pytest.mark.parametrize(
    "name",
    [
        "tool.pytest_lats",
        "tool.lats",
        "tool.Pytest-LATS",
        "tool.pytest.lats",
        "tools.pytest-lats",
        "pytest-lats",
    ],
)
def test_a_misnamed_table_is_refused_with_the_right_name(tmp_path, name):
    (tmp_path / "pyproject.toml").write_text(f"[{name}]\nmodel = 'none'\n")
    with pytest.raises(SettingsError, match=rf"has \[{name}\].* \[tool\.pytest-lats\]"):
        load({}, tmp_path)


@pytest.mark.parametrize(
    "text", ["tool = 3", "[tool.uv.sources]\npytest-lats = { path = '..' }", "[tool.flats]"]
)
def test_other_tools_tables_are_left_alone(tmp_path, text):
    (tmp_path / "pyproject.toml").write_text(text)
    assert load({}, tmp_path) == Settings()


def test_a_member_of_a_workspace_takes_the_table_of_its_own_repository(tmp_path):
    member = tmp_path / "repository/packages/member"
    member.mkdir(parents=True)
    (member / "pyproject.toml").write_text("")
    (tmp_path / "pyproject.toml").write_text("[tool.pytest-lats]\nn = 1\n")
    assert load({}, member) == Settings()
    (tmp_path / "repository/.git").mkdir()
    assert load({}, member) == Settings()
    (tmp_path / "repository/pyproject.toml").write_text("[tool.pytest-lats]\nn = 2\n")
    assert load({}, member).n == 2


@pytest.mark.parametrize("variable", ["LATS_MAX_TOKEN", "LATS_MAXTOKENS", "PYTEST_LATS_MAX_TOKENS"])
def test_a_misspelt_variable_is_refused_with_the_right_name(tmp_path, monkeypatch, variable):
    monkeypatch.setenv("LATS_SERVER_FOR_MY_SCRIPT", "mine")
    assert load({}, tmp_path) == Settings()
    monkeypatch.setenv(variable, "100")
    with pytest.raises(SettingsError, match=f"{variable}: did you mean LATS_MAX_TOKENS"):
        load({}, tmp_path)


def test_two_outputs_cannot_share_a_file(tmp_path):
    with pytest.raises(SettingsError, match="their own file"):
        load({"patch": "out", "report": "./out"}, tmp_path)


def test_a_path_may_start_with_a_tilde_that_names_nobody(tmp_path):
    assert load({"patch": "~fix.patch"}, tmp_path).patch.name == "~fix.patch"
