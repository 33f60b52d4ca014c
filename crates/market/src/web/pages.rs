//! The public pages at `/market`: the order book and its traders. They work without scripts. The
//! script from `browser/` only reloads the content when the stream reports a change.

mod offer;
mod person;

use std::sync::Arc;

use askama::Template;
use gangway_core::Timestamp;
use gangway_web::axum::http::Uri;
use gangway_web::console::grouped;
use gangway_web::{
    Asset, Error, Gate, IntoResponse, Page, Path, Response, Route, State, StatusCode, asset,
};

use self::offer::Offer;
use self::person::Person;
use crate::features::orders::book::{Filter, Sort};
use crate::features::orders::search::{Filters, Sorting};
use crate::features::profiles::lookup;
use crate::features::reviews::received::{self, Feedback, Summary};
use crate::features::reviews::reputation::{self, Reputation};
use crate::features::{Lag, MarketState};
use crate::protocol::TICKERS;
use crate::protocol::paging::{self, Paging, TimeCursor};
use crate::protocol::query::Params;
use crate::protocol::text::is_account;
use crate::protocol::wire::Time;

static SCRIPT: Asset = asset!("assets/market.js");
static STYLESHEET: Asset = asset!("assets/market.css");
static ICON: Asset = asset!("templates/icon.svg");

const ITEMS_PER_PAGE: usize = 25;

pub(crate) fn routes() -> [Route<Arc<MarketState>>; 5] {
    [
        Route::get("/market", Gate::Open, book)
            .page()
            .public("Order book", "Offers to buy and sell crypto, from the Blurt chain."),
        Route::get("/market/traders/{account}", Gate::Open, trader).page(),
        Route::asset(&SCRIPT),
        Route::asset(&STYLESHEET),
        Route::asset(&ICON),
    ]
}

/// What every page shows.
struct Layout {
    now: Timestamp,
    lag: Lag,
}

impl Layout {
    fn of(market: &MarketState) -> Self {
        Self { now: market.clock.now(), lag: market.lag() }
    }

    fn ago(&self, time: &Time) -> String {
        match self.now.duration_since(time.0).as_mins() {
            ..1 => "just now".to_owned(),
            minutes @ 1..60 => format!("{minutes} min ago"),
            minutes @ 60..2_880 => format!("{} h ago", minutes / 60),
            _ => time.0.strftime("%-d %b %Y").to_string(),
        }
    }
}

#[derive(Template)]
#[template(path = "syncing.html")]
struct Syncing {
    layout: Layout,
}

/// The page to show in place of any other until the first catch-up has ended.
fn syncing(market: &MarketState) -> Response {
    let page = Page(Syncing { layout: Layout::of(market) });
    (StatusCode::SERVICE_UNAVAILABLE, [("retry-after", "5")], page).into_response()
}

#[derive(Template)]
#[template(path = "book.html")]
struct BookPage {
    layout: Layout,
    form: Filters,
    sort: Option<String>,
    /// The filters and the sort, as a query.
    query: String,
    is_first: bool,
    /// Why the filters cannot be used.
    fault: Option<String>,
    offers: Vec<Offer>,
    next_cursor: Option<String>,
}

async fn book(State(market): State<Arc<MarketState>>, uri: Uri) -> Result<Response, Error> {
    if !market.is_caught_up() {
        return Ok(syncing(&market));
    }
    let params = Params::of(&uri).tidied();
    let (mut form, sorting): (Filters, Sorting) = (params.read()?, params.read()?);
    if let Some(typed) = &mut form.fiat_currency {
        let codes = typed.split([',', ' ']).filter(|code| !code.is_empty());
        *typed = codes.collect::<Vec<_>>().join(",").to_ascii_uppercase();
    }
    let after = params.read::<Paging>()?.after()?;
    let sort = sorting.check(after.as_ref())?;
    let layout = Layout::of(&market);
    let (offers, next_cursor, fault) = match form.check() {
        Ok(filter) => {
            let cache = market.book_cache.read();
            let found = cache.book.page(&filter, sort, after.as_ref(), ITEMS_PER_PAGE, layout.now);
            (Offer::all(&found.items, layout.now)?, found.next_cursor(), None)
        }
        Err(fault) => (Vec::new(), None, Some(fault.text().replace('_', " "))),
    };
    let status = if fault.is_some() { StatusCode::BAD_REQUEST } else { StatusCode::OK };
    let parts = [serde_urlencoded::to_string(&form), serde_urlencoded::to_string(&sorting)];
    let parts: Vec<_> = parts.into_iter().flatten().filter(|part| !part.is_empty()).collect();
    let (query, sort, is_first) = (parts.join("&"), sorting.sort, after.is_none());
    let page = BookPage { layout, form, sort, query, is_first, fault, offers, next_cursor };
    Ok((status, Page(page)).into_response())
}

#[derive(Template)]
#[template(path = "trader.html")]
struct TraderPage {
    layout: Layout,
    person: Person,
    reputation: Reputation,
    summary: Summary,
    offers: Vec<Offer>,
    reviews: paging::Page<Feedback, TimeCursor>,
}

async fn trader(
    State(market): State<Arc<MarketState>>,
    Path(account): Path<String>,
    uri: Uri,
) -> Result<Response, Error> {
    if !is_account(&account) {
        return Err(Error::not_found().message("No account can have that name."));
    }
    if !market.is_caught_up() {
        return Ok(syncing(&market));
    }
    let after = Params::of(&uri).read::<Paging>()?.after()?.unwrap_or_default();
    let (layout, tx) = (Layout::of(&market), &mut market.read().await?);
    let profile = lookup::published(tx, &account).await?;
    let (name, metadata) =
        profile.map(|it| (it.display_name, it.json_metadata)).unwrap_or_default();
    let offers = {
        let own = Filter { account: Some(account.clone()), ..Filter::default() };
        let cache = market.book_cache.read();
        Offer::all(&cache.book.page(&own, Sort::Recent, None, 100, layout.now).items, layout.now)?
    };
    let page = TraderPage {
        reputation: reputation::of(tx, &account).await?,
        summary: received::summary(tx, &account).await?,
        reviews: received::of_account(tx, &account, after, ITEMS_PER_PAGE).await?,
        person: Person::new(&account, name.as_deref(), metadata.as_ref()),
        offers,
        layout,
    };
    Ok(Page(page).into_response())
}

/// Formats a count, such as `1 review` or `1,200 reviews`.
fn count(number: impl std::borrow::Borrow<u32>, noun: &str) -> String {
    let number = *number.borrow();
    format!("{} {noun}{}", grouped(number), if number == 1 { "" } else { "s" })
}
