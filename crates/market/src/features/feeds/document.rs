//! Writes a feed in each of its three formats.

use std::sync::Arc;

use askama::Template;
use serde_json::json;

use super::selection::FeedOrder;
use crate::protocol::json::object;
use crate::protocol::wire::Time;

const DESCRIPTION: &str = "The newest offers on Morphit, a peer-to-peer marketplace.";

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) enum Format {
    Rss,
    Atom,
    Json,
}

impl Format {
    pub(super) const ALL: [Self; 3] = [Self::Rss, Self::Atom, Self::Json];

    /// Splits a file name into its stem and its format.
    pub(super) fn split(file: &str) -> Option<(&str, Self)> {
        let (stem, extension) = file.rsplit_once('.')?;
        Some((stem, Self::ALL.into_iter().find(|format| format.extension() == extension)?))
    }

    pub(super) fn extension(self) -> &'static str {
        match self {
            Self::Rss => "xml",
            Self::Atom => "atom",
            Self::Json => "json",
        }
    }

    pub(super) fn media_type(self) -> &'static str {
        match self {
            Self::Rss => "application/rss+xml",
            Self::Atom => "application/atom+xml",
            Self::Json => "application/feed+json",
        }
    }
}

pub(super) struct Feed {
    pub title: String,
    pub url: String,
    pub page: String,
    pub updated: Time,
    /// Each is an [`entry`] in the feed's format.
    pub entries: Vec<Arc<str>>,
}

impl Feed {
    pub(super) fn render(&self, format: Format) -> askama::Result<String> {
        match format {
            Format::Rss => Rss { feed: self }.render(),
            Format::Atom => Atom { feed: self }.render(),
            Format::Json => Ok(self.json()),
        }
    }

    fn json(&self) -> String {
        let texts = [
            ("version", "https://jsonfeed.org/version/1.1"),
            ("title", &self.title),
            ("home_page_url", &self.page),
            ("feed_url", &self.url),
            ("description", DESCRIPTION),
            ("language", "en"),
        ];
        let texts = texts.into_iter().map(|(key, text)| (key, json!(text).to_string()));
        object(texts.chain([("items", format!("[{}]", self.entries.join(",")))]))
    }
}

/// An order as a feed shows it, with its link on `site`.
pub(super) fn entry(order: &FeedOrder, site: &str, format: Format) -> askama::Result<String> {
    Item::of(order, site).render(format)
}

struct Item {
    id: String,
    link: String,
    title: String,
    summary: String,
    published: Time,
    updated: Time,
}

impl Item {
    fn of(order: &FeedOrder, site: &str) -> Self {
        let FeedOrder { account, permlink, asset, fiat_currency: fiat, .. } = order;
        let (verb, doing) =
            if order.side == "buy" { ("Buy", "Buying") } else { ("Sell", "Selling") };
        let plain = |amount: Option<f64>| amount.map_or("?".to_owned(), |it| it.to_string());
        let amount = match (order.amount_min, order.amount_max) {
            (None, None) => "any amount".to_owned(),
            (min, max) => format!("{} – {} {fiat}", plain(min), plain(max)),
        };
        let mut title = format!("{verb} {asset} for {fiat}");
        let mut summary = format!(
            "{doing} {asset} for {fiat}\nAmount: {amount}\nPayment: {}\nFee paid in: {}\n\
             Posted by @{account}",
            order.payment_methods.join(", "),
            order.fee_method,
        );
        if let Some(region) = order.location_region.as_deref().filter(|it| !it.is_empty()) {
            title.extend([" · ", region]);
            summary.extend(["\nRegion: ", region]);
        }
        Self {
            id: format!("morphit:order:{account}:{permlink}"),
            link: format!("{site}/orderbook#@{account}/{permlink}"),
            title,
            summary,
            published: Time(order.created_at),
            updated: Time(order.updated_at),
        }
    }

    fn render(&self, format: Format) -> askama::Result<String> {
        match format {
            Format::Rss => RssItem { item: self }.render().map(|xml| well_formed(&xml)),
            Format::Atom => AtomEntry { item: self }.render().map(|xml| well_formed(&xml)),
            Format::Json => Ok(json!({
                "id": self.id, "url": self.link, "title": self.title, "content_text": self.summary,
                "date_published": self.published, "date_modified": self.updated,
            })
            .to_string()),
        }
    }
}

#[derive(Template)]
#[template(path = "feeds/rss.xml", whitespace = "preserve")]
struct Rss<'a> {
    feed: &'a Feed,
}

#[derive(Template)]
#[template(path = "feeds/rss_item.xml", whitespace = "preserve")]
struct RssItem<'a> {
    item: &'a Item,
}

#[derive(Template)]
#[template(path = "feeds/atom.xml", whitespace = "preserve")]
struct Atom<'a> {
    feed: &'a Feed,
}

#[derive(Template)]
#[template(path = "feeds/atom_entry.xml", whitespace = "preserve")]
struct AtomEntry<'a> {
    item: &'a Item,
}

fn rss_date(Time(time): &Time) -> String {
    time.strftime("%a, %d %b %Y %H:%M:%S GMT").to_string()
}

/// Users' text may hold these two characters, and one of them would make the whole XML invalid.
fn well_formed(text: &str) -> String {
    text.replace(['\u{fffe}', '\u{ffff}'], "\u{fffd}")
}
