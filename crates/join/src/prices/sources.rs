//! Asks CoinGecko and CoinPaprika. Numbers are taken as text, so that none becomes a float.

use std::collections::{BTreeMap, HashMap};
use std::time::Duration;

use gangway_core::config::Secret;
use gangway_core::outbound::{Outbound, OutboundError};
use gangway_graphene::Digest;
use jiff::Timestamp;
use serde::Deserialize;
use serde_json::value::RawValue;

use super::Coin;
use super::judgement::SourcePrice;
use super::rate::Decimal;
use super::refresher::{FetchResult, Schedule};

const MAX_REPLY_BYTES: usize = 64 * 1024;

#[gangway_core::word_enum("lowercase")]
#[strum(ascii_case_insensitive, parse_err_ty = String, parse_err_fn = unknown_api)]
pub(super) enum PriceApi {
    CoinGecko,
    CoinPaprika,
}

impl PriceApi {
    /// The calls that its free plan allows in a month.
    pub(super) fn free_monthly_calls(self) -> u64 {
        match self {
            Self::CoinGecko => 10_000,
            Self::CoinPaprika => 20_000,
        }
    }

    /// Groups `coins` by request. CoinGecko prices them all in one, and CoinPaprika one in each.
    pub(super) fn batches<T>(self, coins: &[T]) -> std::slice::Chunks<'_, T> {
        coins.chunks(match self {
            Self::CoinGecko => Coin::ALL.len(),
            Self::CoinPaprika => 1,
        })
    }
}

fn unknown_api(_: &str) -> String {
    "must be coingecko or coinpaprika".to_owned()
}

/// Where a source is, and how often it is asked.
pub(super) struct PriceSource {
    pub provider: PriceApi,
    pub base_url: String,
    pub api_key: Option<Secret>,
    pub schedule: Schedule,
}

/// One request that is repeated to a source. Each has its own schedule, so a coin that fails
/// changes the pace of no other.
#[derive(Clone, Debug)]
pub(super) struct Query {
    /// Changes with any setting that changes the request, and reveals none of them.
    pub id: String,
    pub provider: PriceApi,
    /// The coins that it asks for, and the source's id for each. No id needs escaping in a URL.
    pub coins: Vec<(Coin, String)>,
    pub schedule: Schedule,
    url: String,
    api_key: Option<Secret>,
    currency: String,
}

/// By the source's id for the coin.
pub(super) type SourcePrices = BTreeMap<String, SourcePrice>;

/// Why a source gave no price. No message includes the source's response.
#[derive(Clone, Debug, thiserror::Error)]
enum SourceError {
    #[error(transparent)]
    Transport(#[from] OutboundError),
    #[error("it answered with HTTP status {status}")]
    Http { status: u16, retry_after: Option<Duration> },
    #[error("its response does not have the documented format")]
    Malformed,
    #[error("it has no price for that coin id in that currency")]
    Unlisted,
    #[error("it does not say how old its price is")]
    Undated,
}

type Members = HashMap<String, Box<RawValue>>;

impl PriceSource {
    /// The query for one of the provider's [batches](PriceApi::batches).
    pub(super) fn query(&self, coins: &[(Coin, String)], currency: &str) -> Query {
        let Self { provider, base_url, api_key, schedule } = self;
        let ids = Vec::from_iter(coins.iter().map(|(_, id)| id.as_str())).join(",");
        // The providers' documents give their addresses with these paths.
        let base_url = base_url.trim_end_matches("/api/v3").trim_end_matches("/v1");
        let url = match provider {
            PriceApi::CoinGecko => format!(
                "{base_url}/api/v3/simple/price?ids={ids}&vs_currencies={}\
                 &include_last_updated_at=true&precision=full",
                currency.to_lowercase()
            ),
            PriceApi::CoinPaprika => format!("{base_url}/v1/tickers/{ids}?quotes={currency}"),
        };
        let request = format!("{url} {}", api_key.as_ref().map_or("", Secret::expose));
        Query {
            id: const_hex::encode(Digest::of(request).0),
            provider: *provider,
            coins: coins.to_vec(),
            schedule: *schedule,
            url,
            api_key: api_key.clone(),
            currency: currency.to_owned(),
        }
    }
}

impl Query {
    /// Sends the request once, and logs each coin that it gives no price for.
    pub(super) async fn ask(
        &self,
        outbound: &Outbound,
        now: Timestamp,
    ) -> (SourcePrices, FetchResult) {
        let body = self.fetch(outbound, now).await;
        let mut readings = SourcePrices::new();
        for (coin, id) in &self.coins {
            let answer = body.as_ref().map_err(Clone::clone).and_then(|body| match self.provider {
                PriceApi::CoinGecko => read_coingecko(body, id, &self.currency),
                PriceApi::CoinPaprika => read_coinpaprika(body, &self.currency, now),
            });
            match answer {
                // A date in the future would keep a price fresh for as long as the source is down.
                Ok(it) => {
                    _ = readings.insert(id.clone(), SourcePrice { as_of: it.as_of.min(now), ..it })
                }
                Err(cause) => {
                    let source = self.provider.as_str();
                    tracing::warn!(source, %coin, %cause, "A price source returned no price");
                }
            }
        }
        let outcome = match body {
            Ok(_) if !readings.is_empty() => FetchResult::Priced,
            Err(SourceError::Transport(why)) if !why.may_have_been_sent() => FetchResult::NotSent,
            Err(SourceError::Http { retry_after, .. }) => FetchResult::Failed { retry_after },
            _ => FetchResult::Failed { retry_after: None },
        };
        (readings, outcome)
    }

    async fn fetch(&self, outbound: &Outbound, now: Timestamp) -> Result<Vec<u8>, SourceError> {
        let mut request = outbound.get(&self.url).max_reply_bytes(MAX_REPLY_BYTES);
        if let Some(key) = &self.api_key {
            let is_paid = self.url.starts_with("https://pro-api.");
            let header = if is_paid { "x-cg-pro-api-key" } else { "x-cg-demo-api-key" };
            request = request.header(header, key.expose());
        }
        let reply = request.send().await?;
        if !reply.is_success() {
            return Err(SourceError::Http {
                status: reply.status,
                retry_after: reply.retry_after(now),
            });
        }
        Ok(reply.body)
    }
}

fn read_coingecko(body: &[u8], id: &str, currency: &str) -> Result<SourcePrice, SourceError> {
    let reply: HashMap<String, Members> =
        serde_json::from_slice(body).map_err(|_| SourceError::Malformed)?;
    let coin = reply.get(id).ok_or(SourceError::Unlisted)?;
    let price = price(coin, &currency.to_lowercase())?;
    // It goes on serving the last price of a coin that no longer trades.
    let seconds = coin.get("last_updated_at").and_then(|it| it.get().parse().ok());
    let as_of = seconds.and_then(|it| Timestamp::from_second(it).ok());
    Ok(SourcePrice { price, as_of: as_of.ok_or(SourceError::Undated)? })
}

fn read_coinpaprika(
    body: &[u8],
    currency: &str,
    now: Timestamp,
) -> Result<SourcePrice, SourceError> {
    #[derive(Deserialize)]
    struct Ticker {
        quotes: HashMap<String, Members>,
        last_updated: Option<Timestamp>,
    }

    let Ticker { quotes, last_updated } =
        serde_json::from_slice(body).map_err(|_| SourceError::Malformed)?;
    let quote = quotes.get(currency).ok_or(SourceError::Unlisted)?;
    Ok(SourcePrice { price: price(quote, "price")?, as_of: last_updated.unwrap_or(now) })
}

fn price(members: &Members, name: &str) -> Result<Decimal, SourceError> {
    let text = members.get(name).map(|it| it.get()).filter(|&text| text != "null");
    Decimal::from_json(text.ok_or(SourceError::Unlisted)?).ok_or(SourceError::Malformed)
}
