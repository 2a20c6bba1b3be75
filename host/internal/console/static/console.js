// Conveniences only: every page works without this script.

// A reload must not send a form again, which would make a second key or call.
history.replaceState(null, "");

for (const button of document.querySelectorAll("[data-copy]")) {
  const text = button.closest(".snippet")?.querySelector("pre");
  if (!text || !(button instanceof HTMLElement)) continue;
  button.hidden = false;
  button.addEventListener("click", async () => {
    try {
      await navigator.clipboard.writeText(text.textContent);
      button.textContent = "Copied";
    } catch {
      // Over plain HTTP, browsers keep the clipboard from all but localhost.
      getSelection()?.selectAllChildren(text);
      button.textContent = "Selected";
    }
    setTimeout(() => (button.textContent = "Copy"), 2000);
  });
}

// The form of a call must not go on naming one tenant while another is chosen.
document.querySelector("#choice")?.addEventListener("change", () => {
  document.querySelector("#choice button")?.classList.add("primary");
  document.querySelector(".arguments")?.setAttribute("inert", "");
});

// Live pages fetch themselves again, unless that would take something away
// from their reader: the focus, a selection, an open table or a scrolled log.
/** @param {HTMLElement} main */
function inUse(main) {
  return (
    main.querySelector(":focus-visible, details[open]") !== null ||
    (main.querySelector(".log")?.scrollTop ?? 0) > 0 ||
    getSelection()?.isCollapsed === false
  );
}

/** @param {HTMLElement} main */
async function refresh(main) {
  const response = await fetch(location.href, { signal: AbortSignal.timeout(15000) });
  const next = new DOMParser().parseFromString(await response.text(), "text/html").querySelector("main");
  if (response.status >= 500 || !next) throw new Error(response.statusText);
  if (!next.dataset.live) location.reload();
  else if (!inUse(main)) main.replaceChildren(...next.childNodes);
}

(async () => {
  const main = document.querySelector("main");
  while (main?.dataset.live) {
    await new Promise((resolve) => setTimeout(resolve, 1000 * Number(main.dataset.live)));
    if (document.hidden || inUse(main)) continue;
    const fresh = await refresh(main).then(() => true, () => false);
    document.querySelector("#stale")?.toggleAttribute("hidden", fresh);
  }
})();
