const BLUE = "#1565c0", INK = "#1d2733", GREY = "#8a94a0";

// Plotly reads a little HTML in its labels.
const asText = (text) => (text ?? "").replace(/[&<>]/g, (sign) => `&#${sign.charCodeAt(0)};`);

const line = (name, x, y, color) =>
  ({ name: asText(name), x, y, mode: y.length > 1 ? "lines" : "markers", line: { color, width: 1.4 } });

const band = (x, low, high) => [
  { name: "Low", x, y: low, mode: "lines", line: { width: 0, color: BLUE }, showlegend: false },
  { name: "High", x, y: high, mode: "lines", line: { width: 0, color: BLUE }, showlegend: false,
    fill: "tonexty", fillcolor: "rgba(21, 101, 192, .18)" },
];

const counting = (values) => values.map((_, at) => at + 1);

// Charts are drawn as they come into view, so a page with many sites opens at once.
const waiting = new Map();
const draw = (element) => {
  waiting.get(element)?.();
  waiting.delete(element);
};
const watcher = new IntersectionObserver(
  (entries) => entries.filter((entry) => entry.isIntersecting).forEach((entry) => draw(entry.target)),
  { rootMargin: "400px" },
);
addEventListener("beforeprint", () => [...waiting.keys()].slice(0, 100).forEach(draw));

function chart(id, traces, x, y, layout = {}) {
  const element = document.getElementById(id);
  if (!element) return;
  const axis = (text) => ({ title: { text: asText(text) }, automargin: true, gridcolor: "#eef0f3", zeroline: false });
  waiting.set(element, () => Plotly.newPlot(
    element,
    traces(),
    { margin: { t: 30, r: 10, b: 30, l: 40 }, hovermode: "x unified", legend: { orientation: "h", y: 1, yanchor: "bottom" },
      font: { family: "system-ui, sans-serif" }, ...layout,
      xaxis: { ...axis(x), ...layout.xaxis }, yaxis: { ...axis(y), ...layout.yaxis } },
    { responsive: true, displaylogo: false, toImageButtonOptions: { format: "svg", filename: id },
      modeBarButtons: [["toImage", "zoom2d", "pan2d", "resetScale2d"]] },
  ));
  watcher.observe(element);
}
