// Memory is written after the reply and emits no message, so poll with increasing delays.
import { scheduleRefresh } from "/static/live.js";

const POLL_DELAYS_MS = [1500, 5000, 15000, 45000];
let timers = [];

document.addEventListener("chat:message", () => {
  timers.forEach(clearTimeout);
  timers = POLL_DELAYS_MS.map((delay) => setTimeout(() => scheduleRefresh(0), delay));
});
