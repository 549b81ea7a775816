// The timeline overview, which zooms by wheel, buttons and keys.

const LANE = 22;
const AXIS = 20;
const GUTTER = 190;

function unpackSlices(figures, unit) {
  const slices = [];
  for (let at = 0, start = 0; at < figures.length; at += 4) {
    start += figures[at] * unit;
    slices.push({ start, end: start + figures[at + 1] * unit, name: figures[at + 2], busy: figures[at + 3] / 100 });
  }
  return slices;
}

function timeline({ timeline: { span_ns, bucket_ns, names, lanes, omitted } }) {
  if (!lanes.length) return null;
  const span = Math.max(span_ns, 1);
  const rows = lanes.map((lane) => unpackSlices(lane.slices, bucket_ns ?? 1));
  const colours = names.map(colourOf);
  const height = AXIS + LANE * lanes.length;
  const canvas = html("canvas", { tabindex: 0, role: "application", "aria-label": "Timeline", style: `height:${height}px` });
  const [window_, found] = [html("span", { class: "faint" }), readout()];
  let [from, to, lane] = [0, span, 0];

  const width = () => Math.max(canvas.clientWidth - GUTTER, 1);
  const x = (ns) => GUTTER + ((ns - from) / (to - from)) * width();
  const timeAt = (pixel) => from + ((pixel - GUTTER) / width()) * (to - from);

  function drawAxis(pen) {
    const rough = ((to - from) * 110) / width();
    const decade = 10 ** Math.floor(Math.log10(rough));
    const step = [1, 2, 5, 10].map((it) => it * decade).find((it) => it >= rough);
    const [unit, suffix] = [[1e9, "s"], [1e6, "ms"], [1e3, "µs"], [1, "ns"]].find(([it]) => it <= to || it === 1);
    const decimals = Math.max(0, Math.ceil(Math.log10(unit / step)));
    for (let tick = Math.ceil(from / step); tick * step < to; tick++) {
      pen.globalAlpha = 0.75;
      pen.fillText(`${((tick * step) / unit).toFixed(decimals)} ${suffix}`, x(tick * step) + 3, AXIS / 2);
      pen.globalAlpha = 0.12;
      pen.fillRect(x(tick * step), 0, 1, height);
    }
  }

  // Slices narrower than a pixel add up to one column, whose height is the share that is busy.
  function drawLane(pen, slices, bottom) {
    const [busy, name] = [new Float32Array(width() + 1), new Int32Array(width() + 1)];
    for (const slice of slices) {
      if (slice.end < from || slice.start > to) continue;
      const [left, right] = [x(Math.max(slice.start, from)), x(Math.min(slice.end, to))];
      if (right - left < 1) {
        const column = Math.floor(left - GUTTER);
        busy[column] += (right - left) * slice.busy + 1e-6;
        name[column] = slice.name;
        continue;
      }
      const tall = Math.max(2, (LANE - 3) * slice.busy);
      pen.fillStyle = colours[slice.name];
      pen.fillRect(left, bottom - tall, right - left - (right - left > 4 ? 0.7 : 0), tall);
      if (!bucket_ns && right - left > 30) {
        pen.fillStyle = "#111";
        pen.fillText(names[slice.name].slice(0, (right - left - 6) / 7.3), left + 3, bottom - LANE / 2 + 2);
      }
    }
    busy.forEach((part, column) => {
      if (!part) return;
      const tall = Math.max(2, (LANE - 3) * Math.min(part, 1));
      pen.fillStyle = colours[name[column]];
      pen.fillRect(GUTTER + column, bottom - tall, 1, tall);
    });
  }

  function draw() {
    [canvas.width, canvas.height] = [canvas.clientWidth, height].map((it) => it * devicePixelRatio);
    const [pen, ink] = [canvas.getContext("2d"), getComputedStyle(canvas).color];
    pen.scale(devicePixelRatio, devicePixelRatio);
    Object.assign(pen, { font: "12px ui-monospace, monospace", textBaseline: "middle", fillStyle: ink });
    drawAxis(pen);
    const isFocused = canvas.matches(":focus-visible");
    if (isFocused) pen.fillRect(0, AXIS + LANE * lane, canvas.clientWidth, LANE);
    pen.globalAlpha = 1;
    rows.forEach((slices, at) => {
      drawLane(pen, slices, AXIS + LANE * (at + 1) - 1);
      pen.fillStyle = ink;
      pen.fillText(lanes[at].name, 0, AXIS + LANE * (at + 0.5), GUTTER - 8);
    });
    if (isFocused) pen.fillRect(GUTTER + width() / 2, AXIS, 1, height);
    window_.textContent = `${duration(to - from)} from ${duration(from)}`;
  }

  function describe(at, time) {
    const distance = (it) => Math.max(it.start - time, time - it.end, 0);
    const slice = rows[at]?.reduce((best, it) => (distance(it) <= distance(best) ? it : best));
    if (!slice || distance(slice) > (3 * (to - from)) / width()) found.textContent = "";
    else if (bucket_ns) found.textContent = `${Math.round(100 * slice.busy)}% busy; the longest is ${names[slice.name]}`;
    else found.textContent = `${names[slice.name]}: ${duration(slice.end - slice.start)}, from ${duration(slice.start)}`;
  }

  function show(start, length) {
    from = Math.max(0, Math.min(start, span - length));
    to = from + length;
    draw();
  }
  function zoom(factor, around = (from + to) / 2) {
    const length = Math.min(span, Math.max((to - from) * factor, 20 * (bucket_ns ?? 10)));
    show(around - ((around - from) / (to - from)) * length, length);
  }
  const pan = (part) => show(from + part * (to - from), to - from);
  const changeLane = (by) => ((lane = (lane + by + lanes.length) % lanes.length), draw());
  const keys = {
    "+": () => zoom(0.5),
    "=": () => zoom(0.5),
    "-": () => zoom(2),
    0: () => show(0, span),
    ArrowLeft: () => pan(-0.1),
    ArrowRight: () => pan(0.1),
    ArrowUp: () => changeLane(-1),
    ArrowDown: () => changeLane(1),
  };
  const listeners = {
    keydown(event) {
      if (!keys[event.key] || event.ctrlKey || event.metaKey || event.altKey) return;
      event.preventDefault();
      keys[event.key]();
      describe(lane, (from + to) / 2);
    },
    wheel(event) {
      // Until it is chosen, the wheel scrolls the page.
      if (document.activeElement !== canvas && !event.ctrlKey) return;
      event.preventDefault();
      zoom(event.deltaY > 0 ? 1.25 : 0.8, timeAt(event.offsetX));
    },
    pointerdown: (event) => canvas.setPointerCapture(event.pointerId),
    pointermove(event) {
      if (event.buttons) pan(-event.movementX / width());
      describe(Math.floor((event.offsetY - AXIS) / LANE), timeAt(event.offsetX));
    },
    focus: draw,
    blur: draw,
  };
  fill(canvas, listeners, []);
  new ResizeObserver(draw).observe(canvas);
  document.addEventListener("theme", draw);

  return section(
    "Timeline",
    controls(button("Zoom in", keys["+"]), button("Zoom out", keys["-"]), button("Show all", keys[0]), window_),
    canvas,
    found,
    faint(
      "Click it, then drag and use the wheel, or the keys + − 0 and the arrows. ",
      bucket_ns && `A bar is the busy share of ${duration(bucket_ns)}. `,
      omitted > 0 && `${count(omitted)} more lanes are left out. `,
      "wavetap view shows every event.",
    ),
  );
}
