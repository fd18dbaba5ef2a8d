// Displays import progress. On failure it submits the form normally; the import is idempotent.
import { addUrlPrefix } from "./requests.js";

const form = document.getElementById("preview");
const progressPanel = document.getElementById("progress");

async function streamImport(body) {
  const headers = { Accept: "application/x-ndjson" };
  const response = await fetch(form.action, { method: "POST", body, headers });
  if (!response.ok) return null;
  const reader = response.body.pipeThrough(new TextDecoderStream()).getReader();
  let buffer = "";
  for (let chunk; !(chunk = await reader.read()).done; ) {
    const lines = (buffer + chunk.value).split("\n");
    buffer = lines.pop();
    for (const { done, total, next } of lines.map((line) => JSON.parse(line))) {
      if (next) return next;
      Object.assign(progressPanel.querySelector("progress"), { max: total, value: done });
      progressPanel.querySelector(".num").textContent =
        `${done.toLocaleString()} of ${total.toLocaleString()}`;
    }
  }
  return null;
}

form?.addEventListener("submit", async (event) => {
  if (event.submitter?.value !== "import" || form.dataset.tried) return;
  event.preventDefault();
  form.dataset.busy = form.dataset.tried = "true";
  event.submitter.setAttribute("aria-busy", "true");
  progressPanel.querySelector("progress").removeAttribute("value");
  progressPanel.hidden = false;
  const next = await streamImport(new FormData(form, event.submitter)).catch(() => null);
  if (next) return location.assign(addUrlPrefix(next));
  delete form.dataset.busy;
  form.requestSubmit(event.submitter);
});
