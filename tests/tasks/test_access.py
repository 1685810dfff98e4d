import json
import subprocess
from functools import partial
from pathlib import Path

import pytest

from pytest_lats.errors import Rejected, SettingsError
from pytest_lats.executors.command import Command
from pytest_lats.executors.project import Project
from pytest_lats.patch.target import Target
from pytest_lats.tasks.access import find_access
from pytest_lats.tasks.libraries import library_file
from pytest_lats.tasks.named import named_targets
from tests.support.projects import write

KEY = "-----BEGIN RSA " + "PRIVATE KEY-----\n" + "Ab1+" * 16 + "\n"
CHECK = "def check_close(a, b):\n    if abs(a - b) > 0.01:\n        raise AssertionError(a)\n"
SHOP = {
    ".gitignore": "*.log\n/local/\ngenerated_*.py\n!keep.log\n!\n",
    "shop/__init__.py": "",
    "shop/cart.py": "def total(prices):\n    assert prices\n    return sum(prices)\n",
    "shop/page.html": "<p>",
    "shop/.gitignore": "draft.txt\n!shown.log\n",
    "shop/draft.txt": "",
    "shop/shown.log": "",
    "shop/credentials.py": "def load(password):\n    return password\n",
    "shop/secrets.py": "API_KEY = 'abcdefgh'\n",
    "shop/generated_api.py": "",
    "shop/logo.png": b"\x89PNG\0",
    "tests/test_cart.py": "from shop.cart import total\n",
    "unit/test_more.py": "",
    "unit/conftest.py": "pytest_plugins = ['shop.plugged']\n",
    "shop/plugged.py": "",
    "run.py": "",
    "run.log": "",
    "keep.log": "",
    "local/notes.txt": "",
    ".env": "A=1",
    ".env.example": "A=",
    "deploy.txt": KEY,
    "env/pyvenv.cfg": "",
}


def access_to(folder, files, *named, args=(), tests=()):
    project = Project.read(Command(write(folder, files), folder, args))
    return find_access(project, tests, [Target.parse(each) for each in named])


@pytest.fixture(params=["with git", "without git"])
def shop(request, tmp_path):
    root = write(tmp_path / "shop", SHOP)
    write(tmp_path / "outside", {"other.py": ""})
    (root / "out").symlink_to("../outside")
    (root / "alias.py").symlink_to("run.py")
    (root / "harmless.txt").symlink_to(".env")
    (root / "loop").symlink_to("loop")
    if request.param == "with git":
        subprocess.run(["git", "init", "-q"], cwd=root, check=True)
    return root


def test_what_may_be_edited(shop):
    access = access_to(shop, {})
    for path in (
        "run.py",
        "shop/cart.py",
        "shop/credentials.py",
        "shop/json.py",
        "new/__init__.py",
    ):
        access.check_edit(path)
    refusals = {
        "within the project": ["../x.py", "/x.py", "shop/../run.py", "C:/x.py"],
        "plain path": ["", "shop//cart.py", "a\0.py", "shop\\cart.py", "x" * 300 + ".py"],
        "is a link": ["out/other.py", "alias.py"],
        "ignore": ["shop/generated_api.py", "generated_new.py", "local/new.py"],
        "secret": ["shop/secrets.py"],
        "environment": ["env/lib/x.py"],
        "built copy": ["build/lib/shop/cart.py", "x.egg-info/entry_points.txt"],
        "hidden": [".git/hooks/x.py"],
        "the tests": ["tests/new.py", "Conftest.py", "shop/plugged.py", "unit/__init__.py"],
        "settings": ["setup.py", "pyproject.toml", "shop/settings.py"],
        "by itself": ["sitecustomize.py", "usercustomize/__init__.py", "x.pth"],
        "would hide": [
            "json.py",
            "pluggy/__init__.py",
            "shop.py",
            "run/__init__.py",
            "unit/run.py",
        ],
        "not Python": ["shop/page.html"],
        "not a folder": ["run.py/x.py"],
    }
    for words, paths in refusals.items():
        for path in paths:
            with pytest.raises(Rejected, match=words):
                access.check_edit(path)


def test_what_may_be_read(shop):
    access = access_to(shop, {})
    hidden = {"run.log", "local/notes.txt", "shop/draft.txt", "shop/generated_api.py"}
    hidden |= {".env", "deploy.txt", "shop/secrets.py", "shop/logo.png", "env/pyvenv.cfg"}
    assert set(access.readable()) == {*SHOP, "pyproject.toml", "alias.py"} - hidden
    assert access.read("shop/page.html") == b"<p>"
    for path in (*hidden, "out/other.py", "harmless.txt", "loop", ".git/config", "../x", "shop"):
        with pytest.raises(Rejected):
            access.read(path)


def test_named_targets_narrow_and_widen(shop):
    access = access_to(shop, {}, "shop")
    assert access.can_edit("shop/page.html") and access.can_edit("shop/new.sql")
    assert not any(
        map(access.can_edit, ["run.py", "shop/logo.png", "shop/draft.txt", "shop/a.pem"])
    )
    assert access.is_project_code("run.py")
    access = access_to(shop, {}, "shop/cart.py::Cart")
    assert access.allows(Target("shop/cart.py", "Cart.add"))
    assert not access.allows(Target("shop/cart.py", "total"))


def test_settings_given_with_c_stay_closed(tmp_path):
    access = access_to(tmp_path, {"ci/own.ini": "", "ci/a.ini": ""}, ".", args=("-c", "ci/own.ini"))
    assert access.can_edit("ci/a.ini") and not access.can_edit("ci/own.ini")


@pytest.mark.parametrize(
    ("path", "source", "is_helper"),
    [
        ("testing/helpers.py", CHECK, True),
        ("testing/data.py", "def check_close(): return 1", True),
        ("compare.py", CHECK, True),
        ("pkg/compare.py", "def check_close(a, b):\n    assert a == b", True),
        ("pkg/doubles.py", "from unittest import mock", True),
        ("helpers.py", "def check_close(a, b):\n    return abs(a - b) < 1", True),
        ("pkg/ordinary.py", "def check_close(a):\n    assert a\n    return a", False),
        ("ordinary.py", "def f(): ...\nif __name__ == '__main__':\n    import pytest", False),
    ],
)
def test_a_helper_is_known_wherever_it_lives(tmp_path, path, source, is_helper):
    test = f"import m\nfrom {path[:-3].replace('/', '.')} import check_close\n"
    files = {"m.py": "", "pkg/__init__.py": "", "tests/test_m.py": test, path: source}
    assert access_to(tmp_path, files).can_edit(path) != is_helper
    assert access_to(tmp_path, files, ".").can_edit(path) != is_helper
    assert access_to(tmp_path, files, path).can_edit(path)


@pytest.mark.parametrize(
    ("path", "check", "is_helper"),
    [
        ("util.py", "assert near(m.f(7), 100)", True),
        ("spec/util.py", "assert m.f(near(1, 2)) == 1", True),
        ("util.py", "assert near(m.f(7), 100) == 3", False),
        ("util.py", "assert near(1, 2)", False),
    ],
)
def test_a_helper_that_does_not_assert_is_known_by_its_use(tmp_path, path, check, is_helper):
    test = f"import m\nfrom util import near\ndef test(): {check}"
    files = {"m.py": "", "spec/test_m.py": test, path: "def near(a, b): return a - b < 1"}
    assert access_to(tmp_path, files).can_edit(path) != is_helper


def test_shipped_testing_code_and_checks_that_the_project_uses_stay_editable(tmp_path):
    files = {
        "pkg/__init__.py": "from .rules import check_close",
        "pkg/rules.py": CHECK,
        "pkg/testing.py": CHECK,
        "tests/test_testing.py": "from pkg.testing import check_close",
        "tests/test_other.py": "from pkg import testing, rules\nrules.check_close",
    }
    access = access_to(tmp_path, files)
    assert access.can_edit("pkg/testing.py") and access.can_edit("pkg/rules.py")


def test_plugins_are_closed_however_they_are_loaded(tmp_path):
    settings = '[project.entry-points.pytest11]\nx = "own"\n[project.scripts]\ny = "cli:main"\n'
    settings += '[tool.pytest.ini_options]\naddopts = ["-p", "added"]\n'
    files = {"pyproject.toml": settings} | dict.fromkeys(["own.py", "cli.py", "added.py"], "")
    access = access_to(tmp_path, files, args=("-ptyped",))
    assert list(filter(access.can_edit, ["own.py", "cli.py", "added.py", "typed.py"])) == ["cli.py"]


def test_a_target_never_opens_a_collected_test(tmp_path):
    with pytest.raises(SettingsError, match="belongs to the tests"):
        access_to(tmp_path, {"checks.py": ""}, "checks.py", tests={"checks.py"})


def test_only_the_source_of_libraries_is_found(tmp_path):
    find = partial(library_file, access_to(tmp_path, {"m.py": ""}).project)
    assert find("json") == find(json.__file__) == Path(json.__file__)
    assert find("pytest/__init__.py") == Path(pytest.__file__)
    for name in ("m", str(tmp_path / "m.py"), "../x.py", "json/../os.py", "LICENSE.txt", "", "\0"):
        assert find(name) is None


def test_targets_are_definitions_files_or_folders(tmp_path):
    root = write(tmp_path, SHOP)
    specs = ["cart.py::total", "page.html", ".", "run.py", "new.py::f"]
    found = ["shop/cart.py::total", "shop/page.html", "shop", "run.py", "shop/new.py::f"]
    assert list(map(str, named_targets(specs, root / "shop", root))) == found
    for spec in ("..", "nope", "a/b.py", "shop::f", "run.py::", "tests", "setup.py", "deploy.txt"):
        with pytest.raises(SettingsError, match="--lats-target"):
            named_targets([spec], root, root)


def git(root, *arguments):
    identity = ["-c", "user.name=t", "-c", "user.email=t@example.invalid"]
    subprocess.run(["git", *identity, *arguments], cwd=root, check=True, capture_output=True)


@pytest.mark.parametrize(
    ("header", "is_generated"),
    [
        ("# Generated by gen.py from schema.json. DO NOT EDIT.", True),
        ("# -*- coding: utf-8 -*-\n# Generated by the protocol buffer compiler.", True),
        ("# Copyright\n" * 50 + "\n# This file was automatically generated by SWIG", True),
        ("# generated by datamodel-codegen:", True),
        ("# Form generated from reading ui file\n#\n# Any manual changes will be lost", True),
        ('"""Shop API.\n\nGenerated by a tool.\nDo not edit the class manually."""', True),
        ("# @" + "generated", True),
        ('"""Reports.\n\nGenerated by the nightly job, they list each sale."""', False),
        ("# Helpers for the ids generated by the database.", False),
        ("# Do not edit without running the tests.", False),
        ('import os\nHEADER = """\n# Generated by gen.py. DO NOT EDIT.\n"""', False),
    ],
)
def test_a_generated_file_is_known_by_its_header(tmp_path, header, is_generated):
    text = f"{header}\nLIMIT = 1\n"
    saved = {
        "plain.py": text.encode(),
        "windows.py": text.replace("\n", "\r\n").encode("utf-8-sig"),
    }
    access = access_to(tmp_path, saved)
    assert [access.can_edit(path) for path in saved] == [not is_generated] * 2


def test_a_generated_file_is_code_under_test_that_only_its_own_name_opens(tmp_path):
    files = {"shop/limits.py": "# Generated by gen.py\n", "shop/api.py": "", "shop/cart.py": ""}
    write(tmp_path, files | {".gitattributes": "shop/api.py linguist-generated=true"})
    git(tmp_path, "init")
    git(tmp_path, "add", ".")
    for path in ("shop/limits.py", "shop/api.py"):
        access = access_to(tmp_path, {}, "shop")
        assert access.closed(path).why == "it is generated"
        assert access.is_project_code(path) and access.can_edit("shop/cart.py")
        assert f"--lats-target={path}" in access.edit_refusal(path)
        assert access_to(tmp_path, {}, path).can_edit(path)


def test_a_migration_is_closed_once_it_is_committed(tmp_path):
    django = "# Generated by Django 5.1\nclass Migration(migrations.Migration): ...\n"
    old = {
        "app/migrations/0001_initial.py": django,
        "db/versions/ab12_users.py": "revision = 'ab12'\ndown_revision: str | None = None\n",
        "migrations/001_users.py": "steps = []\n",
    }
    others = {"app/migrations/__init__.py": "", "app/migrations/tools.py": "", "db/env.py": ""}
    assert list(filter(access_to(tmp_path, old | others).can_edit, old | others)) == [*others]
    for command in (["init"], ["add", "."], ["commit", "--no-gpg-sign", "-m", "Start"]):
        git(tmp_path, *command)
    new = dict.fromkeys(["app/migrations/0002_staged.py", "app/migrations/0003_new.py"], django)
    git(write(tmp_path, new), "add", "app/migrations/0002_staged.py")
    access = access_to(tmp_path, {})
    assert all(map(access.can_edit, [*new, *others, "app/migrations/0004_next.py"]))
    for path in old:
        assert "write a new migration" in access.edit_refusal(path)
        assert access_to(tmp_path, {}, path).can_edit(path)


def test_a_refusal_tells_the_model_what_to_do(tmp_path):
    assert access_to(tmp_path, {"README.md": ""}).edit_refusal("README.md") == (
        "README.md may not be edited: it is not Python. Send the whole reply again without "
        "README.md. Only the user can open it, with --lats-target=README.md."
    )


def test_only_test_modules_are_opened_for_updates(tmp_path):
    files = dict.fromkeys(["m.py", "test_m.py", "test_other.py", "conftest.py"], "X = 1")
    files |= {"test_made.py": "# Generated by make.py", "test_key.py": KEY}
    wanted = [path for path in files if path != "test_other.py"]
    access = access_to(tmp_path, files, "m.py").with_open_tests([*wanted, "tests"])
    assert list(filter(access.can_edit, files)) == ["m.py", "test_m.py"]
    assert access.open_tests == {"test_m.py"} and not access.is_project_code("test_m.py")
