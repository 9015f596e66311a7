// Sorts, filters and opens the table of handshakes. Data only ever enters the page as text.
"use strict";
(() => {
  const PAGE = 25;
  const SERVER_COLUMN = 1;
  const OUTCOME_COLUMN = 3;
  const LATENCY_COLUMN = 4;
  const CAUSE_COLUMN = 5;
  const POST_QUANTUM_COLUMN = 8;
  const byId = (id) => document.getElementById(id);
  const { causes, rows } = JSON.parse(byId("listing-data").textContent);
  const headers = [...byId("handshakes").tHead.rows[0].cells];
  const isNumeric = (column) => headers[column].classList.contains("number");
  // It lives in the history entry, so Back brings the controls and the table back together.
  const view = {
    column: LATENCY_COLUMN,
    descending: true,
    shown: PAGE,
    filter: "",
    readiness: "",
    // The place, bin, cause or reason that a link in "Where and when" chose.
    choice: null,
    ...history.state?.view,
  };
  let isLeaving = false;

  for (const row of rows) row.cells.unshift([String(row.number), row.number]);

  function element(tag, className, ...children) {
    const node = document.createElement(tag);
    if (className) node.className = className;
    node.append(...children);
    return node;
  }

  function span(width, background) {
    const node = element("span");
    Object.assign(node.style, { width: `${width}%`, background });
    return node;
  }

  function compare(a, b) {
    const [[textA, valueA], [textB, valueB]] = [a.cells[view.column], b.cells[view.column]];
    const numeric = isNumeric(view.column);
    // What was not measured comes last, whichever way the column is sorted.
    if (numeric && (valueA === null) !== (valueB === null)) return valueA === null ? 1 : -1;
    const order = numeric ? valueA - valueB : textA.localeCompare(textB);
    return (view.descending ? -order : order) || a.number - b.number;
  }

  function stack(shares) {
    const parts = shares.map((share, index) => {
      const [name, colour] = causes[index];
      return Object.assign(span(share, colour), { title: `${name}: ${share}%` });
    });
    return element("div", "stack", ...parts);
  }

  // A term must begin where a word or a number does, so "complete" does not find "incomplete".
  function term(text) {
    const isNumber = /^[\d.:]+$/.test(text);
    const before = /^\d/.test(text) ? "(?<![\\d.])" : /^[a-z]/.test(text) ? "(?<![a-z])" : "";
    const after = isNumber && /\d$/.test(text) ? "(?!\\d)" : "";
    const literal = text.replace(/[.*+?^${}()|[\]\\]/g, "\\$&");
    // The standards write ML-KEM-768 where the registries write MLKEM768.
    const spelled = literal.replace(/(ml|slh)[-_]?(kem|dsa)[-_]?/, "$1[-_]?$2[-_]?");
    const pattern = new RegExp(before + spelled + after, "i");
    return { text, isNumber, finds: (words) => pattern.test(words) };
  }

  function terms(query) {
    const joined = query.toLowerCase().replace(/\b(tls|ssl)\s*v?(\d)/g, "$1\0$2");
    const words = joined.split(/\s+/).filter(Boolean);
    return words.map((word) => term(word.replace("\0", " ")));
  }

  function isInCells(row, { text, isNumber, finds }) {
    // A name is found by any part of it.
    if (!isNumber && row.cells[SERVER_COLUMN][0].toLowerCase().includes(text)) return true;
    return row.cells.some(([cell], column) => (isNumeric(column) ? cell === text : finds(cell)));
  }

  function tableRow(row, wanted) {
    const cells = row.cells.map(([text], column) => {
      const cell = element("td", isNumeric(column) ? "number" : "", text);
      cell.dataset.label = headers[column].textContent;
      return cell;
    });
    const opener = element("button", "", row.number);
    opener.setAttribute("aria-label", `Open handshake ${row.number}`);
    cells[0].replaceChildren(opener);
    if (row.shares.length) cells[CAUSE_COLUMN].append(stack(row.shares));
    const unseen = wanted.filter((term) => !isInCells(row, term));
    const reasons = row.keywords.filter((words) => unseen.some(({ finds }) => finds(words)));
    cells[SERVER_COLUMN].append(...reasons.map((words) => element("small", "", words)));
    const node = element("tr", "", ...cells);
    node.addEventListener("click", () => open(row));
    return node;
  }

  // The rows of the chosen patch or figure, and the words that say which they are.
  function chosen() {
    if (!view.choice) return [rows, ""];
    const { place, bin, cause, reason, words } = view.choice;
    const own = rows.filter((row) => !place || row.places.includes(place));
    const exact = own
      .filter((row) => bin === undefined || row.bin === Number(bin))
      .filter((row) => cause === undefined || row.shares[cause] > 0)
      .filter((row) => reason === undefined || (row.reason !== null && [row.reason, ""].includes(reason)));
    const which = ["Handshakes", place].filter(Boolean).join(" ") + (words ? ` (${words}).` : ".");
    if (exact.length) return [exact, which];
    return [own, `${which} The table's sample holds none of these, so it shows the others of that row.`];
  }

  function choose(link) {
    const { place } = link.closest("[data-place]").dataset;
    const cell = link.closest("td.number");
    const words = cell ? `${cell.dataset.label}: ${cell.textContent}` : link.title;
    Object.assign(view, { choice: { place, words, ...link.dataset }, filter: "", readiness: "", shown: PAGE });
    setControls();
    draw();
  }

  function draw() {
    const wanted = terms(view.filter);
    const [candidates, which] = chosen();
    byId("choice").textContent = which;
    byId("unchoose").hidden = !view.choice;
    const matches = candidates
      .filter((row) => !view.readiness || row.cells[POST_QUANTUM_COLUMN][0] === view.readiness)
      .filter((row) => wanted.every((term) => isInCells(row, term) || row.keywords.some(term.finds)));
    const shown = matches.sort(compare).slice(0, view.shown);
    byId("handshakes").tBodies[0].replaceChildren(...shown.map((row) => tableRow(row, wanted)));
    byId("count").textContent = matches.length
      ? `Showing ${shown.length} of ${matches.length}`
      : "No handshake matches";
    byId("more").hidden = shown.length === matches.length;
    for (const header of headers) header.removeAttribute("aria-sort");
    headers[view.column].setAttribute("aria-sort", view.descending ? "descending" : "ascending");
    remember();
  }

  function setControls() {
    byId("filter").defaultValue = byId("filter").value = view.filter;
    for (const option of byId("readiness").options) {
      option.defaultSelected = option.selected = option.value === view.readiness;
    }
  }

  function remember() {
    try {
      history.replaceState({ ...history.state, view }, "");
    } catch {
      // Safari limits how often; the page is right either way.
    }
  }

  function waterfallRow([texts, start, width, colour]) {
    const cells = texts.map((text, column) => element("td", column === 1 ? "" : "number", text));
    const bar = span(width, colour);
    bar.style.marginLeft = `${start}%`;
    const isFlight = /^[→←]/.test(texts[1]);
    return element("tr", isFlight ? "flight" : "wait", ...cells, element("td", "bar", bar));
  }

  // An open handshake is an entry in the history, so Back closes it.
  function open(row) {
    history.pushState({ view, isOpened: true }, "", `#handshake-${row.number}`);
    show(row);
  }

  function leave(event) {
    event.preventDefault();
    if (isLeaving || !linked(location.hash)) return;
    isLeaving = Boolean(history.state?.isOpened);
    if (isLeaving) return history.back();
    // The reader came by the handshake's address, and Back would leave the page.
    history.replaceState({ view }, "", location.href.split("#")[0]);
    byId("detail").close();
  }

  function show(row) {
    const finding = ([head, ...lines]) =>
      element("div", "item", element("h3", "", head), ...lines.filter(Boolean).map((l) => element("p", "", l)));
    const fact = ([label, value]) =>
      element("div", "", element("dt", "", label), element("dd", "", value));
    const latency = row.cells[LATENCY_COLUMN];
    const result = latency[1] === null ? row.cells[OUTCOME_COLUMN][0] : latency[0];
    byId("detail-title").textContent = `Handshake ${row.number}: ${result}`;
    byId("explanation").textContent = row.explanation;
    byId("waterfall").tBodies[0].replaceChildren(...row.lines.map(waterfallRow));
    byId("detail-findings").replaceChildren(...row.findings.map(finding));
    byId("detail-facts").replaceChildren(...row.facts.map(fact));
    byId("wireshark").value = row.filter;
    byId("copy").textContent = "Copy";
    if (!byId("detail").open) byId("detail").showModal();
    byId("detail-body").scrollTop = 0;
  }

  function linked(hash) {
    return rows.find(({ number }) => hash === `#handshake-${number}`);
  }

  function followAddress() {
    const row = linked(location.hash);
    isLeaving = false;
    if (row) show(row);
    else byId("detail").close();
  }

  async function copyFilter() {
    byId("wireshark").select();
    try {
      await navigator.clipboard.writeText(byId("wireshark").value);
      byId("copy").textContent = "Copied";
    } catch {
      byId("copy").textContent = "Press Ctrl+C";
    }
  }

  headers.forEach((header, column) =>
    header.addEventListener("click", () => {
      view.descending = column === view.column ? !view.descending : column > 0 && isNumeric(column);
      view.column = column;
      draw();
    }),
  );
  for (const id of ["filter", "readiness"]) {
    byId(id).addEventListener("input", () => {
      Object.assign(view, { [id]: byId(id).value, shown: PAGE });
      draw();
    });
  }
  byId("more").addEventListener("click", () => {
    const firstNew = view.shown;
    view.shown *= 4;
    draw();
    byId("handshakes").tBodies[0].rows[firstNew].querySelector("button").focus();
  });
  byId("copy").addEventListener("click", copyFilter);
  byId("unchoose").addEventListener("click", () => {
    view.choice = null;
    draw();
    byId("filter").focus();
  });
  for (const event of ["submit", "cancel"]) byId("detail").addEventListener(event, leave);
  // A browser may close the dialog without asking, as on a second Escape.
  byId("detail").addEventListener("close", (event) => byId("detail").open || leave(event));
  document.addEventListener("click", (event) => {
    const chooser = event.target.closest('a[href="#chosen"]');
    if (chooser) return choose(chooser);
    const link = event.target.closest('a[href^="#handshake-"]');
    if (!link || event.ctrlKey || event.metaKey || event.shiftKey) return;
    event.preventDefault();
    open(linked(link.hash));
  });
  addEventListener("popstate", followAddress);
  // A browser may reset the controls, or fill them from another visit, as it returns to the page.
  for (const event of ["pageshow", "popstate"]) {
    addEventListener(event, () => {
      remember();
      setControls();
    });
  }
  setControls();
  draw();
  followAddress();
})();
