import { expect, test } from "@playwright/test";
import { readBackup, readBackupFile, writeBackup } from "../src/keys/backup.ts";
import { newCredentials, privateKey } from "../src/keys/credentials.ts";

const credentials = newCredentials("na-dia.art");
const backup = writeBackup(credentials, "https://join.example");

const journeys = {
  "as written": backup,
  "with Windows line ends": backup.replaceAll("\n", "\r\n"),
  "behind a byte-order mark": `\ufeff${backup}`,
  "with stray white space": `\n \t${backup.replaceAll("\n", " \u00a0\n  ")}\n\n`,
  "on one line": backup.replaceAll("\n", ""),
  "with its keys wrapped": backup.replace(/\w{30}/g, "$&\n"),
  "with invisible breaks in its keys": backup.replace(/\w{20}/g, "$&\u200b"),
  "quoted in a mail": `From: nadia@example.org\n${backup.replace(/^/gm, "> ")}`,
};
for (const [journey, text] of Object.entries(journeys)) {
  test(`a backup is read back ${journey}`, () => {
    expect(readBackup(text)).toEqual({ credentials });
  });
}

test("a backup file is read in each encoding that editors save", async () => {
  const utf16 = () => Buffer.from(`\ufeff${backup}`, "utf16le");
  for (const bytes of [Buffer.from(`\ufeff${backup}`), utf16(), utf16().swap16()]) {
    expect(await readBackupFile(new Blob([bytes]))).toEqual({ credentials });
  }
});

test("a backup that would not log in is called damaged", () => {
  const damaged = [
    backup.replace("@na-dia.art", "@nadia.art"),
    backup.replace(credentials.password, newCredentials("nadia").password),
    backup.slice(0, backup.indexOf(privateKey(credentials, "memo")) + 50),
    credentials.password,
  ];
  for (const text of damaged) expect(readBackup(text)).toEqual({ fault: "damaged" });
});

test("what is no backup is refused with the reason", async () => {
  expect(readBackup(" \n")).toEqual({ fault: "empty" });
  expect(readBackup("milk, eggs")).toEqual({ fault: "not_a_backup" });
  expect(readBackup(backup.repeat(100))).toEqual({ fault: "too_large" });
  expect(await readBackupFile(new Blob([]))).toEqual({ fault: "not_a_backup" });
  expect(await readBackupFile(new Blob([new Uint8Array(1e6)]))).toEqual({ fault: "too_large" });
});
