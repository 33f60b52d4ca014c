//! The five cookies of a session.
//!
//! | Cookie | Holds |
//! | --- | --- |
//! | `access` | A JWT with who they are, and the first half of the proof |
//! | `server` | The proof's second half |
//! | `refresh` | The family's current token |
//! | `device` | An id that is signed for this kind of browser. It outlasts the session. |
//! | `identity` | Hints for the page's scripts. The server never reads it. |
//!
//! The proof covers the device, so an access token that leaks is of no use without two more
//! cookies.

use std::time::Duration;

use base64::Engine;
use base64::prelude::BASE64_URL_SAFE_NO_PAD as BASE64;
use gangway_core::{Id, Tenant, Timestamp};
use gangway_web::{Error, Principal, Reach, Role};
use serde::{Deserialize, Serialize};
use serde_json::json;

use crate::context::request::RequestContext;
use crate::model::family::{Family, Generation};
use crate::model::user::User;

pub(super) const ACCESS_LIFETIME: Duration = Duration::from_mins(5);
/// The longest that browsers keep a cookie.
const DEVICE_LIFETIME: Duration = Duration::from_hours(400 * 24);

const ACCESS: &str = "access";
const SERVER: &str = "server";
const REFRESH: &str = "refresh";
const DEVICE: &str = "device";
const IDENTITY: &str = "identity";

#[derive(Serialize, Deserialize)]
struct AccessClaims {
    sub: Id,
    tid: Tenant,
    sid: Id,
    seq: u64,
    role: Role,
    exp: i64,
    proof: String,
}

#[derive(Serialize, Deserialize)]
pub(super) struct RefreshClaims {
    pub(super) tid: Tenant,
    pub(super) sid: Id,
    #[serde(flatten)]
    pub(super) generation: Generation,
}

/// What an access token says.
#[derive(Clone)]
pub(super) struct Access {
    pub(super) principal: Principal,
    ends_at_second: i64,
}

impl Access {
    pub(super) fn holds_at(&self, now: Timestamp) -> bool {
        now.as_second() < self.ends_at_second
    }
}

/// The access token, if its proof matches the other cookies and it has not expired.
pub(super) fn access(context: &RequestContext) -> Option<Access> {
    let signer = &context.state.signer;
    let claims: AccessClaims = signer.access.verify(get(context, ACCESS)?)?;
    let proof = claims.proof + get(context, SERVER)?;
    let is_whole =
        signer.is_digest(&proof, "proof", proven(claims.sid, claims.seq, device(context)?));
    let principal = Principal::new(claims.sub, claims.tid, claims.role, claims.sid);
    let access = Access { principal, ends_at_second: claims.exp };
    (is_whole && access.holds_at(context.now())).then_some(access)
}

pub(super) fn refresh_token(context: &RequestContext) -> Option<RefreshClaims> {
    context.state.signer.refresh.verify(get(context, REFRESH)?)
}

pub(super) fn device(context: &RequestContext) -> Option<Id> {
    let (id, tag) = get(context, DEVICE)?.split_once('.')?;
    let id = id.parse().ok()?;
    context.state.signer.is_digest(tag, DEVICE, bound(context, id)).then_some(id)
}

pub(super) fn fill(context: &RequestContext, user: &User, family: &Family) -> Result<(), Error> {
    let (signer, clock, tenant) =
        (&context.state.signer, &context.state.clock, &context.site.tenant);
    let Family { id: sid, device, current: generation, .. } = *family;
    let mut proof = signer.digest("proof", proven(sid, generation.seq, device));
    let second_half = proof.split_off(proof.len() / 2);
    let access = AccessClaims {
        sub: user.id,
        tid: tenant.clone(),
        sid,
        seq: generation.seq,
        role: user.role,
        exp: clock.after(ACCESS_LIFETIME).as_second(),
        proof,
    };
    let refresh = RefreshClaims { tid: tenant.clone(), sid, generation };
    let hints = json!({"name": user.name, "role": user.role});
    let ends_at = family.ends_at();

    set(context, ACCESS, &signer.access.sign(&access)?, ends_at)?;
    set(context, SERVER, &second_half, ends_at)?;
    set(context, REFRESH, &signer.refresh.sign(&refresh)?, ends_at)?;
    set(context, IDENTITY, &BASE64.encode(hints.to_string()), ends_at)?;
    let tag = signer.digest(DEVICE, bound(context, device));
    set(context, DEVICE, &format!("{device}.{tag}"), clock.after(DEVICE_LIFETIME))
}

pub(super) fn empty(context: &RequestContext) {
    for cookie in [ACCESS, SERVER, REFRESH, IDENTITY] {
        // This fails only for a cookie that could never have been set.
        let _ = set(context, cookie, "", Timestamp::UNIX_EPOCH);
    }
}

/// The text that the proof signs. It has no time in it, so cookies from the responses to parallel
/// refreshes can be mixed.
fn proven(session: Id, seq: u64, device: Id) -> String {
    format!("{session} {seq} {device}")
}

/// The text that the device cookie signs. The operating system is left out, since a phone reports
/// another one when it asks for a desktop site.
fn bound(context: &RequestContext, device: Id) -> String {
    format!("{device} {}", context.agent.browser)
}

fn get<'a>(context: &'a RequestContext, cookie: &str) -> Option<&'a str> {
    context.cookies.get(&name(context, cookie))
}

fn set(
    context: &RequestContext,
    cookie: &str,
    value: &str,
    expires: Timestamp,
) -> Result<(), Error> {
    let reach =
        Reach { domain: context.site.cookie_domain.as_deref(), scripts: cookie == IDENTITY };
    context.cookies.set_for(reach, &name(context, cookie), value, expires)
}

/// A cookie for a whole domain is also sent to tenants on its subdomains, so it needs a different
/// name from a host's own cookie.
fn name(context: &RequestContext, cookie: &str) -> String {
    let prefix = match (context.site.cookie_domain.is_some(), context.cookies.are_secure()) {
        (true, true) => "__Secure-shared",
        (true, false) => "shared",
        (false, true) => "__Host-session",
        (false, false) => "session",
    };
    format!("{prefix}-{cookie}")
}
