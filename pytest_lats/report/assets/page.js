// The page answers in order: what changed, why to trust it, how to apply it, how the search went.

const run = JSON.parse(document.getElementById("data").textContent);
const explorers = new Map();  // by the id of the task's section

const part = (title, ...body) => html("div", {class: "part"}, html("h3", {}, title), body);
const warning = (text) => html("p", {class: "notice warning"},
  html("b", {}, "Warning: "), prose(text));

function taskLink(task) {
  const [, path, rest] = task.name.match(/^(.*?::|.*\/)?(.*)$/s);
  return html("a", {href: `#${task.address}`, title: task.name}, badge(task.verdict),
    code([html("span", {class: "path"}, path), html("wbr", {}), rest]));
}

function answer(change, ...rest) {
  return html("div", {class: "answer"}, change, html("div", {}, rest));
}

function howToApply() {
  if (run.applied && run.patch) {
    return part("It is applied", muted("To take it back, run this in the project's root:"),
      command(`git apply -R ${run.patch}`));
  }
  // A page from CI is read far from the .lats/ that holds the patch.
  return (run.patch || run.diff) && part("How to apply it",
    run.patch && [muted("Run this in the project's root:"), command(`git apply ${run.patch}`)],
    run.diff && [muted("In another checkout, download the patch into its root and run:"),
      command("git apply fix.patch")]);
}

// What the report has beyond the few gaps that the evidence names.
function suiteGaps({suite, evidence, warnings}) {
  const isNew = (text) => ![...evidence, ...warnings].some((told) => told.includes(text));
  const survivors = suite.survivors.filter(({line, change}) => isNew(`:${line}: ${change}`));
  const more = survivors.length < suite.survivors.length ? "more " : "";
  const untested = Object.entries(suite.untested).filter(([name, why]) => isNew(`${name}: ${why}`));
  return [
    suite.possible_bugs.filter(isNew).map(warning),
    survivors.length && folded(count(survivors.length, `${more}surviving mutant`),
      list(survivors.map(({line, change}) => prose(`Line ${line}: ${change}`)))),
    suite.missed_lines.length && isNew(`: ${suite.missed_lines.join(", ")}.`)
      && folded(`${count(suite.missed_lines.length, "line")} not reached`,
        html("p", {}, suite.missed_lines.join(", "))),
    untested.length && folded(`${number(untested.length)} left out`,
      list(untested.map(([name, why]) => [code(name), ": ", prose(String(why))]))),
  ];
}

function grounds(task) {
  const changed = task.changed_results.map(({call, before, after}) => [call, before, after].map(code));
  const body = [
    task.warnings.map(warning),
    task.evidence.length && list(task.evidence.map(prose)),
    changed.length && block("Results that change", table(["Input", "Before", "After"], changed)),
    task.suite && suiteGaps(task),
    task.suggested_tests.length && block("Tests worth adding", pre(task.suggested_tests.join("\n"))),
  ].flat(2).filter(Boolean);
  const isOurFix = task.applies && task.kind !== "check";
  return body.length && part(isOurFix ? "Why to trust it" : "What was found", body);
}

const CHECK_LISTS = {
  weakened: "Weakened tests", expectations: "Changed expectations", broken: "Tests that it breaks",
  turned_off: "Tests that no longer run", pass_without: "New tests that pass without it",
  unrun: "Changed lines that no test runs", unpinned: "Mutants that no test kills", files: "Files",
};

// The change is already in the tree, so there is nothing to take away or apply.
function checked(task) {
  const lists = Object.entries(CHECK_LISTS).map(([key, title]) => task.details[key]?.length
    && folded(`${title} (${number(task.details[key].length)})`, list(task.details[key].map(prose))));
  return answer(task.diff && part("What changed", diff(task.diff)), grounds(task), lists);
}

function outcome(task, alone) {
  if (task.kind === "check") return checked(task);
  const whole = alone && task.applies;  // the task's change is the run's patch
  const change = (whole && run.diff) || task.diff;
  if (!change || !(task.applies || task.caution)) return [grounds(task), whole && howToApply()];
  const saved = task.patch && muted("Saved as ", code(task.patch));
  const shown = part(task.caution ?? "What changed", saved, patch(change, whole ? "fix" : task.verdict));
  return answer(shown, grounds(task), whole && howToApply());
}

function suspects(all) {
  const rows = (some, start) => html("ol", {class: "suspects", start}, some.map((suspect) =>
    html("li", {}, code(suspect.target), " ", html("b", {}, suspect.score.toFixed(2)),
      html("div", {class: "muted"}, prose(suspect.why)))));
  return block("Suspects", rows(all.slice(0, 3), 1),
    all.length > 3 && folded(`${all.length - 3} more`, rows(all.slice(3), 4)));
}

function search(task) {
  if (!task.nodes.length && !task.suspects.length && !task.read.length) return null;
  if (task.nodes.length) explorers.set(task.address, explorer(task, task.address));
  return part("How the search went",
    task.effort && muted(task.effort),
    explorers.get(task.address)?.element,
    html("div", {class: "overview"},
      task.nodes.length > 1 && chart(task),
      task.suspects.length && suspects(task.suspects),
      task.read.length && html("div", {class: "read"},
        block("What the model read", list(task.read.map(code))))));
}

function taskSection(task, alone) {
  return html("section", {id: task.address},
    html("h2", {}, badge(task.verdict), " ", code(task.name)),
    html("p", {class: "reason"}, prose(task.reason)),
    outcome(task, alone),
    search(task),
    task.alternatives.length && folded(
      `Other candidates that passed the task's tests (${task.alternatives.length})`,
      task.alternatives.map((change) => patch(change, "alternative"))),
    task.unfinished.length && folded(`Tests that still fail (${task.unfinished.length})`,
      list(task.unfinished.map(code))),
    task.tests.length && folded(`Tests that failed at the start (${task.tests.length})`,
      list(task.tests.map(code))));
}

// With several tasks, their changes are one patch, which comes before them all.
function patchSection() {
  const fixes = run.tasks.filter((task) => task.applies);
  const trust = part("Why to trust it",
    muted("Each task gives its evidence below."),
    fixes.map((task) => [html("p", {class: "tasks"}, taskLink(task)), task.warnings.map(warning)]));
  return html("section", {id: "patch"}, html("h2", {}, "The patch"),
    answer(run.diff && part("What changed", patch(run.diff, "fix")), trust, howToApply()));
}

function suitesSection() {
  const rows = run.suite_rows.map(([name, verdict, ...rest]) => [code(name), badge(verdict), ...rest]);
  return html("section", {id: "suites"}, html("h2", {}, "Suites"), table(run.suite_columns, rows));
}

function notReachedSection() {
  return html("section", {id: "not-reached"}, html("h2", {}, "Not reached"),
    html("p", {}, run.why_not_reached), list(run.not_reached.map(code)));
}

// On a narrow page the links fold away behind a button, which names the section in view.
function navigation(...links) {
  const toggle = html("button", {type: "button", "aria-expanded": false});
  const nav = html("nav", {class: "tasks", "aria-label": "Tasks"}, toggle, html("div", {}, links));
  nav.addEventListener("click", (event) => {
    toggle.ariaExpanded = event.target === toggle && toggle.ariaExpanded !== "true";
  });
  return nav;
}

function markCurrent() {
  const links = [...document.querySelectorAll("nav a")];
  if (!links.length) return;
  const top = (link) => document.querySelector(link.hash).getBoundingClientRect().top;
  // The last sections may be too short to reach the top, so there the address decides.
  const atEnd = innerHeight + scrollY >= document.documentElement.scrollHeight - 1;
  const named = links.find((link) => link.hash === location.hash.split("/")[0] && top(link) >= 0);
  const current = (atEnd && named) || links.findLast((link) => top(link) < 100) || links[0];
  for (const link of links) link.ariaCurrent = link === current;
  document.querySelector("nav button").textContent =
    `${links.indexOf(current) + 1} of ${links.length}: ${current.title || current.textContent}`;
}

function draw() {
  run.tasks.forEach((task, at) => { task.address = `task-${at + 1}`; });
  const alone = run.tasks.length === 1;
  const hasPatch = (run.patch || run.diff) && !(alone && run.tasks[0].applies);
  const hasSuites = run.suite_rows.length > 1;
  const link = (id, text) => html("a", {href: `#${id}`}, text);
  const nav = run.tasks.length > 1 && navigation(
    hasSuites && link("suites", "Suites"),
    hasPatch && link("patch", "The patch"),
    run.tasks.map(taskLink),
    run.not_reached.length && link("not-reached", `${number(run.not_reached.length)} not reached`));
  return html("main", {},
    html("header", {},
      html("h1", {}, html("span", {class: "muted"}, "pytest-lats "), run.title),
      run.error && html("p", {class: "notice error"}, "Error: ", prose(run.error)),
      run.notes.map((note) => html("p", {class: "notice"}, prose(note)))),
    html("div", {class: nav ? "with-nav" : ""}, nav, html("div", {},
      hasSuites && suitesSection(),
      hasPatch && patchSection(),
      run.tasks.map((task) => taskSection(task, alone)),
      run.not_reached.length && notReachedSection())),
    html("footer", {}, html("dl", {}, run.facts.map(([name, text]) =>
      html("div", {}, html("dt", {}, name), html("dd", {}, text))))));
}

// An address is #SECTION or #SECTION/NODE.
function followAddress() {
  const [section, node] = location.hash.slice(1).split("/");
  document.getElementById(section)?.scrollIntoView();
  if (node) explorers.get(section)?.show(Number(node));
  markCurrent();
}

document.title = `pytest-lats: ${run.title}`;
document.getElementById("waiting").replaceWith(draw());
addEventListener("scroll", markCurrent);
addEventListener("hashchange", followAddress);
followAddress();
