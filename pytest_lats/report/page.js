"use strict";

// The tree's grid, in pixels.
const COLUMN = 116, ROW = 34, WIDTH = 92, HEIGHT = 26, MARGIN = 14;
const ORIGINS = {
  start: "Starting code", model: "Model's try", edit: "Small edit", hook: "Project's proposal",
};

// Strings become text nodes, so nothing in the data is ever read as markup.
function fill(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, value);
  for (const child of children.flat(Infinity)) if (child) element.append(child);
  return element;
}

function html(name, attributes, ...children) {
  return fill(document.createElement(name), attributes, children);
}

function svg(name, attributes, ...children) {
  return fill(document.createElementNS("http://www.w3.org/2000/svg", name), attributes, children);
}

const number = (value) => value.toLocaleString("en-US");
const list = (items) => html("ul", {}, items.map((item) => html("li", {}, item)));
const code = (text) => html("pre", {}, text);
const block = (title, ...body) => html("div", {class: "block"}, html("h3", {}, title), body);
const folded = (title, ...body) => html("details", {}, html("summary", {}, title), body);
const badge = (task) => html("span", {class: `badge ${task.verdict}`}, task.verdict);

function diff(lines) {
  const rows = lines.map(([text, kind]) => html("span", {class: kind}, `${text}\n`));
  return html("pre", {class: "diff"}, rows);
}

function tinted(element, reward) {
  element.classList.add("tint");
  element.classList.toggle("passes", reward >= 1);
  element.style.setProperty("--reward", reward);
  return element;
}

// Links the nodes to each other, the winning path first, and returns the roots.
function grow(task) {
  const path = new Set(task.path);
  const nodes = new Map(task.nodes.map((n) => [n.id, {...n, won: path.has(n.id), children: []}]));
  const roots = [];
  for (const node of nodes.values()) {
    node.above = nodes.get(node.parent);
    (node.above ? node.above.children : roots).push(node);
  }
  const idle = (n) => n.origin === "edit" && !n.won && n.reward < 1
    && n.children.every((child) => child.edits || idle(child));
  for (const node of nodes.values()) {
    const edits = node.children.filter(idle).sort((a, b) => b.reward - a.reward);
    if (edits.length > 1) {
      const fold = {edits, above: node, children: [], won: false};
      node.children = [...node.children.filter((child) => !idle(child)), fold];
      for (const edit of edits) edit.above = fold;
    }
    // Leaves go before branches, which would push them far down from their parent.
    node.children.sort((a, b) => b.won - a.won || !b.children.length - !a.children.length);
  }
  return {roots, winner: nodes.get(task.path.at(-1))};
}

// A node sits level with its first child, which makes the winning path the top row, and as high
// in its column as that allows.
function place(roots) {
  const placed = [], free = [];
  const visit = (node, depth, least) => {
    placed.push(node);
    let row = Math.max(least, free[depth] ?? 0);
    node.children.forEach((child, at) => {
      const below = visit(child, depth + 1, row);
      if (at === 0) row = below;
    });
    free[depth] = row + 1;
    Object.assign(node, {depth, x: MARGIN + depth * COLUMN, y: MARGIN + row * ROW});
    return row;
  };
  for (const root of roots) visit(root, 0, 0);
  return placed;
}

function edge(node) {
  const from = node.above, middle = HEIGHT / 2, bend = node.x - (COLUMN - WIDTH) / 2;
  const turn = node.y === from.y ? "" : `H${bend}V${node.y + middle - 7}q0 7 7 7`;
  return `M${from.x + WIDTH} ${from.y + middle}${turn}H${node.x}`;
}

function pill(node, best) {
  const item = html("div", {role: "treeitem", class: "node", "aria-level": node.depth + 1});
  if (node.edits) {
    const open = node.children.length > 0;
    const label = `${node.edits.length} small edits that led nowhere`;
    fill(item, {class: "node fold", "aria-expanded": open, "aria-label": label, title: label},
      [`${open ? "\u2212" : "+"} ${node.edits.length} edits`]);
  } else {
    const name = node.above ? `#${node.id}` : "start";
    const label = `${ORIGINS[node.origin] ?? node.origin} #${node.id}, reward ${node.score}`
      + (node.won ? `, on the path to the ${best}` : "");
    fill(tinted(item, node.reward), {"aria-label": label, title: label, "data-id": node.id},
      [html("span", {}, name), html("b", {}, node.score)]);
    item.classList.toggle("won", node.won);
    item.classList.toggle("edit", node.origin === "edit");
  }
  Object.assign(item.style,
    {left: `${node.x}px`, top: `${node.y}px`, width: `${WIDTH}px`, height: `${HEIGHT}px`});
  return item;
}

function checks(all) {
  const rows = (some) => html("ul", {class: "checks"}, some.map((check, at) => [
    check.test !== some[at - 1]?.test && html("li", {class: "test"}, check.test),
    html("li", {class: check.passed ? "passed" : "failed"},
      html("b", {}, check.passed ? "pass" : "fail"), html("code", {}, check.text)),
  ]));
  const failed = all.filter((check) => !check.passed), passed = all.filter((check) => check.passed);
  return block(`Checks: ${passed.length} of ${all.length} passed`, all.length <= 8 ? rows(all)
    : [rows(failed), passed.length && folded(`${passed.length} passed`, rows(passed))]);
}

function describe(node, mark) {
  if (node.edits) {
    return [
      html("h3", {class: "title"}, `${node.edits.length} small edits that led nowhere`),
      html("p", {class: "muted"}, "Click, or press Enter, to show or hide them in the tree."),
      list(node.edits.map((edit) => `#${edit.id}, reward ${edit.score}: ${edit.note}`)),
    ];
  }
  return [
    html("h3", {class: "title"}, `${ORIGINS[node.origin] ?? node.origin} #${node.id} `,
      tinted(html("span", {class: "badge"}, `reward ${node.score}`), node.reward), " ",
      mark && html("span", {class: "badge mark"}, mark)),
    html("p", {class: "muted"}, `${node.visits} visit${node.visits === 1 ? "" : "s"}, mean value `
      + `${node.value.toFixed(2)}, ${number(node.tokens)} tokens spent by then`),
    node.note && html("p", {}, node.note),
    node.reflection && block("Reflection", html("blockquote", {}, node.reflection)),
    node.diff.length && block("Diff", diff(node.diff)),
    node.checks.length && checks(node.checks),
    node.traceback && block("Traceback", code(node.traceback)),
  ];
}

function explorer(task) {
  const {roots, winner} = grow(task);
  const best = task.applies ? "winner" : "best attempt";
  const tree = html("div", {class: "tree", role: "tree", "aria-label": `Search for ${task.name}`});
  const panel = html("div", {class: "panel", role: "region", "aria-label": "Node", tabindex: 0});
  let placed, current;

  function draw() {
    placed = place(roots);
    const width = placed.reduce((most, node) => Math.max(most, node.x), 0) + WIDTH + MARGIN;
    const height = placed.reduce((most, node) => Math.max(most, node.y), 0) + HEIGHT + MARGIN;
    const edges = (won) => placed.filter((n) => n.above && n.won === won).map(edge).join("");
    tree.replaceChildren(svg("svg", {width, height, "aria-hidden": true},
      svg("path", {d: edges(false)}), svg("path", {d: edges(true), class: "won"})));
    for (const node of placed) {
      node.item = fill(pill(node, best), {tabindex: -1, "aria-selected": false}, []);
      node.item.addEventListener("click", () => activate(node));
      tree.append(node.item);
    }
  }

  function select(node) {
    if (current) fill(current.item, {tabindex: -1, "aria-selected": false}, []);
    current = node;
    fill(node.item, {tabindex: 0, "aria-selected": true}, []);
    panel.replaceChildren();
    fill(panel, {}, describe(node, node === winner && best)).scrollTop = 0;
  }

  function go(node) {
    select(node);
    node.item.focus({preventScroll: true});
    node.item.scrollIntoView({block: "nearest", inline: "nearest"});
  }

  function activate(node) {
    if (node.edits) {
      node.children = node.children.length ? [] : node.edits;
      const {scrollLeft, scrollTop} = tree;
      draw();
      tree.scrollTo(scrollLeft, scrollTop);
    }
    go(node);
  }

  tree.addEventListener("keydown", (event) => {
    if (event.altKey || event.ctrlKey || event.metaKey) return;
    const column = placed.filter((node) => node.depth === current.depth);
    const at = column.indexOf(current);
    const moves = {
      ArrowUp: column[at - 1], ArrowDown: column[at + 1], ArrowLeft: current.above,
      ArrowRight: current.children[0], Home: roots[0], End: winner,
    };
    const opens = event.key === "ArrowRight" && current.edits && !current.children.length;
    if (opens || event.key === "Enter" || event.key === " ") activate(current);
    else if (event.key in moves) go(moves[event.key] ?? current);
    else return;
    event.preventDefault();
  });

  draw();
  select(winner ?? roots[0]);
  requestAnimationFrame(() => { tree.scrollLeft = current.x + WIDTH + MARGIN - tree.clientWidth; });
  const legend = html("p", {class: "legend muted"},
    html("span", {}, "reward 0", [0, 0.25, 0.5, 0.75, 1].map((r) => tinted(html("i", {}), r)), "1"),
    winner && html("span", {}, html("i", {class: "line"}), `path to the ${best}`),
    task.nodes.some((node) => node.origin === "edit")
      && html("span", {}, html("i", {class: "square"}), "small edit"),
    html("span", {}, "Arrow keys move", winner && `, End goes to the ${best}`));
  const size = placed.some((node) => node.depth > 4) ? "explorer deep" : "explorer";
  return html("div", {class: size}, html("div", {class: "map"}, tree, legend), panel);
}

function chart(task) {
  // With no model there are no tokens, and what is spent is candidates.
  const paid = task.nodes.some((node) => node.tokens > 0);
  const points = task.nodes.map((node, at) => ({node, spent: paid ? node.tokens : at}))
    .sort((a, b) => a.spent - b.spent);
  const most = points.at(-1).spent, unit = paid ? "tokens spent" : "candidates scored";
  const x = (spent) => 34 + 360 * spent / most, y = (reward) => 110 - 100 * reward;
  let best = points[0].node, line = `M${x(0)} ${y(best.reward)}`;
  for (const {node, spent} of points) {
    if (node.reward > best.reward) line += `H${x(spent)}V${y((best = node).reward)}`;
  }
  const label = `Best reward ${best.score} within ${number(most)} ${unit}`;
  return block(`Best reward against ${unit}`,
    svg("svg", {class: "chart", viewBox: "0 0 420 134", role: "img", "aria-label": label},
      [0, 0.5, 1].map((reward) => [
        svg("path", {class: "grid", d: `M${x(0)} ${y(reward)}H${x(most)}`}),
        svg("text", {x: 26, y: y(reward) + 4, "text-anchor": "end"}, String(reward)),
      ]),
      [...new Set([0, Math.floor(most / 2), most])].map((spent) =>
        svg("text", {x: x(spent), y: 129, "text-anchor": "middle"}, number(spent))),
      points.map(({node, spent}) => tinted(
        svg("circle", {cx: x(spent), cy: y(node.reward), r: points.length > 60 ? 2 : 4},
          svg("title", {}, `#${node.id}, reward ${node.score}`)), node.reward)),
      svg("path", {class: "best", d: `${line}H${x(most)}`})));
}

function suspects(all) {
  const rows = (some, start) => html("ol", {class: "suspects", start}, some.map((suspect) =>
    html("li", {}, html("code", {}, suspect.target), " ", html("b", {}, suspect.score.toFixed(2)),
      html("div", {class: "muted"}, suspect.why))));
  return block("Suspects", rows(all.slice(0, 3), 1),
    all.length > 3 && folded(`${all.length - 3} more`, rows(all.slice(3), 4)));
}

function section(task, at) {
  const searched = task.nodes.length > 1;
  const change = task.diff.length && [
    task.patch && html("p", {}, "Saved apart as ", html("code", {}, task.patch)), diff(task.diff)];
  return html("section", {id: `task-${at + 1}`},
    html("h2", {}, badge(task), " ", html("code", {}, task.name)),
    html("p", {class: "reason"}, task.reason),
    task.effort && html("p", {class: "muted"}, `Search: ${task.effort}`),
    html("div", {class: "overview"},
      task.evidence.length && block("Evidence", list(task.evidence)),
      task.suspects.length && suspects(task.suspects),
      searched && chart(task)),
    task.nodes.length && explorer(task),
    task.suggested.length && block("Tests worth adding", code(task.suggested.join("\n"))),
    change && folded(task.caution ?? "The change", change),
    task.alternatives.length && folded(
      `Other candidates that passed the task's tests (${task.alternatives.length})`,
      task.alternatives.map(diff)),
    task.tests.length && folded(`Tests that failed at the start (${task.tests.length})`,
      list(task.tests.map((test) => html("code", {}, test)))));
}

const run = JSON.parse(document.getElementById("data").textContent);
document.title = `pytest-lats: ${run.title}`;
document.getElementById("waiting").replaceWith(html("main", {},
  html("header", {},
    html("h1", {}, html("span", {class: "muted"}, "pytest-lats "), run.title),
    html("dl", {}, run.facts.map(([name, text]) =>
      html("div", {}, html("dt", {}, name), html("dd", {}, text)))),
    run.error && html("p", {class: "notice error"}, `Error: ${run.error}`),
    run.notes.map((note) => html("p", {class: "notice"}, note)),
    run.tasks.length > 1 && html("nav", {"aria-label": "Tasks"}, run.tasks.map((task, at) =>
      html("a", {href: `#task-${at + 1}`}, badge(task), " ", html("code", {}, task.name))))),
  run.tasks.map(section),
  run.diff.length && html("section", {id: "patch"}, html("h2", {}, "The patch"), diff(run.diff))));
