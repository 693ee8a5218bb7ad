// Builds the report from its data. Only one page of rows is ever in the document.

const PAGE = 100;
const byId = (id) => document.getElementById(id);
const element = (tag, attributes, ...children) => fill(document.createElement(tag), attributes, children);
const report = JSON.parse(byId("data").textContent);
const rows = report.rows.map(([cells, details, flows], position) => ({ cells, details, flows, position }));
const view = { shown: rows, start: 0, open: new Set(rows.slice(0, 1)), filters: new Map(), sort: null };

const decimal = (options) => new Intl.NumberFormat("en", options).format;
const FORMATS = {
  text: String,
  literal: String,
  code: (text) => text.replaceAll(/\s*;\s*/g, "\n"),
  number: decimal({}),
  score: decimal({ maximumSignificantDigits: 3 }),
  percent: decimal({ style: "percent", maximumSignificantDigits: 3 }),
};
const compare = (a, b) => (a < b ? -1 : a > b ? 1 : 0);

drawSummary();
drawControls();
select();

function drawSummary() {
  byId("subtitle").append(report.subtitle);
  Object.assign(byId("warning"), { textContent: report.warning, hidden: !report.warning });
  for (const [label, value] of report.figures) {
    const text = typeof value === "number" ? FORMATS.number(value) : value;
    byId("figures").append(element("div", {}, element("dt", {}, label), element("dd", {}, text)));
  }
  byId("charts").append(...report.charts.filter((chart) => chart.bars.length).map(drawChart));
}

function drawChart({ title, note, kind, is_logarithmic, bars }) {
  const scale = (value) => (is_logarithmic ? Math.log1p(value) : Math.max(value, 0));
  const most = Math.max(...bars.map(([, value]) => scale(value))) || 1;
  const cells = bars.flatMap(([label, value]) => [
    element("span", { class: "label", title: label }, label),
    element("span", { class: "bar", style: `width: max(${(100 * scale(value)) / most}%, ${+(value > 0)}px)` }),
    element("span", { class: "number" }, FORMATS[kind](value)),
  ]);
  const body = element("div", { class: "bars" }, ...cells);
  return element("section", {}, element("h2", {}, title), body, note && element("p", {}, note));
}

function drawControls() {
  byId("head").append(element("th", { scope: "col", "aria-label": "Details" }));
  report.columns.forEach(({ name, kind, is_filter }, column) => {
    const button = element("button", { type: "button" }, name);
    const header = element("th", { scope: "col", class: kind }, button);
    button.onclick = () => sortBy(column, header);
    byId("head").append(header);
    if (is_filter) byId("controls").append(drawFilter(name, column));
  });
  byId("search").oninput = select;
  byId("previous").onclick = () => turn(-1);
  byId("next").onclick = () => turn(1);
  byId("theme").onchange = ({ target }) => (document.documentElement.style.colorScheme = target.value);
  byId("rows").onkeydown = moveFocus;
  document.onkeydown = (event) => {
    if (event.key !== "/" || event.target === byId("search") || event.ctrlKey || event.metaKey) return;
    event.preventDefault();
    byId("search").select();
    byId("search").focus();
  };
}

function drawFilter(name, column) {
  const values = [...new Set(rows.map((row) => row.cells[column]))].sort(compare);
  const menu = element("select", {}, element("option", {}, "All"));
  for (const value of values) menu.append(element("option", {}, value));
  menu.onchange = () => {
    if (menu.selectedIndex) view.filters.set(column, values[menu.selectedIndex - 1]);
    else view.filters.delete(column);
    select();
  };
  return element("label", {}, name, menu);
}

/** Numbers go largest first, and text in order. A second press turns that round. */
function sortBy(column, header) {
  const first = typeof rows[0]?.cells[column] === "number" ? -1 : 1;
  const sign = view.sort?.column === column ? -view.sort.sign : first;
  view.sort?.header.removeAttribute("aria-sort");
  view.sort = { column, sign, header };
  header.setAttribute("aria-sort", sign > 0 ? "ascending" : "descending");
  rows.sort((a, b) => sign * compare(a.cells[column], b.cells[column]) || a.position - b.position);
  select();
}

/** A row is shown if it passes the filters, and has every word and "quoted phrase" at the
 * start of a word. */
function select() {
  const query = byId("search").value.toLowerCase();
  const words = [...query.matchAll(/"([^"]*)"?|\S+/g)].map(([word, phrase = word]) => {
    const start = /^[a-z0-9]/.test(phrase) ? "(?<![a-z0-9])" : "";
    return new RegExp(start + phrase.replaceAll(/\W/g, "\\$&"));
  });
  const text = (row) => (row.text ??= [...row.cells, ...row.details].join("\n").toLowerCase());
  const filters = [...view.filters];
  view.shown = rows.filter(
    (row) =>
      filters.every(([column, value]) => row.cells[column] === value) &&
      words.every((word) => word.test(text(row))),
  );
  view.start = 0;
  drawRows();
}

function turn(pages) {
  const start = view.start + pages * PAGE;
  if (start < 0 || start >= view.shown.length) return;
  view.start = start;
  drawRows();
  byId("controls").scrollIntoView();
}

function drawRows() {
  const { shown, start } = view;
  const end = Math.min(start + PAGE, shown.length);
  byId("rows").replaceChildren(...shown.slice(start, end).flatMap(drawRow));
  const [from, to, matching, all] = [start + 1, end, shown.length, rows.length].map(FORMATS.number);
  const total = `${matching} ${report.noun[+(shown.length !== 1)]}`;
  const among = shown.length < rows.length ? `, among ${all}` : "";
  byId("count").textContent = (shown.length > PAGE ? `${from} to ${to} of ${total}` : total) + among;
  // A disabled button would drop the focus.
  byId("previous").ariaDisabled = start === 0;
  byId("next").ariaDisabled = end === shown.length;
}

function drawRow(row) {
  const label = `Details of ${report.noun[0]} ${row.position + 1}`;
  const button = element("button", { type: "button", "aria-label": label, "aria-expanded": view.open.has(row) });
  const cells = report.columns.map(({ kind }, column) => element("td", { class: kind }, FORMATS[kind](row.cells[column])));
  const line = element("tr", { class: "row" }, element("td", {}, button), ...cells);
  line.onclick = ({ target }) => {
    if (target !== button && getSelection().toString()) return;
    if (view.open.delete(row)) {
      line.nextSibling.remove();
    } else {
      view.open.add(row);
      line.after(drawDetails(row));
    }
    button.ariaExpanded = view.open.has(row);
  };
  return view.open.has(row) ? [line, drawDetails(row)] : [line];
}

function drawDetails({ details, flows }) {
  const facts = report.details.flatMap((label, position) =>
    details[position] ? [element("dt", {}, label), element("dd", {}, details[position])] : [],
  );
  const figures = (flows ?? []).map((flow, side) =>
    element("figure", {}, element("figcaption", {}, side ? "After" : "Before"), drawFlow(flow)),
  );
  const body = element("div", {}, element("dl", {}, ...facts), ...figures);
  const cell = element("td", { colspan: report.columns.length }, body);
  return element("tr", { class: "details" }, element("td", {}), cell);
}

function moveFocus(event) {
  const buttons = [...byId("rows").querySelectorAll("button")];
  const here = buttons.indexOf(event.target);
  const next = buttons[{ ArrowUp: here - 1, ArrowDown: here + 1, Home: 0, End: buttons.length - 1 }[event.key]];
  if (!next) return;
  event.preventDefault();
  next.focus();
}
