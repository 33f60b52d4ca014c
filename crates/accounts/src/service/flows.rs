//! What a person can do with their account. The API and the pages are both thin layers over these.
//!
//! Each flow reads, decides and commits once, and starts over if it loses a race. A password is
//! hashed before that, and so only once.

pub(crate) mod email;
pub(crate) mod identities;
pub(crate) mod links;
#[cfg(feature = "oidc")]
pub(crate) mod oidc;
pub(crate) mod passkeys;
pub(crate) mod password;
pub(crate) mod profile;
pub(crate) mod second_factor;
pub(crate) mod sign_in;

use std::fmt::Display;
use std::time::Duration;

use gangway_web::Error;

use crate::context::refusal;
use crate::context::request::RequestContext;
use crate::context::throttle::Throttle;
use crate::model::account::{Account, CODE_LIFETIME, SentCode};
use crate::model::user::User;
use crate::store::ChangeSet;
use crate::theme::Letter;

/// Longer than the extra writes for a known address take.
const LEAST_TIME: Duration = Duration::from_millis(250);

/// Makes `work` take at least [`LEAST_TIME`], so that timing does not reveal whether an address has
/// an account.
async fn in_even_time<T>(work: impl Future<Output = T>) -> T {
    tokio::join!(work, tokio::time::sleep(LEAST_TIME)).0
}

impl RequestContext {
    /// Deletes the counts of attempts that are keyed by the user's address, username or number.
    pub(crate) fn forget_attempts(&self, user: &User, changes: &mut ChangeSet) {
        let (email, username) = (user.email.canonical().to_string(), user.username.as_ref());
        let counts = [
            (links::MAILING, Some(email.clone())),
            (password::GUESS, Some(email)),
            (password::GUESS, username.map(ToString::to_string)),
            (profile::TEXTING, user.phone.as_ref().map(ToString::to_string)),
        ];
        for (kind, handle) in counts.into_iter().filter_map(|(kind, it)| Some((kind, it?))) {
            Throttle::new(self, kind, handle).forgive(changes);
        }
    }

    /// Commits a change to how `account` signs in, and tells its owner `what` it was.
    async fn commit_security_change(
        &self,
        account: &Account,
        kind: &'static str,
        what: &'static str,
        mut changes: ChangeSet,
    ) -> Result<(), Error> {
        self.mail(&account.user, Letter::SecurityChange(what), &mut changes)?;
        account.save(self.describe(account.event(kind)), &mut changes);
        Ok(self.records.commit(changes).await?)
    }

    /// Returns a six-digit code to send, and its digest to store. It is valid only for `subject`.
    fn new_code(&self, subject: impl Display) -> (String, SentCode) {
        let code = format!("{:06}", self.state.random.below(1_000_000));
        let digest = self.state.signer.digest("code", format_args!("{subject} {code}"));
        (code, SentCode { digest, expires_at: self.state.clock.after(CODE_LIFETIME) })
    }

    fn check_code(
        &self,
        sent: Option<SentCode>,
        subject: impl Display,
        typed: &str,
    ) -> Result<(), Error> {
        let typed = format!("{subject} {}", bare_code(typed));
        sent.filter(|sent| self.now() < sent.expires_at)
            .filter(|sent| self.state.signer.is_digest(&sent.digest, "code", &typed))
            .map(drop)
            .ok_or_else(refusal::wrong_code)
    }
}

/// A code without the spaces and hyphens that people type or paste with it.
fn bare_code(typed: &str) -> String {
    typed.chars().filter(char::is_ascii_alphanumeric).map(|c| c.to_ascii_lowercase()).collect()
}
