import { cryptoUtils, PrivateKey, Signature } from "@beblurt/dblurt";
import { expect, test } from "@playwright/test";
import { nameFault, tidyName } from "../src/keys/account-name.ts";
import { newCredentials, proveOwnership, publicKeys } from "../src/keys/credentials.ts";

test("a refused name comes with its reason", () => {
  expect(nameFault("ab")).toBe("too_short");
  expect(nameFault("a".repeat(17))).toBe("too_long");
  expect(nameFault("zoë")).toBe("bad_character");
  expect(nameFault("abc.de")).toBe("part_too_short");
  expect(nameFault("abc.1de")).toBe("bad_start");
  expect(nameFault("abc-")).toBe("bad_end");
});

test("a name is read as the person meant it", () => {
  expect(tidyName(" @Nadia ")).toBe("nadia");
});

test("every master password is new, and has the form that wallets make", () => {
  const { password } = newCredentials("nadia");
  expect(`P${PrivateKey.fromString(password.slice(1))}`).toBe(password);
  expect(newCredentials("nadia").password).not.toBe(password);
});

test("an independent client recovers the owner key from a proof", async () => {
  const credentials = newCredentials("nadia");
  const proof = await proveOwnership(credentials, "https://join.example", "c0ffee");
  const digest = cryptoUtils.sha256("gangway-join-resume\nhttps://join.example\nc0ffee");
  const signer = Signature.fromString(proof).recover(digest, "BLT");
  expect(signer.toString()).toBe(publicKeys(credentials).owner);
});
