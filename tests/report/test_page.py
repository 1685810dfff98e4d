"""The page, in headless Chromium."""

import os
import subprocess
from dataclasses import replace

import pytest
from playwright.sync_api import expect

from pytest_lats.patch.diff import diff
from pytest_lats.report.page import render
from pytest_lats.result import (
    ChangedResult,
    CheckResult,
    NodeResult,
    Result,
    Suspect,
    TaskResult,
    Verdict,
)
from tests.benchmarks.screenshot import CHROMIUM, chromium
from tests.report.results import LATE, SUITE

pytestmark = pytest.mark.skipif(not (CHROMIUM or os.environ.get("CI")), reason="needs Chromium")

DIFF = "--- a/m.py\n+++ b/m.py\n@@ -1 +1 @@\n-x = 1\n+x = 2\n"
CHECKS = (CheckResult("t.py::t", "assert f(1)", True), CheckResult("t.py::t", "assert f(2)", False))
NODES = (
    NodeResult(0, None, 0.0, 7, 0.3, origin="start"),
    NodeResult(1, 0, 0.25, 1, 0.25, tokens=100),
    NodeResult(2, 0, 0.5, 2, 0.7, "Off by one.", tokens=200, checks=CHECKS, traceback="E  boom"),
    *(NodeResult(n, 0, 0.0, 1, 0.0, origin="edit", note=f"e{n}", tokens=200) for n in (3, 4, 5)),
    NodeResult(6, 2, 1.0, 1, 1.0, origin="edit", tokens=400, diff=DIFF),
)
TASK = TaskResult(("m.py::f",), (), Verdict.SOLVED, "It passes.", winner=6, nodes=NODES, diff=DIFF)
CONTRAST = """element => {
  const light = (colour) => colour.match(/[\\d.]+/g).slice(0, 3).map((c) => (c / 255) ** 2.2)
    .reduce((sum, c, at) => sum + c * [0.2126, 0.7152, 0.0722][at], 0.05);
  const style = getComputedStyle(element);
  const ratio = light(style.color) / light(style.backgroundColor);
  return Math.max(ratio, 1 / ratio);
}"""


@pytest.fixture(scope="module")
def browser():
    with chromium() as browser:
        yield browser


@pytest.fixture
def visit(browser, tmp_path):
    """Opens a page, and fails the test if it logs an error or asks for anything else."""
    context = browser.new_context(offline=True, permissions=["clipboard-read", "clipboard-write"])
    page, file, events = context.new_page(), tmp_path / "page.html", []
    page.on("pageerror", events.append)
    page.on("console", events.append)
    page.on("request", lambda request: events.append(request.url))

    def visit(*tasks, **fields):
        file.write_text(render(Result(**{"model": "tiny", "tasks": tasks} | fields)), "utf-8")
        page.goto(file.as_uri())
        return page

    yield visit
    context.close()
    assert set(events) == {file.as_uri()}


def ids(page, selector):
    return page.locator(selector).evaluate_all("all => all.map((node) => +node.dataset.id)")


def test_the_winning_path_is_marked_and_the_winner_is_open(visit):
    page = visit(replace(TASK, suspects=(Suspect("m.py::f", 0.9, "in the traceback"),)))
    assert ids(page, ".node.won") == [0, 2, 6]
    expect(page.locator(".panel .add")).to_have_text("+x = 2")
    expect(page.locator(".panel .mark")).to_have_text("winner")
    expect(page.locator(".suspects li")).to_have_text("m.py::f 0.90in the traceback")


def test_a_node_opens_to_its_checks_traceback_and_reflection(visit):
    page = visit(TASK)
    page.click('[data-id="2"]')
    expect(page.locator(".panel .passed code")).to_have_text("assert f(1)")
    expect(page.locator(".panel .failed code")).to_have_text("assert f(2)")
    expect(page.locator(".panel pre")).to_have_text("E  boom")
    expect(page.locator(".panel blockquote")).to_have_text("Off by one.")


def test_the_keyboard_walks_the_tree_and_unfolds_idle_edits(visit):
    page = visit(TASK)
    assert ids(page, "[data-id]") == [0, 2, 6, 1]
    page.get_by_role("link", name="Download").focus()
    for key, title in [
        ("Tab", "#6"),
        ("ArrowLeft", "#2"),
        ("ArrowDown", "#1"),
        ("ArrowDown", "3 small edits"),
        ("Enter", "3 small edits"),
        ("ArrowRight", "#3"),
        ("ArrowDown", "#4"),
        ("Home", "#0"),
        ("ArrowUp", "#0"),
        ("End", "#6"),
    ]:
        page.keyboard.press(key)
        expect(page.locator(".panel .title")).to_contain_text(title)
        expect(page.locator('[aria-selected="true"]')).to_be_focused()
    assert ids(page, "[data-id]") == [0, 2, 6, 1, 3, 4, 5]
    page.click(".fold")
    assert ids(page, "[data-id]") == [0, 2, 6, 1]


@pytest.mark.parametrize(
    ("paid", "label", "line"),
    [
        (True, "400 tokens spent", "M34 110H124V85H214V60H394V10H394"),
        (False, "6 candidates scored", "M34 110H94V85H154V60H394V10H394"),
    ],
)
def test_the_chart_steps_up_where_the_best_reward_rose(visit, paid, label, line):
    page = visit(replace(TASK, nodes=tuple(replace(n, tokens=n.tokens * paid) for n in NODES)))
    expect(page.get_by_role("img")).to_have_accessible_name(f"Best reward 1.00 within {label}")
    expect(page.locator(".chart .best")).to_have_attribute("d", line)


def test_markup_stays_text_and_secrets_stay_out(visit, monkeypatch):
    monkeypatch.setenv("MY_API_KEY", "correct-horse-battery-staple")
    text = "</script><!--<script><em onclick='x'>\"&amp; $style</em>"
    odd = f"{text}\u202e\udcff correct-horse-battery-staple"
    checks = (CheckResult(odd, odd, False),)
    node = NodeResult(0, None, 0, 1, 0, odd, odd, odd, 0, odd, checks, odd)
    task = TaskResult((odd,), (odd,), Verdict.SUSPECT, odd, diff=text, patch=text, nodes=(node,))
    task = replace(task, evidence=(odd,), suggested_tests=(odd,), suspects=(Suspect(odd, 1, odd),))
    task = replace(
        task, warnings=(odd,), read=(odd,), changed_results=(ChangedResult(odd, odd, odd),)
    )
    page = visit(task, task, model=odd, notes=(odd,), error=odd)
    assert (page.locator("em").count(), page.locator("script").count()) == (0, 2)
    for selector in (
        "h2",
        ".reason",
        "blockquote",
        ".test",
        ".failed",
        ".panel .diff",
        ".error",
        ".warning",
        ".read",
        "td",
    ):
        expect(page.locator(selector).first).to_contain_text(text + r"\u202e\xff")
    assert "horse" not in page.content()


def test_the_policy_allows_only_the_page_s_own_script(browser):
    page = browser.new_page()
    added = "<script>document.title = 'changed'</script></body>"
    page.set_content(render(Result("tiny")).replace("</body>", added))
    assert page.title() == "pytest-lats: Nothing to fix or fill"
    page.close()


def test_what_is_not_a_fix_says_so(visit):
    partial = replace(TASK, verdict=Verdict.PARTIAL, winner=2, nodes=NODES[:-1], patch="p.patch")
    page = visit(partial, TaskResult((), ("t.py::flaky",), Verdict.SKIPPED, "It is flaky."))
    expect(page.locator("h1")).to_contain_text("1 partial, 1 skipped")
    expect(page.locator(".panel .mark")).to_have_text("best attempt")
    expect(page.locator("#task-1 h3").first).to_contain_text("Not a fix")
    expect(page.locator("#task-2 h2")).to_have_text("skipped t.py::flaky")


@pytest.mark.parametrize("scheme", ["light", "dark"])
def test_rewards_differ_in_colour_and_can_be_read(visit, scheme):
    page = visit(TASK)
    page.emulate_media(color_scheme=scheme)
    nodes = page.locator("[data-id]").all()
    fill = "element => getComputedStyle(element).backgroundColor"
    assert len({node.evaluate(fill) for node in nodes}) == 4
    assert min(node.evaluate(CONTRAST) for node in nodes) >= 4.5
    red = int(page.locator("body").evaluate(fill).removeprefix("rgb(").split(",")[0])
    assert (red < 128) == (scheme == "dark")


@pytest.mark.parametrize("branching", [1, 5, 499])
def test_500_nodes_do_not_overlap_or_widen_a_narrow_page(visit, branching):
    nodes = [NodeResult(n, (n - 1) // branching, n / 499, 1, 0, tokens=n) for n in range(1, 500)]
    page = visit(replace(TASK, targets=("long_" * 50,), nodes=(NODES[0], *nodes), winner=499))
    page.set_viewport_size({"width": 360, "height": 700})
    corners = page.locator(".node").evaluate_all(
        "all => all.map((n) => [n.offsetLeft, n.offsetTop])"
    )
    assert len({(x // 92, y // 26) for x, y in corners}) == 500
    assert page.evaluate("document.documentElement.scrollWidth") == 360
    page.get_by_role("link", name="Download").focus()
    page.keyboard.press("Tab")
    page.keyboard.press("End")
    expect(page.locator('[data-id="499"]')).to_be_in_viewport()


def test_it_answers_what_changed_why_to_trust_it_how_to_apply_it_and_how_it_went(visit):
    changed = (ChangedResult("f(3)", "7", "raises ValueError"),)
    task = replace(
        TASK, warnings=("It drops a guard.",), changed_results=changed, read=("GREP: x",)
    )
    page = visit(task, diff=DIFF, patch="my fix.patch")
    parts = ["What changed", "Why to trust it", "How to apply it", "How the search went"]
    expect(page.locator("h3")).to_have_text(parts)
    expect(page.locator(".warning")).to_have_text("Warning: It drops a guard.")
    expect(page.locator("td")).to_have_text(["f(3)", "7", "raises ValueError"])
    expect(page.locator(".read li")).to_have_text("GREP: x")
    expect(page.locator(".command pre").first).to_be_in_viewport()
    page.locator(".command button").first.click()
    assert page.evaluate("navigator.clipboard.readText()") == "git apply 'my fix.patch'"


@pytest.mark.parametrize(
    ("before", "ways"),
    [
        (b"x = 1\n\n", ["button", "selection", "download"]),
        ("\ufeffx = 1\r\n\ty = 'é\u202e'".encode(), ["button", "selection", "download"]),
        (b"x = 1  # \xe9\n", ["download"]),
    ],
    ids=["plain", "bom, crlf and no last newline", "latin-1"],
)
def test_a_patch_taken_from_the_page_applies(visit, tmp_path, before, ways):
    after = before.replace(b"1", b"2")
    change = diff({"m.py": before}, {"m.py": after})
    page = visit(replace(TASK, diff=change), diff=change, patch="fix.patch")
    button = page.get_by_role("button", name="Copy the patch")
    assert button.count() == ("button" in ways)
    for way in ways:
        page.evaluate("navigator.clipboard.writeText('')")
        if way == "download":
            with page.expect_download() as download:
                page.get_by_role("link", name="Download").click()
            taken = download.value.path().read_bytes()
        else:
            if way == "button":
                button.click()
            else:
                page.locator(".answer .diff").select_text()
                page.keyboard.press("ControlOrMeta+c")
            taken = page.evaluate("navigator.clipboard.readText()").encode()
        (tmp_path / "m.py").write_bytes(before)
        subprocess.run(["git", "apply"], input=taken, cwd=tmp_path, check=True)
        assert (tmp_path / "m.py").read_bytes() == after


def test_an_unsolved_search_opens_on_its_best_try_with_every_failing_check(visit):
    checks = tuple(
        CheckResult(f"t.py::t{n}", f"assert f({n})", False, f"got {n}") for n in range(6)
    )
    nodes = (*NODES[:2], replace(NODES[2], checks=checks), *NODES[3:6])
    page = visit(replace(TASK, verdict=Verdict.UNSOLVED, winner=None, diff="", nodes=nodes))
    assert ids(page, '[aria-selected="true"]') == [2]
    expect(page.locator(".panel .test")).to_have_text([check.test for check in checks])
    expect(page.locator(".panel samp")).to_have_text([check.message for check in checks])
    expect(page.locator(".panel samp").last).to_be_in_viewport()


def test_a_repair_of_a_candidate_shows_its_step_and_the_checks_that_changed(visit):
    flipped = tuple(replace(check, passed=not check.passed) for check in CHECKS)
    child = replace(NODES[6], diff=DIFF.replace("= 2", "= 3"), checks=flipped)
    page = visit(replace(TASK, nodes=(NODES[0], replace(NODES[2], diff=DIFF), child)))
    expect(page.locator(".step .drop, .step .add")).to_have_text(["-x = 2", "+x = 3"])
    expect(page.locator(".step .failed")).to_have_text("now failsassert f(1)")
    expect(page.locator(".step .passed")).to_have_text("now passesassert f(2)")
    expect(page.locator(".panel details .drop")).to_have_text("-x = 1")


def test_suites_have_one_table_and_all_their_gaps_folded(visit):
    page = visit(SUITE, SUITE)
    expect(page.locator("#suites tr")).to_have_count(3)
    survivors = page.locator("#task-1 details", has_text="64 surviving mutants").locator("li")
    expect(survivors).to_have_count(64)
    expect(survivors.last).to_be_hidden()
    missed = page.locator("#task-1 details", has_text="38 lines not reached")
    expect(missed).to_contain_text("36, 37, 38")


@pytest.mark.parametrize("width", [1280, 360])
def test_the_list_of_tasks_stays_at_hand_and_the_address_holds_the_node(visit, width):
    page = visit(*[TASK] * 8, LATE, diff=DIFF, patch="fix.patch")
    page.set_viewport_size({"width": width, "height": 700})
    if width < 1100:
        page.click("nav button")
    page.click('nav a[href="#task-7"]')
    page.click("#task-7 .fold")
    page.click('#task-7 [data-id="4"]')
    assert page.url.endswith("#task-7/4")
    page.reload()
    expect(page.locator("#task-7 .panel .title")).to_contain_text("#4")
    expect(page.locator('#task-7 [data-id="4"]')).to_be_in_viewport()
    expect(page.locator("nav")).to_be_in_viewport()
    expect(page.locator("#not-reached li")).to_have_text("m.py::late")
    assert page.evaluate("document.documentElement.scrollWidth") == width


def test_the_spaces_and_joiners_of_a_script_are_text(visit):
    text = "全角\u3000空白 می\u200cشود 👩\u200d💻"
    page = visit(replace(TASK, reason=f"{text} is\u200dadmin"))
    assert page.locator(".reason").text_content() == text + r" is\u200dadmin"


def test_inline_code_keeps_every_space(visit):
    changed = (ChangedResult("f()", "'a  b'", "'a b'"),)
    page = visit(replace(TASK, changed_results=changed, evidence=("It gives `a  b`.",)))
    assert page.locator("td").all_inner_texts() == ["f()", "'a  b'", "'a b'"]
    assert page.locator("li code").first.inner_text() == "a  b"


@pytest.mark.parametrize("width", [1100, 360])
def test_long_names_can_be_told_apart_and_focus_stays_clear_of_the_bar(visit, width):
    names = [f"shop/part_{n % 2}.py::Invoice.total_with_all_the_taxes_{n // 2}" for n in range(8)]
    page = visit(*(replace(TASK, targets=(name,)) for name in names))
    page.set_viewport_size({"width": width, "height": 700})
    page.click("nav button")
    assert page.locator("nav code").all_inner_texts() == names
    for link in page.locator("nav a").all():
        expect(link).to_be_in_viewport(ratio=1)
    page.click('nav a[href="#task-5"]')
    expect(page.locator("nav button")).to_have_text(f"5 of 8: {names[4]}")
    page.click("nav button")
    expect(page.locator('[aria-current="true"]')).to_have_attribute("href", "#task-5")
    page.click('nav a[href="#task-5"]')
    for _ in range(8):
        page.keyboard.press("Shift+Tab")
        bar = page.locator("nav").bounding_box()
        assert page.locator(":focus").bounding_box()["y"] >= bar["y"] + bar["height"]


def test_a_child_of_the_starting_code_says_which_checks_changed(visit):
    passing = tuple(replace(check, passed=True) for check in CHECKS)
    nodes = (replace(NODES[0], checks=CHECKS), replace(NODES[6], parent=0, checks=passing))
    page = visit(replace(TASK, nodes=nodes))
    expect(page.locator(".step .passed")).to_have_text("now passesassert f(2)")


def test_a_downloaded_patch_has_a_command_of_its_own(visit, tmp_path):
    page = visit(TASK, diff=DIFF, patch=".lats/gone.patch")
    with page.expect_download() as download:
        page.get_by_role("link", name="Download").click()
    download.value.save_as(tmp_path / download.value.suggested_filename)
    (tmp_path / "m.py").write_text("x = 1\n")
    subprocess.run(page.locator(".command pre").last.inner_text().split(), cwd=tmp_path, check=True)
    assert (tmp_path / "m.py").read_text() == "x = 2\n"


def test_a_survivor_is_listed_once(visit):
    page = visit(replace(SUITE, evidence=("Surviving mutant at shop/cart.py:1: `<` for `<=`.",)))
    expect(page.locator("li", has_text="for <=")).to_have_count(64)
    expect(page.locator("summary", has_text="63 more surviving mutants")).to_be_visible()


def test_a_long_diff_is_printed_whole(visit):
    change = diff({}, {"m.py": b"x = 1\n" * 300})
    page = visit(replace(TASK, diff=change), diff=change)
    page.emulate_media(media="print")
    assert page.locator(".answer .diff").evaluate("e => e.scrollHeight === e.clientHeight")


def test_a_check_shows_its_lists_whole_and_nothing_to_apply(visit):
    details = {"weakened": [f"t.py::t{n} is removed" for n in range(9)], "broken": []}
    task = replace(TASK, kind="check", verdict=Verdict.SUSPECT, nodes=(), details=details)
    page = visit(task)
    expect(page.locator("summary")).to_have_text(["Weakened tests (9)"])
    expect(page.locator("details li")).to_have_text(details["weakened"])
    expect(page.locator("h3")).to_have_text(["What changed"])
    expect(page.locator(".command, .actions")).to_have_count(0)
