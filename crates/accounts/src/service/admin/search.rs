//! Finding users, and reading about one.

use std::collections::{BTreeMap, BTreeSet};

use gangway_core::{Id, Timestamp};
use gangway_web::Error;
use serde::Serialize;
use serde_json::Value;
use unicode_normalization::UnicodeNormalization;
use utoipa::ToSchema;

use crate::context::refusal;
use crate::model::account::{Account, Claim};
use crate::model::policy::LOCATE_USERS;
use crate::model::user::{EmailAddress, User};
use crate::projections::{Device, Signal, UserActivity};
use crate::service::session::Caller;
use crate::store::{Range, Record, Records};

const MAX_QUERY_BYTES: usize = 254;
const HISTORY_PAGE: u32 = 25;

/// One page of users.
pub(crate) struct Found {
    pub(crate) users: Vec<User>,
    /// The `after` of the next page.
    pub(crate) next: Option<String>,
}

/// The newest users, the one whose id `query` is, or those whose address or username starts with
/// it.
pub(crate) async fn find(
    records: &Records,
    query: &str,
    after: Option<&str>,
    limit: u32,
) -> Result<Found, Error> {
    if query.len() > MAX_QUERY_BYTES {
        return Err(refusal::invalid(
            "q",
            format!("A search is at most {MAX_QUERY_BYTES} bytes long."),
        ));
    }
    let (query, range) = (query.trim(), Range { after, ..Range::first(limit + 1) });
    if query.is_empty() {
        let users = records.list::<User>(Range { is_descending: true, ..range }).await?;
        let (users, next) = cut(users.into_iter().map(|it| it.value).collect(), limit);
        return Ok(Found { users, next });
    }
    if let Ok(id) = query.parse::<Id>()
        && let Some(user) = records.get::<User>(&id.to_string()).await?
    {
        return Ok(Found { users: vec![user.value], next: None });
    }

    let start: String = query.to_lowercase().nfc().collect();
    let mut starts = BTreeSet::from([start.clone()]);
    if let Ok(email) = query.parse::<EmailAddress>() {
        starts.extend(email.spellings().into_iter().map(|spelling| spelling.to_string()));
    }
    // They are in the order of their keys, which the cursor relies on.
    let prefixes = ["closed", "email", "username"]
        .map(|kind| Vec::from_iter(starts.iter().map(|start| format!("{kind}:{start}"))));
    let mut claims = Vec::new();
    for prefix in prefixes.concat() {
        let found = records.list::<Claim>(Range { prefix: &prefix, ..range }).await?;
        claims.extend(found.into_iter().map(|claim| claim.value));
    }
    let ((claims, next), mut users) = (cut(claims, limit), Vec::new());
    for claim in claims {
        let Some(user) = records.get::<User>(&claim.user.to_string()).await? else { continue };
        // A user who matches by both address and username is listed only once.
        if !claim.handle.starts_with("username:") || !user.email.to_string().starts_with(&start) {
            users.push(user.value);
        }
    }
    Ok(Found { users, next })
}

fn cut<T: Record>(mut rows: Vec<T>, limit: u32) -> (Vec<T>, Option<String>) {
    let has_more = rows.len() > limit as usize;
    rows.truncate(limit as usize);
    let next = rows.last().filter(|_| has_more).map(T::key);
    (rows, next)
}

/// One user, as staff see them.
#[derive(Serialize, ToSchema)]
pub(crate) struct UserDetails {
    pub(crate) user: User,
    pub(crate) has_password: bool,
    pub(crate) has_authenticator_app: bool,
    pub(crate) passkeys: usize,
    /// How many accounts at an OpenID Connect provider are linked.
    pub(crate) identities: usize,
    /// The latest first. Empty without the permission `users.locate`.
    pub(crate) devices: Vec<Device>,
    /// The latest first. Empty without the permission `users.locate`.
    pub(crate) places: Vec<Signal>,
    /// Their ledger entries, the latest first.
    pub(crate) history: Vec<Moment>,
    /// The `after` that gives earlier ones.
    pub(crate) next: Option<u64>,
}

/// A ledger entry about a user.
#[derive(Serialize, ToSchema)]
pub(crate) struct Moment {
    seq: u64,
    #[schema(value_type = String)]
    pub(crate) at: Timestamp,
    pub(crate) kind: String,
    /// Those of `actor`, `method`, `reason`, `role`, `agent` and `network` that it has. The last two
    /// need the permission `users.locate`.
    pub(crate) facts: BTreeMap<String, String>,
}

pub(crate) async fn details(
    caller: &Caller,
    id: Id,
    before: Option<i64>,
) -> Result<UserDetails, Error> {
    let (records, may_locate) = (&caller.records, LOCATE_USERS.is_held_by(&caller.principal));
    let Account { user, secrets, .. } =
        Account::load(records, id).await?.ok_or_else(Error::not_found)?;
    let UserActivity { mut devices, mut places, .. } = UserActivity::load(records, id).await?;
    devices.retain(|_| may_locate);
    places.retain(|_| may_locate);
    devices.iter_mut().for_each(|device| device.cookie = None);

    let (subject, before) = (id.to_string(), before.map(|seq| seq.max(0).unsigned_abs()));
    let told = records.ledger().about(records.tenant(), &subject, before, HISTORY_PAGE + 1).await?;
    let next = told.get(HISTORY_PAGE as usize).map(|(entry, _)| entry.seq + 1);
    let history = told.into_iter().take(HISTORY_PAGE as usize).map(|(entry, personal)| {
        let details: Value = serde_json::from_str(&entry.details).unwrap_or_default();
        let whereabouts = ["agent", "network"].into_iter().filter(|_| may_locate);
        let names = ["actor", "method", "reason", "role"].into_iter().chain(whereabouts);
        let fact = |name: &str| {
            let value = details[name].as_str().or(personal.get(name).map(String::as_str))?;
            Some((name.to_owned(), value.to_owned()))
        };
        Moment {
            seq: entry.seq,
            at: entry.at,
            facts: names.filter_map(fact).collect(),
            kind: entry.kind,
        }
    });
    Ok(UserDetails {
        user: user.value,
        has_password: secrets.password_hash.is_some(),
        has_authenticator_app: secrets.totp.is_some(),
        passkeys: secrets.passkeys.len(),
        identities: secrets.identities.len(),
        devices,
        places,
        history: history.collect(),
        next,
    })
}
