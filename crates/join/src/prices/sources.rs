//! Asks CoinGecko and CoinPaprika. Numbers are taken as text, so that none becomes a float.

use std::collections::{BTreeMap, HashMap};
use std::str::FromStr;

use futures_util::future::join_all;
use gangway_core::Clock;
use gangway_core::config::Secret;
use gangway_core::outbound::{Outbound, OutboundError, Request};
use jiff::Timestamp;
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::value::RawValue;

use super::Coin;
use super::decimal::Decimal;
use super::judgement::Reading;

const MAX_REPLY_BYTES: usize = 64 * 1024;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Provider {
    CoinGecko,
    CoinPaprika,
}

impl Provider {
    pub(super) fn name(self) -> &'static str {
        match self {
            Self::CoinGecko => "coingecko",
            Self::CoinPaprika => "coinpaprika",
        }
    }
}

impl FromStr for Provider {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let mut all = [Self::CoinGecko, Self::CoinPaprika].into_iter();
        all.find(|it| it.name().eq_ignore_ascii_case(text))
            .ok_or("must be coingecko or coinpaprika")
    }
}

#[derive(Clone, Debug)]
pub(super) struct Source {
    pub provider: Provider,
    pub base_url: String,
    pub api_key: Option<Secret>,
    /// The coins to ask for, and what it calls them. No id needs escaping in a URL.
    pub ids: BTreeMap<Coin, String>,
}

/// Why a source gave no price. None of these quotes it.
#[derive(Clone, Debug, thiserror::Error)]
pub(super) enum SourceError {
    #[error(transparent)]
    Transport(#[from] OutboundError),
    #[error("it answered with HTTP status {0}")]
    Http(u16),
    #[error("its reply is not in the documented shape")]
    Malformed,
    #[error("it has no price for that coin id in that currency")]
    Unlisted,
    #[error("it does not say how old its price is")]
    Undated,
}

type Answer = Result<Reading, SourceError>;
type Members = HashMap<String, Box<RawValue>>;

impl Source {
    pub(super) async fn ask(
        &self,
        currency: &str,
        outbound: &Outbound,
        clock: &Clock,
    ) -> Vec<(Coin, Answer)> {
        let now = clock.now();
        let answers = match self.provider {
            Provider::CoinGecko => self.ask_coingecko(&currency.to_lowercase(), outbound).await,
            Provider::CoinPaprika => {
                let each =
                    self.ids.values().map(|id| self.ask_coinpaprika(id, currency, outbound, now));
                join_all(each).await
            }
        };
        // A date in the future would keep a price fresh for as long as the source is down.
        let bounded = |it: Reading| Reading { as_of: it.as_of.min(now), ..it };
        self.ids.keys().copied().zip(answers.into_iter().map(|it| it.map(bounded))).collect()
    }

    async fn ask_coingecko(&self, currency: &str, outbound: &Outbound) -> Vec<Answer> {
        let ids: Vec<_> = self.ids.values().map(String::as_str).collect();
        let mut request = outbound.get(&format!(
            "{}/api/v3/simple/price?ids={}&vs_currencies={currency}\
             &include_last_updated_at=true&precision=full",
            self.base_url,
            ids.join(",")
        ));
        if let Some(key) = &self.api_key {
            let is_paid = self.base_url.starts_with("https://pro-api.");
            let header = if is_paid { "x-cg-pro-api-key" } else { "x-cg-demo-api-key" };
            request = request.header(header, key.expose());
        }
        let reply = fetch::<HashMap<String, Members>>(request).await;
        let read = |id: &str| {
            let coin =
                reply.as_ref().map_err(Clone::clone)?.get(id).ok_or(SourceError::Unlisted)?;
            let price = price(coin, currency)?;
            // It goes on serving the last price of a coin that no longer trades.
            let seconds = coin.get("last_updated_at").and_then(|it| it.get().parse().ok());
            let as_of = seconds.and_then(|it| Timestamp::from_second(it).ok());
            Ok(Reading { price, as_of: as_of.ok_or(SourceError::Undated)? })
        };
        ids.into_iter().map(read).collect()
    }

    async fn ask_coinpaprika(
        &self,
        id: &str,
        currency: &str,
        outbound: &Outbound,
        now: Timestamp,
    ) -> Answer {
        #[derive(Deserialize)]
        struct Ticker {
            quotes: HashMap<String, Members>,
            last_updated: Option<Timestamp>,
        }

        let url = format!("{}/v1/tickers/{id}?quotes={currency}", self.base_url);
        let Ticker { quotes, last_updated } = fetch(outbound.get(&url)).await?;
        let quote = quotes.get(currency).ok_or(SourceError::Unlisted)?;
        Ok(Reading { price: price(quote, "price")?, as_of: last_updated.unwrap_or(now) })
    }
}

async fn fetch<T: DeserializeOwned>(request: Request) -> Result<T, SourceError> {
    let reply = request.max_reply_bytes(MAX_REPLY_BYTES).send().await?;
    if !reply.is_success() {
        return Err(SourceError::Http(reply.status));
    }
    serde_json::from_slice(&reply.body).map_err(|_| SourceError::Malformed)
}

fn price(members: &Members, name: &str) -> Result<Decimal, SourceError> {
    let text = members.get(name).map(|it| it.get()).filter(|&text| text != "null");
    Decimal::from_json(text.ok_or(SourceError::Unlisted)?).ok_or(SourceError::Malformed)
}
