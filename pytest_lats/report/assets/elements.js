// The pieces that every part of the page is built from.

// Strings become text nodes, so nothing in the data is ever read as markup.
function fill(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, value);
  for (const child of children.flat(Infinity)) if (child) element.append(child);
  return element;
}

function html(name, attributes, ...children) {
  return fill(document.createElement(name), attributes, children);
}

function svg(name, attributes, ...children) {
  return fill(document.createElementNS("http://www.w3.org/2000/svg", name), attributes, children);
}

const number = (value) => value.toLocaleString("en-US");
const count = (value, noun) => `${number(value)} ${noun}${value === 1 ? "" : "s"}`;
const list = (items) => html("ul", {}, items.map((item) => html("li", {}, item)));
const code = (text) => html("code", {}, text);
const pre = (text) => html("pre", {}, text);
const muted = (...body) => html("p", {class: "muted"}, body);
const block = (title, ...body) => html("div", {class: "block"}, html("h4", {}, title), body);
const folded = (title, ...body) => html("details", {}, html("summary", {}, title), body);
const badge = (verdict) => html("span", {class: `badge ${verdict}`}, verdict);

// A sentence, with what stands between backticks set as code.
const prose = (text) => text.split(/`([^`\n]+)`/).map((part, at) => at % 2 ? code(part) : part);

function table(columns, rows) {
  const row = (tag, cells) => html("tr", {}, cells.map((cell) => html(tag, {}, cell)));
  return html("div", {class: "table"},
    html("table", {}, row("th", columns), rows.map((cells) => row("td", cells))));
}

function tinted(element, reward) {
  element.classList.add("tint");
  element.classList.toggle("passes", reward >= 1);
  element.style.setProperty("--reward", reward);
  return element;
}

function copyButton(label, text) {
  const button = html("button", {type: "button", "aria-live": "polite"}, label);
  button.addEventListener("click", async () => {
    try {
      await navigator.clipboard.writeText(text);
      button.textContent = "Copied";
    } catch {  // the clipboard is closed to a page that came over plain HTTP
      button.textContent = "Select it to copy";
    }
    setTimeout(() => { button.textContent = label; }, 2000);
  });
  return button;
}

const command = (text) => html("div", {class: "command"}, pre(text), copyButton("Copy", text));

// What a diff puts on the clipboard, which cannot hold bytes that are not UTF-8.
function exactText(change) {
  if (!change.base64) return change.lines.map(([text]) => `${text}\n`).join("");
  const bytes = Uint8Array.from(atob(change.base64), (char) => char.charCodeAt(0));
  try {
    return new TextDecoder("utf-8", {fatal: true}).decode(bytes);
  } catch {
    return null;
  }
}

function diff(change) {
  const rows = change.lines.map(([text, kind]) => html("span", {class: kind}, `${text}\n`));
  const element = html("pre", {class: "diff"}, rows);
  // Left to the browser, a copy lacks its last newline, and git calls it corrupt.
  element.addEventListener("copy", (event) => {
    const range = getSelection().getRangeAt(0), text = exactText(change);
    const whole = range.intersectsNode(rows[0]) && range.intersectsNode(rows.at(-1));
    if (!whole || text === null) return;
    event.clipboardData.setData("text/plain", text);
    event.preventDefault();
  });
  return element;
}

// A diff that can be taken away.
function patch(change, name) {
  const text = exactText(change), href = `data:text/x-diff;base64,${change.base64}`;
  return [diff(change), html("p", {class: "actions"},
    text !== null && copyButton("Copy the patch", text),
    html("a", {class: "button", href, download: `${name}.patch`}, "Download"),
    text === null && html("span", {class: "muted"}, "It is not UTF-8, so a copy would not apply."))];
}
