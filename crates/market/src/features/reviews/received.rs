//! The reviews that an account has received and what they add up to, and those that it has given.

use std::collections::BTreeMap;
use std::sync::Arc;

use gangway_core::db::{DbError, FromRow, ReadTx, Sql};
use gangway_core::{Timestamp, sql};
use gangway_web::axum::http::Uri;
use gangway_web::utoipa::{self, ToSchema};
use gangway_web::{Error, Path, State, TypedJson};
use serde::Serialize;

use super::reputation::{self, Rating, Stars, review_counts};
use crate::features::MarketState;
use crate::protocol::query::{self, Page, Paged, Paging, Params, TimeCursor};
use crate::protocol::wire::Time;

/// How many of a review's responses are served. All of them are stored.
const MAX_RESPONSES: usize = 20;

/// Selects up to `$4` reviews whose `$party` is the account `$1`, after the cursor `$2`, `$3`.
macro_rules! one_page {
    ($party:literal, $is_suppressed:expr) => {
        concat!(
            "SELECT r.*, r.trx_id AS source_trx_id, ", $is_suppressed, " AS suppressed,
                 COALESCE(own.account, theirs.account) AS order_account,
                 EXISTS (SELECT 1 FROM market_responses WHERE review_id = r.id) AS has_responses
             FROM (SELECT * FROM market_reviews
                   WHERE ", $party, " = $1 AND created_at <= $2 AND (created_at < $2 OR id > $3)
                   ORDER BY created_at DESC, id LIMIT $4) r
             LEFT JOIN market_orders own ON own.account = r.subject AND own.permlink = r.order_permlink
             LEFT JOIN market_orders theirs
               ON theirs.account = r.reviewer AND theirs.permlink = r.order_permlink
             ORDER BY r.created_at DESC, r.id"
        )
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
    #[serde(skip)]
    has_responses: bool,
}

#[derive(FromRow, Serialize, ToSchema)]
#[schema(as = market::Response)]
pub(crate) struct Response {
    pub responder: String,
    pub comment: String,
    pub created_at: Time,
}

#[derive(Serialize, ToSchema)]
#[schema(as = market::AnsweredReview)]
pub(crate) struct Feedback {
    #[serde(flatten)]
    pub review: Review,
    /// Always true, because a review without a conversation is rejected.
    has_verified_chat: bool,
    /// The newest 20, newest first.
    pub responses: Vec<Response>,
}

#[derive(Serialize, ToSchema)]
#[schema(as = market::Feedback)]
struct Received {
    #[serde(flatten)]
    feedback: Feedback,
    reviewer_reputation: Rating,
}

#[derive(Serialize, ToSchema)]
#[schema(as = market::GivenFeedback)]
struct Given {
    #[serde(flatten)]
    feedback: Feedback,
    subject_reputation: Rating,
}

#[derive(Serialize, ToSchema)]
#[schema(as = Reviews)]
pub(super) struct ReviewsPage {
    summary: Summary,
    #[serde(flatten)]
    #[schema(inline)]
    page: Paged<Received>,
}

#[derive(Serialize, ToSchema)]
#[schema(as = market::GivenReviews)]
pub(super) struct GivenPage(#[schema(inline)] Paged<Given>);

pub(super) async fn page(
    State(market): State<Arc<MarketState>>,
    Path(account): Path<String>,
    uri: Uri,
) -> Result<TypedJson<ReviewsPage>, Error> {
    let (account, paging) = (query::account(&account)?, Params::of(&uri).read::<Paging>()?);
    let (after, limit) = (paging.after()?.unwrap_or_default(), paging.limit()?);
    let tx = &mut market.read().await?;
    let item = |feedback, reviewer_reputation| Received { feedback, reviewer_reputation };
    let page = of_account(tx, account, after, limit).await?;
    let page = with_ratings(&market, tx, page, |review| &review.reviewer, item).await?;
    Ok(TypedJson(ReviewsPage { summary: summary(tx, account).await?, page }))
}

pub(super) async fn given(
    State(market): State<Arc<MarketState>>,
    Path(account): Path<String>,
    uri: Uri,
) -> Result<TypedJson<GivenPage>, Error> {
    let (account, paging) = (query::account(&account)?, Params::of(&uri).read::<Paging>()?);
    let (after, limit): (TimeCursor, _) = (paging.after()?.unwrap_or_default(), paging.limit()?);
    // Here Morphit marks fewer reviews as suppressed than it leaves out of a reputation.
    let reviews = sql!(
        one_page!(
            "reviewer",
            "EXISTS (SELECT 1 FROM market_standing_flags f
                     WHERE f.subject = r.subject AND f.other = r.reviewer
                       AND f.kind IN ('related', 'reciprocity', 'pile_on'))"
        ),
        account,
        after.created_at.0,
        after.id,
        limit + 1
    );
    let tx = &mut market.read().await?;
    let item = |feedback, subject_reputation| Given { feedback, subject_reputation };
    let page = with_responses(tx, reviews, limit).await?;
    Ok(TypedJson(GivenPage(with_ratings(&market, tx, page, |review| &review.subject, item).await?)))
}

/// Gives each review the rating of one of its two parties.
async fn with_ratings<T>(
    market: &MarketState,
    tx: &mut ReadTx,
    Page { items, next }: Page<Feedback, TimeCursor>,
    party: fn(&Review) -> &str,
    item: fn(Feedback, Rating) -> T,
) -> Result<Paged<T>, DbError> {
    let parties = items.iter().map(|it| party(&it.review)).collect();
    let ratings = market.rating_cache.ratings_of(tx, parties).await?;
    let rated = |feedback: Feedback| {
        let rating = ratings.get(party(&feedback.review)).copied().unwrap_or_default();
        item(feedback, rating)
    };
    Ok(Page { items: items.into_iter().map(rated).collect(), next }.into())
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
    let reviews = sql!(
        one_page!("subject", concat!("NOT ", review_counts!())),
        subject,
        until,
        id,
        limit + 1
    );
    with_responses(tx, reviews, limit).await
}

/// Runs a [`one_page`] query, and reads each review's responses.
async fn with_responses(
    tx: &mut ReadTx,
    reviews: Sql,
    limit: usize,
) -> Result<Page<Feedback, TimeCursor>, DbError> {
    let cursor = |it: &Review| TimeCursor { created_at: it.created_at, id: it.id };
    let Page { items: reviews, next } = Page::cut(tx.all(reviews).await?, limit, cursor);
    let mut items = Vec::new();
    for review in reviews {
        let newest = sql!(
            "SELECT responder, comment, created_at FROM market_responses WHERE review_id = $1
             ORDER BY created_at DESC, trx_in_block DESC LIMIT $2",
            review.id,
            MAX_RESPONSES
        );
        let responses = if review.has_responses { tx.all(newest).await? } else { Vec::new() };
        items.push(Feedback { review, has_verified_chat: true, responses });
    }
    Ok(Page { items, next })
}
