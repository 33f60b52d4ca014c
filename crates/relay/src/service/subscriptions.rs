//! Subscribes a browser to an account's web push, and unsubscribes it. The account's posting key
//! signs each request.

use std::collections::BTreeSet;

use gangway_core::Timestamp;
use gangway_core::db::DbError;
use gangway_graphene::{AccountName, Digest, Signature};

use super::push::Pusher;
use super::{HOUR, RelayState};
use crate::domain::encryption::BrowserKeys;
use crate::domain::limits::Client;
use crate::domain::message::{Category, Language};
use crate::store::{self, Kind, Subscription};

const CALLS_PER_HOUR: u32 = 20;
const MAX_ENDPOINT_BYTES: usize = 2_048;
/// How far the time that a request signs may be from ours.
const MAX_SKEW_SECONDS: u64 = 300;

#[derive(Debug)]
pub(crate) enum PushRefusal {
    Disabled,
    RateLimited,
    NotJson,
    BadRequest,
    SignatureRequired,
    /// Holds the reason.
    SignatureInvalid(&'static str),
    Database(DbError),
}

impl From<DbError> for PushRefusal {
    fn from(error: DbError) -> Self {
        Self::Database(error)
    }
}

type Result<T> = std::result::Result<T, PushRefusal>;

/// An account's claim to an endpoint.
pub(crate) struct Claim {
    pub account: String,
    pub endpoint: String,
    pub signature: Option<String>,
    /// In Unix seconds.
    pub timestamp: Option<i64>,
}

/// What a browser asks for when it subscribes.
pub(crate) struct Preferences {
    pub p256dh: String,
    pub auth: String,
    pub locale: String,
    pub muted: BTreeSet<Category>,
}

impl RelayState {
    /// Returns when the subscription was first made.
    pub(crate) async fn subscribe(
        &self,
        client: Client,
        request: Result<(Claim, Preferences)>,
    ) -> Result<Timestamp> {
        let pusher = self.admit_push_call(Kind::Subscribe, client).await?;
        let (claim, Preferences { p256dh, auth, locale, muted }) = request?;
        let keys = BrowserKeys::parse(&p256dh, &auth).filter(|_| pusher.may_call(&claim.endpoint));
        let keys = keys.ok_or(PushRefusal::BadRequest)?;
        self.verify("subscribe", &claim).await?;

        let subscription = Subscription {
            account: claim.account,
            endpoint: claim.endpoint,
            keys,
            locale: Language::closest_to(&locale).locale.to_owned(),
            muted,
            failures: 0,
            created_at: self.clock.now(),
        };
        let mut tx = self.db.write().await?;
        let created_at = store::subscribe(&mut tx, &subscription).await?;
        tx.commit().await?;
        Ok(created_at)
    }

    pub(crate) async fn unsubscribe(&self, client: Client, claim: Result<Claim>) -> Result<()> {
        self.admit_push_call(Kind::Unsubscribe, client).await?;
        let claim = claim?;
        self.verify("unsubscribe", &claim).await?;
        let mut tx = self.db.write().await?;
        store::unsubscribe(&mut tx, &claim.account, &claim.endpoint).await?;
        Ok(tx.commit().await?)
    }

    async fn admit_push_call(&self, kind: Kind, client: Client) -> Result<&Pusher> {
        let pusher = self.pusher.as_ref().ok_or(PushRefusal::Disabled)?;
        let is_admitted = self.admit(kind, client, CALLS_PER_HOUR, HOUR).await?;
        is_admitted.then_some(pusher).ok_or(PushRefusal::RateLimited)
    }

    /// Checks that the account's first posting key signed `action` for this endpoint just now.
    async fn verify(
        &self,
        action: &str,
        Claim { account, endpoint, signature, timestamp }: &Claim,
    ) -> Result<()> {
        let invalid = PushRefusal::SignatureInvalid;
        let is_storable = endpoint.len() <= MAX_ENDPOINT_BYTES
            && endpoint.bytes().all(|it| it.is_ascii_graphic());
        let name: Option<AccountName> = account.parse().ok().filter(|_| is_storable);
        let name = name.ok_or(PushRefusal::BadRequest)?;
        let (signature, timestamp) =
            signature.as_ref().zip(*timestamp).ok_or(PushRefusal::SignatureRequired)?;
        if timestamp.abs_diff(self.clock.now().as_second()) > MAX_SKEW_SECONDS {
            return Err(invalid("timestamp_out_of_range"));
        }
        let signed =
            format!("morphit:push:{action}:{account}:{}:{timestamp}", Digest::of(endpoint));
        let signer =
            signature.parse().ok().and_then(|it: Signature| it.recover(Digest::of(signed)).ok());
        let signer = signer.ok_or(invalid("malformed_signature"))?;

        let answers = self.join.pool().accounts(&[&name]).await.ok();
        let key = answers.and_then(|answers| {
            answers
                .agreed(|all| all.get(&name).map(|it| it.posting.key_auths.keys().next().copied()))
        });
        let key = key.ok_or(invalid("chain_unreachable"))?.ok_or(invalid("unknown_account"))?;
        let key = key.ok_or(invalid("no_posting_key_on_chain"))?;
        (key == signer).then_some(()).ok_or(invalid("signature_mismatch"))
    }
}
