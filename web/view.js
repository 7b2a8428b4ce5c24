// Building the page. Text only ever becomes text nodes, never markup.

function fill(node, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) node.setAttribute(name, value);
  node.append(...children.flat(Infinity).filter((child) => child !== null));
  return node;
}

export const html = (tag, attributes, ...children) =>
  fill(document.createElement(tag), attributes, children);

export const svg = (tag, attributes, ...children) =>
  fill(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);

// Changes `old` in place to match `fresh`, so that focus, selection and scrolling survive.
export function patch(old, fresh) {
  const wanted = [...fresh.childNodes];
  wanted.forEach((node, index) => {
    const present = old.childNodes[index];
    if (!present) old.append(node);
    else if (present.nodeName !== node.nodeName) present.replaceWith(node);
    else if (node.nodeType === Node.TEXT_NODE) {
      if (present.data !== node.data) present.data = node.data;
    } else {
      for (const name of present.getAttributeNames())
        if (!node.hasAttribute(name)) present.removeAttribute(name);
      for (const { name, value } of node.attributes) present.setAttribute(name, value);
      patch(present, node);
    }
  });
  while (old.childNodes.length > wanted.length) old.lastChild.remove();
}

export const count = (number) =>
  number == null ? "–" : number.toLocaleString("en", { maximumFractionDigits: number < 10 ? 1 : 0 });

// With the date, unless that is today's.
export function clock(time) {
  if (!time) return "–";
  const [then, day] = [new Date(time), (date) => date.toLocaleDateString("sv")];
  return `${day(then) === day(new Date()) ? "" : `${day(then)} `}${then.toLocaleTimeString("en-GB")}`;
}

export function lag(status, amount = status.lag) {
  const lagging = status.origins.filter((origin) => origin.lag != null);
  if (amount == null || !lagging.every((origin) => origin.lag_unit === "bytes")) return count(amount);
  const power = Math.min(4, Math.floor(Math.log2(Math.max(amount, 1)) / 10));
  return `${count(amount / 1024 ** power)} ${["B", "KiB", "MiB", "GiB", "TiB"][power]}`;
}

export const badge = (state) => html("span", { class: `state ${state}` }, state);

// Control characters have no glyph, so they are spelt out.
const visible = (text) =>
  text.replace(/[\0-\x08\x0b-\x1f\x7f]/g, (one) => `\\x${one.charCodeAt(0).toString(16).padStart(2, "0")}`);

export const code = (value) =>
  html("code", {}, visible(typeof value === "string" ? value : JSON.stringify(value ?? null)));

export const prose = (text) => text.split("`").map((part, i) => (i % 2 ? code(part) : part));

// A heading that starts with # is that of numbers, and with * that of text which may be long.
export function table(label, headings, rows, whenEmpty) {
  if (!rows.length) return html("p", { class: "faint" }, whenEmpty);
  const columns = headings.map((text) => ({
    class: { "#": "number", "*": "long" }[text[0]] ?? "short",
    "data-heading": text.replace(/^[#*]/, ""),
  }));
  const head = columns.map((column) => html("th", column, column["data-heading"]));
  const body = rows.map((row) => html("tr", {}, row.map((cell, i) => html("td", columns[i], cell))));
  return scroller(label, html("table", {}, html("thead", {}, html("tr", {}, head)), html("tbody", {}, body)));
}

export const scroller = (label, content) =>
  html("div", { class: "scroll", tabindex: 0, role: "group", "aria-label": label }, content);

export const card = (title, aside, ...content) =>
  html(
    "section",
    { class: "card", "aria-label": title },
    html("div", { class: "bar" }, html("h2", {}, title), html("span", { class: "end faint" }, aside)),
    content,
  );
