// Sorts and filters the tables, and looks features up. Text is only ever set as text.
"use strict";

const SHOWN = 100;

// A number as its sign and the log of its size, since p-values may lie below what a double holds.
function sortKey(text) {
  const [digits, power = 0] = text.replaceAll(",", "").split("e");
  const value = parseFloat(digits.replace("inf", "Infinity"));
  if (Number.isNaN(value)) return null;
  return value === 0 ? 0 : Math.sign(value) * (1e9 + Math.log10(Math.abs(value)) + Number(power));
}

// Rows without a value come last in either direction.
function sorted(rows, key, direction) {
  const isEmpty = (value) => value === null || value === "";
  const order = (a, b) => (typeof a === "string" ? collator.compare(a, b) : a - b);
  const keyed = rows.map((row) => [key(row), row]);
  keyed.sort(([a], [b]) => isEmpty(a) - isEmpty(b) || (isEmpty(a) ? 0 : direction * order(a, b)));
  return keyed.map(([, row]) => row);
}
const collator = new Intl.Collator(undefined, { numeric: true });

function onSort(table, sort) {
  const headings = [...table.querySelectorAll("th")];
  headings.forEach((heading, column) => {
    const act = () => {
      const direction = heading.getAttribute("aria-sort") === "ascending" ? -1 : 1;
      headings.forEach((other) => other.removeAttribute("aria-sort"));
      heading.setAttribute("aria-sort", direction > 0 ? "ascending" : "descending");
      sort(column, direction, heading.classList.contains("n"));
    };
    heading.tabIndex = 0;
    heading.addEventListener("click", act);
    heading.addEventListener("keydown", (event) => event.key === "Enter" && act());
  });
}

function setUpTable(figure) {
  const body = figure.querySelector("tbody");
  onSort(figure, (column, direction, isNumber) => {
    const text = (row) => row.cells[column].textContent;
    body.append(...sorted([...body.rows], (row) => (isNumber ? sortKey(text(row)) : text(row)), direction));
  });
  const filter = figure.querySelector("input");
  filter?.addEventListener("input", () => {
    const wanted = filter.value.trim().toLowerCase();
    for (const row of body.rows) {
      row.hidden = ![...row.cells].some((cell) => cell.textContent.toLowerCase().includes(wanted));
    }
  });
}

function probability(negLog10) {
  if (negLog10 <= 3) return (10 ** -negLog10).toPrecision(3);
  if (negLog10 >= 1e300) return "0";
  const whole = Math.floor(negLog10);
  const [digits, power] = (10 ** (whole - negLog10)).toExponential(2).split("e");
  return `${digits}e${Number(power) - whole}`;
}

// A column has `values`, which are numbers, or for text their places among its `levels`.
async function setUpLookup(figure) {
  const bytes = Uint8Array.from(atob(figure.dataset.rows), (letter) => letter.charCodeAt(0));
  const stream = new Blob([bytes]).stream().pipeThrough(new DecompressionStream("gzip"));
  const { columns, cut } = await new Response(stream).json();
  const texts = columns.filter((column) => column.levels);
  texts.forEach((column) => (column.folded = column.levels.map((level) => level.toLowerCase())));
  const [search, hitsOnly] = figure.querySelectorAll("input");
  const adjusted = columns.findLast((column) => column.kind === "p");
  let rows = columns[0].values.map((_, row) => row);
  let isSorted = false;

  const cell = ({ kind, levels, values }, row) => {
    if (levels) return levels[values[row]];
    if (values[row] === null) return "";
    return kind === "p" ? probability(values[row]) : String(values[row]);
  };

  // Any of the names between commas, or else spaces, may match. A whole name ranks before a part of one.
  function matching() {
    const whole = search.value.trim().toLowerCase();
    const wanted = [whole, ...whole.split(whole.includes(",") ? "," : /\s+/).map((name) => name.trim())].filter(Boolean);
    if (!wanted.length) return rows;
    const score = (level) =>
      wanted.includes(level) ? 2 : Number(wanted.some((name) => level.includes(name)));
    const scores = texts.map((column) => column.folded.map(score));
    const best = (row) => Math.max(...texts.map((column, k) => scores[k][column.values[row]]));
    const found = rows.filter(best);
    return isSorted ? found : sorted(found, best, -1);
  }

  function show() {
    const found = matching().filter((row) => !hitsOnly.checked || (adjusted.values[row] ?? -1) >= cut);
    const body = figure.querySelector("tbody");
    body.replaceChildren();
    for (const row of found.slice(0, SHOWN)) {
      const line = body.insertRow();
      for (const column of columns) {
        const own = line.insertCell();
        own.textContent = cell(column, row);
        if (column.levels) own.title = own.textContent;
        else own.className = "n";
      }
    }
    const more = found.length > SHOWN ? `; the first ${SHOWN} are shown` : "";
    const count = found.length.toLocaleString("en");
    figure.querySelector("output").textContent = `${count} ${found.length === 1 ? "row" : "rows"}${more}`;
  }

  onSort(figure, (position, direction) => {
    const { kind, levels, values } = columns[position];
    const key = (row) => (levels ? levels[values[row]] : values[row]);
    rows = sorted(rows, key, kind === "p" ? -direction : direction);
    isSorted = true;
    show();
  });
  [search, hitsOnly].forEach((input) => input.addEventListener("input", show));
  show();
}

document.body.classList.add("live");
document.querySelectorAll("figure.table").forEach(setUpTable);
document.querySelectorAll("figure.lookup").forEach(setUpLookup);
