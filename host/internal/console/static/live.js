// A live page fetches itself again, and keeps its reader's place: open tables,
// what is scrolled, and the focus. Where it cannot, it waits and says so.

/** @param {HTMLElement} main */
function inUse(main) {
  const typed = [...main.querySelectorAll("input")].some((field) => field === document.activeElement || field.value !== field.defaultValue);
  return typed || getSelection()?.isCollapsed === false;
}

/**
 * Names each part by its kind and its card, since notices come and go above it.
 * @param {HTMLElement} main
 */
function places(main) {
  /** @type {Map<string, Element>} */
  const named = new Map();
  for (const part of main.querySelectorAll("a[href], button, details, summary, .scroll, .log")) {
    let name = [part.closest(".card")?.querySelector("h2")?.textContent, part.tagName, part.getAttribute("href")].join(" ");
    while (named.has(name)) name += "+";
    named.set(name, part);
  }
  return named;
}

/**
 * Notes how a part stands, and returns what puts its successor the same way.
 * @param {Element} part
 * @returns {(next: Element) => void}
 */
function remember(part) {
  const { scrollTop, scrollLeft } = part;
  const open = part.hasAttribute("open");
  const focused = part === document.activeElement;
  // New lines push a log's older ones down, so a scrolled one follows the line at its top.
  const top = part.getBoundingClientRect().top;
  const line = scrollTop > 0 ? [...part.querySelectorAll("li")].find((li) => li.getBoundingClientRect().bottom > top) : undefined;
  const lineAt = (line?.getBoundingClientRect().top ?? 0) - top;
  return (next) => {
    if (open) next.setAttribute("open", "");
    if (scrollTop || scrollLeft) next.scrollTo(scrollLeft, scrollTop);
    const same = line && [...next.querySelectorAll("li")].find((li) => li.textContent === line.textContent);
    if (same) next.scrollBy(0, same.getBoundingClientRect().top - next.getBoundingClientRect().top - lineAt);
    if (focused && (next instanceof HTMLElement || next instanceof SVGElement)) next.focus({ preventScroll: true });
  };
}

/** @param {HTMLElement} main */
async function refresh(main) {
  const response = await fetch(location.href, { signal: AbortSignal.timeout(15000) });
  const next = new DOMParser().parseFromString(await response.text(), "text/html").querySelector("main");
  if (response.status >= 500 || !next) throw new Error(response.statusText);
  if (!next.dataset.live) return location.reload();
  if (inUse(main)) return;
  const { scrollX, scrollY } = window;
  const before = new Map([...places(main)].map(([name, part]) => [name, remember(part)]));
  main.replaceChildren(...next.childNodes);
  for (const [name, part] of places(main)) before.get(name)?.(part);
  scrollTo(scrollX, scrollY);
}

(async () => {
  const main = document.querySelector("main");
  while (main?.dataset.live) {
    await new Promise((resolve) => setTimeout(resolve, 1000 * Number(main.dataset.live)));
    if (document.hidden) continue;
    const fresh = inUse(main) || (await refresh(main).then(() => true, () => false));
    document.querySelector("#stale")?.toggleAttribute("hidden", fresh);
    document.querySelector("#paused")?.toggleAttribute("hidden", !inUse(main));
  }
})();
