import { readFileSync } from "node:fs";
import { bytesToHex } from "@noble/hashes/utils.js";
import { expect, test } from "@playwright/test";
import { base58 } from "@scure/base";
import { nameFault } from "../src/keys/account-name.ts";
import { privateKey, publicKeys, ROLES } from "../src/keys/credentials.ts";
import { removalBytes } from "../src/keys/removal.ts";

function recording(file: string) {
  const text = readFileSync(new URL(`../../../shared/chain/${file}`, import.meta.url), "utf8");
  const lines = text.trim().split("\n");
  return lines.map((line) => JSON.parse(line));
}

test("keys are derived as a node derives them", () => {
  for (const { name, password, keys } of recording("keys.jsonl")) {
    const credentials = { username: name, password };
    for (const role of ROLES) {
      expect(privateKey(credentials, role)).toBe(keys[role].wif);
      expect(publicKeys(credentials)[role]).toBe(keys[role].public_key);
    }
  }
});

test("a removal of the delegation has the bytes that a node gives it", () => {
  const { tx, unsigned_hex } = recording("transactions.jsonl").find(
    ({ name }) => name === "account_update_revokes_delegate",
  );
  const { account, posting } = tx.operations[0][1];
  const key = bytesToHex(base58.decode(posting.key_auths[0][0].slice(3)).subarray(0, 33));
  const bytes = removalBytes(account, {
    chainId: "",
    refBlockNum: tx.ref_block_num,
    refBlockPrefix: tx.ref_block_prefix,
    expiration: Date.parse(`${tx.expiration}Z`) / 1000,
    posting: { threshold: 1, accounts: [], keys: [[key, 1]] },
  });
  expect(bytesToHex(bytes)).toBe(unsigned_hex);
});

test("names get a node's verdict", () => {
  for (const { name, valid } of recording("names.jsonl")) {
    expect(nameFault(name) === null, name).toBe(valid);
  }
});
