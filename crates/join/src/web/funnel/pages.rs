//! What each template is given.

use std::collections::{BTreeMap, HashMap};
use std::sync::LazyLock;

use askama::Template;
use gangway_core::brand::Brand;

use super::{ICON, SCRIPT, STYLESHEET};
use crate::domain::{Quote, Rail, View};

/// The stages of the progress page: the name that its script knows each by, and its label.
const STAGES: [(&str, &str); 4] = [
    ("payment", "stage.payment"),
    ("account_create", "stage.account_create"),
    ("transfer", "stage.transfer"),
    ("referral", "stage.referral"),
];

/// What is the same on every page of one deployment.
pub(super) struct FunnelFrame {
    pub(super) provisioner: String,
    /// The rails that are turned on.
    pub(super) rails: Vec<Rail>,
    pub(super) support: Support,
    /// The operator's brand, which replaces Join's own name and icon.
    pub(super) brand: Option<Brand>,
}

impl FunnelFrame {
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
        let others = self.rails.iter().filter(|&&rail| rail != Rail::BLURT);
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
pub(super) struct StartPage<'a> {
    pub(super) frame: &'a FunnelFrame,
    pub(super) price: Option<Quote>,
    /// The order that this browser has come back with.
    pub(super) order: Option<View>,
}

#[derive(Template)]
#[template(path = "funnel/resume.html")]
pub(super) struct ResumePage<'a> {
    pub(super) frame: &'a FunnelFrame,
}

#[derive(Template)]
#[template(path = "funnel/payment.html")]
pub(super) struct PaymentPage<'a> {
    pub(super) frame: &'a FunnelFrame,
    pub(super) order: View,
    pub(super) extensions: &'a [String],
    pub(super) wallet_nodes: BTreeMap<Rail, Vec<String>>,
}

#[derive(Template)]
#[template(path = "funnel/progress.html")]
pub(super) struct ProgressPage<'a> {
    pub(super) frame: &'a FunnelFrame,
    pub(super) order: View,
}

#[derive(Template)]
#[template(path = "funnel/rename.html")]
pub(super) struct RenamePage<'a> {
    pub(super) frame: &'a FunnelFrame,
    pub(super) order: View,
}

#[derive(Template)]
#[template(path = "funnel/terms.html")]
pub(super) struct TermsPage<'a> {
    pub(super) frame: &'a FunnelFrame,
}

/// Every text of these pages, from one file that the browser's bundle imports too.
static MESSAGES: LazyLock<HashMap<String, String>> = LazyLock::new(|| {
    serde_json::from_str(include_str!("../../../templates/funnel/messages.json"))
        .expect("the catalogue is a JSON object of strings")
});

#[derive(Debug, thiserror::Error)]
#[error("the catalogue has no message `{0}`")]
pub(super) struct MissingMessage(String);

/// A message as plain text, with its `{placeholders}` unfilled.
pub(super) fn message(key: &str) -> Result<&'static str, MissingMessage> {
    MESSAGES.get(key).map(String::as_str).ok_or_else(|| MissingMessage(key.to_owned()))
}

#[derive(Debug, PartialEq, Eq)]
pub(super) enum Support {
    Link { label: String, href: String },
    Text(String),
    Unnamed,
}

impl Support {
    /// Links a web or mail address. Anything else, such as a chat handle, stays text.
    pub(super) fn new(contact: Option<&str>) -> Self {
        let Some(contact) = contact else { return Self::Unnamed };
        let link = |label: &str, href| Self::Link { label: label.to_owned(), href };
        let mailbox = contact.strip_prefix("mailto:").unwrap_or(contact);
        if contact.contains(char::is_whitespace) {
            Self::Text(contact.to_owned())
        } else if let Some(address) = contact.strip_prefix("https://") {
            link(address, contact.to_owned())
        } else if is_mailbox(mailbox) {
            link(mailbox, format!("mailto:{mailbox}"))
        } else {
            Self::Text(contact.to_owned())
        }
    }
}

fn is_mailbox(text: &str) -> bool {
    text.split_once('@').is_some_and(|(user, host)| !user.is_empty() && host.contains('.'))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_web_and_mail_addresses_become_links() {
        let href = |contact| match Support::new(Some(contact)) {
            Support::Link { href, .. } => Some(href),
            _ => None,
        };
        assert_eq!(href("https://example.org/help").unwrap(), "https://example.org/help");
        assert_eq!(href("help@example.org").unwrap(), "mailto:help@example.org");
        assert_eq!(href("mailto:help@example.org").unwrap(), "mailto:help@example.org");
        assert_eq!(href("@join.blurt"), None);
        assert_eq!(href("write to help@example.org"), None);
        assert_eq!(href("javascript:alert(1)"), None);
    }
}
