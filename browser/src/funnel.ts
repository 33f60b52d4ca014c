// The one script of the funnel's pages.

import { giftLinkPage, giftPage } from "./pages/gift.ts";
import { paymentPage } from "./pages/payment.ts";
import { progressPage } from "./pages/progress.ts";
import { refundPage } from "./pages/refund.ts";
import { resumePage } from "./pages/resume.ts";
import { invitePage, renamePage, startPage } from "./pages/start.ts";
import { enableRemoval } from "./ui/delegation.ts";
import { applyLanguage } from "./ui/language.ts";
import { checkOrigin } from "./ui/origin.ts";

const PAGES: Record<string, () => void> = {
  start: startPage,
  invite: invitePage,
  gift: giftPage,
  giftLink: giftLinkPage,
  rename: renamePage,
  resume: resumePage,
  payment: paymentPage,
  progress: progressPage,
  refund: refundPage,
  delegation: enableRemoval,
};

const isAtHome = checkOrigin();
applyLanguage();
if (isAtHome) PAGES[document.body.dataset.page ?? ""]?.();

// A page woken from the back-forward cache would still hold keys, or an order as it once was.
addEventListener("pageshow", ({ persisted }) => {
  if (persisted) location.reload();
});
