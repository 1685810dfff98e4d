import json
import os
import subprocess
import sys
from unittest import mock

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from pytest_lats.redact import model_key_variables, redact
from tests.support.executors import run
from tests.support.projects import runner_for, write

KEY = "sk-proj-Zq4f9A1c77B2e84D0a9C31xYw5Vu6Ts7Rp8On0Ml2Kj3Ih4Gf5Ed6Cb7Az8"


def redacted(text, **environ):
    with mock.patch.dict(os.environ, environ, clear=True):
        return redact(text)


@pytest.mark.parametrize(
    "name",
    ["API_KEY", "GITHUB_TOKEN", "PGPASSWORD", "aws_secret_access_key", "DB_PASS", "SENTRY_DSN"],
)
def test_a_secret_looking_variable_is_hidden(name):
    assert redacted("a hunter2! b", **{name: "hunter2!\n"}) == "a [redacted] b"


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("USE_TOKEN", "1"),
        ("HAS_SECRET", "true"),
        ("POSTGRES_PASSWORD", "password"),
        ("LATS_MAX_TOKENS", "100000"),
        ("GIT_AUTHOR_NAME", "Project Bot"),
        ("SSH_AUTH_SOCK", "/tmp/agent.123"),
        ("KEYBOARD", "dvorak-left"),
        ("GOOGLE_APPLICATION_CREDENTIALS", __file__),
        ("PWD", "/home/project"),
    ],
)
def test_other_values_stay(name, value):
    assert redacted(f"a {value} b...", **{name: value}, API_KEY=KEY) == f"a {value} b..."


def test_a_password_inside_an_address_is_hidden():
    url = "postgres://app:s3cr3t@pw@db/shop"
    assert redacted(url, DATABASE_URL=url) == "postgres://app:[redacted]@db/shop"


def test_an_abbreviated_secret_is_hidden():
    assert redacted("'sk-pr...Az8' == 'x'", API_KEY=KEY) == "'[redacted]' == 'x'"


@pytest.mark.parametrize("verbosity", ["-q", "-vv"])
def test_nothing_is_left_in_pytests_own_output(tmp_path, verbosity):
    (tmp_path / "test_key.py").write_text(
        "import os\n"
        "key = os.environ['API_KEY']\n"
        "def test_other(): assert key == 'x'\n"
        "def test_end(): assert key == key[:-3] + '!'\n"
        "def test_start(): assert key == '!' + key[3:]\n"
        "def test_inside(): assert {'auth': f'Bearer {key}', 'n': 1} == {}\n"
        "def test_bytes(): assert [key.encode()] == []\n"
        "def test_absent(): assert key[20:40] not in key\n"
    )
    command = [sys.executable, "-m", "pytest", verbosity, "-l"]
    environ = os.environ | {"API_KEY": KEY, "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"}
    output = subprocess.run(command, cwd=tmp_path, env=environ, capture_output=True, text=True)
    hidden = redacted(output.stdout, API_KEY=KEY)
    assert KEY[-8:] in output.stdout and "6 failed" in hidden
    assert [KEY[at : at + 6] for at in range(len(KEY) - 5) if KEY[at : at + 6] in hidden] == []


@settings(derandomize=True, deadline=None, database=None)
@given(st.text("0123456789QZ\\\"'é\n", min_size=6).filter(lambda text: text == text.strip()))
def test_a_secret_is_hidden_however_it_is_quoted(secret):
    for shown in (secret, repr(secret)[1:-1], json.dumps(secret)[1:-1]):
        assert redacted(f"a {shown} b", TOKEN=secret) == "a [redacted] b"


def test_model_keys_are_found_under_any_name():
    environ = {
        "OPENAI_API_KEY": KEY,
        "LATS_API_KEY": "x",
        "HEADER": f"Bearer {KEY}",
        "SHOP_API_KEY": "the tests need this",
        "PATH": "/opt/x/bin",
    }
    assert model_key_variables(environ) == {"OPENAI_API_KEY", "LATS_API_KEY", "HEADER"}


def test_each_extra_header_is_a_secret():
    environ = {"LATS_HEADERS": "X-Team: blue-falcon\nAuthorization: Bearer hunter2!"}
    assert redacted("X-Team blue-falcon hunter2!", **environ) == "X-Team [redacted] [redacted]"
    assert model_key_variables(environ | {"COPY": "hunter2!"}) == {"LATS_HEADERS", "COPY"}


@pytest.mark.parametrize(
    ("name", "content"),
    [
        (".env", "A=1\nexport DB_PASSWORD=swordfish # ours\n"),
        (".env", b"\xef\xbb\xbfDB_PASSWORD='swordfish'\r\nNAME=gr\xf6\xdfe\r\n"),
        (".env", "DB_PASSWORD=swordfish\r\n".encode("utf-16")),
        (".env.local", "DATABASE=postgres://app:swordfish@db/app"),
        ("conf/app.yml", "db:\n\tapi-key: swordfish\n"),
        ("app.json", '{"db": {"clientSecret": "swordfish", "port": 1}}'),
        ("app.toml", '[db]\npassword = "swordfish"\n'),
        ("mine.py", "DATABASES = {'default': {'PASSWORD': 'swordfish'}}"),
        ("mine.py", "TOKEN: str = 'swordfish'"),
        ("secrets/db_password", "swordfish\n"),
    ],
)
def test_the_secrets_of_an_ignored_file_are_learned(tmp_path, name, content):
    with runner_for(write(tmp_path, {".gitignore": name, name: content})):
        assert redact("a swordfish b") == "a [redacted] b"


def test_what_the_code_says_itself_stays_readable(tmp_path):
    code = "order = 'created_at' if production else default_token"
    files = {
        ".gitignore": ".env\nmine.py",
        ".env": "SORT_KEY=created_at\nPASSWORD=production-pw\nCITY=Amsterdam\nCODE=q7Zp2mXv91Lk",
        "mine.py": "TOKEN = os.environ.get\n__commit__ = '1234567890abcdef'",
        "app.py": code,
    }
    plain = f"{code} Amsterdam os.environ.get 1234567890abcdef"
    with runner_for(write(tmp_path, files)):
        assert redact(f"{plain} production-pw q7Zp2mXv91Lk") == f"{plain} [redacted] [redacted]"


def test_a_secret_that_the_tests_load_is_learned(tmp_path, monkeypatch):
    write(tmp_path, {"elsewhere/app.ini": "password = swordfish"})
    monkeypatch.setenv("GREETING", "q7Zp2mXv91Lk")
    test = f"""
        import os
        LOADED = open({str(tmp_path / "elsewhere/app.ini")!r}).read(), os.environ["GREETING"]
        def test(): pass
    """
    with runner_for(write(tmp_path / "project", {"test_it.py": test})) as runner:
        run(runner, coverage=True)
    assert redact("swordfish q7Zp2mXv91Lk") == "[redacted] [redacted]"
