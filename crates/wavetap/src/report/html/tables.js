// Tables by name, which sort and search, with a histogram of each name's durations.

function histogram({ histogram: bars, min, max }) {
  if (!bars.length) return null;
  const top = Math.max(...bars);
  const tall = (rows) => (rows ? Math.max(rows / top, 0.06) : 0);
  const outline = bars.map((rows, at) => `M${at} 1v${-tall(rows)}h0.85V1z`).join("");
  const label = `durations from ${duration(min)} to ${duration(max)}`;
  const frame = { viewBox: `0 0 ${bars.length} 1`, preserveAspectRatio: "none", role: "img", "aria-label": label };
  return svg("svg", frame, svg("path", { d: outline }));
}

function detail(row, columns) {
  const edges = [row.min, Math.sqrt((row.min + 1) * (row.max + 1)) - 1, row.max].map((it) => html("span", {}, duration(it)));
  const chart = row.histogram.length > 0 && [histogram(row), html("div", { class: "edges faint" }, edges)];
  return html("tr", { class: "detail" }, html("td", { colspan: columns }, html("pre", {}, row.name), chart));
}

function nameTable({ title, names, total, rows }) {
  if (!rows.length) return null;
  const times = ["total", "mean", "min", "p50", "p99", "max"].map((key) => [key, key, (it) => duration(it[key])]);
  const timed = total ? [["share", "total", (it) => share(it.total, total)], ...times] : [];
  const columns = [["count", "count", (it) => count(it.count)], ...timed];

  const lines = rows.map((row) => {
    const line = { row, text: row.name.toLowerCase(), parts: [] };
    const click = ({ currentTarget }) => {
      if (line.parts.length > 1) line.parts.pop().remove();
      else line.parts[0].after((line.parts[1] = detail(row, columns.length + 2)));
      currentTarget.setAttribute("aria-expanded", line.parts.length > 1);
    };
    const name = html("button", { click, "aria-expanded": false }, row.label);
    const cells = [name, ...columns.map(([, , cell]) => cell(row)), histogram(row)];
    line.parts.push(html("tr", {}, cells.map((cell) => html("td", {}, cell))));
    return line;
  });

  const [body, shown] = [html("tbody"), html("span", { class: "faint", "aria-live": "polite" })];
  const search = html("input", { type: "search", placeholder: "Search", "aria-label": `Search ${title}`, input: update });
  function update() {
    const found = lines.filter((line) => line.text.includes(search.value.toLowerCase()));
    body.replaceChildren(...found.flatMap((line) => line.parts));
    shown.textContent = `${count(found.length)} of ${count(names)}`;
  }

  const headings = [["name", "label"], ...columns].map(([text, key]) => {
    const sort = () => {
      const before = heading.getAttribute("aria-sort");
      const rises = before ? before === "descending" : key === "label";
      headings.forEach((it) => it.removeAttribute("aria-sort"));
      heading.setAttribute("aria-sort", rises ? "ascending" : "descending");
      const order = (a, b) => (key === "label" ? a.localeCompare(b) : (a ?? -1) - (b ?? -1));
      lines.sort((a, b) => order(a.row[key], b.row[key]) * (rises ? 1 : -1));
      update();
    };
    const heading = html("th", { scope: "col" }, button(text, sort));
    return heading;
  });
  update();
  const head = html("thead", {}, html("tr", {}, headings, html("th", { scope: "col" }, total > 0 && "durations")));
  return section(
    title,
    controls(search, shown),
    html("div", { class: "scroll" }, html("table", { class: "names" }, head, body)),
    names > rows.length && faint(`The ${rows.length} with the most time are here. wavetap report --all has the rest.`),
  );
}
