//! The public pages at `/market`: the order book and its traders. They work without scripts. The
//! script from `browser/` only reloads the content when the stream reports a change.

mod changes;
mod rows;

use std::sync::Arc;

use askama::Template;
use gangway_core::Timestamp;
use gangway_web::axum::http::Uri;
use gangway_web::console::grouped;
use gangway_web::{
    Asset, Error, Gate, IntoResponse, Page, Path, Response, Route, State, StatusCode, asset,
};
use serde::{Deserialize, Serialize};

use self::changes::Changes;
use self::rows::{OrderRow, Person};
use crate::features::orders::book::{self, Filter, Sort};
use crate::features::orders::search::{Filters, Sorting};
use crate::features::reviews::received::{self, Feedback, Summary};
use crate::features::reviews::reputation::{self, Reputation};
use crate::features::{Lag, MarketState, Wiring, accounts, profiles};
use crate::protocol::query::{self, Paging, Params, TimeCursor};
use crate::protocol::text::typed_account;
use crate::protocol::wire::Time;
use crate::protocol::{TICKERS, http};

static SCRIPT: Asset = asset!("assets/market.js");
static STYLESHEET: Asset = asset!("assets/market.css");
static ICON: Asset = asset!("templates/icon.svg");

const ITEMS_PER_PAGE: usize = 25;

pub(super) fn serve(wiring: &mut Wiring<'_>) {
    let pages = [
        Route::get("/market", Gate::Open, book)
            .page()
            .public("Order book", "Offers to buy and sell crypto, from the Blurt chain."),
        Route::get("/market/traders/{account}", Gate::Open, trader).page(),
        Route::asset(&SCRIPT),
        Route::asset(&STYLESHEET),
        Route::asset(&ICON),
    ];
    wiring.parts = std::mem::take(&mut wiring.parts).routes(wiring.market.clone(), pages);
    let changes = http::stream("/market/changes", changes::subscribe)
        .summary("Tells the pages at /market when they are out of date");
    wiring.view(Changes::new(wiring.market.clone()), [changes]);
}

/// What every page shows.
struct Layout {
    now: Timestamp,
    lag: Lag,
    is_live: bool,
}

impl Layout {
    fn of(market: &MarketState) -> Self {
        Self { now: market.clock.now(), lag: market.lag(), is_live: changes::is_live(market) }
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
    is_filtered: bool,
    /// Why the filters cannot be used.
    fault: Option<String>,
    offers: Vec<OrderRow>,
    pager: Pager,
    /// Makes a trader's page lead back to this one.
    way_back: String,
}

/// The addresses of the pages around one page of a list.
#[derive(Default)]
struct Pager {
    first: Option<String>,
    previous: Option<String>,
    next: Option<String>,
}

impl Pager {
    /// `previous` is `None` on the first page, and `Some(None)` on the second.
    fn new(
        address: impl Fn(Option<String>) -> String,
        previous: Option<Option<String>>,
        next: Option<String>,
    ) -> Self {
        Self {
            first: matches!(previous, Some(Some(_))).then(|| address(None)),
            previous: previous.map(&address),
            next: next.map(|cursor| address(Some(cursor))),
        }
    }
}

/// Joins the fields of `parts` that are set into a query, with its `?`.
fn query_of(parts: &impl Serialize) -> String {
    let query = serde_urlencoded::to_string(parts).unwrap_or_default();
    if query.is_empty() { query } else { format!("?{query}") }
}

/// A page of the book, as its address names it.
#[derive(Serialize)]
struct BookAddress<'a> {
    #[serde(flatten)]
    filters: &'a Filters,
    #[serde(flatten)]
    sorting: &'a Sorting,
    cursor: Option<String>,
}

/// A page of a trader's reviews, as its address names it.
#[derive(Serialize, Deserialize)]
struct TraderAddress {
    /// The query of the page of the book that the visitor came from.
    book: Option<String>,
    cursor: Option<String>,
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
    let query = |cursor| query_of(&BookAddress { filters: &form, sorting: &sorting, cursor });

    let (entries, pager, fault) = match form.check() {
        Ok(filter) => {
            let filter = Filter { is_loose: true, hides_withdrawn: true, ..filter };
            let (book, now) = (&market.book_cache.read().book, layout.now);
            let found = book.page(&filter, sort, after.as_ref(), ITEMS_PER_PAGE, now);
            let before = |cursor| book.cursor_before(&filter, cursor, ITEMS_PER_PAGE, now);
            let previous = after.as_ref().map(|it| before(it).as_ref().map(query::encode_cursor));
            let address = |cursor| format!("/market{}", query(cursor));
            let pager = Pager::new(address, previous, found.next_cursor());
            (found.items, pager, None)
        }
        Err(fault) => (Vec::new(), Pager::default(), Some(fault.text().replace('_', " "))),
    };
    let offers = OrderRow::all(&book::rows(&market.db, entries).await?, layout.now)?;
    let own_query = query(after.as_ref().map(query::encode_cursor));
    let book = own_query.strip_prefix('?').map(str::to_owned);
    let (is_filtered, way_back) = (book.is_some(), query_of(&TraderAddress { book, cursor: None }));
    let status = if fault.is_some() { StatusCode::BAD_REQUEST } else { StatusCode::OK };
    let sort = sorting.sort;
    let page = BookPage { layout, form, sort, is_filtered, fault, offers, pager, way_back };
    Ok((status, Page(page)).into_response())
}

#[derive(Template)]
#[template(path = "trader.html")]
struct TraderPage {
    layout: Layout,
    person: Person,
    reputation: Reputation,
    summary: Summary,
    offers: Vec<OrderRow>,
    reviews: Vec<Feedback>,
    pager: Pager,
    /// The page of the book that the visitor came from.
    book_address: String,
    /// Makes another trader's page lead back there too.
    way_back: String,
}

async fn trader(
    State(market): State<Arc<MarketState>>,
    Path(account): Path<String>,
    uri: Uri,
) -> Result<Response, Error> {
    let account = typed_account(&account)
        .map_err(|_| Error::not_found().message("No account can have that name."))?;
    if !market.is_caught_up() {
        return Ok(syncing(&market));
    }
    let (params, layout) = (Params::of(&uri).tidied(), Layout::of(&market));
    let after: Option<TimeCursor> = params.read::<Paging>()?.after()?;
    let tx = &mut market.read().await?;
    if !accounts::is_known(tx, &account).await? {
        return Err(Error::not_found().message(format!("No one has traded here as @{account}.")));
    }
    let profile = profiles::published(tx, &account).await?;
    let (name, metadata) =
        profile.map(|it| (it.display_name, it.json_metadata)).unwrap_or_default();
    let own = Filter { account: Some(account.clone()), hides_withdrawn: true, ..Filter::default() };
    let entries =
        market.book_cache.read().book.page(&own, Sort::Recent, None, 100, layout.now).items;

    let reviews =
        received::of_account(tx, &account, after.unwrap_or_default(), ITEMS_PER_PAGE).await?;
    let previous = match after {
        Some(cursor) => {
            let before = received::cursor_before(tx, &account, cursor, ITEMS_PER_PAGE).await?;
            Some(before.as_ref().map(query::encode_cursor))
        }
        None => None,
    };
    let TraderAddress { book, .. } = params.read()?;
    let query = |cursor| query_of(&TraderAddress { book: book.clone(), cursor });
    let address = |cursor| format!("/market/traders/{account}{}", query(cursor));
    let page = TraderPage {
        reputation: reputation::of(tx, &account).await?,
        summary: received::summary(tx, &account).await?,
        person: Person::new(&account, name.as_deref(), metadata.as_ref()),
        offers: OrderRow::all(&book::read_rows(tx, entries).await?, layout.now)?,
        pager: Pager::new(address, previous, reviews.next_cursor()),
        reviews: reviews.items,
        book_address: book.as_ref().map_or("/market".to_owned(), |it| format!("/market?{it}")),
        way_back: query(None),
        layout,
    };
    Ok(Page(page).into_response())
}

/// Formats a count, such as `1 review` or `1,200 reviews`.
fn count(number: impl std::borrow::Borrow<u32>, noun: &str) -> String {
    let number = *number.borrow();
    format!("{} {noun}{}", grouped(number), if number == 1 { "" } else { "s" })
}
