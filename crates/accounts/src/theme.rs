//! How an app puts its own pages and e-mails in place of the usual ones.

use gangway_core::mail::Email;

use crate::{Letter, Screen, User};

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
