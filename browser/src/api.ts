// Every HTTP request that the funnel makes. None of these functions takes a key or a password.

import type { PublicKeys } from "./keys/credentials.ts";
import { t } from "./messages.ts";
import type { Order } from "./order/order.ts";
import type { Rail } from "./order/rails.ts";
import type { Path, PostArguments, Schemas, Success } from "./schema.ts";

export type Offer = Schemas["RailCapability"];
export type Referral = Schemas["Referral"];
export type Proof = Schemas["Proof"];
export type Release = Schemas["Release"];
export type Removal = Schemas["UnsignedRemoval"];
export type SignedRemoval = PostArguments<"/api/delegation/remove">[0];
export type Availability = Success<"/api/username-availability", "get">;

/** A failed request, whose message is fit to show. `code` is the server's, or `network`. */
export class ApiError extends Error {
  constructor(readonly code: string) {
    const explained = EXPLAINED_CODES.find((explained) => explained === code);
    super(t(`error.${explained ?? "other"}`));
  }
}

const EXPLAINED_CODES = [
  "network",
  "capacity",
  "unpaid_orders",
  "chain_unavailable",
  "rail_unavailable",
  "origin_not_allowed",
  "username_taken",
  "username_reserved",
  "order_not_found",
  "not_renamable",
  "not_renewable",
  "not_offered",
  "invalid_request",
  "username_not_allowed",
  "invitation_unknown",
  "invitation_revoked",
  "invitation_used_up",
  "invitation_expired",
  "sponsor_unavailable",
] as const;
const TIMEOUT_MS = 30_000;

export function explain(error: unknown): string {
  return error instanceof ApiError ? error.message : t("error.other");
}

export function failedWith(error: unknown, ...codes: string[]): boolean {
  return error instanceof ApiError && codes.includes(error.code);
}

let serverAheadMs: number | null = null;

/** Seconds until `time` by the server's clock, since a device's clock can be wrong by hours. */
export function secondsUntil(time: string): number | null {
  return serverAheadMs === null ? null : (Date.parse(time) - Date.now() - serverAheadMs) / 1000;
}

export const api = {
  availability: (username: string) => get("/api/username-availability", { username }),
  /** The offer on each rail, under the rail's name in lower case. */
  offers: () => get("/api/payment/capability"),
  createOrder: (username: string, keys: PublicKeys, referral?: Referral) =>
    post("/api/orders", {}, { username, keys, referral }).then(orderIn),
  checkInvitation: (code: string) => post("/api/invitations/check", {}, { code }),
  redeem: (code: string, username: string, keys: PublicKeys) =>
    post("/api/invitations/redeem", {}, { code, username, keys }).then(orderIn),
  createGift: (referrer: string) => post("/api/gifts", {}, { referrer }).then(orderIn),
  resumeGift: (secret: string) => post("/api/gifts/resume", {}, { secret }).then(orderIn),
  challenge: (username: string) => post("/api/orders/resume/challenge", {}, { username }),
  /** `order` picks one of several orders that the same backup opens. */
  resume: (proof: Proof, order: string | null) =>
    post("/api/orders/resume", order ? { order } : {}, proof).then(orderIn),
  delegation: (username: string) => get("/api/delegation", { username }),
  removeDelegation: (removal: SignedRemoval) => post("/api/delegation/remove", {}, removal),
};

/** The requests about one order. A browser may hold several, so each request names its own. */
export function apiOf({ reference }: Order) {
  const query = { order: reference };
  return {
    read: () => get("/api/orders/current", query),
    chooseRail: (rail: Rail) => post("/api/orders/current/rail", query, { rail }).then(orderIn),
    addBackup: (username: string, keys: PublicKeys) =>
      post("/api/orders/current/backup", query, { username, keys }),
    rename: (username: string, keys: PublicKeys) =>
      post("/api/orders/current/rename", query, { username, keys }).then(orderIn),
    renew: () => post("/api/orders/current/renew", query).then(orderIn),
    abandon: () => post("/api/orders/current/abandon", query),
    usePayment: (payment: string) =>
      post("/api/orders/current/use", query, { payment }).then(orderIn),
    refund: (refund: PostArguments<"/api/orders/current/refund">[0]) =>
      post("/api/orders/current/refund", query, refund).then(orderIn),
    giftLinks: (renew: boolean) => post("/api/gifts/current/link", query, { renew }),
    refundGift: (refund: Schemas["RefundChoice"]) =>
      post("/api/gifts/current/refund", query, refund).then(orderIn),
    leaveRequest: (message: string, contact: string) =>
      post("/api/orders/current/request", query, { message, contact }).then(orderIn),
  };
}

/** The schema lets `order` be absent, but a successful write always returns one. */
function orderIn({ order }: Success<"/api/orders", "post">) {
  if (!order) throw new ApiError("order_not_found");
  return order;
}

type Query = Record<string, string>;

function get<P extends Path>(path: P, query: Query = {}): Promise<Success<P, "get">> {
  return request(path, query);
}

function post<P extends Path>(
  path: P,
  query: Query,
  ...[body]: PostArguments<P>
): Promise<Success<P, "post">> {
  const headers = { "Content-Type": "application/json" };
  const content = body ? { headers, body: JSON.stringify(body) } : {};
  return request(path, query, { method: "POST", ...content });
}

async function request<Body>(path: string, query: Query, init: RequestInit = {}): Promise<Body> {
  const url = [path, String(new URLSearchParams(query))].filter(Boolean).join("?");
  const unreachable = () => Promise.reject(new ApiError("network"));
  const signal = AbortSignal.timeout(TIMEOUT_MS);
  const response = await fetch(url, { ...init, cache: "no-store", signal }).catch(unreachable);
  const serverNow = Date.parse(response.headers.get("Date") ?? "");
  if (!Number.isNaN(serverNow)) serverAheadMs = serverNow - Date.now();
  // A response that is not JSON comes from a proxy that cannot reach the server.
  const body = await response.json().catch(unreachable);
  if (!response.ok) throw new ApiError(String(body.error));
  return body;
}
