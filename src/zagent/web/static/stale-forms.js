// A `[data-overwrites]` form replaces stored values and has no version. Before it is submitted, its page is
// fetched again. If the stored values changed, they are shown, and the user must submit a second time.
import { getDefaultValue, getFieldKey, getFieldValue, getFormKey, getNavigation, hashText } from "./form-fields.js";
import { listEditableFields, setFieldValue, showFormNotice } from "./form-fields.js";
import { readStorage, writeStorage } from "./form-storage.js";
import { getRequestHeaders } from "./requests.js";

const REQUEST_TIMEOUT_MS = 15000;
const baselines = new WeakMap();
let checkedForm;

const getBaselineKey = (form) => `zagent:baseline:${getFormKey(form)}`;
const hashValue = (value) => hashText(String(value));
const hashDefaultValues = (form) =>
  Object.fromEntries(listEditableFields(form).map((field) => [getFieldKey(field), hashValue(getDefaultValue(field))]));

// Returns the page's URL and the hashes of the stored values that the user has seen.
function getBaseline(form) {
  if (baselines.has(form)) return baselines.get(form);
  // A rejected form is rendered with the submitted values instead.
  const isRejected = getNavigation()?.responseStatus >= 400 || document.querySelector("main [data-refusal]");
  return (isRejected && readStorage(getBaselineKey(form))) || { url: location.href, hashes: hashDefaultValues(form) };
}

async function fetchCurrentForm(form, url) {
  const headers = { Accept: "text/html", ...getRequestHeaders(form) };
  const response = await fetch(url, { headers, signal: AbortSignal.timeout(REQUEST_TIMEOUT_MS) });
  const page = new DOMParser().parseFromString(await response.text(), "text/html");
  return [...page.querySelectorAll("form[data-overwrites]")].find((candidate) => getFormKey(candidate) === getFormKey(form));
}

function describeField(field) {
  const label = (field.labels[0]?.querySelector("span")?.firstChild ?? field.labels[0])?.textContent.trim() ?? field.ariaLabel;
  const value = getDefaultValue(field);
  if (typeof value === "boolean") return `${label}: ${value ? "on" : "off"}`;
  return `${label}: ${(field.options ? field.selectedOptions[0]?.text : value) || "(blank)"}`;
}

// Copies changed values into the fields that the user has not edited. Returns a description of each change.
function mergeChanges(form, currentForm, hashes) {
  const currentFields = new Map(listEditableFields(currentForm).map((field) => [getFieldKey(field), field]));
  const descriptions = [];
  for (const field of listEditableFields(form)) {
    const currentField = currentFields.get(getFieldKey(field));
    if (!currentField) continue;
    const [currentValue, seenHash] = [getDefaultValue(currentField), hashes[getFieldKey(field)]];
    if (hashValue(currentValue) === seenHash || currentValue === getFieldValue(field)) continue;
    if (hashValue(getFieldValue(field)) === seenHash) setFieldValue(field, currentValue);
    descriptions.push(describeField(currentField));
  }
  return descriptions;
}

async function submitIfCurrent(form, submitter) {
  const { url, hashes } = getBaseline(form);
  const showProblem = (text) => showFormNotice(form, text).scrollIntoView({ block: "center" });
  let currentForm;
  form.dataset.busy = "true";
  submitter?.setAttribute("aria-busy", "true");
  try {
    currentForm = await fetchCurrentForm(form, url);
  } catch {
    return showProblem("There is no connection, so nothing was saved. Try again.");
  } finally {
    delete form.dataset.busy;
    submitter?.removeAttribute("aria-busy");
  }
  // If the form is gone, such as after signing out, the server's response explains why.
  baselines.set(form, { url, hashes: currentForm ? hashDefaultValues(currentForm) : hashes });
  writeStorage(getBaselineKey(form), baselines.get(form));
  const changes = currentForm ? mergeChanges(form, currentForm, hashes) : [];
  if (changes.length) {
    const advice = "Your edits are kept. Check the form, then save again.";
    return showProblem(["Not saved: this was changed elsewhere while you were editing. It is now:", ...changes, advice].join("\n"));
  }
  checkedForm = form;
  form.requestSubmit(submitter);
  checkedForm = null;
}

// Uses the capture phase of the window, so that it precedes every other submit handler.
addEventListener(
  "submit",
  (event) => {
    const form = event.target;
    if (!form.matches("[data-overwrites]") || form === checkedForm || form.dataset.busy) return;
    event.preventDefault();
    event.stopPropagation();
    submitIfCurrent(form, event.submitter);
  },
  true,
);
