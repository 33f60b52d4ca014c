//! The public pages at `/market`: the order book and its traders. They work without scripts. The
//! script from `browser/` only reloads the content when the stream reports a change.

use std::sync::Arc;

use askama::Template;
use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use gangway_core::{Timestamp, urls};
use gangway_web::axum::http::Uri;
use gangway_web::console::grouped;
use gangway_web::{
    Asset, Error, Gate, IntoResponse, Page, Path, Response, Route, State, StatusCode, asset,
};
use serde::Deserialize;
use url::Url;

use crate::features::orders::book::{BookEntry, Filter, Side, Sort, View};
use crate::features::orders::search::{Filters, Sorting};
use crate::features::reviews::received::{self, Feedback, Summary};
use crate::features::reviews::reputation::{self, Reputation, Stars};
use crate::features::{Lag, MarketState, profiles};
use crate::protocol::TICKERS;
use crate::protocol::query::{self, Paging, Params, TimeCursor};
use crate::protocol::text::{is_account, is_base64};
use crate::protocol::wire::{Raw, Time};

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
    offers: Vec<OrderRow>,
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
            (OrderRow::all(&found.items, layout.now)?, found.next_cursor(), None)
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
    offers: Vec<OrderRow>,
    reviews: query::Page<Feedback, TimeCursor>,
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
    let profile = profiles::published(tx, &account).await?;
    let (name, metadata) =
        profile.map(|it| (it.display_name, it.json_metadata)).unwrap_or_default();
    let offers = {
        let own = Filter { account: Some(account.clone()), ..Filter::default() };
        let cache = market.book_cache.read();
        let page = cache.book.page(&own, Sort::Recent, None, 100, layout.now);
        OrderRow::all(&page.items, layout.now)?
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

/// An order as a page shows it. It is read from the JSON that the API serves, so the two agree.
#[derive(Deserialize)]
struct OrderRow {
    account: String,
    permlink: String,
    side: Side,
    asset: String,
    asset_network: Option<String>,
    fiat_currency: String,
    amount_min: Option<f64>,
    amount_max: Option<f64>,
    price_model: Raw,
    location_region: Option<String>,
    payment_methods: Vec<String>,
    accepted_assets: Option<Vec<String>>,
    specific_barter_title: Option<String>,
    terms: Option<String>,
    updated_at: Time,
    feedback_count: u32,
    weighted_rating: Option<Stars>,
    trade_count: u32,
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
    fn all(entries: &[&BookEntry], now: Timestamp) -> Result<Vec<Self>, Error> {
        let mut json = Vec::new();
        BookEntry::write_all(entries, &mut json, View::Book, now);
        serde_json::from_slice(&json).map_err(Error::internal)
    }

    fn owner(&self) -> Person {
        Person::new(
            &self.account,
            self.display_name.as_deref(),
            self.profile_json_metadata.as_ref(),
        )
    }

    fn verb(&self) -> &'static str {
        match self.side {
            Side::Buy => "Buying",
            Side::Sell => "Selling",
        }
    }

    fn title(&self) -> String {
        match &self.accepted_assets {
            Some(coins) => {
                let goods = self.specific_barter_title.as_deref().unwrap_or("Goods or services");
                format!("{goods} for {}", coins.join(", "))
            }
            None => format!("{} for {}", self.asset, self.fiat_currency),
        }
    }

    fn price(&self) -> String {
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

    fn limits(&self) -> String {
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
struct Person {
    account: String,
    name: String,
    bio: Option<String>,
    /// A `data:` URL. In an `<img>`, an SVG can run no script and load nothing.
    avatar: Option<String>,
    website: Option<Url>,
}

#[derive(Default, Deserialize)]
struct Metadata {
    short_bio: Option<Raw>,
    website_url: Option<Raw>,
    avatar_svg: Option<Raw>,
    avatar_data_uri: Option<Raw>,
}

impl Person {
    fn new(account: &str, name: Option<&str>, metadata: Option<&Raw>) -> Self {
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
    fn monogram(&self) -> (char, u32) {
        let initial = self.account.chars().next().unwrap_or('?');
        (initial, self.account.bytes().map(u32::from).sum::<u32>() % TINTS)
    }
}

fn is_picture(url: &str) -> bool {
    let parts = url.strip_prefix("data:image/").and_then(|rest| rest.split_once(";base64,"));
    parts.is_some_and(|(kind, data)| PICTURE_TYPES.contains(&kind) && is_base64(data))
}
