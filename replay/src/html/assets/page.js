// @ts-check
// Search and filters for the timeline. The page reads without them.

/** Marking more matches than this would slow typing. */
const MOST_MARKED = 2000;
const TYPING_PAUSE_MS = 120;

const bar = /** @type {HTMLElement} */ (document.getElementById("search"));
const query = /** @type {HTMLInputElement} */ (document.getElementById("query"));
const count = /** @type {HTMLOutputElement} */ (document.getElementById("count"));
const filters = [...bar.querySelectorAll("input")].filter((input) => input !== query);
const items = [...document.querySelectorAll(".entry")].map((entry) => ({
  entry,
  row: /** @type {HTMLElement} */ (entry.parentElement),
  text: entry.textContent ?? "",
}));

/** @type {Set<HTMLDetailsElement>} What the search unfolded, and will fold again. */
let unfolded = new Set();
/** @type {Range[]} */
let matches = [];
let current = -1;
let timer = 0;

/**
 * @param {Element} entry
 * @param {RegExp} pattern
 * @returns {Generator<{node: Node, start: number, end: number}>}
 */
function* matchesIn(entry, pattern) {
  const walker = document.createTreeWalker(entry, NodeFilter.SHOW_TEXT);
  for (let node = walker.nextNode(); node; node = walker.nextNode()) {
    for (const match of (node.nodeValue ?? "").matchAll(pattern)) {
      yield { node, start: match.index, end: match.index + match[0].length };
      // With no more to mark, one match is enough to unfold this text.
      if (matches.length >= MOST_MARKED) break;
    }
  }
}

/**
 * The folds that hide `node` when they are closed.
 * @param {Node} node
 * @returns {Generator<HTMLDetailsElement>}
 */
function* foldsAround(node) {
  for (let inner = node; inner.parentElement; inner = inner.parentElement) {
    const outer = inner.parentElement;
    if (outer instanceof HTMLDetailsElement && inner.nodeName !== "SUMMARY") yield outer;
  }
}

/**
 * @param {string} name
 * @param {Range[]} ranges
 * @returns {void}
 */
function highlight(name, ranges) {
  if ("highlights" in CSS) CSS.highlights.set(name, new Highlight(...ranges));
}

/**
 * Opens these folds, and closes those that only the last search needed.
 * @param {Set<HTMLDetailsElement>} folds
 * @returns {void}
 */
function unfold(folds) {
  for (const fold of unfolded) if (!folds.has(fold)) fold.open = false;
  unfolded = new Set([...folds].filter((fold) => !fold.open || unfolded.has(fold)));
  for (const fold of unfolded) fold.open = true;
}

/** @returns {void} */
function search() {
  clearTimeout(timer);
  timer = 0;
  const words = query.value.trim();
  const pattern = new RegExp(words.replace(/[\\^$.*+?()[\]{}|]/g, "\\$&"), "gi");
  const marks = filters.filter((filter) => filter.checked).map((filter) => filter.value);
  const narrowed = words !== "" || marks.length > 0;
  /** @type {Set<HTMLDetailsElement>} */
  const folds = new Set();
  let shown = 0;
  matches = [];
  current = -1;
  for (const { entry, row, text } of items) {
    const marked = marks.length === 0 || marks.some((mark) => row.classList.contains(mark));
    row.hidden = !marked || text.search(pattern) < 0;
    if (row.hidden || !narrowed) continue;
    shown += 1;
    for (const fold of foldsAround(row)) folds.add(fold);
    for (const { node, start, end } of words ? matchesIn(entry, pattern) : []) {
      for (const fold of foldsAround(node)) folds.add(fold);
      if (matches.length >= MOST_MARKED) continue;
      const range = new Range();
      range.setStart(node, start);
      range.setEnd(node, end);
      matches.push(range);
    }
  }
  unfold(folds);
  highlight("match", matches);
  highlight("current", []);
  count.value = narrowed ? `${shown} of ${items.length} entries` : "";
}

/**
 * @param {1 | -1} step
 * @returns {void}
 */
function goToMatch(step) {
  if (timer) search();
  current = (Math.max(current, step < 0 ? 0 : -1) + step + matches.length) % matches.length;
  const range = matches[current];
  if (!range) return;
  highlight("current", [range]);
  // An entry off the screen is not laid out, so its match has no place until it is brought in.
  range.startContainer.parentElement?.scrollIntoView();
  scrollBy(0, range.getBoundingClientRect().top - innerHeight / 2);
}

bar.addEventListener("input", () => {
  clearTimeout(timer);
  timer = setTimeout(search, TYPING_PAUSE_MS);
});

query.addEventListener("keydown", (event) => {
  if (event.key === "Enter") goToMatch(event.shiftKey ? -1 : 1);
});

document.addEventListener("keydown", (event) => {
  if (event.key !== "/" || event.target === query || event.ctrlKey || event.metaKey) return;
  event.preventDefault();
  query.select();
  query.focus();
});

// A link to an entry that is filtered out would lead nowhere.
document.addEventListener("click", (event) => {
  const link = event.target instanceof Element ? event.target.closest("a") : null;
  const target = document.getElementById(link?.getAttribute("href")?.slice(1) ?? "");
  if (!target?.closest("[hidden]")) return;
  query.value = "";
  for (const filter of filters) filter.checked = false;
  search();
});

// A jump is aimed by guessed heights, so it is aimed again once the entries there are laid out.
addEventListener("hashchange", () => {
  const aim = () => document.querySelector(":target")?.scrollIntoView();
  requestAnimationFrame(() => requestAnimationFrame(aim));
});

bar.hidden = false;
