// Conveniences only: the host sees to it that a form acts once.

// A reload asks for the page's address, and does not send its form again.
history.replaceState(null, "", document.body.dataset.address);

document.addEventListener("click", (event) => {
  const button = event.target instanceof Element ? event.target.closest("button") : null;
  // The second half of a double click may land on a button that has only just appeared.
  if (button && event.detail > 1) event.preventDefault();
  else if (button && !("commandForElement" in HTMLButtonElement.prototype)) {
    // Browsers from before 2026 do not open a dialog by themselves.
    const dialog = document.getElementById(button.getAttribute("commandfor") ?? "");
    if (!(dialog instanceof HTMLDialogElement)) return;
    if (dialog.open) dialog.close();
    else dialog.showModal();
  }
});
