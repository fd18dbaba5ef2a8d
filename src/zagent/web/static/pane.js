// Streams each `[data-pane]`. The server renders every message, and this module inserts the HTML.
import { scheduleRefresh, showToast } from "./live.js";
import { addUrlPrefix, getRequestHeaders } from "./requests.js";
import { Outbox } from "./outbox.js";

// The server pings every 15 seconds, so a connection that is idle for this long is dead.
const IDLE_TIMEOUT_MS = 40000;
const MAX_BACKOFF_MS = 8000;

class Pane {
  #streamedText = "";
  #failureCount = 0;
  #connection;
  #retryTimer;
  #markReadTimer;
  #lastScrolledCard;

  constructor(root) {
    this.root = root;
    this.cursor = Number(root.dataset.cursor);
    this.log = root.querySelector("[data-log]");
    this.streamingReply = root.querySelector("[data-speech]");
    this.typing = root.querySelector("[data-typing]");
    this.status = root.querySelector("[data-connection]");
    this.outbox = new Outbox(root);

    root.addEventListener("click", ({ target }) => target.closest("[data-before]") && this.loadOlderMessages());
    addEventListener("online", () => this.connect());
    addEventListener("offline", () => this.#scheduleReconnect());
    document.addEventListener("visibilitychange", () => {
      this.connect();
      if (!document.hidden) this.#markReadAndRefresh();
    });
    addEventListener("hashchange", () => this.#updateCardLayout());
    document.addEventListener("live:shown", () => this.#updateCardLayout());
    if ("unread" in root.dataset) this.#markReadAndRefresh();
    this.#updateCardLayout();
    this.connect();
  }

  #fetchRoomResource(resource, query, signal) {
    if ("watching" in this.root.dataset) query.pane = "visitor";
    const url = addUrlPrefix(`/rooms/${this.root.dataset.room}/${resource}?${new URLSearchParams(query)}`);
    return fetch(url, { headers: getRequestHeaders(this.root), signal });
  }

  // Uses fetch, because EventSource cannot set headers, hides error statuses and has no idle timeout.
  async connect() {
    clearTimeout(this.#retryTimer);
    this.#connection?.abort();
    // A hidden tab releases its connection, because browsers allow only six per host.
    if (document.hidden) return;
    const connection = (this.#connection = new AbortController());
    let watchdog;
    const resetWatchdog = () => {
      clearTimeout(watchdog);
      watchdog = setTimeout(() => connection.signal.aborted || this.#scheduleReconnect(), IDLE_TIMEOUT_MS);
    };
    try {
      resetWatchdog();
      const response = await this.#fetchRoomResource("stream", { after: this.cursor }, connection.signal);
      if ([401, 403, 404, 409].includes(response.status)) {
        this.status.textContent = "This conversation is no longer open here. Reload the page.";
        return;
      }
      if (!response.ok) throw new Error(response.statusText);
      this.status.textContent = "";
      this.outbox.flush();
      const reader = response.body.pipeThrough(new TextDecoderStream()).getReader();
      for (let buffer = "", read; !(read = await reader.read()).done; ) {
        resetWatchdog();
        this.#failureCount = 0;
        const events = (buffer + read.value).split("\n\n");
        buffer = events.pop();
        for (const event of events) this.#handleEvent(event);
      }
    } catch {
      // Every stream error is handled by reconnecting below.
    } finally {
      clearTimeout(watchdog);
    }
    if (!connection.signal.aborted) this.#scheduleReconnect();
  }

  #scheduleReconnect() {
    this.#connection?.abort();
    clearTimeout(this.#retryTimer);
    if (this.#failureCount || !navigator.onLine) this.status.textContent = "Reconnecting… Nothing you write is lost.";
    this.#retryTimer = setTimeout(() => this.connect(), Math.min(250 * 2 ** this.#failureCount++, MAX_BACKOFF_MS));
  }

  #handleEvent(event) {
    const [, name, json] = event.match(/^event: (\w+)\ndata: (.*)$/s) ?? [];
    if (name === "delta") this.#appendDelta(JSON.parse(json));
    if (name === "message") this.#appendMessage(JSON.parse(json));
  }

  #appendDelta({ text, restart }) {
    this.#streamedText = (restart ? "" : this.#streamedText) + text;
    const storedText = this.log.querySelector(":scope > .agent:last-child .bubble")?.textContent;
    this.streamingReply.querySelector(".bubble").textContent = this.#streamedText;
    this.streamingReply.hidden = !this.#streamedText || (restart && storedText === this.#streamedText.trim());
    this.typing.hidden = true;
  }

  #appendMessage({ seq, html }) {
    if (seq <= this.cursor) return;
    this.cursor = seq;
    this.log.insertAdjacentHTML("beforeend", html);
    const message = this.log.lastElementChild;
    const { author, kind } = message.dataset;
    if (author === "person") this.outbox.handleLoggedMessage(message);
    // If the reply is still streaming, the next delta displays it again.
    else if (kind !== "verdict") this.streamingReply.hidden = this.typing.hidden = true;
    if (author === "person" && kind === "chat") this.typing.hidden = !this.streamingReply.hidden;
    else this.#markReadAndRefresh();
    this.root.dispatchEvent(new CustomEvent("chat:message", { bubbles: true, detail: message }));
  }

  #updateCardLayout() {
    // Hide the message that announced a card while that card is displayed.
    const openCardKeys = new Set([...this.root.querySelectorAll("[data-key]")].map((card) => card.dataset.key));
    for (const line of this.log.querySelectorAll("[data-card]")) line.hidden = openCardKeys.has(line.dataset.card);
    // If a card is taller than the pane, scroll to its top, where the terms are.
    const scroller = this.log.closest(".chat-scroll");
    const card = [...this.root.querySelectorAll("article.card")].at(-1);
    if (!card?.offsetHeight || card === this.#lastScrolledCard) return;
    this.#lastScrolledCard = card;
    const clippedHeight = scroller.getBoundingClientRect().top - card.getBoundingClientRect().top;
    if (clippedHeight > 0 && scroller.scrollTop > -1) scroller.scrollTop -= clippedHeight + 12;
  }

  // Marks the pane read before refreshing the page, so that the unread badges are current.
  #markReadAndRefresh() {
    clearTimeout(this.#markReadTimer);
    if ("watching" in this.root.dataset || document.hidden) return scheduleRefresh();
    const request = { method: "POST", headers: getRequestHeaders(this.root), keepalive: true };
    const url = addUrlPrefix(`/api/z-agent/rooms/${this.root.dataset.room}/read`);
    this.#markReadTimer = setTimeout(() => fetch(url, request).catch(() => {}).then(() => scheduleRefresh(0)), 60);
  }

  // Returns false if there are no older messages or the request fails.
  async loadOlderMessages() {
    const button = this.log.querySelector("[data-before]:not([aria-busy])");
    if (!button) return false;
    button.setAttribute("aria-busy", "true");
    try {
      const response = await this.#fetchRoomResource("log", { before: button.dataset.before });
      if (!response.ok) throw new Error(response.statusText);
      button.insertAdjacentHTML("afterend", await response.text());
    } catch {
      button.removeAttribute("aria-busy");
      showToast("The earlier messages could not be loaded. Check your connection and try again.");
      return false;
    }
    if (document.activeElement === button) this.log.closest("[tabindex]").focus({ preventScroll: true });
    button.remove();
    return true;
  }
}

const panes = [...document.querySelectorAll("[data-pane]")].map((root) => new Pane(root));

// Loads older messages until the one in the URL fragment is present, then scrolls to it.
async function revealLinkedMessage() {
  const id = location.hash.slice(1);
  const pane = panes.find((candidate) => id.startsWith(candidate.root.dataset.pane.replace(/(?<=-.)[a-z]+$/, "")));
  if (!pane) return;
  while (!document.getElementById(id) && (await pane.loadOlderMessages()));
  const message = document.getElementById(id);
  if (message && !message.matches(":target")) location.replace(location.hash);
  message?.scrollIntoView({ block: "center" });
}

addEventListener("hashchange", revealLinkedMessage);
revealLinkedMessage();

// Enter submits, except on touch devices, where it inserts a newline.
document.addEventListener("keydown", (event) => {
  const isSubmitKey = event.key === "Enter" && !event.shiftKey && !event.isComposing;
  if (isSubmitKey && event.target.matches(".composer textarea") && !matchMedia("(pointer: coarse)").matches) {
    event.preventDefault();
    event.target.form.requestSubmit();
  }
});
