// The search tree: its layout, and moving about in it.

// The grid, in pixels.
const COLUMN = 116, ROW = 34, WIDTH = 92, HEIGHT = 26, MARGIN = 14;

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
  return {roots, nodes, winner: nodes.get(task.path.at(-1))};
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
    const label = `${nodeTitle(node)}, reward ${node.score}`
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

// Returns the element, and a function that shows a node by its id.
function explorer(task, address) {
  const {roots, nodes, winner} = grow(task);
  const best = task.applies ? "winner" : "best attempt";
  const tree = html("div", {class: "tree", role: "tree", "aria-label": `Search for ${task.name}`});
  const panel = html("div", {class: "panel", role: "region", "aria-label": "Node"});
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
    fill(panel, {}, describe(node, node === winner && best));
  }

  function go(node) {
    select(node);
    if (!node.edits) history.replaceState(null, "", `#${address}/${node.id}`);
    if (panel.getBoundingClientRect().top < 0) element.scrollIntoView();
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

  function show(id) {
    const node = nodes.get(id);
    if (!node) return;
    for (let above = node.above; above; above = above.above) {
      if (above.edits) above.children = above.edits;
    }
    draw();
    element.scrollIntoView();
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
  const size = placed.some((node) => node.depth > 3) ? "explorer deep" : "explorer";
  const element = html("div", {class: size}, html("div", {class: "map"}, tree, legend), panel);
  return {element, show};
}
