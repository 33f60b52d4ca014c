// The one transaction that the funnel signs: an `account_update` that sets the posting authority.
// Its bytes are put together here, so no response can get a transfer or a new owner key signed.

import { concatBytes, hexToBytes, utf8ToBytes } from "@noble/hashes/utils.js";
import type { Removal, SignedRemoval } from "../api.ts";
import { type Credentials, sign } from "./credentials.ts";

const ACCOUNT_UPDATE = 6;
const [ABSENT, PRESENT, EMPTY] = [0, 1, 0];

export async function signRemoval(
  credentials: Credentials,
  removal: Removal,
): Promise<SignedRemoval> {
  const { username } = credentials;
  const { chainId, refBlockNum, refBlockPrefix, expiration } = removal;
  const bytes = concatBytes(fromHex(chainId, 32), removalBytes(username, removal));
  const signature = await sign(credentials, "active", bytes);
  return { username, refBlockNum, refBlockPrefix, expiration, signature };
}

export function removalBytes(account: string, removal: Removal): Uint8Array {
  const { threshold, accounts, keys } = removal.posting;
  return concatBytes(
    littleEndian(removal.refBlockNum, 2),
    littleEndian(removal.refBlockPrefix, 4),
    littleEndian(removal.expiration, 4),
    length(1),
    Uint8Array.of(ACCOUNT_UPDATE),
    text(account),
    // The owner, active and posting authorities.
    Uint8Array.of(ABSENT, ABSENT, PRESENT),
    littleEndian(threshold, 4),
    length(accounts.length),
    ...accounts.flatMap(([name, weight]) => [text(name), littleEndian(weight, 2)]),
    length(keys.length),
    ...keys.flatMap(([key, weight]) => [fromHex(key, 33), littleEndian(weight, 2)]),
    // The memo key, two texts of metadata, and the extensions of the operation and the transaction.
    Uint8Array.of(ABSENT, EMPTY, EMPTY, EMPTY, EMPTY),
  );
}

function littleEndian(value: number, size: number): Uint8Array {
  return Uint8Array.from({ length: size }, (_, index) => value >>> (8 * index));
}

/** A count under 128 takes one byte, and the chain allows no larger name or authority. */
function length(count: number): Uint8Array {
  if (count >= 128) throw new RangeError("the authority is too large");
  return Uint8Array.of(count);
}

function text(value: string): Uint8Array {
  const bytes = utf8ToBytes(value);
  return concatBytes(length(bytes.length), bytes);
}

function fromHex(hex: string, size: number): Uint8Array {
  if (hex.length !== 2 * size) throw new RangeError(`expected ${size} bytes`);
  return hexToBytes(hex);
}
