// `gangway dev` adds this to each page, with the version of the build that made the page.

const ASK_EVERY_MS = 400;

const shown = new URL(import.meta.url).search.slice(1);

async function isStale(): Promise<boolean> {
  try {
    const response = await fetch("/.gangway/version", { cache: "no-store" });
    return response.ok && (await response.text()) !== shown;
  } catch {
    // `dev` is not running. Its next run has another version.
    return false;
  }
}

async function watch(): Promise<void> {
  if (await isStale()) location.reload();
  else setTimeout(watch, ASK_EVERY_MS);
}

void watch();
