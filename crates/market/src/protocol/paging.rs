//! Pagination: the `limit` and `cursor` of a request, and the `next_cursor` of a response.

use base64::Engine;
use base64::alphabet::URL_SAFE;
use base64::engine::general_purpose::NO_PAD;
use base64::engine::{DecodePaddingMode, GeneralPurpose};
use gangway_core::Timestamp;
use gangway_web::Error;
use gangway_web::utoipa::{self, IntoParams, ToSchema};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::Map;

use super::query::{integer, optional};
use super::wire::{self, Time};

const DEFAULT_LIMIT: u32 = 50;
const MAX_LIMIT: u32 = 100;
const CURSORS: GeneralPurpose =
    GeneralPurpose::new(&URL_SAFE, NO_PAD.with_decode_padding_mode(DecodePaddingMode::Indifferent));

#[derive(Deserialize, IntoParams)]
pub(crate) struct Paging {
    /// How many items, from 1 to 100. The default is 50.
    limit: Option<String>,
    /// The `next_cursor` of the page before.
    cursor: Option<String>,
}

impl Paging {
    pub(crate) fn limit(&self) -> Result<usize, Error> {
        let limit = |text: &str| integer(text, 1..=MAX_LIMIT);
        let limit = optional("limit", &self.limit, "an integer from 1 to 100", limit)?;
        Ok(limit.unwrap_or(DEFAULT_LIMIT) as usize)
    }

    pub(crate) fn after<P: DeserializeOwned>(&self) -> Result<Option<P>, Error> {
        optional("cursor", &self.cursor, "the next_cursor of an earlier page", |text| {
            let json = CURSORS.decode(text).ok().filter(|_| text.len() <= 512)?;
            // Serde would also fill a struct from an array.
            serde_json::from_value(serde_json::from_slice::<Map<_, _>>(&json).ok()?.into()).ok()
        })
    }
}

/// One page of a list.
#[derive(Serialize, ToSchema)]
pub(crate) struct Paged<T> {
    items: Vec<T>,
    next_cursor: Option<String>,
}

impl<T, P: Serialize> From<Page<T, P>> for Paged<T> {
    fn from(page: Page<T, P>) -> Self {
        Self { next_cursor: page.next_cursor(), items: page.items }
    }
}

/// One page of a list, and the cursor for the next page.
#[derive(Debug)]
pub(crate) struct Page<T, P> {
    pub items: Vec<T>,
    pub next: Option<P>,
}

impl<T, P: Serialize> Page<T, P> {
    pub(crate) fn next_cursor(&self) -> Option<String> {
        let mut json = Vec::new();
        wire::write(&mut json, self.next.as_ref()?);
        Some(CURSORS.encode(json))
    }

    /// Makes a page. Pass more than `limit` items, unless this is the last page.
    pub(crate) fn cut(mut items: Vec<T>, limit: usize, position: impl FnOnce(&T) -> P) -> Self {
        let is_last = items.len() <= limit;
        items.truncate(limit);
        Self { next: items.last().filter(|_| !is_last).map(position), items }
    }
}

/// A position among reviews or messages, which are sorted newest first and then by id.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub(crate) struct TimeCursor {
    #[serde(rename = "c")]
    pub created_at: Time,
    #[serde(rename = "i")]
    pub id: i64,
}

/// The position before the first item.
impl Default for TimeCursor {
    fn default() -> Self {
        Self { created_at: Time(Timestamp::MAX), id: 0 }
    }
}
