// The playground shows records that change with no message, such as runs and memory, so it polls.
import { scheduleRefresh } from "./live.js";
import { getOperatorSide } from "./requests.js";

const URL_PREFIX_PATTERN = /^(\/as\/[^/]+)?(?:\/plays\/\w+)?/;
const ACTIVE_POLL_INTERVAL_MS = 400;
const IDLE_POLL_INTERVAL_MS = 4000;
let timer;

function schedulePoll() {
  clearTimeout(timer);
  if (document.hidden) return;
  timer = setTimeout(() => scheduleRefresh(0), document.querySelector("[data-working]") ? ACTIVE_POLL_INTERVAL_MS : IDLE_POLL_INTERVAL_MS);
}

document.addEventListener("live:shown", schedulePoll);
document.addEventListener("visibilitychange", schedulePoll);
schedulePoll();

// A link cannot send the X-Plays header, so put its pane's side in its URL.
for (const name of ["click", "auxclick", "contextmenu"]) {
  document.addEventListener(name, ({ target }) => {
    const link = target.closest("a[href^='/']");
    const side = link && getOperatorSide(link);
    if (side) link.setAttribute("href", link.getAttribute("href").replace(URL_PREFIX_PATTERN, `$1/plays/${side}`));
  });
}

// Without `next`, the form would redirect to that side's room page instead of the playground.
document.addEventListener("formdata", ({ target, formData }) => {
  if (target.closest("[data-plays]") && !formData.has("next")) {
    formData.set("next", document.querySelector("[data-source]").dataset.source);
  }
});
