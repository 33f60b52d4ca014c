// An account's secrets, derived as every Blurt wallet derives them from a name and a password.
// They live in memory and in the backup. Only `publicKeys` and the functions that sign make values
// that may be sent.

import { ripemd160 } from "@noble/hashes/legacy.js";
import { sha256 } from "@noble/hashes/sha2.js";
import { bytesToHex, concatBytes, utf8ToBytes } from "@noble/hashes/utils.js";
import { getPublicKey, signAsync, utils } from "@noble/secp256k1";
import { base58, createBase58check } from "@scure/base";
import type { Schemas } from "../schema.ts";

export const ROLES = ["owner", "active", "posting", "memo"] as const;
export type Role = (typeof ROLES)[number];
export type PublicKeys = Schemas["PublicKeys"];

export interface Credentials {
  readonly username: string;
  readonly password: string;
}

/** The password has the form that wallets generate: `P`, then a random key as a WIF. */
export function newCredentials(username: string): Credentials {
  return { username, password: `P${wif(utils.randomSecretKey())}` };
}

export function privateKey(credentials: Credentials, role: Role): string {
  return wif(secret(credentials, role));
}

export function publicKeys(credentials: Credentials): PublicKeys {
  const key = (role: Role) => {
    const point = getPublicKey(secret(credentials, role));
    return `BLT${base58.encode(concatBytes(point, ripemd160(point).subarray(0, 4)))}`;
  };
  return { owner: key("owner"), active: key("active"), posting: key("posting"), memo: key("memo") };
}

/**
 * Signs a server's challenge with the owner key. The fixed first line keeps the signature from
 * being valid for a transaction, and the origin keeps it from being valid on another site. A
 * proof for a refund also names the payment.
 */
export function proveOwnership(
  credentials: Credentials,
  origin: string,
  challenge: string,
  refundOf?: string,
) {
  const lines = refundOf
    ? ["gangway-join-refund", origin, challenge, refundOf]
    : ["gangway-join-resume", origin, challenge];
  return sign(credentials, "owner", utf8ToBytes(lines.join("\n")));
}

/** Signs the SHA-256 of `bytes`. */
export async function sign(credentials: Credentials, role: Role, bytes: Uint8Array) {
  const signature = await signAsync(bytes, secret(credentials, role), { format: "recovered" });
  // Graphene's first byte is the recovery id plus 31.
  return bytesToHex(signature.map((byte, index) => (index === 0 ? byte + 31 : byte)));
}

function secret({ username, password }: Credentials, role: Role): Uint8Array {
  return sha256(utf8ToBytes(username + role + password));
}

function wif(secret: Uint8Array): string {
  return createBase58check(sha256).encode(concatBytes(Uint8Array.of(0x80), secret));
}
