// Refreshes the `[data-live]` regions of a page, and submits its forms asynchronously.
// A child element is preserved while its `data-key`, or else its server-rendered HTML, is unchanged.
import { clearFormValues, markFormRejected, markFormSubmitted, restoreFormValues } from "./form-storage.js";
import { getOperatorSide, getRequestHeaders } from "./requests.js";

// A replacement button is disabled for this long, so it cannot receive a click meant for the old one.
const CLICK_GUARD_MS = 1200;
const parseHtml = (html) => new DOMParser().parseFromString(html, "text/html");
const getCurrentPath = () => location.pathname + location.search;
const getPaneKeys = (page) => [...page.querySelectorAll("[data-pane]")].map((pane) => pane.dataset.pane).join();
const originalHtml = new WeakMap();
let latestRequestId = 0;
let appliedRequestId = 0;
let refreshTimer;

export function showToast(content) {
  const toast = document.querySelector(".toast");
  const slot = toast.querySelector("[data-toast]");
  if (typeof content === "string") {
    slot.replaceChildren(toast.querySelector("template").content.cloneNode(true));
    slot.querySelector("p").textContent = content;
  } else slot.replaceChildren(content);
  toast.hidden = false;
}

function getChildKey(child) {
  if (!originalHtml.has(child)) originalHtml.set(child, child.outerHTML);
  return child.dataset.key ?? originalHtml.get(child);
}

function disableButtonsBriefly(element) {
  for (const button of element.querySelectorAll("[data-settles]")) {
    button.disabled = true;
    setTimeout(() => (button.disabled = false), CLICK_GUARD_MS);
  }
}

// An edited `[data-retains-input]` form is not replaced, so the server can reject it and show what changed.
function findEditedForm(region, id) {
  return [...region.children].find((child) => child.id === id && child.dataset.retainsInput === "edited" && child.dataset.key !== "answered");
}

function patchRegion(region, newRegion) {
  const hadFocus = region.contains(document.activeElement);
  const existingByKey = new Map([...region.children].map((child) => [getChildKey(child), child]));
  const nextChildren = [...newRegion.children].map((child) => {
    const existingChild = existingByKey.get(getChildKey(child)) ?? findEditedForm(region, child.id);
    existingByKey.delete(getChildKey(child));
    return existingChild ?? child;
  });
  const removedChildren = [...region.children].filter((child) => !nextChildren.includes(child));
  const replacesButton = removedChildren.some((child) => child.querySelector("[data-settles]"));
  for (const child of removedChildren) child.remove();
  nextChildren.forEach((child, index) => {
    if (region.children[index] === child) return;
    if (replacesButton) disableButtonsBriefly(child);
    const isNew = child.parentNode !== region;
    region.insertBefore(child, region.children[index] ?? null);
    if (isNew) restoreFormValues(child);
  });
  if (hadFocus && !region.contains(document.activeElement)) {
    region.closest("[tabindex]")?.focus({ preventScroll: true });
  }
}

function applyPage(page, requestId) {
  if (requestId < appliedRequestId) return;
  appliedRequestId = requestId;
  for (const region of document.querySelectorAll("[data-live]")) {
    const newRegion = page.getElementById(region.id);
    if (newRegion) patchRegion(region, newRegion);
  }
  document.dispatchEvent(new Event("live:shown"));
}

export function scheduleRefresh(delay = 60) {
  clearTimeout(refreshTimer);
  refreshTimer = setTimeout(async () => {
    const requestId = ++latestRequestId;
    const source = document.querySelector("[data-source]")?.dataset.source ?? getCurrentPath();
    try {
      const response = await fetch(source, { headers: { Accept: "text/html", ...getRequestHeaders() } });
      if (response.status >= 500) scheduleRefresh(3000);
      else if (response.ok) applyPage(parseHtml(await response.text()), requestId);
    } catch {
      scheduleRefresh(3000);
    }
  }, delay);
}

function handleFormError(form, page) {
  const rerenderedForm = page.getElementById(form.id);
  if (rerenderedForm?.querySelector("[data-refusal]")) {
    form.replaceWith(rerenderedForm);
    (rerenderedForm.querySelector("[aria-invalid]") ?? rerenderedForm.querySelector("button"))?.focus();
  } else {
    const errorElement = page.querySelector("[data-refusal]");
    showToast(errorElement?.matches(".notice") ? errorElement : (errorElement?.textContent ?? "That didn’t work. Try again."));
  }
  scheduleRefresh();
}

function handleFormSuccess(form, page, responseUrl) {
  clearFormValues(form);
  const { pathname, search } = new URL(responseUrl);
  if ("once" in form.dataset) {
    form.remove();
    showToast(page.querySelector("[data-flash]") ?? "Done.");
  } else if (getPaneKeys(page) !== getPaneKeys(document) || (pathname + search !== getCurrentPath() && !getOperatorSide(form))) {
    return location.assign(responseUrl);
  }
  if (form.dataset.then) location.replace(form.dataset.then);
  // The response may predate updates received since the request, so fetch the page again.
  form.closest("[data-key]")?.setAttribute("data-key", "answered");
  scheduleRefresh(0);
}

async function submitForm(form, submitter) {
  const fields = new FormData(form, submitter);
  const body = form.enctype === "multipart/form-data" ? fields : new URLSearchParams(fields);
  const action = submitter?.getAttribute("formaction") ?? form.getAttribute("action");
  form.dataset.busy = "true";
  submitter?.setAttribute("aria-busy", "true");
  document.querySelector(".toast").hidden = true;
  markFormSubmitted(form);
  let response, page;
  try {
    const headers = { Accept: "text/html", ...getRequestHeaders(form) };
    response = await fetch(action, { method: "POST", body, headers });
    page = parseHtml(await response.text());
  } catch {
    return showToast("There is no connection, so this may not have gone through. Try again: nothing is done twice.");
  } finally {
    delete form.dataset.busy;
    submitter?.removeAttribute("aria-busy");
  }
  if (response.ok) return handleFormSuccess(form, page, response.url);
  markFormRejected(form, response.status);
  handleFormError(form, page);
}

document.querySelectorAll("[data-live] > *").forEach(getChildKey);

document.addEventListener("input", ({ target }) => {
  target.closest("[data-retains-input]")?.setAttribute("data-retains-input", "edited");
});

document.addEventListener("submit", (event) => {
  const form = event.target;
  const isAsyncForm = form.closest("[data-pane], [data-async]") && form.getAttribute("method") === "post";
  if (!isAsyncForm || event.defaultPrevented) return;
  event.preventDefault();
  submitForm(form, event.submitter);
});

// An unsaved choice would look like the saved one.
document.addEventListener("change", ({ target }) => {
  if (target.form?.matches("[data-submit-on-change]")) target.form.requestSubmit();
});

document.addEventListener("click", ({ target }) => {
  if (target.closest(".toast > button")) document.querySelector(".toast").hidden = true;
});
