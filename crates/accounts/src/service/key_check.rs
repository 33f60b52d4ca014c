//! Refuses a pepper or a seal key that the accounts were not stored with. With another pepper no
//! password matches, and nothing else would say why.
//!
//! The store keeps a fingerprint of each. An operator allows a change by naming the fingerprint of
//! the new value, so a permission that stays in the settings lets no later mistake through.

use anyhow::{Result, bail};
use gangway_core::crypto::ROTATED_SECRETS;
use serde::{Deserialize, Serialize};

use crate::context::state::AccountsState;
use crate::model::user::User;
use crate::settings::GivenKey;
use crate::store::{ChangeSet, Range, Record, StoreError, Stored, retrying};

#[derive(Clone, Serialize, Deserialize)]
struct KnownKey {
    setting: String,
    fingerprint: String,
}

impl Record for KnownKey {
    const KIND: &'static str = "known_key";

    fn key(&self) -> String {
        self.setting.clone()
    }
}

/// Compares the keys with the store's. With `will_use`, it also stores those that are new.
pub(crate) async fn verify(state: &AccountsState, will_use: bool) -> Result<()> {
    let records = state.directory();
    let faults = retrying(|| async {
        let (mut faults, mut changes) = (Vec::new(), ChangeSet::default());
        for given in &state.given_keys {
            let known = records.get::<KnownKey>(given.setting).await?;
            let doubt = match &known {
                Some(known) if known.fingerprint == given.fingerprint => continue,
                _ if given.is_rotation => None,
                Some(_) => Some(NOT_THE_ONE),
                None if given.was_tidied => {
                    records.documents::<User>(Range::first(1)).await?.first().map(|_| AMBIGUOUS)
                }
                None => None,
            };
            faults.extend(doubt.map(|doubt| fault(given, doubt)));
            let (setting, fingerprint) = (given.setting.to_owned(), given.fingerprint.clone());
            let new = KnownKey { setting, fingerprint };
            let mut stored = known.unwrap_or_else(|| Stored::new(new.clone()));
            stored.value = new;
            changes.put(&stored);
        }
        if will_use && faults.is_empty() && !changes.writes.is_empty() {
            records.commit(changes).await?;
        }
        Ok::<_, StoreError>(faults)
    });
    match &faults.await?[..] {
        [] => Ok(()),
        faults => bail!(faults.join("; ")),
    }
}

const NOT_THE_ONE: &str = "is not the one that this database was made with. Put that one back. If \
    this is a rotation, and what was stored with the old one may stop working";
/// Release 0.1.0 stored no fingerprint, and took a value from the environment as it was.
const AMBIGUOUS: &str = "has white space or quotes around it, which an earlier release took as \
    part of it. If users were made with it so, put the whole value inside other quotes. If not";

fn fault(GivenKey { setting, fingerprint, .. }: &GivenKey, doubt: &str) -> String {
    format!("{setting}: {doubt}, set {ROTATED_SECRETS}={fingerprint}")
}
