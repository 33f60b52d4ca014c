//! Orders and traders in the words and pictures that the pages show.

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use gangway_core::{Timestamp, urls};
use gangway_web::Error;
use gangway_web::console::grouped;
use serde::Deserialize;
use url::Url;

use crate::features::orders::book::{BookRow, Side, View};
use crate::features::reviews::reputation::Stars;
use crate::protocol::text::is_base64;
use crate::protocol::wire::{Raw, Time};

/// An order as a page shows it. It is read from the JSON that the API serves, so the two agree.
#[derive(Deserialize)]
pub(super) struct OrderRow {
    pub account: String,
    pub permlink: String,
    side: String,
    asset: String,
    pub asset_network: Option<String>,
    fiat_currency: String,
    amount_min: Option<f64>,
    amount_max: Option<f64>,
    price_model: Raw,
    pub location_region: Option<String>,
    pub payment_methods: Vec<String>,
    accepted_assets: Option<Vec<String>>,
    specific_barter_title: Option<String>,
    pub terms: Option<String>,
    pub updated_at: Time,
    pub feedback_count: u32,
    pub weighted_rating: Option<Stars>,
    pub trade_count: u32,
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

impl OrderRow {
    pub(super) fn all(rows: &[BookRow], now: Timestamp) -> Result<Vec<Self>, Error> {
        let mut json = Vec::new();
        BookRow::write_all(rows, &mut json, View::Book, now);
        serde_json::from_slice(&json).map_err(Error::internal)
    }

    pub(super) fn owner(&self) -> Person {
        Person::new(
            &self.account,
            self.display_name.as_deref(),
            self.profile_json_metadata.as_ref(),
        )
    }

    /// A barter reads from the side of its crypto, as the filter takes it.
    pub(super) fn verb(&self) -> &'static str {
        match Side::of_crypto(&self.side, &self.asset) {
            Side::Buy => "Buying",
            Side::Sell => "Selling",
        }
    }

    pub(super) fn title(&self) -> String {
        match &self.accepted_assets {
            Some(coins) => {
                let goods = self.specific_barter_title.as_deref().unwrap_or("goods or services");
                let joint = if self.side == "sell" { "with" } else { "for" };
                format!("{} {joint} {goods}", coins.join(", "))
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

const PICTURE_TYPES: [&str; 4] = ["png", "jpeg", "webp", "gif"];
const TINTS: u32 = 6;

/// A trader as a page shows them. Profile metadata is not trusted, so only safe parts are taken.
pub(super) struct Person {
    pub account: String,
    pub name: String,
    pub bio: Option<String>,
    /// A `data:` URL. In an `<img>`, an SVG can run no script and load nothing.
    pub avatar: Option<String>,
    pub website: Option<Url>,
}

#[derive(Default, Deserialize)]
struct Metadata {
    short_bio: Option<Raw>,
    website_url: Option<Raw>,
    avatar_svg: Option<Raw>,
    avatar_data_uri: Option<Raw>,
}

impl Person {
    pub(super) fn new(account: &str, name: Option<&str>, metadata: Option<&Raw>) -> Self {
        let metadata: Metadata = metadata.and_then(Raw::parse).unwrap_or_default();
        let text = |value: Option<Raw>| value?.parse::<String>();
        let drawing = text(metadata.avatar_svg)
            .map(|svg| format!("data:image/svg+xml;base64,{}", STANDARD.encode(svg)));
        let website = text(metadata.website_url).and_then(|url| urls::parse_http(&url).ok());
        Self {
            account: account.to_owned(),
            name: name.filter(|name| !name.is_empty()).unwrap_or(account).to_owned(),
            bio: text(metadata.short_bio),
            avatar: drawing.or(text(metadata.avatar_data_uri).filter(|url| is_picture(url))),
            website,
        }
    }

    /// The letter and the colour to show when there is no avatar.
    pub(super) fn monogram(&self) -> (char, u32) {
        let initial = self.account.chars().next().unwrap_or('?');
        (initial, self.account.bytes().map(u32::from).sum::<u32>() % TINTS)
    }
}

fn is_picture(url: &str) -> bool {
    let parts = url.strip_prefix("data:image/").and_then(|rest| rest.split_once(";base64,"));
    parts.is_some_and(|(kind, data)| PICTURE_TYPES.contains(&kind) && is_base64(data))
}
