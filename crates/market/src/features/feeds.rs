//! The newest orders as RSS, Atom and JSON feeds.
//!
//! As in Morphit, a feed keeps an order after it expires. So feeds have an index of their own,
//! and do not use the book in memory.

mod index;
mod selection;

use std::sync::Arc;

use askama::Template;
use gangway_web::axum::http::header::{CONTENT_TYPE, HOST};
use gangway_web::axum::http::{HeaderMap, Uri};
use gangway_web::{Error, Fatal, IntoResponse, Json, Path, Response, State, StatusCode};
use serde_json::json;

pub(super) use self::index::FeedIndex;
use self::selection::{FeedOrder, FeedQuery, Filters, Scope};
use super::{Feature, MarketState, Wiring};
use crate::protocol::TICKERS;
use crate::protocol::http::{self, cache_control};
use crate::protocol::query::Params;
use crate::protocol::text::is_account;
use crate::protocol::wire::Time;

pub(super) const FEATURE: Feature = Feature { tables: &[], ops: &[], hooks: None, serve };

fn serve(wiring: &mut Wiring<'_>) -> Result<(), Fatal> {
    wiring.routes(Format::ALL.map(|format| {
        let handler = move |State(market): State<Arc<MarketState>>,
                            headers: HeaderMap,
                            uri: Uri| async move {
            respond(&market, Scope::All, format, &headers, Params::of(&uri).reversed().read()?)
                .await
        };
        http::report(&format!("/rss/orderbook.{}", format.extension()), handler)
            .query::<FeedQuery>()
            .media_type(format.media_type())
            .summary("The newest orders, as a feed")
    }));
    wiring.routes([
        http::report("/rss/orderbook/by-asset/{file}", by_asset)
            .query::<FeedQuery>()
            .media_type(Format::Rss.media_type())
            .summary("The newest orders in one asset, such as btc.xml, btc.atom or btc.json"),
        http::report("/rss/orderbook/by-account/{file}", by_account)
            .media_type(Format::Rss.media_type())
            .summary("An account's newest orders, such as ann.xml, ann.atom or ann.json"),
    ]);
    Ok(())
}

#[derive(Clone, Copy)]
enum Format {
    Rss,
    Atom,
    Json,
}

impl Format {
    const ALL: [Self; 3] = [Self::Rss, Self::Atom, Self::Json];

    /// Splits a file name into its stem and its format.
    fn split(file: &str) -> Option<(&str, Self)> {
        let (stem, extension) = file.rsplit_once('.')?;
        Some((stem, Self::ALL.into_iter().find(|format| format.extension() == extension)?))
    }

    fn extension(self) -> &'static str {
        match self {
            Self::Rss => "xml",
            Self::Atom => "atom",
            Self::Json => "json",
        }
    }

    fn media_type(self) -> &'static str {
        match self {
            Self::Rss => "application/rss+xml",
            Self::Atom => "application/atom+xml",
            Self::Json => "application/feed+json",
        }
    }
}

async fn by_asset(
    State(market): State<Arc<MarketState>>,
    Path(file): Path<String>,
    headers: HeaderMap,
    uri: Uri,
) -> Result<Response, Error> {
    let ticker = |stem| TICKERS.into_iter().find(|ticker| ticker.to_lowercase() == stem);
    match Format::split(&file).and_then(|(stem, format)| Some((ticker(stem)?, format))) {
        Some((asset, format)) => {
            let query = Params::of(&uri).reversed().read()?;
            respond(&market, Scope::Asset(asset), format, &headers, query).await
        }
        None => Ok(bad_file("invalid_asset", "a ticker in lower case")),
    }
}

async fn by_account(
    State(market): State<Arc<MarketState>>,
    Path(file): Path<String>,
    headers: HeaderMap,
) -> Result<Response, Error> {
    let file = file.strip_prefix('@').unwrap_or(&file).to_lowercase();
    match Format::split(&file).filter(|(stem, _)| is_account(stem)) {
        Some((account, format)) => {
            respond(&market, Scope::Account(account), format, &headers, FeedQuery::default()).await
        }
        None => Ok(bad_file("invalid_account", "an account name")),
    }
}

/// These two errors have codes that no other route uses.
fn bad_file(code: &str, stem: &str) -> Response {
    let message = format!("The path must end in {stem}, and then .xml, .atom or .json.");
    let body = json!({ "status": "error", "code": code, "message": message });
    (StatusCode::BAD_REQUEST, Json(body)).into_response()
}

async fn respond(
    market: &MarketState,
    scope: Scope<'_>,
    format: Format,
    headers: &HeaderMap,
    query: FeedQuery,
) -> Result<Response, Error> {
    let filters = Filters::read(&query);
    let orders = {
        // The lock comes first, so that the index never meets an older snapshot than its own.
        let mut index = market.feed_index.lock().await;
        let tx = &mut market.read().await?;
        index.update(tx).await?;
        selection::newest(tx, &index, scope, &filters).await?
    };

    let host = headers.get(HOST).and_then(|host| host.to_str().ok()).unwrap_or("localhost");
    let api = market.settings.site_url.clone().unwrap_or_else(|| format!("http://{host}"));
    let site = api.replacen("//indexer.", "//", 1);
    let (title, path, page) = match scope {
        Scope::All => ("New orderbook entries".to_owned(), String::new(), "orderbook".to_owned()),
        Scope::Asset(asset) => (
            format!("New {asset} orderbook entries"),
            format!("/by-asset/{}", asset.to_lowercase()),
            format!("orderbook?asset={asset}"),
        ),
        Scope::Account(name) => {
            (format!("Orders by @{name}"), format!("/by-account/@{name}"), format!("@{name}"))
        }
    };
    let feed = Feed {
        title: query.title().unwrap_or_else(|| format!("Morphit — {title}")),
        url: format!("{api}/rss/orderbook{path}.{}{}", format.extension(), filters.query_string()),
        page: format!("{site}/{page}"),
        updated: Time(orders.first().map_or_else(|| market.clock.now(), |order| order.updated_at)),
        items: orders.iter().map(|order| Item::of(order, &site)).collect(),
    };
    let content_type = format!("{}; charset=utf-8", format.media_type());
    let body = feed.render(format).map_err(Error::internal)?;
    Ok((cache_control("public, max-age=60"), [(CONTENT_TYPE, content_type)], body).into_response())
}

const DESCRIPTION: &str = "The newest offers on Morphit, a peer-to-peer marketplace.";

struct Feed {
    title: String,
    url: String,
    page: String,
    updated: Time,
    items: Vec<Item>,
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
}

#[derive(Template)]
#[template(path = "feeds/rss.xml", whitespace = "preserve")]
struct Rss<'a> {
    feed: &'a Feed,
}

#[derive(Template)]
#[template(path = "feeds/atom.xml", whitespace = "preserve")]
struct Atom<'a> {
    feed: &'a Feed,
}

fn rss_date(Time(time): &Time) -> String {
    time.strftime("%a, %d %b %Y %H:%M:%S GMT").to_string()
}

impl Feed {
    fn render(&self, format: Format) -> askama::Result<String> {
        // An order may hold these two characters, and one of them would make the whole XML invalid.
        let well_formed = |xml: String| xml.replace(['\u{fffe}', '\u{ffff}'], "\u{fffd}");
        match format {
            Format::Rss => Rss { feed: self }.render().map(well_formed),
            Format::Atom => Atom { feed: self }.render().map(well_formed),
            Format::Json => Ok(self.json()),
        }
    }

    fn json(&self) -> String {
        let items = self.items.iter().map(|item| {
            json!({
                "id": item.id, "url": item.link, "title": item.title, "content_text": item.summary,
                "date_published": item.published, "date_modified": item.updated,
            })
        });
        let feed = json!({
            "version": "https://jsonfeed.org/version/1.1",
            "title": self.title,
            "home_page_url": self.page,
            "feed_url": self.url,
            "description": DESCRIPTION,
            "language": "en",
            "items": Vec::from_iter(items),
        });
        feed.to_string()
    }
}
