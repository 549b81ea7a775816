// Device time by where its work was launched, as a flame graph that hangs from the top.

function unpackTree(rows) {
  const root = { name: "all device time", start: 0, total: 0, depth: 0, used: 0, kind: "" };
  const [nodes, path] = [[root], [root]];
  for (const [depth, name, total, self, work, isInferred, kind] of rows) {
    const parent = path[depth];
    const node = { name, total, self, work, isInferred, kind, depth: depth + 1, start: parent.start + parent.used, used: 0 };
    parent.used += total;
    nodes.push((path[depth + 1] = node));
  }
  root.total = root.used;
  return nodes;
}

function flameGraph({ by_marker, by_stack }) {
  const trees = [["By marker and operator", by_marker], ["By stack", by_stack]].filter(([, it]) => it.length);
  if (!trees.length) return null;
  const [graph, found] = [html("div", { class: "flame" }), readout()];
  let nodes;

  const words = (node) =>
    `${node.name}: ${duration(node.total)}, ${share(node.total, nodes[0].total)}` +
    (node.depth ? `; self ${duration(node.self)}; ${count(node.work)} kernels and copies` : "") +
    (node.isInferred ? "; partly inferred from the main thread's ranges" : "");

  function draw(chosen) {
    let [deepest, focused] = [0];
    const boxes = nodes.map((node) => {
      const left = Math.max(0, (node.start - chosen.start) / chosen.total);
      const right = Math.min(1, (node.start + node.total - chosen.start) / chosen.total);
      if (right - left < 0.002) return null;
      deepest = Math.max(deepest, node.depth);
      const place = `left:${100 * left}%;width:${100 * (right - left)}%;top:${22 * node.depth}px`;
      const tell = () => (found.textContent = words(node));
      const attributes = { style: `${place};background:${colourOf(node.name)}`, "aria-label": words(node) };
      const listeners = { click: () => draw(node).focus(), focus: tell, pointerenter: tell };
      const box = html("button", { ...attributes, ...listeners, tabindex: node === chosen ? 0 : -1 }, node.isInferred && "~ ", node.name);
      if (node === chosen) focused = box;
      return box;
    });
    graph.replaceChildren(...boxes.filter(Boolean));
    graph.style.height = `${22 * (deepest + 1)}px`;
    return focused;
  }

  graph.addEventListener("keydown", (event) => {
    const { previousSibling: before, nextSibling: after } = event.target;
    const next = { ArrowLeft: before, ArrowUp: before, ArrowRight: after, ArrowDown: after }[event.key];
    if (event.key === "Escape") draw(nodes[0]).focus();
    else if (next) event.preventDefault(), next.focus();
  });
  const choose = (at) => draw((nodes = unpackTree(trees[at][1]))[0]);
  choose(0);
  return section(
    "Flame graph",
    trees.length > 1 && controls(choice("Grouping", trees.map(([title]) => title), choose)),
    html("div", { class: "scroll" }, graph),
    found,
    faint("Width is device time. Click or Enter widens a box, the arrows move, and Escape shows all."),
  );
}
