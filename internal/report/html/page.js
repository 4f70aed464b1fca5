"use strict";

// Text only ever reaches the page through textContent.
function element(parent, tag, text) {
  const child = parent.appendChild(document.createElement(tag));
  if (text !== undefined) child.textContent = text;
  return child;
}

function addRow(body, row) {
  const tr = element(body, "tr");
  tr.classList.toggle("marked", Boolean(row.marked));
  for (const cell of row.cells) element(tr, "td", cell).colSpan = row.cells.length === 1 ? 6 : 1;
  return tr;
}

for (const button of document.querySelectorAll(".more")) {
  button.addEventListener("click", () => {
    const batch = button.parentElement.querySelector("template");
    batch.replaceWith(batch.content);
    button.hidden = !button.parentElement.querySelector("template");
  });
}

function toggleDetails(tr, scope) {
  const open = tr.ariaExpanded !== "true";
  tr.ariaExpanded = String(open);
  if (!open) return tr.nextElementSibling.remove();
  const details = document.createElement("tr");
  details.className = "details";
  const cell = element(details, "td");
  cell.colSpan = scope.cells.length;
  for (const text of scope.story) element(cell, "p", text);
  for (const rows of scope.tables ?? []) {
    const body = element(element(cell, "table"), "tbody");
    for (const row of rows) addRow(body, row);
  }
  tr.after(details);
}

function scopeTable(scopes) {
  const pageSize = 100;
  const titles = ["CONN", "SCOPE", "DAEMON", "OUTCOME", "ENDED BY", "ENDPOINT", "PACKET", "CONNECT", "LASTED", "SENT", "RECEIVED"];
  const [search, outcome, faulty, previous, next, range] =
    ["search", "outcome", "faulty", "previous", "next", "range"].map((id) => document.getElementById(id));
  const head = document.querySelector("#scopes thead tr");
  const body = document.querySelector("#scopes tbody");
  let matching = scopes;
  let first = 0;

  function draw() {
    body.replaceChildren();
    for (const scope of matching.slice(first, first + pageSize)) {
      const tr = addRow(body, scope);
      tr.classList.add("summary");
      tr.tabIndex = 0;
      tr.ariaExpanded = "false";
      tr.addEventListener("click", () => toggleDetails(tr, scope));
      tr.addEventListener("keydown", (event) => event.key === "Enter" && toggleDetails(tr, scope));
    }
    const last = Math.min(first + pageSize, matching.length);
    range.textContent = `Showing ${Math.min(first + 1, last)} to ${last} of ${matching.length}. Rows in red have a violation.`;
    previous.disabled = first === 0;
    next.disabled = last === matching.length;
    previous.hidden = next.hidden = matching.length <= pageSize;
  }

  function searchable(scope) {
    scope.text ??= [scope, ...(scope.tables ?? []).flat()].flatMap((row) => row.cells).concat(scope.story).join(" ").toLowerCase();
    return scope.text;
  }

  function filter() {
    const words = search.value.toLowerCase().split(" ").filter(Boolean);
    matching = scopes.filter((scope) => (!outcome.value || scope.outcome === outcome.value) &&
      (!faulty.checked || scope.marked) && words.every((word) => searchable(scope).includes(word)));
    first = 0;
    draw();
  }

  titles.forEach((title, column) => {
    const th = element(head, "th");
    element(th, "button", title).addEventListener("click", () => {
      const sign = th.ariaSort === "ascending" ? -1 : 1;
      for (const other of head.children) other.ariaSort = null;
      th.ariaSort = sign > 0 ? "ascending" : "descending";
      const key = (scope) => scope.keys[column] ?? scope.cells[column];
      scopes.sort((a, b) => sign * ((key(a) > key(b)) - (key(a) < key(b))));
      filter();
    });
  });
  for (const name of new Set(scopes.map((scope) => scope.outcome))) element(outcome, "option", name);
  for (const control of [search, outcome, faulty]) control.addEventListener("input", filter);
  previous.addEventListener("click", () => { first -= pageSize; draw(); });
  next.addEventListener("click", () => { first += pageSize; draw(); });
  draw();
}

const data = document.getElementById("scope-data");
if (data) scopeTable(JSON.parse(data.textContent));
