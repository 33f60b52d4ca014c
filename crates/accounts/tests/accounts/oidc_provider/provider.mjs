// Runs the npm package oidc-provider on loopback, and prints its issuer. It ends with its input.
//
// Any login opens the account LOGIN@example.com. A POST to /test changes what happens from then on:
//   people    claims that replace the usual ones, by login
//   idToken   claims that replace those of each ID token, which is then signed again
//   signWith  "stranger", "secret" or "none": how such a token is signed, if not with the real key
//   userinfo  claims that replace those from the userinfo endpoint
//   metadata  fields that replace those of the discovery document
//   restart   the options of `start`. The provider then has a new key.

import { createHmac, generateKeyPairSync, randomUUID, sign } from "node:crypto";
import { once } from "node:events";
import { createServer } from "node:http";
import { json } from "node:stream/consumers";
import Provider from "oidc-provider";

const [secret, ...redirectUris] = process.argv.slice(2);
const server = createServer().listen(0, "127.0.0.1");
await once(server, "listening");
const issuer = `http://127.0.0.1:${server.address().port}`;
let wishes = {};

function newKey(alg) {
  const [type, options] =
    alg === "RS256" ? ["rsa", { modulusLength: 2048 }] : ["ec", { namedCurve: "P-256" }];
  return generateKeyPairSync(type, options).privateKey;
}

function signAgain(token, key) {
  const [header, claims] = token
    .split(".", 2)
    .map((it) => JSON.parse(Buffer.from(it, "base64url")));
  const alg = { secret: "HS256", none: "none" }[wishes.signWith] ?? header.alg;
  const text = [
    { ...header, alg },
    { ...claims, ...wishes.idToken },
  ]
    .map((it) => Buffer.from(JSON.stringify(it)).toString("base64url"))
    .join(".");
  if (alg === "none") return `${text}.`;
  if (alg === "HS256")
    return `${text}.${createHmac("sha256", secret).update(text).digest("base64url")}`;
  const signer = {
    key: wishes.signWith === "stranger" ? newKey(alg) : key,
    dsaEncoding: "ieee-p1363",
  };
  return `${text}.${sign("sha256", Buffer.from(text), signer).toString("base64url")}`;
}

function start({ alg = "ES256", authentication = "client_secret_basic", claimsInToken = false }) {
  const key = newKey(alg);
  const provider = new Provider(issuer, {
    clients: [
      {
        client_id: "site",
        client_secret: secret,
        redirect_uris: redirectUris,
        id_token_signed_response_alg: alg,
        token_endpoint_auth_method: authentication,
      },
    ],
    clientAuthMethods: [authentication],
    conformIdTokenClaims: !claimsInToken,
    features: { userinfo: { enabled: !claimsInToken } },
    claims: { email: ["email", "email_verified"], profile: ["name"] },
    jwks: { keys: [{ ...key.export({ format: "jwk" }), kid: randomUUID() }] },
    pkce: { required: () => true },
    findAccount: (_, sub) => ({
      accountId: sub,
      claims: () => ({
        sub,
        email: `${sub}@example.com`,
        email_verified: true,
        ...wishes.people?.[sub],
      }),
    }),
  });
  provider.use(async (context, next) => {
    await next();
    const { body, oidc } = context;
    if (body?.id_token && wishes.idToken) body.id_token = signAgain(body.id_token, key);
    if (oidc?.route === "userinfo") Object.assign(body, wishes.userinfo);
    if (oidc?.route === "discovery") Object.assign(body, wishes.metadata);
  });
  return provider.callback();
}

// The package warns about each default that is meant for development.
console.warn = console.info = () => {};
let handle = start({});
server.on("request", async (request, response) => {
  if (request.url !== "/test") return handle(request, response);
  wishes = await json(request);
  if (wishes.restart) handle = start(wishes.restart);
  response.end();
});
console.log(issuer);
process.stdin.on("end", () => process.exit()).resume();
