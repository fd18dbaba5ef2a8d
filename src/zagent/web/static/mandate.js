// The mandate editor: adds and removes rows, and refreshes the example quote after each edit.
import { listStoredFieldKeys, restoreFormValues, storeFieldValue } from "./form-storage.js";

const mandateForm = document.getElementById("mandate");
const exampleForm = document.getElementById("try");
const trialResult = document.getElementById("trial");
let debounceTimer, abortController;

async function refreshQuote() {
  abortController?.abort();
  abortController = new AbortController();
  const body = new URLSearchParams([...new FormData(mandateForm), ...new FormData(exampleForm)]);
  try {
    const response = await fetch(exampleForm.action, { method: "POST", body, signal: abortController.signal });
    const page = new DOMParser().parseFromString(await response.text(), "text/html");
    trialResult.replaceChildren(...page.getElementById("trial").childNodes);
  } catch (error) {
    if (error.name !== "AbortError") trialResult.textContent = "No quote just now. Check your connection.";
  }
}

function handleEdit(form) {
  if (form === mandateForm) mandateForm.dataset.changed = "";
  clearTimeout(debounceTimer);
  debounceTimer = setTimeout(refreshQuote, 250);
}

function clearRow(row) {
  for (const control of row.querySelectorAll("input, select")) {
    control.value = "";
    control.removeAttribute("aria-invalid");
    control.removeAttribute("aria-describedby");
  }
  for (const error of row.querySelectorAll(".field-error")) error.remove();
}

const incrementIndex = (name) => name.replace(/\d+$/, (number) => Number(number) + 1);

function addRow(button) {
  const row = button.previousElementSibling.cloneNode(true);
  for (const label of row.querySelectorAll("label")) label.htmlFor = incrementIndex(label.htmlFor);
  for (const control of row.querySelectorAll("input, select")) control.id = control.name = incrementIndex(control.name);
  clearRow(row);
  button.before(row);
  return row;
}

// Recreates the rows that were added before a reload, so that their stored values can be restored.
function addStoredRows(button) {
  const splitName = (name) => name.match(/^(.+)\.(\d+)$/)?.slice(1) ?? [];
  const storedNames = listStoredFieldKeys(mandateForm).map(splitName);
  const hasLaterRow = (control) => {
    const [prefix, index] = splitName(control.name);
    return storedNames.some(([storedPrefix, storedIndex]) => storedPrefix === prefix && Number(storedIndex) > Number(index));
  };
  while ([...button.previousElementSibling.querySelectorAll("input, select")].some(hasLaterRow)) addRow(button);
}

function removeRow(row) {
  const list = row.parentElement;
  clearRow(row);
  row.querySelectorAll("input, select").forEach(storeFieldValue);
  if (list.querySelectorAll(".entry").length > 1) row.remove();
  list.querySelector("[data-add]").focus();
  handleEdit(mandateForm);
}

mandateForm.addEventListener("click", ({ target }) => {
  if (target.closest("[data-add]")) addRow(target.closest("[data-add]")).querySelector("input, select").focus();
  if (target.closest("[data-remove]")) removeRow(target.closest(".entry"));
});
document.addEventListener("input", ({ target }) => handleEdit(target.form));
exampleForm.addEventListener("submit", (event) => {
  event.preventDefault();
  refreshQuote();
  trialResult.scrollIntoView({ block: "nearest" });
});
mandateForm.addEventListener("submit", () => delete mandateForm.dataset.changed);
addEventListener("beforeunload", (event) => "changed" in mandateForm.dataset && event.preventDefault());
// Blank rows are the no-JavaScript fallback. With JavaScript, the Add button creates them.
for (const blankRow of mandateForm.querySelectorAll(".entry + [data-spare]")) blankRow.remove();
mandateForm.querySelectorAll("[data-add]").forEach(addStoredRows);
restoreFormValues(mandateForm);
