// The verdict, the findings, the wall time, the steps and the ranks.

// Busy causes are cool and idle ones warm, in the order of `data.causes`.
const CAUSE_COLOURS = ["#5b9bf0", "#5fcfc0", "#b79bf2", "#f2a44c", "#ee7b74", "#d9cf8f"];

function verdict({ complete, verdict: [first, ...rest] }) {
  const heading = html("p", { class: complete ? "good" : "bad" }, first);
  return section("Verdict", heading, rest.length > 0 && html("pre", {}, rest.join("\n")));
}

function findings({ findings, devices }) {
  const item = (it) =>
    html(
      "li",
      {},
      html("h3", {}, it.title),
      `: ${duration(it.at_stake_ns)} at stake, ${share(it.at_stake_ns, it.of_ns)} of the time of ${it.place}.`,
      html("p", {}, it.summary),
      html("p", {}, html("strong", {}, "Next: "), it.next_step),
      html("details", {}, html("summary", {}, "SQL for wavetap query"), html("pre", {}, it.sql)),
    );
  const list = findings.length ? html("ol", {}, findings.map(item)) : faint("None.");
  return devices.length > 0 && section("Findings", list);
}

function wallTime({ causes, devices, all_devices, steps }) {
  const bar = (name, parts) => {
    const whole = sum(parts);
    const words = parts.map((ns, at) => `${causes[at]} ${share(ns, whole)} (${duration(ns)})`);
    const pieces = parts.map((ns, at) => {
      const style = `flex-grow:${(100 * ns) / whole};background:${CAUSE_COLOURS[at]}`;
      return ns > 0 && html("span", { style, title: words[at] }, ns > 0.06 * whole && share(ns, whole));
    });
    const picture = html("div", { class: "bar", role: "img", "aria-label": words.join(", ") }, pieces);
    return [html("span", {}, name), picture, html("span", {}, duration(whole))];
  };
  const bars = devices.flatMap((it) => [bar(it.name, it.all), it.step && bar("  its mean step", it.step)]);
  const key = (cause, at) => [html("span", { class: "key", style: `background:${CAUSE_COLOURS[at]}` }), cause];
  return (
    devices.length > 0 &&
    section(
      "Wall time",
      html("div", { class: "bars scroll" }, bars),
      faint(causes.map(key)),
      all_devices > devices.length && faint(`The first ${devices.length} of ${count(all_devices)} devices.`),
      steps?.count > 1 && stepChart(steps),
    )
  );
}

function ranks({ ranks }) {
  return ranks && section("Ranks", html("pre", { class: "scroll", tabindex: 0 }, ranks));
}

function stepChart({ name, warm_up, count: steady, outliers, quartiles, list }) {
  const [low, median, high] = quartiles.map(duration);
  const words =
    `${count(steady)} steps on ${name}, after ${count(warm_up)} of warm-up: median ${median}, ` +
    `quartiles ${low} to ${high}, ${count(outliers)} far slower.`;
  // One slow step must not flatten the others.
  const top = Math.min(Math.max(...list.map(sum)), 3 * quartiles[1]) || 1;
  const column = (parts, step) => {
    let y = 1;
    const piece = (ns, at) =>
      ns > 0 && svg("rect", { x: step, y: (y -= ns / top), width: 0.9, height: ns / top, fill: CAUSE_COLOURS[at] });
    return svg("g", {}, svg("title", {}, `step ${warm_up + step}: ${duration(sum(parts))}`), parts.map(piece));
  };
  const frame = { viewBox: `0 0 ${Math.max(list.length, 40)} 1`, preserveAspectRatio: "none", height: 56 };
  return [
    html("p", {}, words, steady > list.length && ` The first ${count(list.length)} are drawn.`),
    svg("svg", { ...frame, role: "img", "aria-label": words }, list.map(column)),
  ];
}
