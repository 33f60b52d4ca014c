// The ways to save a backup. In-app browsers often drop downloads without showing an error,
// so copying and sharing are offered beside it, not after a failure.

import { type Backup, backupFileName, writeBackup } from "../keys/backup.ts";
import { t } from "../messages.ts";
import { copy } from "./clipboard.ts";
import { element, onAction, setStatus, setText, show } from "./dom.ts";

export function offerBackup(backup: Backup): void {
  const { credentials } = backup;
  setText("keys-account", `@${credentials.username}`);
  setText("backup-file", backupFileName(credentials));
  setText("backup-text", writeBackup(backup, location.origin));
  setStatus("backup-status", "neutral", "");
  emphasise("backup-download");
}

export function enableBackupButtons(): void {
  const backup = element("backup-text");
  const saved = (advice: string) => {
    setStatus("backup-status", "good", advice);
    emphasise("keys-next");
  };

  onAction("backup-download", () => {
    const link = document.createElement("a");
    link.download = element("backup-file").textContent;
    // Without a byte-order mark, some viewers on phones garble every letter with an accent.
    const mark = /\P{ASCII}/u.test(backup.textContent) ? "\ufeff" : "";
    link.href = URL.createObjectURL(new Blob([mark, backup.textContent], { type: "text/plain" }));
    link.click();
    saved(t("keys.downloaded", { file: link.download }));
  });

  onAction("backup-copy", async () => {
    if (await copy(backup)) saved(t("keys.copied"));
    else setStatus("backup-status", "bad", t("copy.refused"));
  });

  show("backup-share", "share" in navigator);
  onAction("backup-share", () =>
    navigator.share({ text: backup.textContent }).then(
      () => saved(t("keys.shared")),
      () => setStatus("backup-status", "bad", t("keys.share_failed")),
    ),
  );
}

function emphasise(next: "backup-download" | "keys-next"): void {
  for (const id of ["backup-download", "keys-next"]) {
    element(id).classList.toggle("primary", id === next);
  }
}
