// Keeps a market page current. The server renders everything: when the stream sends an event, this
// fetches the page again and swaps the parts marked `data-live`.

import { setStatus } from "./ui/dom.ts";

/** A burst of events makes one fetch. */
const SETTLE_MS = 1_000;
/** Expiry and reviews change without an event. */
const REFRESH_MS = 60_000;
const RETRY_MS = 3_000;

const isSyncing = document.querySelector("#syncing") !== null;
let source: EventSource | undefined;
let isDue = false;

function refreshSoon(): void {
  if (isDue || document.hidden) return;
  isDue = true;
  setTimeout(() => {
    isDue = false;
    // The stream reports a lost connection, and its next event starts another refresh.
    refresh().catch(() => {});
  }, SETTLE_MS);
}

async function refresh(): Promise<void> {
  const response = await fetch(location.href);
  if (isSyncing && response.ok) return location.reload();
  const fresh = new DOMParser().parseFromString(await response.text(), "text/html");
  const focused = document.activeElement?.id;
  for (const part of fresh.querySelectorAll("[data-live]")) {
    const shown = document.getElementById(part.id);
    if (shown && !shown.isEqualNode(part)) shown.replaceWith(part);
  }
  if (focused) document.getElementById(focused)?.focus({ preventScroll: true });
}

/** A browser has only six connections to a host, so a hidden tab closes its stream. */
function listen(): void {
  source?.close();
  if (isSyncing || document.hidden) return;
  source = new EventSource("/market/changes");
  source.addEventListener("changed", (event) => {
    const state: { is_live: boolean } = JSON.parse(event.data);
    if (state.is_live) setStatus("connection", "good", "Live");
    else setStatus("connection", "bad", "Behind the chain");
    refreshSoon();
  });
  source.onerror = () => {
    setStatus("connection", "neutral", "Reconnecting…");
    // It retries a broken connection by itself, but not after an error response.
    if (source?.readyState === EventSource.CLOSED) setTimeout(listen, RETRY_MS);
  };
}

document.addEventListener("visibilitychange", listen);
setInterval(refreshSoon, isSyncing ? SETTLE_MS : REFRESH_MS);
listen();
