import { expect, test } from "@playwright/test";
import { hivesignerLink, walletLink } from "../src/order/rails.ts";

const transfer = { to: "shop", amount: "3.000 HIVE", memo: "order-7k2m9q" };

test("a Hive link is the one that the hive-uri package makes", () => {
  expect(walletLink("HIVE", transfer)).toBe(
    "hive://sign/op/WyJ0cmFuc2ZlciIseyJ0byI6InNob3AiLCJhbW91bnQiOiIzLjAwMCBISVZFIiwibWVtbyI6Im9yZGVyLTdrMm05cSJ9XQ..",
  );
});

test("a Steem link has the same alphabet, and Blurt has no link", () => {
  const sent = { to: "shop", amount: "3.000 STEEM", memo: "???>>>é" };
  const [, payload = ""] = walletLink("STEEM", sent)?.split("steem://sign/op/") ?? [];
  expect(payload).toMatch(/^[\w-]*_[\w-]*\.*$/);
  expect(payload).toContain("-");
  expect(JSON.parse(Buffer.from(payload, "base64url").toString())).toEqual(["transfer", sent]);
  expect(walletLink("BLURT", transfer)).toBeNull();
});

test("a Hivesigner link is percent-encoded", () => {
  expect(hivesignerLink(transfer)).toBe(
    "https://hivesigner.com/sign/transfer?to=shop&amount=3.000%20HIVE&memo=order-7k2m9q",
  );
});
