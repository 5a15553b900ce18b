// Draws each chart as it comes into view, so that a page with many sites opens at once, and gives it its controls.
const TOUCH = matchMedia("(pointer: coarse)").matches, NIGHT = matchMedia("screen and (prefers-color-scheme: dark)");
const SAVED_WIDTH = 720;

const times = ({ start, unit, steps }) => steps.map((step) => new Date(1000 * (start += unit * step)).toISOString().slice(0, 19));
const chartIn = (figure) => JSON.parse(figure.querySelector("script").textContent, (_, value) => (value?.steps ? times(value) : value));
const visible = () => [...document.querySelectorAll(".charts:not([hidden]) .plot")];
const button = (plot, name) => plot.parentElement.querySelector(`button[name=${name}]`);

function draw(plot, width = plot.clientWidth, theme = NIGHT.matches ? DARK : LIGHT) {
  if (plot.layout?.width === width && plot.theme === theme) return undefined;
  const { data, layout } = figureOf(chartIn(plot.parentElement), theme, width);
  addControls(plot);
  plot.theme = theme;
  plot.style.height = `${layout.height}px`;
  button(plot, "Reset").hidden = true;
  // A finger scrolls the page, unless Zoom has been pressed.
  const drawn = Plotly.newPlot(plot, data, { ...layout, dragmode: TOUCH ? false : "zoom" }, { displayModeBar: false, showTips: false });
  plot.on("plotly_relayout", () => { button(plot, "Reset").hidden = false; });
  return drawn;
}

function reset(plot) {
  plot.theme = null;
  plot.focus({ preventScroll: true });
  return draw(plot);
}

function addControls(plot) {
  if (button(plot, "SVG")) return;
  const controls = [
    ["Reset", "Show the whole chart again", () => reset(plot), false],
    ["Zoom", "Drag across the chart to zoom in", () => Plotly.relayout(plot, { dragmode: "zoom" }), TOUCH],
    ["SVG", "Save this chart as SVG", () => save(plot, "svg"), true],
    ["PNG", "Save this chart as PNG", () => save(plot, "png"), true],
  ];
  for (const [name, title, onclick, offered] of controls) {
    const made = Object.assign(document.createElement("button"), { name, textContent: name, title, onclick, hidden: !offered });
    plot.parentElement.querySelector("h3").append(made);
  }
  Object.assign(plot, { tabIndex: 0, role: "group", onkeydown: (event) => step(plot, event), onfocus: () => draw(plot) });
  plot.ariaLabel = `${plot.parentElement.querySelector("bdi").textContent}. The arrow keys read out its values.`;
  plot.after(Object.assign(document.createElement("output"), { className: "quiet on-screen" }));
}

// The arrow keys go through a chart's tooltips, which are written out below it.
function step(plot, event) {
  const texts = plot.data.flatMap(({ hovertext }) => hovertext?.flat() ?? []), at = plot.stop ?? -1;
  const next = { ArrowRight: at + 1, ArrowLeft: at - 1, Home: 0, End: texts.length - 1 }[event.key];
  if (next === undefined || !texts.length) return;
  event.preventDefault();
  plot.stop = (Math.max(next, -1) + texts.length) % texts.length;
  plot.nextElementSibling.value = fromText(texts[plot.stop]);
}

// Saves a chart as it is zoomed, in light colours, with its title, caption and key. The PNG has 300 dots an inch across a page.
function save(plot, format) {
  const figure = plot.parentElement, title = figure.querySelector("bdi").textContent;
  const { data, layout } = figureOf(chartIn(figure), LIGHT, SAVED_WIDTH);
  data.forEach((trace, at) => { trace.visible = plot.data?.[at].visible ?? true; });
  for (const axis of ["xaxis", "yaxis"]) {
    if (plot.layout?.[axis].autorange === false) layout[axis].range = plot.layout[axis].range;
  }
  const lines = [
    ...wrapped(title, 80).map((line) => `<b>${line}</b>`),
    ...wrapped(figure.querySelector("figcaption p")?.textContent ?? "", 100),
  ];
  const heading = 17 * lines.length + 12, keyRows = layout.showlegend ? Math.ceil(data.filter(({ name }) => name).length / 3) : 0;
  layout.title = { text: lines.join("<br>"), font: { size: 13 }, x: 0.01, xanchor: "left", y: 1, yanchor: "top", pad: { t: 20 } };
  layout.margin.t = heading + 12 + 20 * keyRows;
  const filename = title.replace(/[^\p{L}\p{M}\p{N}]+/gu, "-").slice(0, 60).replace(/^-|-$/g, "") || "figure";
  const size = { width: SAVED_WIDTH, height: Math.max(layout.height, 400) + heading, scale: format === "png" ? 3 : 1 };
  return Plotly.downloadImage({ data, layout }, { format, filename, ...size });
}

const watcher = new IntersectionObserver(
  (entries) => entries.filter((entry) => entry.isIntersecting).forEach((entry) => draw(entry.target)),
  { rootMargin: "500px" },
);

function watch() {
  watcher.disconnect();
  for (const plot of visible()) {
    addControls(plot);
    watcher.observe(plot);
  }
}

function drawForPrint() {
  watcher.disconnect();
  // style.css shrinks these widths to fit the paper.
  visible().forEach((plot) => draw(plot, plot.parentElement.matches(":only-child") ? 880 : 430, LIGHT));
}
