// How the best reward rose with what the search spent.

function chart(task) {
  // With no model there are no tokens, and what is spent is candidates.
  const paid = task.nodes.some((node) => node.tokens > 0);
  const points = task.nodes.map((node, at) => ({node, spent: paid ? node.tokens : at}))
    .sort((a, b) => a.spent - b.spent);
  const most = points.at(-1).spent, unit = paid ? "tokens spent" : "candidates scored";
  const x = (spent) => 34 + 360 * spent / most, y = (reward) => 110 - 100 * reward;
  let best = points[0].node, line = `M${x(0)} ${y(best.reward)}`;
  for (const {node, spent} of points) {
    if (node.reward <= best.reward) continue;
    best = node;
    line += `H${x(spent)}V${y(best.reward)}`;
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
