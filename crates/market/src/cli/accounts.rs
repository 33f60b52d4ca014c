//! `doctor`'s check that the accounts which the settings name are on the chain.

use gangway_chain::Pool;
use gangway_graphene::AccountName;
use gangway_web::Check;

use crate::settings::Settings;

/// A missing account is only a warning, since indexing works without it. There is no line if the
/// nodes do not answer, because their own checks say so.
pub(super) async fn checks(settings: &Settings, pool: &Pool) -> Vec<Check> {
    let named: Vec<_> =
        settings.named_accounts().map(|(key, name)| (key, name, name.parse().ok())).collect();
    let valid: Vec<&AccountName> = named.iter().filter_map(|(.., name)| name.as_ref()).collect();
    let Ok(answers) = pool.accounts(&valid).await else { return Vec::new() };
    let check = |(key, text, name): &(&str, &str, Option<AccountName>)| {
        let Some(name) = name else {
            return Check::warn(key, "This is not an account's name.", "Correct the name.");
        };
        if answers.quorum_says(|accounts| accounts.get(name).is_some()) {
            return Check::pass(key, format!("The account {text} exists."));
        }
        let loss =
            if key.ends_with("FEE_RECIPIENT") { ", so no one can pay a fee to it" } else { "" };
        let finding = format!("The chain has no account {text}{loss}.");
        Check::warn(key, finding, "Correct the name, or create the account.")
    };
    named.iter().map(check).collect()
}
