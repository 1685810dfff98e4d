"""The manual's commands and snippets that need no real model, its links, and its options."""

import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from pytest_lats import settings
from tests.support.projects import clean_environ, run_pytest

ROOT = Path(__file__).parents[1]
PAGES = [
    ROOT / "README.md",
    *sorted(ROOT.glob("docs/*.md")),
    *sorted(ROOT.glob("examples/**/*.md")),
]


def blocks(language):
    pattern = re.compile(rf"^```{language}\n(.*?)^```$|^```\w*\n.*?^```$", re.DOTALL | re.MULTILINE)
    found = (
        (page, match[1]) for page in PAGES for match in pattern.finditer(page.read_text("utf-8"))
    )
    return [pytest.param(text, id=page.name) for page, text in found if text]


def example_commands():
    table = (ROOT / "examples/README.md").read_text("utf-8")
    return re.findall(r"^\| \[(\w+)\].*`(pytest [^`]*--lats-model=none)`", table, re.MULTILINE)


def copy_of(example, tmp_path):
    return shutil.copytree(ROOT / "examples" / example, tmp_path / example)


@pytest.mark.parametrize(("example", "command"), example_commands())
def test_an_example_that_needs_no_model_is_solved(tmp_path, example, command):
    folder = copy_of(example, tmp_path)
    done = run_pytest(folder, *shlex.split(command)[1:], "--lats-apply")
    assert (done.status, done.verdicts) == (0, ["solved"]), done.output
    assert run_pytest(folder).status == 0


def test_the_guides_commands_that_need_no_model(tmp_path):
    guide = (ROOT / "docs/guide.md").read_text("utf-8")
    commands = re.findall(r"^(pytest-lats doctor|pytest .*--lats-model=none)$", guide, re.MULTILINE)
    folder, outputs = copy_of("repair", tmp_path), []
    for command in commands:
        program, *args = shlex.split(command)
        done = subprocess.run(
            [Path(sys.executable).with_name(program), *args],
            cwd=folder,
            env=clean_environ(LATS_MODEL="none"),
            capture_output=True,
            text=True,
        )
        outputs.append((done.returncode, "git apply" in done.stdout))
    assert outputs == [(0, False), (1, True)]


@pytest.mark.parametrize("code", blocks("python"))
def test_a_python_snippet_runs(tmp_path, code):
    if "pytest_lats" in code:
        subprocess.run([sys.executable, "-c", code], cwd=tmp_path, env=clean_environ(), check=True)
    else:  # a sample of output
        compile(code, "snippet", "exec")


@pytest.mark.parametrize("text", blocks("toml"))
def test_settings_in_a_snippet_take_effect(tmp_path, text):
    (tmp_path / "pyproject.toml").write_text(text)
    assert settings.load({}, tmp_path) != settings.Settings()


def test_the_reference_lists_every_option_and_no_page_names_another(tmp_path):
    real = set(re.findall(r"--lats-[a-z-]*[a-z]", run_pytest(tmp_path, "--help").output))
    named = {
        page: set(re.findall(r"--lats-[a-z-]*[a-z]", page.read_text("utf-8"))) for page in PAGES
    }
    assert named[ROOT / "docs/reference.md"] == real
    assert {page.name: options - real for page, options in named.items() if options - real} == {}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_every_link_leads_somewhere(page):
    for path, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text("utf-8")):
        target = page.parent / path if path else page
        assert target.exists(), path
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text("utf-8"), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", h.lower()).replace(" ", "-") for h in headings]
