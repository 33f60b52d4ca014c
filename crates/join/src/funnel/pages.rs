//! What each template is given.

use askama::Template;

use super::catalogue::{MissingMessage, message};
use super::support::Support;
use super::{ICON, SCRIPT, STYLESHEET};
use crate::View;
use crate::obligation::Quote;

/// The stages of the progress page: the name that its script knows each by, and its label.
const STAGES: [(&str, &str); 4] = [
    ("payment", "stage.payment"),
    ("account_create", "stage.account_create"),
    ("transfer", "stage.transfer"),
    ("referral", "stage.referral"),
];

/// What is the same on every page of one deployment.
pub(super) struct Frame {
    pub(super) provisioner: String,
    pub(super) support: Support,
}

impl Frame {
    fn text(&self, key: &str) -> Result<String, MissingMessage> {
        Ok(message(key)?.replace("{provisioner}", &self.provisioner))
    }
}

#[derive(Template)]
#[template(path = "funnel/start.html")]
pub(super) struct Start<'a> {
    pub(super) frame: &'a Frame,
    pub(super) price: Option<Quote>,
    /// The order that this browser has come back with.
    pub(super) order: Option<View>,
}

#[derive(Template)]
#[template(path = "funnel/resume.html")]
pub(super) struct Resume<'a> {
    pub(super) frame: &'a Frame,
}

#[derive(Template)]
#[template(path = "funnel/payment.html")]
pub(super) struct Payment<'a> {
    pub(super) frame: &'a Frame,
    pub(super) order: View,
    pub(super) extensions: &'a [String],
}

#[derive(Template)]
#[template(path = "funnel/progress.html")]
pub(super) struct Progress<'a> {
    pub(super) frame: &'a Frame,
    pub(super) order: View,
}

#[derive(Template)]
#[template(path = "funnel/terms.html")]
pub(super) struct Terms<'a> {
    pub(super) frame: &'a Frame,
}
