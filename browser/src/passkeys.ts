// Runs the passkey buttons of the sign-in and account pages. They stay hidden in a browser that
// has no passkeys. Bytes are converted by hand, since `toJSON` and the like are too new to rely on.

import { base64urlnopad } from "@scure/base";
import type { Path, PostArguments, Success } from "./schema.ts";

// The server passes WebAuthn's options through, so its schema does not describe them.
interface CreationOptions
  extends Omit<PublicKeyCredentialCreationOptions, "challenge" | "user" | "excludeCredentials"> {
  challenge: string;
  user: { id: string; name: string; displayName: string };
  excludeCredentials?: { id: string }[];
}

interface RequestOptions extends Omit<PublicKeyCredentialRequestOptions, "challenge"> {
  challenge: string;
}

class Refusal extends Error {
  constructor(
    readonly code: string,
    message: string,
  ) {
    super(message);
  }
}

const bytes = (text: string) => new Uint8Array(base64urlnopad.decode(text));
const text = (buffer: ArrayBuffer) => base64urlnopad.encode(new Uint8Array(buffer));

async function post<P extends Path>(
  csrf: string,
  path: P,
  ...[body]: PostArguments<P>
): Promise<Success<P, "post">> {
  const response = await fetch(path, {
    method: "POST",
    headers: { "Content-Type": "application/json", "X-CSRF-Token": csrf },
    body: JSON.stringify(body ?? {}),
  });
  return unwrap(response);
}

async function unwrap<Envelope>(response: Response): Promise<Envelope> {
  const envelope = await response.json();
  if (envelope.error) throw new Refusal(envelope.error.code, envelope.error.message);
  return envelope;
}

function answer(credential: PublicKeyCredential, response: Record<string, string | null>) {
  const { id, rawId, type } = credential;
  const clientDataJSON = text(credential.response.clientDataJSON);
  return { id, rawId: text(rawId), type, response: { clientDataJSON, ...response } };
}

async function add(csrf: string): Promise<void> {
  const { data } = await post(csrf, "/v1/auth/passkeys/options");
  const options = data.options as unknown as CreationOptions;
  const held = options.excludeCredentials ?? [];
  const made = (await navigator.credentials.create({
    publicKey: {
      ...options,
      challenge: bytes(options.challenge),
      user: { ...options.user, id: bytes(options.user.id) },
      excludeCredentials: held.map(({ id }) => ({ type: "public-key", id: bytes(id) })),
    },
  })) as PublicKeyCredential;
  const { attestationObject } = made.response as AuthenticatorAttestationResponse;
  const credential = answer(made, { attestationObject: text(attestationObject) });
  await post(csrf, "/v1/auth/passkeys", { token: data.token, credential });
}

async function use(csrf: string): Promise<void> {
  const { data } = await post(csrf, "/v1/auth/sign-in/passkey/options");
  const options = data.options as unknown as RequestOptions;
  const publicKey = { ...options, challenge: bytes(options.challenge) };
  const used = (await navigator.credentials.get({ publicKey })) as PublicKeyCredential;
  const { authenticatorData, signature, userHandle } =
    used.response as AuthenticatorAssertionResponse;
  const credential = answer(used, {
    authenticatorData: text(authenticatorData),
    signature: text(signature),
    userHandle: userHandle && text(userHandle),
  });
  await post(csrf, "/v1/auth/sign-in/passkey", { token: data.token, credential });
}

function explain(error: unknown): string {
  if (error instanceof Refusal) return error.message;
  const name = error instanceof DOMException ? error.name : "";
  if (name === "NotAllowedError") return "No passkey was used. You can try again.";
  if (name === "InvalidStateError") return "This device already has a passkey for your account.";
  return "That did not work. Check your connection, and try again.";
}

/** The page's own token is out of date if another tab has signed in or out since. */
async function currentToken(): Promise<string> {
  const session: Success<"/v1/auth/session", "get"> = await unwrap(await fetch("/v1/auth/session"));
  return session.data.csrf_token;
}

/** Where to go when the server asks for more proof. */
const DETOURS: Record<string, string> = {
  step_up_required: "/account/confirm",
  unauthorized: "/sign-in?next=%2Faccount",
};

async function run(button: HTMLButtonElement): Promise<void> {
  const { passkey, onward = "/account" } = button.dataset;
  button.disabled = true;
  try {
    await (passkey === "add" ? add : use)(await currentToken());
    location.assign(onward);
  } catch (error) {
    button.disabled = false;
    const detour = error instanceof Refusal && DETOURS[error.code];
    const problem = document.getElementById("problem");
    if (detour) {
      location.assign(detour);
    } else if (problem) {
      // The page gives each of our English sentences in the visitor's language.
      const words: Record<string, string> = JSON.parse(problem.dataset.words ?? "{}");
      const english = explain(error);
      problem.textContent = words[english] ?? english;
      problem.hidden = false;
      problem.scrollIntoView({ block: "nearest" });
    }
  }
}

for (const button of document.querySelectorAll<HTMLButtonElement>("[data-passkey]")) {
  button.hidden = !("PublicKeyCredential" in window);
  button.addEventListener("click", () => void run(button));
  // After a success the button stays off until the page is left. Back can bring the page again.
  addEventListener("pageshow", () => {
    button.disabled = false;
  });
}
