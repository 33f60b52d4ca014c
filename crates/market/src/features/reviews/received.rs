//! The reviews that an account has received, and what they add up to.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

use gangway_core::db::{DbError, FromRow, ReadTx};
use gangway_core::{Timestamp, sql};
use gangway_web::axum::http::Uri;
use gangway_web::utoipa::{self, ToSchema};
use gangway_web::{Error, Path, State, TypedJson};
use serde::Serialize;

use super::reputation::{self, Rating, Stars, review_counts};
use crate::features::MarketState;
use crate::protocol::query::{self, Page, Paged, Paging, Params, TimeCursor};
use crate::protocol::wire::Time;

/// Selects up to `$4` reviews of the account `$1`, after the cursor `$2`, `$3`.
macro_rules! one_page {
    () => {
        "(SELECT * FROM market_reviews
          WHERE subject = $1 AND created_at <= $2 AND (created_at < $2 OR id > $3)
          ORDER BY created_at DESC, id LIMIT $4)"
    };
}

#[derive(Serialize, ToSchema)]
#[schema(as = market::Summary)]
pub(crate) struct Summary {
    pub count: u32,
    /// Zero if there is no review.
    pub weighted_rating: Stars,
    /// All null if there is no review.
    #[schema(value_type = BTreeMap<String, Option<usize>>)]
    pub by_rating: BTreeMap<u8, Option<usize>>,
    by_side: BySide,
    pub last_traded_at: Option<Time>,
    pub reciprocity_flagged: bool,
}

#[derive(Serialize, ToSchema)]
#[schema(as = market::BySide)]
struct BySide {
    buy: Rating,
    sell: Rating,
}

#[derive(FromRow, Serialize, ToSchema)]
#[schema(as = market::Review)]
pub(crate) struct Review {
    pub id: i64,
    pub reviewer: String,
    pub subject: String,
    pub rating: u8,
    pub comment: Option<String>,
    pub order_permlink: Option<String>,
    pub order_account: Option<String>,
    pub created_at: Time,
    pub source_trx_id: String,
    pub suppressed: bool,
}

#[derive(FromRow, Serialize, ToSchema)]
#[schema(as = market::Response)]
pub(crate) struct Response {
    #[serde(skip)]
    pub review_id: i64,
    pub responder: String,
    pub comment: String,
    pub created_at: Time,
}

#[derive(Serialize, ToSchema)]
#[schema(as = market::Feedback)]
pub(crate) struct Feedback {
    #[serde(flatten)]
    pub review: Review,
    reviewer_reputation: Rating,
    /// Always true, because a review without a conversation is rejected.
    has_verified_chat: bool,
    pub responses: Vec<Response>,
}

#[derive(Serialize, ToSchema)]
#[schema(as = Reviews)]
pub(super) struct ReviewsPage {
    summary: Summary,
    #[serde(flatten)]
    #[schema(inline)]
    page: Paged<Feedback>,
}

pub(super) async fn page(
    State(market): State<Arc<MarketState>>,
    Path(account): Path<String>,
    uri: Uri,
) -> Result<TypedJson<ReviewsPage>, Error> {
    let (account, paging) = (query::account(&account)?, Params::of(&uri).read::<Paging>()?);
    let (after, limit) = (paging.after()?.unwrap_or_default(), paging.limit()?);
    let tx = &mut market.read().await?;
    let page = of_account(tx, account, after, limit).await?.into();
    Ok(TypedJson(ReviewsPage { summary: summary(tx, account).await?, page }))
}

pub(crate) async fn summary(tx: &mut ReadTx, subject: &str) -> Result<Summary, DbError> {
    // If both parties own an order with the permlink, the review counts twice, as it does in
    // Morphit.
    let counted = sql!(
        concat!(
            "SELECT r.rating, r.created_at, (o.account = r.subject) = (o.side = 'buy')
             FROM market_reviews r
             JOIN market_orders o
               ON o.account IN (r.subject, r.reviewer) AND o.permlink = r.order_permlink
             WHERE r.subject = $1 AND ",
            review_counts!(),
            " ORDER BY r.created_at DESC, r.id"
        ),
        subject
    );
    let last_traded_at = sql!(
        "SELECT MAX(created_at) FROM (
             SELECT created_at FROM market_orders WHERE account = $1 AND fee_status = 'verified'
             UNION ALL SELECT created_at FROM market_reviews WHERE subject = $1) t",
        subject
    );
    let counted: Vec<(u8, Timestamp, bool)> = tx.all(counted).await?;
    let rating = |sides: &[bool]| {
        let chosen = counted.iter().filter(|(_, _, is_buyer)| sides.contains(is_buyer));
        Rating::of(chosen.map(|&(stars, at, _)| (stars, at)))
    };
    let overall = rating(&[true, false]);
    let given = |stars| counted.iter().filter(|review| review.0 == stars).count();
    Ok(Summary {
        count: overall.count,
        weighted_rating: overall.weighted_rating.unwrap_or_default(),
        by_rating: (1..=5)
            .map(|stars| (stars, (overall.count > 0).then(|| given(stars))))
            .collect(),
        by_side: BySide { buy: rating(&[true]), sell: rating(&[false]) },
        last_traded_at: tx.one(last_traded_at).await?,
        reciprocity_flagged: reputation::is_in_reciprocity(tx, subject).await?,
    })
}

/// The cursor of the page before the one that `cursor` starts. `None` if that is the first.
pub(crate) async fn cursor_before(
    tx: &mut ReadTx,
    subject: &str,
    TimeCursor { created_at: Time(since), id }: TimeCursor,
    limit: usize,
) -> Result<Option<TimeCursor>, DbError> {
    let before = sql!(
        "SELECT created_at, id FROM market_reviews
         WHERE subject = $1 AND created_at >= $2 AND (created_at > $2 OR id <= $3)
         ORDER BY created_at, id DESC LIMIT 1 OFFSET $4",
        subject,
        since,
        id,
        limit
    );
    Ok(tx.optional(before).await?.map(|(created_at, id)| TimeCursor { created_at, id }))
}

pub(crate) async fn of_account(
    tx: &mut ReadTx,
    subject: &str,
    TimeCursor { created_at: Time(until), id }: TimeCursor,
    limit: usize,
) -> Result<Page<Feedback, TimeCursor>, DbError> {
    macro_rules! of_page {
        ($($text:tt)+) => { sql!(concat!($($text)+), subject, until, id, limit + 1) };
    }
    let reviews = of_page!(
        "SELECT r.*, r.trx_id AS source_trx_id, NOT ",
        review_counts!(),
        " AS suppressed, COALESCE(own.account, theirs.account) AS order_account FROM ",
        one_page!(),
        " r
         LEFT JOIN market_orders own ON own.account = r.subject AND own.permlink = r.order_permlink
         LEFT JOIN market_orders theirs
           ON theirs.account = r.reviewer AND theirs.permlink = r.order_permlink
         ORDER BY r.created_at DESC, r.id"
    );
    let of_reviewers = of_page!(
        "SELECT subject, rating, created_at FROM market_reviews r
         WHERE subject IN (SELECT reviewer FROM ",
        one_page!(),
        " p) AND ",
        review_counts!(),
        " ORDER BY subject, created_at DESC, id"
    );
    let responses = of_page!(
        "SELECT * FROM market_responses WHERE review_id IN (SELECT id FROM ",
        one_page!(),
        " p) ORDER BY created_at DESC, trx_in_block DESC"
    );
    let ratings: HashMap<_, _> = reputation::ratings(&tx.all(of_reviewers).await?).collect();
    let mut by_review = HashMap::<i64, Vec<Response>>::new();
    for response in tx.all::<Response>(responses).await? {
        by_review.entry(response.review_id).or_default().push(response);
    }
    let items = tx.all::<Review>(reviews).await?.into_iter().map(|review| Feedback {
        reviewer_reputation: ratings.get(&review.reviewer).copied().unwrap_or_default(),
        has_verified_chat: true,
        responses: by_review.remove(&review.id).unwrap_or_default(),
        review,
    });
    let cursor = |it: &Feedback| TimeCursor { created_at: it.review.created_at, id: it.review.id };
    Ok(Page::cut(items.collect(), limit, cursor))
}
