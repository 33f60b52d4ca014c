// The API answers only pages at the service's own address. A page at another one must say so before
// the visitor makes any keys.

import { t } from "../messages.ts";
import { element, show } from "./dom.ts";

const LOOPBACK = ["localhost", "127.0.0.1", "[::1]"];

/** Returns whether the page is at the right address. If not, it leads the visitor there. */
export function checkOrigin(): boolean {
  const own = new URL(document.body.dataset.origin as string);
  if (own.origin === location.origin) return true;
  const href = own.origin + location.pathname + location.search;
  const isThisComputer = [own, location].every(({ hostname }) => LOOPBACK.includes(hostname));
  if (isThisComputer && own.port === location.port) location.replace(href);
  const text = t("origin.link", { address: own.host });
  Object.assign(element("origin-link"), { href, text });
  show("origin", true);
  show("content", false);
  return false;
}
