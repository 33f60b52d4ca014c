// The form part that takes a backup back in, as a file or as pasted text.

import { type Backup, type ParsedBackup, readBackup, readBackupFile } from "../keys/backup.ts";
import type { Credentials } from "../keys/credentials.ts";
import { t } from "../messages.ts";
import { element, setStatus } from "./dom.ts";

export class BackupReader {
  private readonly file = element<HTMLInputElement>("reader-file");
  private readonly text = element<HTMLTextAreaElement>("reader-text");
  private reading: Promise<ParsedBackup> = Promise.resolve({ fault: "empty" });
  private expected: Credentials | null = null;

  constructor() {
    this.file.addEventListener("change", () => this.readFile());
    this.text.addEventListener("input", () => this.readText());
    // On a slow connection, a backup may be chosen or pasted before this script has loaded.
    if (this.text.value) this.readText();
    this.readFile();
  }

  private readFile(): void {
    const file = this.file.files?.[0];
    if (!file) return;
    this.text.value = "";
    this.reading = readBackupFile(file, this.expected?.password);
    // Emptied afterwards, so that choosing a corrected file of the same name is a change too.
    void this.backup().then(() => {
      this.file.value = "";
    });
  }

  private readText(): void {
    this.reading = Promise.resolve(readBackup(this.text.value, this.expected?.password));
    void this.backup();
  }

  /** Clears the form, and from now on accepts only a backup of these credentials. */
  expect(credentials: Credentials): void {
    this.expected = credentials;
    this.reading = Promise.resolve({ fault: "empty" });
    this.text.value = "";
    setStatus("reader-status", "neutral", "");
  }

  /** Checks the last file or text, shows the result, and returns the backup if it is valid. */
  async backup(): Promise<Backup | null> {
    const reading = await this.reading;
    if ("fault" in reading) return this.refuse(t(`reader.${reading.fault}`));
    const { username: name, password } = reading.credentials;
    if (this.expected && this.expected.password !== password) {
      return this.refuse(t("reader.other_keys", { name }));
    }
    setStatus("reader-status", "good", t("reader.good", { name }));
    return reading;
  }

  refuse(reason: string): null {
    setStatus("reader-status", "bad", reason);
    return null;
  }
}
