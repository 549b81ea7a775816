// Puts the page together.

{
  const data = JSON.parse(document.getElementById("data").textContent);
  const root = document.documentElement;
  const prefersDark = matchMedia("(prefers-color-scheme: dark)");
  const announceTheme = () => document.dispatchEvent(new Event("theme"));
  prefersDark.addEventListener("change", announceTheme);
  const switchTheme = () => {
    const isDark = root.style.colorScheme ? root.style.colorScheme === "dark" : prefersDark.matches;
    root.style.colorScheme = isDark ? "light" : "dark";
    announceTheme();
  };

  const parts = [verdict, findings, wallTime, ranks, timeline, flameGraph, roofline, heatMaps];
  const sections = [...parts.map((part) => part(data)), ...data.tables.map(nameTable)].filter(Boolean);
  // Buttons, since a link would lead a notebook's frame to the notebook itself.
  const jump = (it) => button(it.firstChild.textContent.toLowerCase(), () => (it.focus(), it.scrollIntoView()));
  const about = html("div", {}, html("h1", {}, data.title), data.command && html("code", {}, data.command), faint(data.contents));
  document.title = `${data.title} – wavetap`;
  document.body.append(
    html("header", {}, about, button("Light or dark", switchTheme)),
    html("nav", { "aria-label": "Sections" }, sections.map(jump)),
    html("main", {}, sections),
  );
}
