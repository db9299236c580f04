// Small helpers for building the document. Strings always enter it as text.

/** @typedef {Node | string} Content */

/**
 * @template {HTMLElement} T
 * @param {string} id
 * @param {new () => T} type
 */
export function find(id, type) {
  const found = document.getElementById(id);
  if (!(found instanceof type)) throw new Error(`the page lacks #${id}`);
  return found;
}

/** @param {string} id */
export function part(id) {
  return find(id, HTMLElement);
}

/**
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {string} className
 * @param {Content[]} children
 */
export function element(tag, className = "", ...children) {
  const made = document.createElement(tag);
  if (className) made.className = className;
  made.append(...children);
  return made;
}

/**
 * The text of a message, in which backticks enclose code.
 * @param {string} text
 */
export function prose(text) {
  return text.split(/`([^`]+)`/).map((piece, at) => (at % 2 ? element("code", "", piece) : piece));
}

/** @param {string} colour */
export function swatch(colour) {
  const made = element("span", "swatch");
  made.style.background = colour;
  return made;
}

/**
 * A cell of a bar made of parts, each a share of the whole width.
 * @param {[share: number, colour: string][]} parts
 */
export function meterCell(...parts) {
  return element(
    "td",
    "meter-cell",
    element(
      "div",
      "meter",
      ...parts.map(([share, colour]) => {
        const piece = element("span");
        Object.assign(piece.style, { width: `${100 * share}%`, background: colour });
        return piece;
      }),
    ),
  );
}

/**
 * Unlike focus() alone, this also clears a table's sticky heading.
 * @param {HTMLElement} target
 */
export function focusInView(target) {
  target.focus({ preventScroll: true });
  target.scrollIntoView({ block: "nearest" });
}

/**
 * A link to a part of the page. It leaves the address alone, since that holds the view.
 * @param {string} style
 * @param {string} id
 * @param {string} text
 */
export function sectionLink(style, id, text) {
  const link = Object.assign(element("a", style, text), { href: `#${id}` });
  link.onclick = (event) => {
    event.preventDefault();
    part(id).scrollIntoView();
  };
  return link;
}

/**
 * @param {string} id
 * @param {string} title
 * @param {Node[]} content
 */
export function fillSection(id, title, content) {
  part(id).replaceChildren(element("h2", "", title));
  for (const node of content) part(id).append(node);
  part(id).hidden = false;
}

/**
 * Lets a click or Enter choose the row, and the arrow keys move to its neighbours.
 * @param {HTMLTableRowElement} row
 * @param {() => void} choose
 */
export function choosable(row, choose) {
  row.tabIndex = -1;
  row.onclick = choose;
  row.onkeydown = ({ key }) => {
    const next = { ArrowDown: row.nextElementSibling, ArrowUp: row.previousElementSibling }[key];
    if (key === "Enter") choose();
    if (next instanceof HTMLElement) focusInView(next);
    return !next;
  };
  return row;
}

/**
 * Tab reaches the first row alone, so that a long table is one stop. The focus stays on the row or
 * title that has taken the place of the focused one.
 * @param {HTMLTableElement} table
 * @param {HTMLElement[]} titles
 * @param {HTMLTableRowElement[]} rows
 */
export function fillTable(table, titles, rows) {
  const stops = () => [...table.querySelectorAll("th button, tbody tr")];
  const focused = stops().findIndex((each) => each === document.activeElement);
  const body = element("tbody");
  for (const row of rows) body.append(row);
  if (rows[0]?.onclick) rows[0].tabIndex = 0;
  table.replaceChildren(element("thead", "", element("tr", "", ...titles)), body);

  const heir = stops()[focused];
  if (heir instanceof HTMLElement) heir.focus({ preventScroll: true });
  return table;
}

/**
 * As fillTable(). One row stands for those after the first `limit`, until the reader chooses it. A
 * row that is current, or has the class "kept", is always shown.
 * @param {HTMLTableElement} table
 * @param {HTMLElement[]} titles
 * @param {HTMLTableRowElement[]} rows
 * @param {number} limit
 */
export function fillFoldedTable(table, titles, rows, limit) {
  const shown = rows.filter(
    (row, at) => at < limit || row.ariaCurrent === "true" || row.classList.contains("kept"),
  );
  const hidden = rows.length - shown.length;
  if (hidden < 2 || table.dataset.isWhole) return fillTable(table, titles, rows);

  const more = element("td", "text link", `Show the other ${hidden.toLocaleString("en-US")}`);
  more.colSpan = rows[0].cells.length;
  const opener = choosable(element("tr", "", more), () => {
    table.dataset.isWhole = "true";
    fillTable(table, titles, rows);
  });
  shown.splice(limit, 0, opener);
  return fillTable(table, titles, shown);
}

/**
 * Sizes and clears a canvas, whose units are then CSS pixels.
 * @param {HTMLCanvasElement} canvas
 * @param {number} height
 */
export function prepareCanvas(canvas, height) {
  canvas.style.height = `${height}px`;
  canvas.width = Math.round(canvas.clientWidth * devicePixelRatio);
  canvas.height = Math.round(height * devicePixelRatio);
  const context = /** @type {CanvasRenderingContext2D} */ (canvas.getContext("2d"));
  context.scale(devicePixelRatio, devicePixelRatio);
  context.font = "12px system-ui, sans-serif";
  context.textBaseline = "middle";
  return context;
}

/**
 * @param {MouseEvent} at
 * @param {Content[]} lines
 */
export function showTooltip({ clientX, clientY }, lines) {
  const tooltip = part("tooltip");
  tooltip.replaceChildren(...lines.map((line) => element("div", "", line)));
  Object.assign(tooltip.style, { left: "0", top: "0" });
  tooltip.hidden = false;
  const { width, height } = tooltip.getBoundingClientRect();
  const top = clientY + 18 + height > innerHeight ? clientY - height - 10 : clientY + 18;
  tooltip.style.left = `${Math.max(4, Math.min(clientX + 12, innerWidth - width - 20))}px`;
  tooltip.style.top = `${Math.max(4, top)}px`;
}

export function hideTooltip() {
  part("tooltip").hidden = true;
}
