// Shared page behaviour. Handlers are delegated to the document, so they apply to markup added later.
import { restoreFormValues } from "./form-storage.js";
import "./stale-forms.js";

async function copyToClipboard(button) {
  const source = document.getElementById(button.dataset.copy);
  const label = button.querySelector("span") ?? button;
  button.dataset.label ??= label.textContent;
  try {
    await navigator.clipboard.writeText(source.value ?? source.textContent);
    label.textContent = "Copied";
  } catch {
    // The Clipboard API is unavailable over plain HTTP.
    if (source.select) source.select();
    else getSelection().selectAllChildren(source);
    label.textContent = "Selected";
  }
  setTimeout(() => (label.textContent = button.dataset.label), 2000);
}

document.addEventListener("click", ({ target }) => {
  const button = target.closest("[data-copy]");
  if (button) copyToClipboard(button);
  const menu = document.querySelector(".more[open]");
  if (menu && !menu.contains(target)) menu.open = false;
});

document.addEventListener("keydown", ({ key }) => {
  if (key === "Escape") document.querySelector(".more[open]")?.removeAttribute("open");
});

// Uses the capture phase, so that cancelling also stops the page's own submit handlers.
document.addEventListener(
  "submit",
  (event) => {
    const confirmMessage = event.submitter?.dataset.confirm ?? event.target.dataset.confirm;
    if (event.target.dataset.busy || (confirmMessage && !confirm(confirmMessage))) {
      event.preventDefault();
      event.stopPropagation();
    }
  },
  true,
);

// The button is not disabled, because a disabled button's name and value are not sent.
window.addEventListener("submit", ({ target: form, submitter, defaultPrevented }) => {
  if (defaultPrevented || form.getAttribute("method") !== "post") return;
  form.dataset.busy = "true";
  submitter?.setAttribute("aria-busy", "true");
  const clearBusyState = () => {
    delete form.dataset.busy;
    submitter?.removeAttribute("aria-busy");
  };
  // The page stays loaded after a download, or if the user stops the request.
  setTimeout(clearBusyState, 8000);
});

function localizeTimestamps() {
  const now = new Date();
  for (const element of document.querySelectorAll("time[data-local]")) {
    const timestamp = new Date(element.dateTime);
    const options = { hour: "numeric", minute: "2-digit" };
    if (timestamp.toDateString() !== now.toDateString()) {
      Object.assign(options, { day: "numeric", month: "short" });
    }
    if (timestamp.getFullYear() !== now.getFullYear()) options.year = "numeric";
    delete element.dataset.local;
    element.title = element.textContent;
    element.textContent = timestamp.toLocaleString(undefined, options);
  }
}

localizeTimestamps();
new MutationObserver(localizeTimestamps).observe(document.body, { childList: true, subtree: true });

// A term with a value stays visible after a format change, so that no hidden value is submitted.
document.addEventListener("change", ({ target }) => {
  if (target.value) target.closest(".term")?.classList.add("stated");
});

restoreFormValues();

// Focus the first invalid field, which may be outside the viewport.
if (document.querySelector("[data-refusal]")) document.querySelector("[aria-invalid]")?.focus();

// The `#offer` fragment focuses the whole panel, and its focus ring would look like an error.
const removeFocusRing = () => document.querySelector(".room-side:target:focus")?.blur();
addEventListener("load", () => requestAnimationFrame(removeFocusRing));
