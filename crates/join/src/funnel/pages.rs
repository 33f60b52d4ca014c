//! What each template is given.

use askama::Template;
use gangway_core::brand::Brand;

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
    /// The operator's, in place of Join's own name and icon.
    pub(super) brand: Option<Brand>,
}

impl Frame {
    fn name(&self) -> Result<String, MissingMessage> {
        self.brand.as_ref().map_or_else(|| self.text("site.name"), |brand| Ok(brand.name.clone()))
    }

    fn description(&self) -> Result<String, MissingMessage> {
        let tagline = self.brand.as_ref().and_then(|brand| brand.tagline.clone());
        tagline.map_or_else(|| self.text("site.description"), Ok)
    }

    fn logo(&self) -> &str {
        self.brand.as_ref().and_then(|brand| brand.logo.as_deref()).unwrap_or(ICON.url())
    }

    pub(super) fn text(&self, key: &str) -> Result<String, MissingMessage> {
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
