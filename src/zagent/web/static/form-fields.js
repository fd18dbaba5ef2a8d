// Identifies forms and fields across page loads, and shows a notice inside a form.

// Keys are hashed (FNV-1a), because a form's action may contain a sign-in or signing token.
export function hashText(text) {
  let hash = 0x811c9dc5;
  for (const character of text) hash = Math.imul(hash ^ character.codePointAt(0), 0x01000193);
  return (hash >>> 0).toString(36);
}

export const isCheckbox = (field) => field.type === "checkbox";
const isChoice = (field) => isCheckbox(field) || field.type === "radio";
export const getFieldKey = (field) => (isChoice(field) ? `${field.name}=${field.value}` : field.name);
export const getFieldValue = (field) => (isChoice(field) ? field.checked : field.value);

export function setFieldValue(field, value) {
  field[isChoice(field) ? "checked" : "value"] = value;
}

export function getDefaultValue(field) {
  if (!field.options) return isChoice(field) ? field.defaultChecked : field.defaultValue;
  return (field.querySelector("option[selected]") ?? field.options[0])?.value ?? "";
}

// Omits credentials, so that they never reach storage.
export function listEditableFields(form) {
  const excluded = "[type=hidden], [type=file], [type=password], [autocomplete=one-time-code]";
  return [...form.querySelectorAll(`:is(input, select, textarea)[name]:not(${excluded})`)];
}

// `data-keep` replaces the default identity: the action and the id of the first field.
export function getFormKey(form) {
  const { account, urlPrefix } = document.body.dataset;
  const action = form.getAttribute("action") ?? location.pathname;
  const identity = form.dataset.keep ?? `${action} ${listEditableFields(form).find((field) => field.id)?.id}`;
  return hashText(`${account} ${urlPrefix} ${identity}`);
}

export const getNavigation = () => performance.getEntriesByType("navigation")[0];

// Replaces the form's previous notice. The markup is the toast's.
export function showFormNotice(form, text) {
  const notice = document.querySelector(".toast template").content.firstElementChild.cloneNode(true);
  notice.classList.replace("tone-bad", "tone-warn");
  notice.dataset.formNotice = "";
  notice.querySelector("p").textContent = text;
  removeFormNotice(form);
  form.prepend(notice);
  return notice;
}

export const removeFormNotice = (form) => form.querySelector("[data-form-notice]")?.remove();
