//! How an app puts its own pages and e-mails in place of the usual ones.

pub(crate) mod screen;

use gangway_core::Timestamp;
use gangway_core::mail::{Email, Link};
use gangway_web::Role;

use self::screen::Screen;
use crate::model::user::{Status, User};

/// Overrides for [`Accounts::theme`](crate::Accounts::theme). What is not overridden stays as usual.
pub trait Theme: Send + Sync + 'static {
    /// The HTML for `screen`, or `None` for the usual page. Its forms must post the same fields to
    /// the same paths, with `csrf_token`.
    fn page(&self, _screen: &Screen) -> Option<askama::Result<String>> {
        None
    }

    /// The e-mail that tells `user` of `letter`.
    fn email(&self, _user: &User, _letter: &Letter, usual: Email) -> Email {
        usual
    }
}

/// Overrides nothing.
impl Theme for () {}

/// The reason for an e-mail.
#[derive(Clone)]
#[non_exhaustive]
pub enum Letter {
    /// They have registered, and this link confirms their address.
    VerifyEmail(Link),
    /// Someone has tried to register their address again.
    AlreadyRegistered,
    /// They have asked for this link, which signs them in.
    SignInLink(Link),
    /// They have asked for this link, where they can choose a password.
    ResetPassword(Link),
    /// They have asked to close their account, and this code confirms it.
    DeletionCode(String),
    /// They have signed in on a browser that they had not used before.
    NewDevice {
        /// Such as "Firefox on Linux".
        agent: String,
        /// The /24 or /56 that it came from.
        network: String,
        /// When they signed in.
        at: Timestamp,
    },
    /// A way of signing in has changed. The text says which, in one sentence.
    SecurityChange(&'static str),
    /// Their account has this status now.
    StatusChanged(Status),
    /// They have this role now.
    RoleChanged(Role),
}
