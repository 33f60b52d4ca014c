//! What each template is given.

use std::collections::BTreeMap;

use askama::Template;
use gangway_core::brand::Brand;

use super::catalogue::{MissingMessage, message};
use super::support::Support;
use super::{ICON, SCRIPT, STYLESHEET};
use crate::quote::Quote;
use crate::{Rail, View};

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
    /// Those that are on.
    pub(super) rails: Vec<Rail>,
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

    /// The rails besides BLURT as they read in a sentence: "HIVE, a card or PayPal".
    fn other_rails(&self) -> Result<Option<String>, MissingMessage> {
        let name = |rail| message(&format!("rails.{rail}")).or(message(&format!("rail.{rail}")));
        let others = self.rails.iter().filter(|&&rail| rail != Rail::Blurt);
        Ok(match others.map(name).collect::<Result<Vec<_>, _>>()?.as_slice() {
            [] => None,
            [only] => Some((*only).to_owned()),
            [others @ .., last] => Some(
                message("rails.last")?
                    .replace("{others}", &others.join(", "))
                    .replace("{last}", last),
            ),
        })
    }

    fn has_provider(&self) -> bool {
        self.rails.iter().any(|rail| rail.provider().is_some())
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
    pub(super) wallet_nodes: BTreeMap<Rail, Vec<String>>,
}

#[derive(Template)]
#[template(path = "funnel/progress.html")]
pub(super) struct Progress<'a> {
    pub(super) frame: &'a Frame,
    pub(super) order: View,
}

#[derive(Template)]
#[template(path = "funnel/rename.html")]
pub(super) struct Rename<'a> {
    pub(super) frame: &'a Frame,
    pub(super) order: View,
}

#[derive(Template)]
#[template(path = "funnel/terms.html")]
pub(super) struct Terms<'a> {
    pub(super) frame: &'a Frame,
}
