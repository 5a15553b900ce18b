// The search for a site, sorting, and printing.
const all = (selector, within = document) => [...within.querySelectorAll(selector)];

// A name without its case, accents, spaces and punctuation, so that "cote divoire" finds Cote d'Ivoire in any spelling.
const PLAIN = { "\u00f8": "o", "\u0142": "l", "\u0131": "i", "\u0111": "d", "\u00df": "ss", "\u00e6": "ae", "\u0153": "oe" };
const folded = (name) => name.normalize("NFKD").toLowerCase().replace(/[\p{M}\p{Z}\p{P}\s]/gu, "").replace(/./gu, (letter) => PLAIN[letter] ?? letter);

const finder = document.querySelector(".finder"), box = finder.querySelector("input");
const named = new Map([
  ...all("table[data-sites] tbody tr").map((row) => [row, row.cells[0].textContent]),
  ...all(".gallery .charts").map((group) => [group, group.dataset.name]),
]);
const keys = new Map([...named.values()].map((name) => [name, folded(name)]));
let printing = false;

// Shows the rows and charts of the sites that match the search. On screen a gallery shows only the first few of them.
function filter() {
  const wanted = folded(box.value), matches = (name) => keys.get(name).includes(wanted);
  named.forEach((name, element) => { element.hidden = !matches(name); });
  for (const overview of all(".overview .charts")) overview.hidden = Boolean(wanted);
  for (const gallery of all(".gallery")) {
    const beyond = printing ? [] : all(".charts:not([hidden])", gallery).slice(+gallery.dataset.shown);
    beyond.forEach((group) => { group.hidden = true; });
    gallery.querySelector(".more").hidden = !beyond.length;
    gallery.querySelector(".more output").value = beyond.length.toLocaleString("en");
  }
  const found = [...keys.keys()].filter(matches).length;
  finder.querySelector("output").value = wanted && `Showing ${found.toLocaleString("en")} of ${keys.size.toLocaleString("en")} sites`;
  (printing ? drawForPrint : watch)();
}

finder.hidden = keys.size < 2;
box.oninput = filter;
for (const more of all(".more")) {
  more.onclick = () => {
    more.closest(".gallery").dataset.shown *= 2;
    filter();
  };
}
for (const [event, state] of [["beforeprint", true], ["afterprint", false]]) {
  addEventListener(event, () => {
    printing = state;
    filter();
  });
}
addEventListener("resize", () => printing || watch());
NIGHT.onchange = () => printing || watch();
filter();

// A heading sorts its table, by the number that each cell starts with where there is one.
for (const heading of all("thead th")) {
  heading.onclick = () => {
    const body = heading.closest("table").tBodies[0], sign = heading.ariaSort === "ascending" ? -1 : 1;
    const cells = [...body.rows].map((row) => [row, row.cells[heading.cellIndex].textContent]);
    const value = (text) => (heading.matches(".text") ? NaN : parseFloat(text.replace(/[,<>]/g, "")));
    cells.sort(([, a], [, b]) => isNaN(value(a)) - isNaN(value(b)) || sign * (value(a) - value(b) || a.localeCompare(b, "en", { numeric: true })));
    body.append(...cells.map(([row]) => row));
    for (const other of heading.parentElement.cells) other.ariaSort = null;
    heading.ariaSort = sign > 0 ? "ascending" : "descending";
  };
}
