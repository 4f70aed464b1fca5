"use strict";

// The address holds the whole view, as #target?filters, so that it can be pasted and Back restores it.
function readAddress(hash) {
  const [target, query] = hash.replace(/^#/, "").split(/\?(.*)/);
  return { target, params: new URLSearchParams(query) };
}

function writeAddress({ target, params }, replace) {
  const query = params.toString();
  history[replace ? "replaceState" : "pushState"]({}, "", `#${target}${query && "?" + query}`);
}

// Text only ever reaches the page through textContent.
function element(parent, tag, text, className) {
  const child = parent.appendChild(document.createElement(tag));
  if (text !== undefined) child.textContent = text;
  if (className) child.className = className;
  return child;
}

function linkOrText(parent, text, target) {
  if (target) element(parent, "a", text).href = "#" + target;
  else parent.textContent = text;
}

// label prepares a cell: a narrow screen shows its title beside it, and only a long word may break.
function label(td, title) {
  if (title) td.dataset.title = title;
  const text = td.textContent;
  if (/[^\s-]{30}/.test(text)) td.classList.add("long");
  else if (/^(\S{1,24}|[\d.,]+ \S+)$/.test(text)) td.classList.add("word");
}

// Listing is a table that shows one batch of its rows at a time.
class Listing {
  constructor(section) {
    this.table = section.querySelector("table");
    this.titles = [...section.querySelectorAll("th")].map((th) => th.textContent);
    this.batches = [this.table.tBodies[0], ...[...section.querySelectorAll("template")].map((batch) => batch.content.firstElementChild)];
    this.buttons = [...section.querySelectorAll(".controls button")];
    this.range = section.querySelector(".controls span");
    this.buttons.forEach((button, i) => button.addEventListener("click", () => {
      this.turnTo(this.page + (i > 0 ? 1 : -1));
      arrive(section);
    }));
    this.turnTo(0);
  }

  draw(batches) {
    for (const body of [...this.table.tBodies]) body.remove();
    this.table.append(...batches);
    for (const row of batches.flatMap((batch) => [...batch.rows])) {
      for (const td of row.cells) label(td, row.cells.length > 1 && this.titles[td.cellIndex]);
    }
  }

  turnTo(page) {
    this.page = page;
    this.draw([this.batches[page]]);
    if (!this.range) return;
    const rowsBefore = (end) => this.batches.slice(0, end).reduce((sum, batch) => sum + batch.rows.length, 0);
    this.range.textContent = `Rows ${rowsBefore(page) + 1} to ${rowsBefore(page + 1)} of ${rowsBefore(this.batches.length)}`;
    this.buttons[0].disabled = page === 0;
    this.buttons[1].disabled = page === this.batches.length - 1;
  }

  reveal(id) {
    const page = this.batches.findIndex((batch) => [...batch.rows].some((row) => row.id === id));
    if (page >= 0) this.turnTo(page);
  }
}

// find also looks in the batches that are not shown, and turns to the one that has the id.
function find(id) {
  if (!control(id)) for (const listing of listings) listing.reveal(id);
  return control(id);
}

class ScopeTable {
  static pageSize = 100;
  static tunnelsShown = 50;
  static filters = ["search", "within", "daemon", "outcome", "about"];

  constructor({ titles, rows, texts, omitted }) {
    Object.assign(this, { titles, rows, texts, omitted });
    this.head = document.querySelector("#scopes thead tr");
    this.body = document.querySelector("#scopes tbody");
    this.byID = new Map(rows.flatMap((row) => [row, ...(row.tunnels ?? [])].map(({ id }) => [id, row])));
    const distinct = (of) => [...new Set(rows.map(of))].filter(Boolean).sort((a, b) => a.localeCompare(b, "en", { numeric: true }));
    const daemons = distinct((row) => this.cell(row, "DAEMON"));
    this.names = new Set([...daemons, ...distinct((row) => this.cell(row, "CALLER"))].map((name) => name.toLowerCase()));
    for (const name of daemons) element(control("daemon"), "option", name).value = name;
    for (const name of distinct((row) => texts[row.outcome])) element(control("outcome"), "option", name);

    for (const name of ScopeTable.filters) {
      control(name).addEventListener("input", () => {
        // The keys of one search are one step back.
        const typing = name === "search" && view.params.has("search");
        this.change({ [name]: control(name).value }, typing);
      });
    }
    for (const title of titles) {
      const th = element(this.head, "th");
      // A browser does not repeat a button on later printed pages.
      element(th, "span", title, "printed");
      element(th, "button", title).addEventListener("click", () => {
        this.change({ sort: title, descending: view.params.get("sort") === title && !view.params.has("descending") ? "1" : "" });
      });
    }
    control("clear").addEventListener("click", () => go({ target: "scopes", params: new URLSearchParams() }));
    control("previous").addEventListener("click", () => this.turn(-1));
    control("next").addEventListener("click", () => this.turn(1));
  }

  cell(row, title) { return this.texts[row.cells[this.titles.indexOf(title)]]; }

  // paramsWith returns those of the view, with these rows open.
  paramsWith(open) {
    const params = new URLSearchParams(view.params);
    params.delete("open");
    for (const id of open) params.append("open", id);
    return params;
  }

  change(changes, replace) {
    const params = this.paramsWith(this.open);
    for (const [name, value] of Object.entries({ page: "", ...changes })) {
      if (value) params.set(name, value);
      else params.delete(name);
    }
    go({ target: "scopes", params }, replace);
  }

  turn(by) {
    this.change({ page: String(this.page + by + 1) });
    arrive(control("scopes"));
  }

  toggle(row) {
    const open = new Set(this.open);
    const closing = open.delete(row.id);
    const params = this.paramsWith(open);
    if (this.page > 0) params.set("page", this.page + 1);
    go({ target: closing ? "scopes" : row.id, params }, true);
    document.getElementById(row.id)?.querySelector("button").focus({ preventScroll: true });
  }

  // A word that is the name of a daemon or a caller finds only that one, and not those whose names begin with it.
  shows(row, word) {
    if (this.names.has(word)) return ["DAEMON", "CALLER"].some((title) => this.cell(row, title).toLowerCase() === word);
    row.shown ??= this.joined(row.cells);
    return row.shown.includes(word);
  }

  // Details are sentences, in which single words are too common to go by.
  tells(row, phrase) {
    const tunnels = row.tunnels ?? [];
    const rows = [...(row.tables ?? []).flat(), ...tunnels.flatMap((tunnel) => tunnel.calls ?? [])];
    row.told ??= this.joined([...row.details.map(([text]) => text), ...tunnels.map((tunnel) => tunnel.line), ...rows.flatMap((r) => r.cells)]);
    return row.told.includes(phrase);
  }

  joined(indices) { return indices.map((i) => this.texts[i]).join(" ").toLowerCase(); }

  // conditions returns the filters that are on, each with the words that describe it.
  conditions(params) {
    const clock = (ms) => new Date(Number(ms)).toJSON()?.slice(11, 23);
    const words = (params.get("search") ?? "").toLowerCase().split(" ").filter(Boolean);
    return Object.entries({
      search: (v) => [`matching “${v}”`, (row) => words.every((word) => this.shows(row, word)) || (params.has("within") && this.tells(row, words.join(" ")))],
      daemon: (v) => [`for ${v}`, (row) => this.cell(row, "DAEMON") === v],
      outcome: (v) => [v, (row) => this.texts[row.outcome] === v],
      about: (v) => [`with ${control("about").selectedOptions[0]?.text ?? v}`, (row) => row.about?.some((id) => v === "any" || this.texts[id] === v)],
      connection: (v) => [`on connection ${v}`, (row) => this.cell(row, "CONN") === v],
      from: (v) => [`open from ${clock(v)}`, (row) => row.keys[0] + row.keys[this.titles.indexOf("LASTED")] >= Number(v)],
      to: (v) => [`begun before ${clock(v)}`, (row) => row.keys[0] < Number(v)],
    }).filter(([name]) => params.get(name)).map(([name, condition]) => condition(params.get(name)));
  }

  // sort puts rows without a value last, in either direction.
  sort(rows, params) {
    const column = this.titles.indexOf(params.get("sort"));
    const sign = params.has("descending") ? -1 : 1;
    [...this.head.children].forEach((th, i) => { th.ariaSort = i !== column ? null : sign > 0 ? "ascending" : "descending"; });
    if (column < 0) return;
    const collator = new Intl.Collator("en", { numeric: true });
    const key = (row) => row.keys[column] ?? (["", "-"].includes(this.texts[row.cells[column]]) ? null : this.texts[row.cells[column]]);
    rows.sort((x, y) => {
      const [a, b] = [key(x), key(y)];
      if (a === null || b === null) return (a === null) - (b === null);
      return sign * (typeof a === "number" ? a - b : collator.compare(a, b));
    });
  }

  draw({ target, params }, printing) {
    for (const name of ScopeTable.filters) {
      if (control(name).value !== (params.get(name) ?? "")) control(name).value = params.get(name) ?? "";
    }
    const conditions = this.conditions(params);
    const matching = this.rows.filter((row) => conditions.every(([, holds]) => holds(row)));
    this.sort(matching, params);

    const wanted = this.byID.get(target);
    const place = matching.indexOf(wanted);
    const size = printing ? Math.max(1, matching.length) : ScopeTable.pageSize;
    const pages = Math.max(1, Math.ceil(matching.length / size));
    this.page = place >= 0 ? Math.floor(place / size) : Math.min(pages - 1, Math.max(0, (parseInt(params.get("page"), 10) || 1) - 1));
    this.open = new Set([...params.getAll("open"), ...(wanted ? [wanted.id] : [])]);
    const first = this.page * size;
    const shown = matching.slice(first, first + size);
    const outside = wanted && place < 0;
    this.body.replaceChildren();
    for (const row of outside ? [wanted, ...shown] : shown) this.drawRow(row, target);

    const sentences = [shown.length > 0 ? `Showing ${first + 1} to ${first + shown.length} of ${matching.length}` : "No scope matches"];
    if (conditions.length > 0) sentences[0] += `, out of ${this.rows.length}: ${conditions.map(([words]) => words).join(", ")}`;
    if (outside) sentences.push("The first row is the one that was linked to, and is outside the filter");
    if (!params.has("sort")) sentences.push("The worst come first: red has a violation, and amber a problem or a warning");
    if (this.omitted) sentences.push(`${this.omitted}; see --max-listed`);
    control("range").textContent = sentences.join(". ") + ".";
    control("clear").hidden = conditions.length === 0;
    control("previous").disabled = this.page === 0;
    control("next").disabled = this.page === pages - 1;
    control("previous").hidden = control("next").hidden = pages === 1;
  }

  drawRow(row, target) {
    const tr = element(this.body, "tr", undefined, `summary ${row.tone ?? ""}`);
    tr.id = row.id;
    row.cells.forEach((text, i) => {
      const td = element(tr, "td", i > 0 ? this.texts[text] : undefined);
      if (i === 0) element(td, "button", this.texts[text]).ariaExpanded = String(this.open.has(row.id));
      label(td, this.titles[i]);
    });
    tr.addEventListener("click", (event) => {
      const selecting = !getSelection().isCollapsed && tr.contains(getSelection().anchorNode);
      if (event.target.closest("button") || !selecting) this.toggle(row);
    });
    if (!this.open.has(row.id)) return;

    const cell = element(element(this.body, "tr", undefined, "details"), "td");
    cell.colSpan = row.cells.length;
    for (const [text, leadsTo] of row.details) linkOrText(element(cell, "p"), this.texts[text], this.texts[leadsTo]);
    for (const rows of row.tables ?? []) this.drawTable(cell, rows);
    if (row.tunnels) this.drawTunnels(cell, row.tunnels, target);
  }

  drawTable(parent, rows) {
    const body = element(element(parent, "table"), "tbody");
    for (const { cells, tone } of rows) {
      const tr = element(body, "tr", undefined, tone);
      for (const text of cells) {
        const td = element(tr, "td", this.texts[text]);
        td.colSpan = cells.length === 1 ? 7 : 1;
        label(td);
      }
    }
  }

  // drawTunnels shows the part of the list that has the target, and the calls of that tunnel alone.
  drawTunnels(parent, tunnels, target) {
    const size = ScopeTable.tunnelsShown;
    const first = Math.floor(Math.max(0, tunnels.findIndex(({ id }) => id === target)) / size) * size;
    if (first > 0) linkOrText(element(parent, "p"), `Earlier tunnels (${first})`, tunnels[first - 1].id);
    for (const { id, line, connect, calls } of tunnels.slice(first, first + size)) {
      const item = element(parent, "div", undefined, "tunnel");
      item.id = id;
      const links = element(item, "p", undefined, "links");
      element(links, "span", this.texts[line]);
      if (connect) linkOrText(links, "the connector's side", this.texts[connect]);
      if (calls && (id === target || tunnels.length === 1)) this.drawTable(item, calls);
      else if (calls) linkOrText(links, "its calls", id);
    }
    const later = tunnels.length - first - size;
    if (later > 0) linkOrText(element(parent, "p"), `Later tunnels (${later})`, tunnels[first + size].id);
  }
}

function control(id) { return document.getElementById(id); }

let view = readAddress(location.hash);
const listings = [...document.querySelectorAll(".listing")].map((section) => new Listing(section));
const table = control("scope-data") && new ScopeTable(JSON.parse(control("scope-data").textContent));

// show draws the view, and returns its target if that is on the page.
function show(printing) {
  table?.draw(view, printing);
  document.querySelector(".target")?.classList.remove("target");
  const target = view.target ? find(view.target) : null;
  target?.classList.add("target");
  return target;
}

function go(next, replace) {
  view = next;
  writeAddress(view, replace);
  return show();
}

function arrive(target) {
  if (!target) return;
  target.scrollIntoView({ block: target.matches("section, article, .tunnel") ? "start" : "center" });
  // The next Tab goes on from here, also where the target has nothing to press.
  const focused = target.matches(".summary") ? target.querySelector("button") : Object.assign(target, { tabIndex: -1 });
  focused.focus({ preventScroll: true });
}

// A link keeps the filters, unless it brings its own.
document.addEventListener("click", (event) => {
  const href = event.target.closest("a[href]")?.getAttribute("href");
  if (!href || event.ctrlKey || event.metaKey || event.shiftKey) return;
  event.preventDefault();
  const next = readAddress(href);
  arrive(go(href.includes("?") ? next : { target: next.target, params: view.params }));
});

// An entry that has a state was visited before, and the browser restores its scroll position.
function followAddress() {
  view = readAddress(location.hash);
  const target = show();
  if (history.state) return;
  history.replaceState({}, "");
  arrive(target);
}

function preparePrint() {
  for (const listing of listings) listing.draw(listing.batches);
  for (const details of document.querySelectorAll("details")) details.open = true;
  show(true);
}

function endPrint() {
  for (const listing of listings) listing.turnTo(listing.page);
  show();
}

addEventListener("popstate", followAddress);
addEventListener("beforeprint", preparePrint);
addEventListener("afterprint", endPrint);
followAddress();
