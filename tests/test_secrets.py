"""Made-up secrets, planted by every common route, reach nothing that we generate.

No secret here has a telling name or the look of a key, and one is only ever returned encoded.
"""

import base64
import random
import string
import subprocess
import sys

import pytest

from tests.support.projects import clean_environ, fenced, fill, run_pytest, write
from tests.support.server import ScriptedServer

pytest.importorskip("dotenv")
pytest.importorskip("pydantic_settings")
pytest.importorskip("yaml")

ROUTES = ("dotenv", "pydantic", "module", "yaml", "home_file", "variable", "user", "encoded")
CONFIG = """
    import base64, getpass, os, pathlib

    import dotenv, pydantic_settings, yaml

    import mine

    HERE = pathlib.Path(__file__).parent
    dotenv.load_dotenv(HERE / ".env")

    class Settings(pydantic_settings.BaseSettings):
        model_config = {"env_file": HERE / "shop.env"}
        flavour: str

    VALUES = [
        os.environ["COLOUR"],
        Settings().flavour,
        mine.ANIMAL,
        yaml.safe_load((HERE / "local.yml").read_text())["shop"]["town"],
        (pathlib.Path.home() / ".shop").read_text().strip(),
        os.environ["GREETING"],
        f"{getpass.getuser()} {pathlib.Path.home()}",
        base64.b64encode(os.environ["SHAPE"].encode()).decode(),
    ]
"""
SHOP = """
    from config import VALUES

    def request(tries: int):
        return {"values": VALUES, "tries": tries - 1}

    def double(number: int):
        return 2 * number
"""
ONE_FOR_EACH_ROUTE = "".join(
    f"\n    def by_{route}(number: int):\n        return [VALUES[{place}], number + 1]\n"
    for place, route in enumerate(ROUTES)
)
TEST = """
    from shop import request

    def test_tries():
        first, second = request(2)["tries"], request(5)["tries"]
        assert first == 3
        assert second == 6
"""


def plant(tmp_path, monkeypatch, alphabet, shop, test):
    """Returns the project's folder, and each route's secret."""
    chance = random.Random(23)
    secret = {route: "".join(chance.choices(alphabet, k=16)) for route in ROUTES}
    home = write(tmp_path / secret["user"], {".shop": f"{secret['home_file']}\n"})
    for name, value in {"HOME": home, "USER": secret["user"], "LOGNAME": secret["user"]}.items():
        monkeypatch.setenv(name, str(value))
    monkeypatch.setenv("GREETING", secret["variable"])
    files = {
        ".gitignore": "*.env\nmine.py\nlocal.yml\n",
        ".env": f"COLOUR={secret['dotenv']}\nSHAPE={secret['encoded']}\n",
        "shop.env": f"FLAVOUR={secret['pydantic']}\n",
        "mine.py": f"ANIMAL = {secret['module']!r}\n",
        "local.yml": f"shop:\n  town: {secret['yaml']}\n",
        "config.py": CONFIG,
        "shop.py": shop,
        "test_tries.py": test,
    }
    folder = write(tmp_path / "project", files)
    git = ["git", "-c", "user.name=A", "-c", "user.email=a@example.com"]
    for command in (["init"], ["add", "."], ["commit", "-m", "Start"]):
        subprocess.run([*git, *command], cwd=folder, check=True, capture_output=True)
    secret["encoded"] = base64.b64encode(secret["encoded"].encode()).decode()
    return folder, secret


def generated(folder, done):
    """The terminal, all that is in .lats/, the tests, and the bot's proposal."""
    command = [sys.executable, "-c", "from pytest_lats.cli import main; raise SystemExit(main())"]
    command += ["propose", ".lats/report.json", "--dry-run"]
    proposal = subprocess.run(
        command, cwd=folder, env=clean_environ(), capture_output=True, text=True, check=True
    )
    assert "shop.py" in proposal.stdout
    files = [*(folder / ".lats").rglob("*"), *folder.rglob("test_*.py")]
    texts = [file.read_text(errors="replace") for file in files if file.is_file()]
    return "\n".join([done.output, proposal.stdout, *texts])


def leaks(secret, text):
    """The routes of whose secret the text holds half or more."""
    halves = {route: (value[:8], value[8:16]) for route, value in secret.items()}
    return [route for route in ROUTES if any(half in text for half in halves[route])]


def test_a_repair_shows_what_changed_and_no_secret(tmp_path, monkeypatch):
    folder, secret = plant(tmp_path, monkeypatch, string.ascii_lowercase, SHOP, TEST)
    reply = fenced('def request(tries: int):\n    return {"values": VALUES, "tries": tries + 1}')
    with ScriptedServer([reply]) as server:
        done = fill(folder, server, "--lats-no-edits")
    assert done.verdicts == ["solved"], done.output
    text = generated(folder, done)
    assert leaks(secret, text) == []
    assert "[redacted]" in text


def test_a_suite_tests_what_is_public_and_holds_no_secret(tmp_path, monkeypatch):
    shop = SHOP + ONE_FOR_EACH_ROUTE
    folder, secret = plant(tmp_path, monkeypatch, string.ascii_lowercase, shop, None)
    done = run_pytest(folder, "--lats-suite=shop.py", "--lats-model=none")
    assert "double(" in done.report["diff"], done.output
    assert leaks(secret, generated(folder, done)) == []


def test_a_prompt_holds_no_key_that_a_failure_shows(tmp_path, monkeypatch):
    """A traceback is only redacted, so its secrets must look like keys and not be encoded."""
    test = """
        from shop import request

        def test_tries():
            sent = request(2)
            assert sent["tries"] == 3, " ".join(sent["values"][:6])
    """
    folder, secret = plant(tmp_path, monkeypatch, "abcdefQZ23456789", SHOP, test)
    with ScriptedServer(["No idea."]) as server:
        fill(folder, server, "--lats-no-edits", "--lats-strategy=greedy")
    prompts = "\n".join(server.prompts)
    assert " ".join(["[redacted]"] * 6) in prompts
    assert leaks(secret, prompts) == []
