// Keeps each POST form's edits in session storage until the server accepts them, so that they survive a
// reload, Back and a dropped connection. A `[data-transient]` form opts out.
import { getFieldKey, getFieldValue, getFormKey, getNavigation, hashText, isCheckbox } from "./form-fields.js";
import { listEditableFields, removeFormNotice, setFieldValue, showFormNotice } from "./form-fields.js";

// The outbox stores a composer's text. A multipart form's choices apply to only one file.
const STORED_FORMS = "form[method=post]:not([data-transient], [data-composer], [data-submit-on-change], [enctype])";
const SUBMISSION_KEY = "zagent:submission";
const RESTORED_MESSAGE = "Your earlier input is restored. It is not saved yet.";
const UNANSWERED_MESSAGE = "Your input is restored. You submitted it but got no confirmation, so check whether it was saved.";

// Storage may be disabled. Errors are ignored, so values then last only until the page unloads.
export function readStorage(key) {
  try {
    return JSON.parse(sessionStorage.getItem(key));
  } catch {
    return null;
  }
}

export function writeStorage(key, value) {
  try {
    if (value === null) sessionStorage.removeItem(key);
    else sessionStorage.setItem(key, JSON.stringify(value));
  } catch {
    // Storage is disabled or full.
  }
}

const getStorageKey = (form) => `zagent:input:${getFormKey(form)}`;
const readRecord = (form) => readStorage(getStorageKey(form)) ?? { values: {} };
const updateRecord = (key, changes) => writeStorage(key, { values: {}, ...readStorage(key), ...changes });
const findClientIdField = (form) => form.querySelector("[name=client_id]");
const hashPageUrl = (url) => hashText(url.split("#")[0]);

// A checkbox may be a confirmation, so it is restored only while the form's version and digests are unchanged.
function getValueKey(field) {
  if (!isCheckbox(field)) return getFieldKey(field);
  const hiddenFields = [...field.form.querySelectorAll("[type=hidden]:not([name=client_id], [name=next])")];
  return `${getFieldKey(field)} ${hashText(hiddenFields.map(({ value }) => value).join())}`;
}

export const listStoredFieldKeys = (form) => Object.keys(readRecord(form).values);

export function clearFormValues(form) {
  writeStorage(getStorageKey(form), null);
  removeFormNotice(form);
}

// Until the server answers, a restored form reuses its `client_id`, so that a retry is idempotent.
export function markFormSubmitted(form) {
  if (!form.matches(STORED_FORMS) || !listEditableFields(form).length) return;
  updateRecord(getStorageKey(form), { isUnanswered: true, clientId: findClientIdField(form)?.value });
}

// After a 5xx response the outcome is still unknown.
function recordResponseStatus(key, status) {
  if (status < 400) writeStorage(key, null);
  else if (status < 500 && readStorage(key)) updateRecord(key, { isUnanswered: false, clientId: undefined });
}

export function markFormRejected(form, status) {
  recordResponseStatus(getStorageKey(form), status);
}

// If this page is the response to a full-page submission, records its status. Returns the storage key of a rejected form.
function resolveSubmission() {
  const submission = readStorage(SUBMISSION_KEY);
  writeStorage(SUBMISSION_KEY, null);
  const { type, responseStatus, redirectCount } = getNavigation() ?? {};
  if (submission?.referrer !== hashPageUrl(document.referrer) || type === "back_forward") return null;
  // Without a redirect, only a navigation to the form's action is a response. A reload may be a GET.
  if (!redirectCount && (type !== "navigate" || submission.action !== hashPageUrl(location.href))) return null;
  // Safari reports no status.
  recordResponseStatus(submission.key, responseStatus || (document.querySelector("[data-refusal]") ? 400 : 200));
  return readStorage(submission.key) && submission.key;
}

const rejectedFormKey = resolveSubmission();

function restoreForm(form) {
  const { values, isUnanswered, clientId } = readRecord(form);
  if (clientId && findClientIdField(form)) findClientIdField(form).value = clientId;
  // The server has refilled a form that it rejected.
  if (getStorageKey(form) === rejectedFormKey) return;
  let isChanged = false;
  for (const field of listEditableFields(form)) {
    const value = values[getValueKey(field)];
    if (value === undefined || value === getFieldValue(field)) continue;
    isChanged = true;
    setFieldValue(field, value);
    for (let parent = field; (parent = parent.parentElement.closest("details")); ) parent.open = true;
    field.dispatchEvent(new Event("change", { bubbles: true }));
  }
  // Without a notice, restored values would look like saved ones.
  if (!isChanged || form.matches(".composer")) return;
  const notice = showFormNotice(form, isUnanswered ? UNANSWERED_MESSAGE : RESTORED_MESSAGE);
  const link = Object.assign(document.createElement("a"), { href: "#", textContent: "Reset the form" });
  link.addEventListener("click", (event) => {
    event.preventDefault();
    clearFormValues(form);
    delete form.dataset.changed;
    location.reload();
  });
  notice.querySelector("p").append(" ", link);
  notice.role = "status";
  form.dataset.changed = "";
}

export function restoreFormValues(root = document) {
  if (root.matches?.(STORED_FORMS)) restoreForm(root);
  root.querySelectorAll(STORED_FORMS).forEach(restoreForm);
}

export function storeFieldValue(field) {
  if (!field.form?.matches(STORED_FORMS)) return;
  const { values } = readRecord(field.form);
  // Selecting a radio button deselects its siblings without an event.
  for (const sibling of listEditableFields(field.form).filter(({ name }) => name === field.name)) {
    values[getValueKey(sibling)] = getFieldValue(sibling);
  }
  if (Object.keys(values).length) updateRecord(getStorageKey(field.form), { values });
}

document.addEventListener("input", ({ target }) => storeFieldValue(target));

document.addEventListener("click", ({ target }) => {
  if (target.closest("[data-abandons]")) clearFormValues(target.closest("form"));
});

// live.js handles asynchronous submissions.
addEventListener("submit", ({ target: form, submitter, defaultPrevented }) => {
  if (defaultPrevented || form.getAttribute("method") !== "post") return;
  if (form.matches("[action*='sign-out'], [action$='/account/delete']")) return sessionStorage.clear();
  markFormSubmitted(form);
  const action = new URL(submitter?.getAttribute("formaction") ?? form.getAttribute("action") ?? "", location);
  writeStorage(SUBMISSION_KEY, { key: getStorageKey(form), referrer: hashPageUrl(location.href), action: hashPageUrl(action.href) });
});

addEventListener("pageshow", ({ persisted }) => {
  // A page from the back/forward cache has a used `client_id` and outdated values.
  if (persisted) return location.reload();
  if (getNavigation()?.type !== "back_forward") return;
  // The browser refills even a form that was saved. With its new `client_id`, that would be saved twice.
  setTimeout(() => {
    for (const form of document.querySelectorAll(STORED_FORMS)) form.reset();
    restoreFormValues();
  });
});
