"""Whatever is private differs in a stranger's run, and nothing else does."""

import json
from urllib.parse import urlsplit

import pytest
import yaml
from hypothesis import given, settings
from hypothesis import strategies as st

from pytest_lats.worker.decoys import Decoys
from pytest_lats.worker.protocol import Selection
from tests.support.executors import run
from tests.support.projects import runner_for, write

APP = """
    import base64, getpass, json, logging, os, pathlib, pwd
    import local_conf

    dotenv = dict(line.split("=") for line in open(".env").read().split())
    logging.getLogger("app").setLevel(dotenv["LEVEL"])
    PRIVATE = {
        "variable": os.environ["COLOUR"],
        "named_like_a_backend": os.environ["CELERY_RESULT_BACKEND"],
        "named_like_the_loaders": os.environ["LD_SDK_KEY"],
        "encoded": base64.b64encode(dotenv["WORD"].encode()).decode(),
        "module": local_conf.DATABASE["word"],
        "number": local_conf.PIN,
        "in_home": pathlib.Path("~/.app").expanduser().read_text(),
        "outside": json.load(open(os.environ["CONFIG"]))["word"],
        "path": os.environ["CONFIG"],
        "home": os.path.expanduser("~"),
        "user": getpass.getuser(),
        "account": pwd.getpwuid(os.getuid()).pw_name,
    }
    PUBLIC = {"tracked": open("data.txt").read(), "mode": dotenv["MODE"], "choices": ["staging"]}
    PUBLIC["backend"] = os.environ["MPLBACKEND"]
"""


@pytest.mark.parametrize("how", ["submit", "verify"])
def test_private_values_differ_and_public_ones_do_not(tmp_path, monkeypatch, how):
    pytest.importorskip("pwd")
    write(tmp_path, {"home/.app": "madeup", "etc/app.json": '{"word": "plum", "on": true}'})
    monkeypatch.setenv("HOME", str(tmp_path / "home"))
    monkeypatch.setenv("COLOUR", "heliotrope")
    monkeypatch.setenv("CELERY_RESULT_BACKEND", "redis://:marzipan@queue/0")
    monkeypatch.setenv("LD_SDK_KEY", "sdk-liquorice")
    monkeypatch.setenv("MPLBACKEND", "Agg")
    monkeypatch.setenv("CONFIG", str(tmp_path / "etc/app.json"))
    files = {
        ".gitignore": ".env\nlocal_conf.py\n",
        ".env": "WORD=swordfish\nLEVEL=WARNING\nMODE=staging\n",
        "local_conf.py": "DATABASE = {'word': 'open sesame'}\nPIN = 4821\n",
        "data.txt": "everybody has this",
        "app.py": APP,
        "test_app.py": "import json, app\n"
        "def test(): raise ValueError(json.dumps([app.PRIVATE, app.PUBLIC]))",
    }

    def values(stranger):
        if how == "submit":
            done = run(runner, stranger=stranger)
        else:
            done = runner.verify({}, Selection.WHOLE_SUITE, timeout=120, stranger=stranger)
        return json.loads(done.outcomes["test_app.py::test"].failure.message.partition(": ")[2])

    with runner_for(write(tmp_path / "project", files)) as runner:
        ours, theirs, ours_again = values(False), values(True), values(False)
    assert ours == ours_again and ours[0]["variable"] == "heliotrope"
    assert [name for name in ours[0] if ours[0][name] == theirs[0][name]] == []
    assert ours[1] == theirs[1]


@settings(derandomize=True, deadline=None, database=None)
@given(st.from_regex(r"[a-zA-Z][a-zA-Z0-9]{8,20}[ /+_@!-]?[a-z0-9]{0,8}=?", fullmatch=True))
def test_a_settings_file_keeps_its_form_and_loses_its_values(secret):
    data = {"db": {"word": secret, "hosts": [secret], "port": 65535, "tls": True}}
    for dump, load in ((json.dumps, json.loads), (yaml.safe_dump, yaml.safe_load)):
        decoy = load(Decoys("").settings(dump(data)))["db"]
        assert decoy["hosts"] == [decoy["word"]] != [secret]
        assert (len(decoy["word"]), decoy["port"], decoy["tls"]) == (len(secret), 65534, True)


@pytest.mark.parametrize(
    "line",
    [
        "ZONE=UTC #",
        "EMPTY=",
        "LANGUAGE_CODE=fr-fr",
        "S3_BUCKET=",
        "empty =",
        "BACKEND=logging.handlers",
        "export ON='true'",
        "[tool.app]",
        "A=${B}",
    ],
)
def test_what_a_library_would_check_stays(line):
    assert Decoys("").settings(f"\ufeffX=1\r\n{line}\r\n") == f"\ufeffX=1\r\n{line}\r\n"


def test_an_address_keeps_its_form_and_leads_to_no_other_machine():
    url = urlsplit(Decoys("").value("redis://app:swordfish@10.1.2.3:6379/0"))
    assert (url.scheme, url.port, url.path) == ("redis", 6378, "/0")
    assert url.hostname.startswith("0.0.0.") and url.password != "swordfish"


def test_an_ignored_module_still_works():
    source = b"""
import re
def word(kind):
    if kind == "short" and re.fullmatch("[a-z]+", kind):
        return "swordfish"
"""
    names = {}
    exec(compile(Decoys("").module(source), "mine.py", "exec"), names)
    assert names["word"]("short") not in (None, "swordfish")
