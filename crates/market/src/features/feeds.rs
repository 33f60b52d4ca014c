//! The newest orders as RSS, Atom and JSON feeds.
//!
//! As in Morphit, a feed keeps an order after it expires. So feeds have an index of their own,
//! and do not use the book in memory.

mod document;
mod entries;
mod index;
mod selection;

use std::sync::Arc;

use gangway_web::axum::http::header::{CONTENT_TYPE, HOST};
use gangway_web::axum::http::{HeaderMap, Uri};
use gangway_web::{Error, Fatal, IntoResponse, Json, Path, Response, State, StatusCode};
use serde_json::json;
use tokio::sync::Mutex;

use self::document::{Feed, Format};
use self::entries::Entries;
use self::index::FeedIndex;
use self::selection::{FeedQuery, Filters, Scope};
use super::{Feature, MarketState, Wiring};
use crate::protocol::TICKERS;
use crate::protocol::http::{self, cache_control};
use crate::protocol::query::Params;
use crate::protocol::text::is_account;
use crate::protocol::wire::Time;

pub(super) const FEATURE: Feature = Feature { tables: &[], ops: &[], hooks: None, serve };

struct Feeds {
    market: Arc<MarketState>,
    kept: Mutex<(FeedIndex, Entries)>,
}

fn serve(wiring: &mut Wiring<'_>) -> Result<(), Fatal> {
    let feeds = Arc::new(Feeds { market: wiring.market.clone(), kept: Mutex::default() });
    let of_all = Format::ALL.map(|format| {
        let handler = move |State(feeds): State<Arc<Feeds>>, headers: HeaderMap, uri: Uri| async move {
            let query = Params::of(&uri).reversed().read()?;
            respond(&feeds, Scope::All, format, &headers, query).await
        };
        http::report(&format!("/rss/orderbook.{}", format.extension()), handler)
            .query::<FeedQuery>()
            .media_type(format.media_type())
            .summary("The newest orders, as a feed")
    });
    wiring.add(feeds.clone(), of_all);
    let of_some = [
        http::report("/rss/orderbook/by-asset/{file}", by_asset)
            .query::<FeedQuery>()
            .media_type(Format::Rss.media_type())
            .summary("The newest orders in one asset, such as btc.xml, btc.atom or btc.json"),
        http::report("/rss/orderbook/by-account/{file}", by_account)
            .media_type(Format::Rss.media_type())
            .summary("An account's newest orders, such as ann.xml, ann.atom or ann.json"),
    ];
    wiring.add(feeds, of_some);
    Ok(())
}

async fn by_asset(
    State(feeds): State<Arc<Feeds>>,
    Path(file): Path<String>,
    headers: HeaderMap,
    uri: Uri,
) -> Result<Response, Error> {
    let ticker = |stem| TICKERS.into_iter().find(|ticker| ticker.to_lowercase() == stem);
    match Format::split(&file).and_then(|(stem, format)| Some((ticker(stem)?, format))) {
        Some((asset, format)) => {
            let query = Params::of(&uri).reversed().read()?;
            respond(&feeds, Scope::Asset(asset), format, &headers, query).await
        }
        None => Ok(bad_file("invalid_asset", "a ticker in lower case")),
    }
}

async fn by_account(
    State(feeds): State<Arc<Feeds>>,
    Path(file): Path<String>,
    headers: HeaderMap,
) -> Result<Response, Error> {
    let file = file.strip_prefix('@').unwrap_or(&file).to_lowercase();
    match Format::split(&file).filter(|(stem, _)| is_account(stem)) {
        Some((account, format)) => {
            respond(&feeds, Scope::Account(account), format, &headers, FeedQuery::default()).await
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
    Feeds { market, kept }: &Feeds,
    scope: Scope<'_>,
    format: Format,
    headers: &HeaderMap,
    query: FeedQuery,
) -> Result<Response, Error> {
    let host = headers.get(HOST).and_then(|host| host.to_str().ok()).unwrap_or("localhost");
    let api = market.settings.site_url.clone().unwrap_or_else(|| format!("http://{host}"));
    let (site, filters) = (api.replacen("//indexer.", "//", 1), Filters::read(&query));
    let (updated, entries) = {
        // The lock comes first, so that the index never meets an older snapshot than its own.
        let (index, entries) = &mut *kept.lock().await;
        let tx = &mut market.read().await?;
        if index.update(tx).await? {
            *entries = Entries::default();
        }
        let orders = selection::newest(tx, index, scope, &filters).await?;
        let updated = orders.first().and_then(|id| index.updated_at(id));
        (updated, entries.of(tx, orders, &site, format).await?)
    };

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
        updated: Time(updated.unwrap_or_else(|| market.clock.now())),
        entries,
    };
    let content_type = format!("{}; charset=utf-8", format.media_type());
    let body = feed.render(format).map_err(Error::internal)?;
    Ok((cache_control("public, max-age=60"), [(CONTENT_TYPE, content_type)], body).into_response())
}
