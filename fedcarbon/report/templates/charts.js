// Turns the charts of charts.py into Plotly figures. The colours are Okabe and Ito's, which the colour-blind can tell apart.
const LIGHT = {
  colours: ["#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#7b52ab", "#8c6d31"],
  ink: "#1d2733", grey: "#7d8794", grid: "#eef0f3", paper: "#ffffff", deepest: "#03263a",
};
const DARK = {
  colours: ["#56b4e9", "#f0883e", "#2fbf94", "#e08fbb", "#f0e442", "#3d82d1", "#b08be0", "#c2a060"],
  ink: "#e4e9ef", grey: "#94a0ae", grid: "#28313c", paper: "#14191f", deepest: "#e6f5fd",
};
const DASHES = ["solid", "dash", "dashdot"];
const NARROW = 480;  // pixels

const places = (items) => items.map((_, at) => at);
const colour = (theme, at) => theme.colours[at % theme.colours.length];
const role = (theme, name) => ({ observed: { color: theme.ink, width: 1.1 }, reference: { color: theme.grey, width: 1.4, dash: "dot" } })[name];
const hover = (texts) => ({ hovertext: texts, hoverinfo: "text" });
const ranged = (value, low, high) => shown(value) + ((low ?? null) === null ? "" : ` (${shown(low)} to ${shown(high)})`);
const room = (width) => (width < NARROW ? 18 : width < 700 ? 28 : 44);  // letters in a label
// An entry of the key that stands for no trace of its own.
const keyEntry = (name, style) => ({ x: [null], y: [null], name: asText(name), hoverinfo: "skip", ...style });
const swatch = (color) => ({ mode: "markers", marker: { color, symbol: "square", size: 12 } });

// Labels stand at numbered places, so that none is taken for a date or a number, or merged with its twin.
function labelled(labels, letters, most = 40) {
  const tickvals = places(labels).filter((at) => at % Math.ceil(labels.length / most) === 0);
  return { tickvals, ticktext: shortened(tickvals.map((at) => labels[at]), letters), showgrid: false };
}

const inRows = (labels, width, each = 22) => ({
  height: Math.min(Math.max(90 + each * labels.length, 200), 860),
  hovermode: "closest",
  xaxis: { zeroline: true },
  yaxis: { ...labelled(labels, room(width)), range: [labels.length - 0.5, -0.5] },
});

function whiskers(middle, low, high) {
  const gap = (ends) => ends.map((end, at) => (end === null ? 0 : Math.abs(end - middle[at])));
  return { array: gap(high), arrayminus: gap(low), thickness: 1.5, width: 3 };
}

// One unseen trace carries the tooltips, each with the values at its own x. Plotly's shared tooltip also takes in
// the nearest point of a line that has ended, which would show the last actual value under a later date.
function tooltips(lines, points, nameOf) {
  const rows = new Map(points.map((x) => [x, []]));
  for (const { name, x, y, low, high, labels } of lines) {
    y.forEach((value, at) => {
      if (value !== null) rows.get(x[at])?.push([value, `${asText(labels?.[at] ?? name)}: ${ranged(value, low?.[at], high?.[at])}`]);
    });
  }
  const known = [...rows].filter(([, found]) => found.length);
  return {
    x: known.map(([x]) => x), y: known.map(([, found]) => found[0][0]), mode: "markers", marker: { opacity: 0 }, showlegend: false,
    ...hover(known.map(([x, found]) => [`<b>${nameOf(x)}</b>`, ...found.map(([, text]) => text)].join("<br>"))),
  };
}

function lineAxis(points, step, log, width) {
  const ticks = width < NARROW ? 4 : 6;
  if (log) return { type: "log", tickformat: "~g", ...(points.length < 9 && { tickvals: points }) };
  if (points.every(Number.isInteger)) return { tickformat: "d", ...(points.at(-1) - points[0] < 7 && { dtick: 1 }) };
  if (step?.months) {
    const months = (Date.parse(points.at(-1)) - Date.parse(points[0])) / DAY / 30.5;
    const every = [1, 2, 3, 6].find((count) => count % step.months === 0 && months / count < ticks) ?? 12 * Math.ceil(months / 12 / ticks);
    return { type: "date", tickformat: step.tickformat, dtick: `M${every}` };
  }
  return { nticks: ticks, ...(points.length < 4 && { tickvals: points }) };
}

const KINDS = {
  Lines({ lines: given, log_x, from_zero, band }, theme, width) {
    const ordered = (all) => [...new Set(all.flatMap(({ x }) => x))].filter((x) => x !== null).sort((a, b) => (a > b) - (a < b));
    const times = ordered(given), step = typeof times[0] === "string" ? stepOf(times) : undefined;
    const lines = step ? given.map((line) => ({ ...line, x: line.x.map(step.place) })) : given, points = ordered(lines);
    const names = shortened(lines.map(({ name }) => name), 40), bands = [], strokes = [], keys = [];
    let used = 0;
    for (const [at, { x, y, low, high, role: named, markers }] of lines.entries()) {
      const line = role(theme, named)
        ?? { color: colour(theme, used), width: y.length > 200 ? 1.1 : 1.8, dash: DASHES[Math.floor(used++ / theme.colours.length) % 3] };
      if (named === "reference" && y.length > 200) Object.assign(line, { width: 0.7, dash: "solid" });  // dots would hide the rest
      const common = { x, legendgroup: `${at}`, hoverinfo: "skip" }, alone = y.length === 1, shade = `${line.color}38`;
      const edge = { ...common, mode: "lines", line: { width: 0 }, showlegend: false };
      if (low && !alone) bands.push({ ...edge, y: low }, { ...edge, y: high, fill: "tonexty", fillcolor: shade });
      if (low && !alone && !keys.length) keys.push(keyEntry(band, swatch(shade)));
      const gaps = y.some((value, place) => value !== null && (y[place - 1] ?? y[place + 1] ?? null) === null);
      strokes.push({
        ...common, y, name: names[at], line, mode: markers || gaps ? "lines+markers" : "lines",
        marker: { color: line.color, size: markers || alone ? 6 : 3 },
        ...(low && alone && { error_y: whiskers(y, low, high) }),
      });
    }
    const nameOf = step?.name ?? ((x) => (Number.isInteger(x) ? x : shown(x)));
    return [[...bands, ...strokes, ...keys, tooltips(lines, points, nameOf)], {
      hovermode: "x", hoverdistance: -1,
      showlegend: lines.length + keys.length > 1,
      height: 304 + 12 * Math.max(lines.length - 3, 0),  // the key takes room
      xaxis: { ...lineAxis(points, step, log_x, width), showspikes: true, spikemode: "across", spikethickness: 1, spikecolor: theme.grey },
      yaxis: { rangemode: from_zero ? "tozero" : "normal" },
    }];
  },

  Bars({ labels, series, stacked, sums }, theme, width) {
    const names = shortened(series.map(([name]) => name), 40), y = places(labels);
    const told = (name, values) => hover(values.map((value, row) => `${asText(labels[row])}<br>${asText(name)}: ${shown(value)}`));
    const traces = series.map(([name, x], at) => ({
      type: "bar", orientation: "h", name: names[at], x, y, ...told(name, x),
      marker: { color: colour(theme, at), opacity: at < theme.colours.length ? 1 : 0.5 },
    }));
    if (sums) {
      const x = y.map((row) => +series.reduce((sum, [, values]) => sum + values[row], 0).toPrecision(4));
      const marker = { color: theme.ink, symbol: "diamond", size: 9, line: { color: theme.paper, width: 1 } };
      traces.push({ mode: "markers", name: asText(sums), x, y, marker, ...told(sums, x) });
    }
    const layout = inRows(labels, width, stacked ? 22 : 12 + 10 * series.length), keyed = traces.length > 1;
    const height = layout.height + keyed * 20 * Math.ceil(traces.length / Math.max(Math.floor((width - 130) / 170), 1));
    return [traces, { ...layout, height, barmode: stacked ? "relative" : "group", showlegend: keyed }];
  },

  Intervals: ({ labels, middle, low, high, key }, theme, width) => [
    [{
      mode: "markers", name: asText(key), x: middle, y: places(labels), marker: { color: colour(theme, 0), size: 8 },
      error_x: { ...whiskers(middle, low, high), color: theme.grey },
      ...hover(labels.map((label, row) => `${asText(label)}: ${ranged(middle[row], low[row], high[row])}`)),
    }],
    { ...inRows(labels, width), showlegend: Boolean(key) },
  ],

  Scatter({ groups, diagonal }, theme) {
    const names = shortened(groups.map(({ name }) => name), 40);
    const traces = groups.map(({ name, x, y, labels }, at) => ({
      mode: "markers", name: names[at], x, y, marker: { color: colour(theme, at), size: x.length > 200 ? 4 : 7, opacity: 0.7 },
      ...hover(x.map((value, row) => `${asText(labels?.[row] ?? name)}: ${shown(value)}, ${shown(y[row])}`)),
    }));
    const all = groups.flatMap(({ x, y }) => [...x, ...y]).filter((value) => value !== null).sort((a, b) => a - b);
    const ends = [all[0], all.at(-1)];
    if (diagonal) traces.unshift({ mode: "lines", name: "Exact", x: ends, y: ends, line: role(theme, "reference"), hoverinfo: "skip" });
    return [traces, { hovermode: "closest", showlegend: traces.length > 1, xaxis: {}, yaxis: {} }];
  },

  Heatmap({ rows, columns, cells, unit, centre }, theme, width) {
    const [blue, orange] = theme.colours;
    const trace = {
      type: "heatmap", z: cells, x: places(columns), y: places(rows), hoverongaps: false,
      colorbar: { thickness: 10, outlinewidth: 0, title: { text: asText(unit), side: "right" } },
      ...(centre === undefined
        ? { colorscale: [[0, theme.grid], [0.6, blue], [1, theme.deepest]], zmin: Math.min(0, ...cells.flat()), zmax: Math.max(...cells.flat()) }
        : { colorscale: [[0, blue], [0.5, theme.paper], [1, orange]], zmid: centre }),
      ...hover(cells.map((line, row) => line.map((cell, at) => `${asText(rows[row])}, ${asText(columns[at])}: ${shown(cell)}`))),
    };
    // Where the columns are the rows again, numbers stand for them, since their names would overlap.
    if (rows.length > 1 && rows.length === columns.length && rows.every((name, at) => name === columns[at])) {
      const layout = inRows(rows, width, 26), numbers = rows.map((_, at) => at + 1);
      layout.yaxis.ticktext = layout.yaxis.ticktext.map((name, at) => `${name}  ${layout.yaxis.tickvals[at] + 1}`);
      return [[trace], { ...layout, xaxis: { ...labelled(numbers, 4, width / 50), tickfont: { size: 11 } } }];
    }
    const layout = inRows(rows, width);
    if (typeof columns[0] === "number") return [[trace], { ...layout, xaxis: labelled(columns, 18, 6) }];
    if (columns.join("").length < width / 20) return [[trace], { ...layout, xaxis: labelled(columns, 18) }];
    return [[trace], { ...layout, xaxis: { ...labelled(columns, 18, width / 28), tickangle: -90 }, height: layout.height + 90 }];
  },

  Waterfall({ labels, values, end }, theme, width) {
    const names = [...labels, end], all = [...values, values.reduce((sum, value) => sum + value, 0)], [blue, orange] = theme.colours;
    const filled = (color) => ({ marker: { color } });
    return [
      [{
        type: "waterfall", orientation: "h", x: all, y: places(names), connector: { line: { color: theme.grey, width: 1 } },
        measure: names.map((_, at) => (at === 0 ? "absolute" : at < values.length ? "relative" : "total")),
        increasing: filled(orange), decreasing: filled(blue), totals: filled(theme.grey), showlegend: false,
        ...hover(names.map((name, at) => `${asText(name)}: ${shown(all[at])}`)),
      }, keyEntry("Level", swatch(theme.grey)), keyEntry("Rise", swatch(orange)), keyEntry("Fall", swatch(blue))],
      { ...inRows(names, width, 30), showlegend: true },
    ];
  },
};

function figureOf(chart, theme, width) {
  const [data, layout] = KINDS[chart.kind](chart, theme, width);
  const axis = (text, letters) => ({
    title: { text: wrapped(shortened([text], 3 * letters).map(fromText)[0], letters).join("<br>"), standoff: 8 },
    automargin: true, ticklabelstandoff: 4, exponentformat: "power", minexponent: 6, separatethousands: true,
    gridcolor: theme.grid, zeroline: false, zerolinecolor: theme.grey,
  });
  return {
    data,
    layout: {
      width, height: 304, margin: { t: 28, r: 28, b: 28, l: 36 }, font: { family: "system-ui, Arial, sans-serif", size: 12, color: theme.ink },
      paper_bgcolor: theme.paper, plot_bgcolor: theme.paper,
      hoverlabel: { bgcolor: theme.paper, bordercolor: theme.grey, font: { color: theme.ink }, align: "left" },
      legend: { orientation: "h", x: 0, y: 1, yanchor: "bottom", traceorder: "normal" },
      ...layout,
      xaxis: { ...axis(chart.x_title, width < NARROW ? 32 : 60), tickangle: 0, ...layout.xaxis },
      yaxis: { ...axis(chart.y_title, 34), ...layout.yaxis },
    },
  };
}
