//! What a provider says, in words that are the same for all of them.

use gangway_core::{Id, Timestamp};
use serde_json::Value;

use super::wire::{Fault, malformed, web_url};
use crate::settings::identifier;
use crate::{Flaw, Money, Refund, RefundState};

/// A checkout that the provider has opened.
pub(crate) struct Page {
    pub(crate) provider_id: String,
    pub(crate) url: String,
}

impl Page {
    /// A browser is sent to `url`, and `id` goes into our own requests' paths.
    pub(super) fn new(id: &Value, url: &Value) -> Result<Self, Fault> {
        let url = url.as_str().and_then(web_url).ok_or_else(|| malformed("a page's address"))?;
        Ok(Self { provider_id: super::wire::id(id)?, url: url.into() })
    }
}

/// How a checkout stood when the provider was asked.
pub(crate) struct Sighting {
    pub(crate) progress: Progress,
    pub(crate) refunds: Vec<SeenRefund>,
    pub(crate) is_disputed: bool,
}

pub(crate) enum Progress {
    Open,
    /// The buyer has agreed, and the money is ours to capture.
    Approved,
    Pending,
    Paid(Receipt),
    Closed,
}

impl From<Progress> for Sighting {
    fn from(progress: Progress) -> Self {
        Self { progress, refunds: Vec::new(), is_disputed: false }
    }
}

pub(crate) struct Receipt {
    pub(crate) provider_id: String,
    /// The checkout's id, as the provider has it.
    pub(crate) reference: String,
    /// All that has arrived so far.
    pub(crate) total: Money,
    pub(crate) paid_at: Timestamp,
    /// One that only the provider's own fields show.
    pub(crate) flaw: Option<Flaw>,
}

pub(crate) struct SeenRefund {
    pub(crate) provider_id: Option<String>,
    /// Our id for it, if we made it.
    pub(crate) label: Option<Id>,
    pub(crate) amount: Money,
    pub(crate) state: RefundState,
    pub(crate) claim_url: Option<String>,
    pub(crate) failure: Option<String>,
}

impl SeenRefund {
    pub(crate) fn refused(refund: &Refund, why: String) -> Self {
        Self {
            provider_id: None,
            label: Some(refund.id),
            amount: refund.amount,
            state: RefundState::Failed,
            claim_url: None,
            failure: Some(why),
        }
    }
}

/// What a webhook is about. Only a dispute is taken on its word.
pub(crate) struct Hint {
    /// Ids of a checkout or of its payment, ours or the provider's.
    pub(crate) names: Vec<String>,
    pub(crate) is_dispute: bool,
}

impl Hint {
    pub(super) fn new<'a>(
        names: impl IntoIterator<Item = Option<&'a str>>,
        is_dispute: bool,
    ) -> Self {
        let names = names.into_iter().flatten().filter_map(|name| identifier(name).ok());
        Self { names: names.collect(), is_dispute }
    }
}
