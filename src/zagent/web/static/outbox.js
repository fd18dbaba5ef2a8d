// A pane's composer. A message stays in session storage until the server acknowledges it, and is
// retried with the same `client_id`, so delivery is idempotent.
import { showToast } from "./live.js";
import { addUrlPrefix, getRequestHeaders } from "./requests.js";
import { readStorage, writeStorage } from "./form-storage.js";

const RETRY_DELAY_MS = 3000;
const REQUEST_TIMEOUT_MS = 15000;
const MAX_FILES = 10;
const MAX_FILE_BYTES = 25 * 1024 * 1024;
const SEND_COMMAND = /^[\s.!"'“”]*send[\s.!"'“”]*$/i;
const generateClientId = () => crypto.getRandomValues(new Uint32Array(4)).join("-");

export class Outbox {
  #queue = [];
  #uploads = new Set();
  #bubbles = new Map();
  #isSending = false;
  // Captured at the first keystroke, so that a draft that appears during typing counts as unseen.
  #lastSeenSeq;

  constructor(pane) {
    this.pane = pane;
    this.storageKey = `zagent:${pane.dataset.reader}:${pane.dataset.pane}`;
    this.roomApiPath = addUrlPrefix(`/api/z-agent/rooms/${pane.dataset.room}`);
    this.form = pane.querySelector("[data-composer]");
    this.textarea = this.form.querySelector("textarea");
    const savedState = readStorage(this.storageKey) ?? { typed: "", queue: [] };
    this.textarea.value ||= savedState.typed;
    for (const message of savedState.queue) this.#enqueue(message);

    this.textarea.addEventListener("input", () => {
      this.#lastSeenSeq = this.textarea.value ? (this.#lastSeenSeq ?? this.#getDisplayedSeq()) : undefined;
      this.#saveState();
    });
    this.form.addEventListener("submit", (event) => {
      event.preventDefault();
      this.#submit();
    });
    this.form.querySelector("[type=file]")?.addEventListener("change", ({ target }) => {
      for (const file of target.files) this.#uploadFile(file);
      target.value = "";
    });
    addEventListener("online", () => this.flush());
    this.flush();
  }

  // Hides the placeholder of the message that `element` displays in the log.
  handleLoggedMessage(element) {
    const text = element.querySelector(".bubble")?.textContent;
    for (const [message, bubble] of this.#bubbles) {
      if (message.id ? message.id === element.id : message === this.#queue[0] && message.text === text) {
        bubble.hidden = true;
        if (message.id) this.#removeMessage(message);
      }
    }
  }

  async flush() {
    if (this.#isSending) return;
    this.#isSending = true;
    let message;
    while ((message = this.#queue.find((queuedMessage) => !queuedMessage.refusal)) && (await this.#deliver(message)));
    this.#isSending = false;
    if (message) setTimeout(() => this.flush(), RETRY_DELAY_MS);
  }

  #saveState() {
    writeStorage(this.storageKey, { typed: this.textarea.value, queue: this.#queue });
  }

  #getDisplayedSeq() {
    return this.form.elements.last_seen_seq && Number(this.form.elements.last_seen_seq.value);
  }

  #hasEditedDraft() {
    const fields = this.pane.querySelectorAll("[data-kind=draft] textarea");
    return [...fields].some((field) => field.value !== field.defaultValue);
  }

  async #submit() {
    // The server has only the unedited draft, which is no longer the one displayed.
    if (SEND_COMMAND.test(this.textarea.value) && this.#hasEditedDraft()) {
      return showToast("Nothing was sent: you edited the draft. Tap Send on its card to send your version.");
    }
    const last_seen_seq = this.#lastSeenSeq ?? this.#getDisplayedSeq();
    const files = [...this.#uploads];
    this.form.dataset.busy = "true";
    await Promise.all(files.map((upload) => upload.done));
    delete this.form.dataset.busy;
    if (files.some((upload) => !upload.id)) return;
    const text = this.textarea.value.trim();
    if (!text && !files.length) return this.textarea.focus();
    for (const upload of files) upload.remove();
    this.textarea.value = "";
    this.#lastSeenSeq = undefined;
    this.#enqueue({ text, client_id: generateClientId(), asset_ids: files.map((upload) => upload.id), last_seen_seq });
    this.#saveState();
    this.pane.querySelector(".chat-scroll").scrollTop = 0;
    this.flush();
  }

  #enqueue(message) {
    const bubble = this.pane.querySelector("[data-pending]").content.firstElementChild.cloneNode(true);
    bubble.querySelector(".bubble").textContent = message.text || "Attachment";
    bubble.querySelector("[data-retry]").addEventListener("click", () => {
      delete message.refusal;
      this.#setStatus(message, "Sending…");
      this.flush();
    });
    bubble.querySelector("[data-edit]").addEventListener("click", () => {
      this.textarea.value = [message.text, this.textarea.value].filter(Boolean).join("\n");
      this.#removeMessage(message);
      this.textarea.focus();
    });
    this.#queue.push(message);
    this.#bubbles.set(message, bubble);
    this.#setStatus(message, message.refusal ?? "Sending…");
    this.pane.querySelector("[data-outbox]").append(bubble);
  }

  #setStatus(message, status) {
    const bubble = this.#bubbles.get(message);
    bubble.querySelector(".message-status").textContent = status;
    bubble.classList.toggle("failed", Boolean(message.refusal));
    for (const button of bubble.querySelectorAll("button")) button.hidden = !message.refusal;
  }

  #removeMessage(message) {
    this.#bubbles.get(message).remove();
    this.#bubbles.delete(message);
    this.#dequeue(message);
  }

  #dequeue(message) {
    this.#queue = this.#queue.filter((queuedMessage) => queuedMessage !== message);
    this.#saveState();
  }

  // Returns false after a transient failure, which the caller retries.
  async #deliver(message) {
    const { text, client_id, asset_ids, last_seen_seq } = message;
    let response, responseBody;
    try {
      response = await fetch(`${this.roomApiPath}/${this.pane.dataset.verb}`, {
        method: "POST",
        headers: { "Content-Type": "application/json", ...getRequestHeaders(this.pane) },
        body: JSON.stringify({ text, client_id, last_seen_seq, ...(asset_ids.length ? { asset_ids } : {}) }),
        signal: AbortSignal.timeout(REQUEST_TIMEOUT_MS),
      });
      responseBody = await response.json();
    } catch {
      this.#setStatus(message, "Not sent yet. It will go when you are back online.");
      return false;
    }
    if (!response.ok) {
      message.refusal = `Not sent. ${responseBody.detail}`;
      this.#bubbles.get(message).hidden = false;
      this.#setStatus(message, message.refusal);
      this.#saveState();
    } else if (document.getElementById(responseBody.id) || "watching" in this.pane.dataset) this.#removeMessage(message);
    else {
      message.id = responseBody.id;
      this.#setStatus(message, "Sent");
      this.#dequeue(message);
    }
    return true;
  }

  // XMLHttpRequest, because fetch reports no upload progress.
  #uploadFile(file) {
    if (this.#uploads.size >= MAX_FILES) return showToast(`A message can carry ${MAX_FILES} files.`);
    if (file.size > MAX_FILE_BYTES) return showToast(`${file.name} is too large. A file may be at most 25 MB.`);
    const chip = this.pane.querySelector("[data-upload]").content.firstElementChild.cloneNode(true);
    const progress = chip.querySelector("progress");
    const request = new XMLHttpRequest();
    const upload = {
      name: file.name,
      done: new Promise((resolve) => request.addEventListener("loadend", resolve)),
      remove: () => {
        this.#uploads.delete(upload);
        request.abort();
        chip.remove();
      },
    };
    const handleFailure = (reason) => {
      upload.remove();
      showToast(`${file.name} was not attached. ${reason ?? "Check your connection and try again."}`);
    };
    chip.querySelector(".chip-name").textContent = file.name;
    chip.querySelector("button").addEventListener("click", upload.remove);
    request.upload.onprogress = ({ loaded, total }) => (progress.value = (100 * loaded) / (total || 1));
    request.onerror = () => handleFailure();
    request.onload = () => {
      if (request.status >= 300) return handleFailure(request.response?.detail);
      upload.id = request.response.id;
      progress.remove();
      if (request.response.error) showToast(`${file.name} is attached, but cannot be read. ${request.response.error}`);
    };
    request.responseType = "json";
    request.open("POST", `${this.roomApiPath}/assets`);
    for (const header of Object.entries(getRequestHeaders(this.pane))) request.setRequestHeader(...header);
    const body = new FormData();
    body.append("file", file);
    request.send(body);
    this.#uploads.add(upload);
    this.form.querySelector(".chips").append(chip);
  }
}
