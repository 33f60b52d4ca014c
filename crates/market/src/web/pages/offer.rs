//! An order in words. It is read from the same JSON that the API serves, so the two cannot differ.

use gangway_core::Timestamp;
use gangway_web::Error;
use gangway_web::console::grouped;
use serde::Deserialize;

use super::person::Person;
use crate::features::orders::book::{BookEntry, Side, View};
use crate::features::reviews::rating::Stars;
use crate::protocol::wire::{Raw, Time};

#[derive(Deserialize)]
pub(super) struct Offer {
    pub(super) account: String,
    pub(super) permlink: String,
    side: Side,
    asset: String,
    pub(super) asset_network: Option<String>,
    fiat_currency: String,
    amount_min: Option<f64>,
    amount_max: Option<f64>,
    price_model: Raw,
    pub(super) location_region: Option<String>,
    pub(super) payment_methods: Vec<String>,
    accepted_assets: Option<Vec<String>>,
    specific_barter_title: Option<String>,
    pub(super) terms: Option<String>,
    pub(super) updated_at: Time,
    pub(super) feedback_count: u32,
    pub(super) weighted_rating: Option<Stars>,
    pub(super) trade_count: u32,
    display_name: Option<String>,
    profile_json_metadata: Option<Raw>,
}

/// The two kinds that Morphit defines. An order may hold any other object.
#[derive(Deserialize)]
struct PriceModel {
    kind: String,
    percent: Option<f64>,
    price: Option<f64>,
}

impl Offer {
    pub(super) fn all(entries: &[&BookEntry], now: Timestamp) -> Result<Vec<Self>, Error> {
        let mut json = Vec::new();
        BookEntry::write_all(entries, &mut json, View::Book, now);
        serde_json::from_slice(&json).map_err(Error::internal)
    }

    pub(super) fn owner(&self) -> Person {
        Person::new(
            &self.account,
            self.display_name.as_deref(),
            self.profile_json_metadata.as_ref(),
        )
    }

    pub(super) fn verb(&self) -> &'static str {
        match self.side {
            Side::Buy => "Buying",
            Side::Sell => "Selling",
        }
    }

    pub(super) fn title(&self) -> String {
        match &self.accepted_assets {
            Some(coins) => {
                let goods = self.specific_barter_title.as_deref().unwrap_or("Goods or services");
                format!("{goods} for {}", coins.join(", "))
            }
            None => format!("{} for {}", self.asset, self.fiat_currency),
        }
    }

    pub(super) fn price(&self) -> String {
        let Some(PriceModel { kind, percent, price }) = self.price_model.parse() else {
            return "Price on request".to_owned();
        };
        match (kind.as_str(), percent, price) {
            ("spread", Some(0.0), _) => "Market price".to_owned(),
            ("spread", Some(percent), _) => {
                let sign = if percent < 0.0 { '−' } else { '+' };
                format!("Market {sign}{}%", decimal(percent.abs()))
            }
            ("fixed", _, Some(price)) => format!("{} {}", decimal(price), self.fiat_currency),
            _ => "Price on request".to_owned(),
        }
    }

    pub(super) fn limits(&self) -> String {
        let fiat = &self.fiat_currency;
        match (self.amount_min.map(decimal), self.amount_max.map(decimal)) {
            (Some(min), Some(max)) => format!("{min} – {max} {fiat}"),
            (Some(min), None) => format!("From {min} {fiat}"),
            (None, Some(max)) => format!("Up to {max} {fiat}"),
            (None, None) => "Any amount".to_owned(),
        }
    }
}

/// Rounds to eight decimals, because a valid price such as `1e-300` would print 300 digits.
fn decimal(number: f64) -> String {
    grouped((number.abs() * 1e8).round() / 1e8)
}
