// Conveniences only: every page works without this script.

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
