// What the panel beside the tree says of one node.

const ORIGINS = {
  start: "Starting code", model: "From the model", edit: "Small edit", hook: "From your hook",
  docstring: "From the docstring", search: "Generated cases",
};
const nodeTitle = (node) => `#${node.id} ${ORIGINS[node.origin] ?? "Candidate"}`;

function checkList(checks, words = ["pass", "fail"]) {
  return html("ul", {class: "checks"}, checks.map((check, at) => [
    check.test !== checks[at - 1]?.test && html("li", {class: "test"}, check.test),
    html("li", {class: check.passed ? "passed" : "failed"},
      html("b", {}, words[check.passed ? 0 : 1]),
      html("div", {}, code(check.text), check.message && html("samp", {}, check.message))),
  ]));
}

function checks(all) {
  const failed = all.filter((check) => !check.passed), passed = all.filter((check) => check.passed);
  if (!failed.length) return folded(`Passes ${count(all.length, "check")}`, checkList(all));
  return block(`Fails ${number(failed.length)} of ${count(all.length, "check")}`, checkList(failed),
    passed.length && folded(`${number(passed.length)} passed`, checkList(passed)));
}

// A check in a loop has one text for several results, so its turn is part of its name.
function byName(checks) {
  const turns = new Map();
  return new Map(checks.map((check) => {
    const name = JSON.stringify([check.test, check.text]);
    turns.set(name, (turns.get(name) ?? 0) + 1);
    return [name + turns.get(name), check];
  }));
}

// A check that the parent never reached has changed too.
function changedChecks(parent, node) {
  const before = byName(parent.checks);
  return [...byName(node.checks)]
    .filter(([name, check]) => before.get(name)?.passed !== check.passed)
    .map(([, check]) => ({...check, message: ""}));
}

function stepFrom(parent, node) {
  const compared = parent.checks.length && node.checks.length;
  const changed = compared ? changedChecks(parent, node) : [];
  return (node.step || compared) && html("div", {class: "block step"},
    html("h4", {}, `The step from #${parent.id}`),
    node.step && diff(node.step),
    changed.length ? checkList(changed, ["now passes", "now fails"])
      : compared && muted("No check changed."));
}

function describeFold(fold) {
  return [
    html("h4", {class: "title"}, `${fold.edits.length} small edits that led nowhere`),
    muted("Click, or press Enter, to show or hide them in the tree."),
    list(fold.edits.map((edit) => prose(`#${edit.id}, reward ${edit.score}: ${edit.note}`))),
  ];
}

function describe(node, mark) {
  if (node.edits) return describeFold(node);
  const parent = node.above?.edits ? node.above.above : node.above;
  const explained = node.checks.some((check) => check.message);
  return [
    html("h4", {class: "title"}, nodeTitle(node), " ",
      tinted(html("span", {class: "badge"}, `reward ${node.score}`), node.reward), " ",
      mark && html("span", {class: "badge mark"}, mark)),
    node.note && html("p", {}, prose(node.note)),
    node.checks.length && checks(node.checks),
    parent && stepFrom(parent, node),
    node.diff && (node.step ? folded : block)("Against the starting code", diff(node.diff)),
    node.read.length && block("What the model read for it", list(node.read.map(code))),
    node.reflection && block("Reflection", html("blockquote", {}, prose(node.reflection))),
    node.traceback && (explained ? folded : block)("Traceback", pre(node.traceback)),
    html("p", {class: "muted block"}, `${count(node.visits, "visit")}, mean value `
      + `${node.value.toFixed(2)}, ${count(node.tokens, "token")} spent by then`),
  ];
}
