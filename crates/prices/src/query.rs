//! One request that is repeated to a source.

use std::collections::BTreeMap;
use std::ops::RangeInclusive;
use std::time::Duration;

use gangway_core::config::Secret;
use gangway_core::outbound::{Outbound, OutboundError};
use gangway_core::urls;
use jiff::Timestamp;
use sha2::{Digest, Sha256};
use url::Url;

use crate::refresher::{FetchResult, Schedule};
use crate::reply::{Body, Unusable};
use crate::sources::{Content, Source};
use crate::{Number, SourcePrice};

const MAX_REPLY_BYTES: usize = 64 * 1024;
const MAX_REDIRECTS: usize = 3;

/// Parses the URL of a service whose responses are believed. It must be secure, because anyone who
/// could change a response would set our prices. Tor makes plain HTTP to an onion service secure.
pub fn parse_url(text: &str) -> Result<Url, &'static str> {
    urls::parse_http(text).ok().filter(urls::is_onion).map_or_else(|| urls::parse_secure(text), Ok)
}

/// Where a source is, and how it is asked.
#[derive(Clone, Debug)]
pub struct Endpoint {
    pub source: &'static Source,
    pub base_url: String,
    pub api_key: Option<Secret>,
    pub schedule: Schedule,
    /// `None` leaves it to the client.
    pub timeout: Option<Duration>,
    pub max_reply_bytes: usize,
}

/// One request that is repeated to a source. Each has its own schedule, so a coin that fails
/// changes the pace of no other.
#[derive(Clone, Debug)]
pub struct Query {
    /// Changes with any setting that changes the request, and reveals none of them.
    pub(crate) id: String,
    pub endpoint: Endpoint,
    /// The tickers that it asks for, and the source's id for each. It is empty for fiat rates.
    pub(crate) coins: Vec<(&'static str, String)>,
    /// A price outside this range counts as no price.
    pub plausible: Option<RangeInclusive<f64>>,
    url: String,
    currency: String,
}

/// By the source's id for the coin, or by the code of the currency.
pub(crate) type SourcePrices<N> = BTreeMap<String, SourcePrice<N>>;

/// Why a source gave no response that can be read. No message includes the response.
#[derive(Debug, thiserror::Error)]
enum SourceError {
    #[error(transparent)]
    Transport(#[from] OutboundError),
    #[error("it answered with HTTP status {status}")]
    Http { status: u16, retry_after: Option<Duration> },
    #[error(transparent)]
    Body(#[from] Unusable),
}

impl Endpoint {
    /// One with no key, and the usual limits.
    pub fn new(source: &'static Source, base_url: String, schedule: Schedule) -> Self {
        let max_reply_bytes = MAX_REPLY_BYTES;
        Self { source, base_url, api_key: None, schedule, timeout: None, max_reply_bytes }
    }

    /// Parses an API key, which must fit in a header.
    pub fn parse_key(text: &str) -> Result<Secret, &'static str> {
        let fits = text.len() <= 200 && text.bytes().all(|byte| byte.is_ascii_graphic());
        fits.then(|| Secret::new(text)).ok_or("must be at most 200 ASCII characters, with no space")
    }

    /// One request for `coins`, each a ticker and an id that needs no escaping in a URL. There may
    /// be up to [`Source::coins_per_request`]. A source of fiat rates takes none.
    pub fn query(&self, coins: &[(&'static str, String)], currency: &str) -> Query {
        let ids = Vec::from_iter(coins.iter().map(|(_, id)| id.as_str())).join(",");
        let url = match fill(self.source.path, &ids, currency) {
            path if path.is_empty() => self.base_url.clone(),
            path => self.base_url.trim_end_matches('/').to_owned() + &path,
        };
        let request = format!("{url} {}", self.api_key.as_ref().map_or("", Secret::expose));
        Query {
            id: const_hex::encode(Sha256::digest(request)),
            endpoint: self.clone(),
            coins: coins.to_vec(),
            plausible: None,
            url,
            currency: currency.to_owned(),
        }
    }
}

fn fill(template: &str, id: &str, currency: &str) -> String {
    template
        .replace("{id}", id)
        .replace("{FIAT}", currency)
        .replace("{fiat}", &currency.to_lowercase())
}

impl Query {
    /// Sends the request once, and puts what it gives into `readings`. A coin that it gives no
    /// price for keeps its earlier one.
    pub(crate) async fn ask<N: Number>(
        &self,
        outbound: &Outbound,
        now: Timestamp,
        readings: &mut SourcePrices<N>,
    ) -> FetchResult {
        let body = self.fetch(outbound, now).await;
        let error = match body.and_then(|body| Ok(self.read(&body, now, readings)?)) {
            Ok(outcome) => return outcome,
            Err(error) => error,
        };
        self.warn(&Vec::from_iter(self.coins.iter().map(|(coin, _)| *coin)).join(","), &error);
        match error {
            SourceError::Transport(why) if !why.may_have_been_sent() => FetchResult::NotSent,
            SourceError::Http { retry_after, .. } => FetchResult::Failed { retry_after },
            _ => FetchResult::Failed { retry_after: None },
        }
    }

    async fn fetch(&self, outbound: &Outbound, now: Timestamp) -> Result<Vec<u8>, SourceError> {
        let Endpoint { source, api_key, timeout, max_reply_bytes, .. } = &self.endpoint;
        let (mut url, mut redirects) = (self.url.clone(), 0);
        loop {
            let mut request = outbound.get(&url).max_reply_bytes(*max_reply_bytes);
            if let Some(timeout) = timeout {
                request = request.timeout(*timeout);
            }
            if let (Some((header, prefix)), Some(key)) = (source.key_header, api_key) {
                request = request.header(header, &format!("{prefix}{}", key.expose()));
            }
            let reply = request.send().await?;
            if reply.is_success() {
                return Ok(reply.body);
            }
            let target = reply.redirect().filter(|_| source.redirects && redirects < MAX_REDIRECTS);
            let failure =
                SourceError::Http { status: reply.status, retry_after: reply.retry_after(now) };
            url = target.and_then(|target| on_same_origin(&url, target)).ok_or(failure)?;
            redirects += 1;
        }
    }

    fn read<N: Number>(
        &self,
        body: &[u8],
        now: Timestamp,
        readings: &mut SourcePrices<N>,
    ) -> Result<FetchResult, Unusable> {
        let body = Body::new(self.endpoint.source, body, now)?;
        if let Content::Rates(pointer) = self.endpoint.source.content {
            *readings = body.rates(pointer)?;
            return Ok(FetchResult::Priced);
        }
        let mut outcome = FetchResult::Failed { retry_after: None };
        for (coin, id) in &self.coins {
            match body.price(|pointer| fill(pointer, id, &self.currency), self.plausible.as_ref()) {
                Ok(price) => {
                    readings.insert(id.clone(), price);
                    outcome = FetchResult::Priced;
                }
                Err(cause) => self.warn(coin, &cause),
            }
        }
        Ok(outcome)
    }

    fn warn(&self, coin: &str, cause: &impl std::fmt::Display) {
        let source = self.endpoint.source.name;
        tracing::warn!(source, coin, %cause, "A price source returned no price");
    }
}

/// Where `target` leads from `url`, unless that is another scheme, host or port.
fn on_same_origin(url: &str, target: &str) -> Option<String> {
    let url = Url::parse(url).ok()?;
    url.join(target).ok().filter(|next| next.origin() == url.origin()).map(String::from)
}
