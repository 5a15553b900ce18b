// How names, numbers and times are written in a chart.

// Plotly reads a little HTML in its labels. Users' text also never goes into a `hovertemplate`, where %{...} is live.
const asText = (text) => String(text ?? "")
  .replace(/[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ufffe\uffff]/g, " ")
  .replace(/[&<>]/g, (sign) => `&#${sign.charCodeAt(0)};`);
const fromText = (html) => html.replaceAll("<br>", "; ").replace(/<[^>]*>/g, "")
  .replace(/&#(\d+);/g, (_, code) => String.fromCharCode(code));
const shown = (value) => value?.toLocaleString("en", { maximumSignificantDigits: 5 }) ?? "no value";

// Cuts labels to `most` letters. One that starts like another keeps the stretch where the two part.
function shortened(labels, most) {
  const all = labels.map((label) => [...String(label ?? "")]), half = Math.floor(most / 2) - 1;
  const fork = (own, other) => {
    const at = own.findIndex((letter, place) => letter !== other[place]);
    return at < 0 && own.length < other.length ? own.length : at;
  };
  const cut = all.map((own) => {
    if (own.length <= most) return own.join("");
    const parting = Math.max(...all.map((other) => fork(own, other)));
    if (parting < most - 1) return `${own.slice(0, most - 1).join("")}\u2026`;
    const from = Math.min(parting - 2, own.length - half), rest = from + half < own.length ? "\u2026" : "";
    return `${own.slice(0, half).join("")}\u2026${own.slice(from, from + half).join("")}${rest}`;
  });
  const alike = (at) => cut.some((other, place) => other === cut[at] && labels[place] !== labels[at]);
  return cut.map((label, at) => asText(alike(at) ? `${label} (${at + 1})` : label));
}

// Breaks a sentence into lines of about `most` letters.
const wrapped = (text, most) => (text.match(new RegExp(`\\S.{0,${most}}(?=\\s|$)|\\S{1,${most}}`, "gu")) ?? []).map(asText);

const DAY = 86_400_000;
const MONTHS = "January February March April May June July August September October November December".split(" ");
const quarter = (time) => Math.ceil(time.slice(5, 7) / 3);
const month = (time) => `${MONTHS[time.slice(5, 7) - 1]} ${time.slice(0, 4)}`;
const day = (time) => `${+time.slice(8, 10)} ${month(time)}`;

// For each length of step, from the longest: where a time stands on the axis, and what it is called.
// A month stands at its first day, however the data dates it, so that it lines up with its tick.
const STEPS = [
  { days: 365, place: (time) => +time.slice(0, 4), name: String },
  {
    days: 89, months: 3, tickformat: "Q%q %Y",
    place: (time) => `${time.slice(0, 5)}${String(3 * quarter(time) - 2).padStart(2, "0")}-01`,
    name: (time) => `Q${quarter(time)} ${time.slice(0, 4)}`,
  },
  { days: 28, months: 1, tickformat: "%b %Y", place: (time) => `${time.slice(0, 8)}01`, name: month },
  { days: 1, place: (time) => time.slice(0, 10), name: day },
  { days: 0, place: (time) => time, name: (time) => `${day(time)}, ${time.slice(11, 16)}` },
];

// The step of some ISO times in ascending order.
function stepOf(times) {
  const gaps = times.slice(1).map((time, at) => (Date.parse(`${time}Z`) - Date.parse(`${times[at]}Z`)) / DAY);
  const least = times.length > 1 ? Math.min(...gaps) : 1;
  return STEPS.find(({ days }) => least >= days);
}
