// Rooflines, and heat maps of counters by dimension.

function rooflineChart({ device, points, bandwidth, ceilings }, found) {
  const [width, height, left, bottom] = [900, 340, 60, 300];
  const peaks = ceilings.map(([, rate]) => rate);
  const decades = (values) => [Math.floor(Math.log10(Math.min(...values)) - 0.1), Math.ceil(Math.log10(Math.max(...values)) + 0.1)];
  const ridges = bandwidth ? peaks.map((rate) => rate / bandwidth) : [];
  const [x0, x1] = decades([...points.map(([, [intensity]]) => intensity), ...ridges]);
  const [y0, y1] = decades([...points.map(([, [, rate]]) => rate), ...peaks]);
  const x = (value) => left + ((Math.log10(value) - x0) / (x1 - x0)) * (width - left - 20);
  const y = (value) => bottom - ((Math.log10(value) - y0) / (y1 - y0)) * (bottom - 10);
  const line = (a, b, colour) => svg("path", { d: `M${x(a[0])} ${y(a[1])}L${x(b[0])} ${y(b[1])}`, stroke: `var(--${colour})` });
  const text = (across, down, words, anchor = "end") => svg("text", { x: across, y: down, "text-anchor": anchor }, words);
  const powers = (low, high) => Array.from({ length: high - low + 1 }, (_, at) => 10 ** (low + at));

  const grid = [
    powers(x0, x1).flatMap((it) => [line([it, 10 ** y0], [it, 10 ** y1], "line"), text(x(it), bottom + 15, amount(it), "middle")]),
    powers(y0, y1).flatMap((it) => [line([10 ** x0, it], [10 ** x1, it], "line"), text(left - 6, y(it) + 4, amount(it))]),
  ];
  const roofs = ceilings.flatMap(([name, rate], at) => [
    line([Math.max(bandwidth ? rate / bandwidth : 0, 10 ** x0), rate], [10 ** x1, rate], "text"),
    text(width - 24 - 200 * at, y(rate) - 5, `${name}: ${amount(rate)}FLOP/s`),
  ]);
  if (bandwidth) {
    const top = peaks.length ? Math.max(...peaks) : 10 ** y1;
    const ends = [Math.max(10 ** x0, 10 ** y0 / bandwidth), Math.min(10 ** x1, top / bandwidth)];
    roofs.push(line(...ends.map((it) => [it, it * bandwidth]), "text"), text(left + 8, 24, `memory: ${amount(bandwidth)}B/s`, "start"));
  }
  const dots = points.map(([name, [intensity, rate]]) => {
    const words = `${name}: ${amount(rate)}FLOP/s at ${amount(intensity)} FLOP/byte`;
    const tell = () => (found.textContent = words);
    const look = { cx: x(intensity), cy: y(rate), r: 6, fill: colourOf(name), stroke: "var(--text)" };
    return svg("circle", { ...look, tabindex: 0, role: "img", "aria-label": words, focus: tell, pointerenter: tell });
  });
  const caption = text(width / 2, height - 6, `FLOP/s against FLOP for each byte of device memory, on ${device}`, "middle");
  return svg("svg", { viewBox: `0 0 ${width} ${height}` }, grid, roofs, dots, caption);
}

function roofline({ rooflines }) {
  if (!rooflines.length) return null;
  const found = readout();
  const note = "A dot is a kernel's mean. A roof is drawn only where the counters give a rate with its share of the peak.";
  return section("Roofline", rooflines.map((it) => rooflineChart(it, found)), found, faint(note));
}

// The last dimension runs across, and the others down.
function heatTable(positions, values) {
  const [rows, columns] = [new Map(), new Set()];
  positions.forEach((position, at) => {
    const cut = position.lastIndexOf(",");
    const [row, column] = [position.slice(0, Math.max(cut, 0)), position.slice(cut + 1)];
    rows.set(row, (rows.get(row) ?? new Map()).set(column, values[at]));
    columns.add(column);
  });
  const inOrder = (names) => [...names].sort(new Intl.Collator("en", { numeric: true }).compare);
  const [across, top] = [inOrder(columns), Math.max(...values.map(Math.abs))];
  const cell = (value = null) => {
    const heat = top ? Math.abs(value) / top : 0;
    const style = value === null ? "" : `background:oklch(${0.97 - 0.27 * heat} ${0.02 + 0.16 * heat} ${95 - 60 * heat});color:#111`;
    return html("td", { style }, amount(value));
  };
  const head = html("tr", {}, html("th", {}, across[0].split("=")[0]), across.map((it) => html("th", { scope: "col" }, it.split("=").pop())));
  const line = (row) => html("tr", {}, html("th", { scope: "row" }, row), across.map((it) => cell(rows.get(row).get(it))));
  return html("table", { class: "heat" }, head, inOrder(rows.keys()).map(line));
}

function heatMaps({ heat_maps: { maps, omitted } }) {
  if (!maps.length && !omitted) return null;
  const [kernelChoice, about, picture] = [html("span"), faint(), html("div", { class: "scroll", tabindex: 0 })];
  function chooseCounter(at) {
    const { description, positions, kernels } = maps[at];
    const chooseKernel = (kernel) => picture.replaceChildren(heatTable(positions, kernels[kernel][1]));
    kernelChoice.replaceChildren(choice("Kernel", kernels.map(([name]) => name), chooseKernel));
    about.textContent = `The mean of each instance over the kernel's runs. ${description ?? ""}`;
    if (kernels.length) chooseKernel(0);
  }
  if (maps.length) chooseCounter(0);
  return section(
    "Counters by dimension",
    controls(choice("Counter", maps.map((it) => it.counter), chooseCounter), kernelChoice),
    picture,
    about,
    omitted > 0 && faint(`${count(omitted)} more counters did not fit. The table counters has them.`),
  );
}
