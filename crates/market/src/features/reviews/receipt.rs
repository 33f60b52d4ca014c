//! Shows how an account's reputation is computed, review by review, so that anyone can check it.

use std::collections::HashMap;
use std::sync::Arc;

use gangway_core::db::FromRow;
use gangway_core::{Timestamp, sql};
use gangway_web::axum::http::Uri;
use gangway_web::utoipa::{self, IntoParams, ToSchema};
use gangway_web::{Error, Path, State, TypedJson};
use serde::{Deserialize, Serialize};

use super::reputation::{
    self, AccountRange, RATING_HALF_LIFE_DAYS, Rating, Stars, age_days, decay,
};
use crate::features::MarketState;
use crate::protocol::http::{self, Header, cache_control};
use crate::protocol::query::{self, Params, optional};
use crate::protocol::time::parse_utc;
use crate::protocol::wire::Time;

const FORMULA: &str = "weighted_rating is the mean r of the n included ratings, each weighted by \
    0.5^(age_days / 365). reputation_score is b + 0.5 * e * f * a, where b = (n * r + 12) / (n + 4), \
    e = min(1, ln(1 + n) / ln 41), f = 0.5^(days since the newest included review / 180), and \
    a = (b - 3) / 2, kept within 0 to 1.";

/// The flags that exclude a review, each with its reason. The first one that applies is given.
const EXCLUSIONS: [(&str, &str); 4] = [
    ("reciprocity", "suspicious_reciprocity"),
    ("related", "related_accounts"),
    ("pile_on", "one_way_pile_on"),
    ("review_concentration", "review_concentration"),
];

#[derive(Deserialize, IntoParams)]
pub(super) struct AsOf {
    /// The time in UTC from which ages are taken, such as `2026-11-01T12:00Z`. By default, now.
    as_of: Option<String>,
}

#[derive(Serialize, ToSchema)]
#[schema(as = market::ReputationReceipt)]
pub(super) struct Receipt {
    account: String,
    as_of: Time,
    decay_half_life_days: f64,
    formula: &'static str,
    summary: Totals,
    /// The oldest first. If they do not all fit, the oldest are left out here, but not in
    /// `summary`.
    rows: Vec<Line>,
}

#[derive(Serialize, ToSchema)]
#[schema(as = market::ReceiptTotals)]
struct Totals {
    count_total: usize,
    count_included: usize,
    count_excluded: usize,
    trade_count: u32,
    weight_sum: f64,
    weighted_rating: Option<Stars>,
    reputation_score: Option<Stars>,
    reputation_base: Option<f64>,
    reputation_bonus: f64,
    reputation_experience_frac: f64,
    reputation_recency_frac: f64,
}

#[derive(FromRow, Serialize, ToSchema)]
#[schema(as = market::ReceiptReview)]
struct Review {
    #[row(column = "trx_id")]
    source_trx_id: String,
    reviewer: String,
    rating: u8,
    created_at: Time,
    order_permlink: Option<String>,
}

#[derive(Serialize, ToSchema)]
#[schema(as = market::ReceiptLine)]
struct Line {
    #[serde(flatten)]
    review: Review,
    age_days: f64,
    decay_weight: f64,
    included: bool,
    excluded_reason: Option<&'static str>,
}

pub(super) async fn receipt(
    State(market): State<Arc<MarketState>>,
    Path(account): Path<String>,
    uri: Uri,
) -> Result<(Header, TypedJson<Receipt>), Error> {
    query::account(&account)?;
    let AsOf { as_of } = Params::of(&uri).read()?;
    let as_of = optional("as_of", &as_of, "a time in UTC, such as 2026-11-01T12:00Z", parse_utc)?;
    let as_of = as_of.unwrap_or_else(|| market.clock.now());

    let tx = &mut market.read().await?;
    let flags = sql!("SELECT other, kind FROM market_standing_flags WHERE subject = $1", account);
    let mut flags_by_reviewer = HashMap::<String, Vec<String>>::new();
    for (reviewer, kind) in tx.all(flags).await? {
        flags_by_reviewer.entry(reviewer).or_default().push(kind);
    }
    let reviews = sql!(
        "SELECT trx_id, reviewer, rating, created_at, order_permlink FROM market_reviews
         WHERE subject = $1 ORDER BY created_at DESC, id DESC",
        account
    );
    let line = |review: Review| {
        let flags = flags_by_reviewer.get(&review.reviewer).map(Vec::as_slice).unwrap_or_default();
        Line::new(review, flags, as_of)
    };
    let lines = Vec::from_iter(tx.all(reviews).await?.into_iter().map(line));
    let trades = reputation::trades(tx, AccountRange::only(&account)).await?;

    let summary = Totals::of(&lines, trades.first().map_or(0, |(_, count)| *count), as_of);
    let mut rows = http::as_many_as_fit(lines);
    rows.reverse();
    let receipt = Receipt {
        account,
        as_of: Time(as_of),
        decay_half_life_days: RATING_HALF_LIFE_DAYS,
        formula: FORMULA,
        summary,
        rows,
    };
    Ok((cache_control("public, max-age=60"), TypedJson(receipt)))
}

impl Line {
    /// `flags` has the kinds of flag between the review's subject and its author.
    fn new(review: Review, flags: &[String], as_of: Timestamp) -> Self {
        let flagged = EXCLUSIONS.into_iter().find(|(kind, _)| flags.iter().any(|it| it == kind));
        let excluded_reason = match review.order_permlink {
            None => Some("no_order_permlink"),
            Some(_) => flagged.map(|(_, reason)| reason),
        };
        let Time(written) = review.created_at;
        Self {
            review,
            age_days: rounded(age_days(written, as_of), 100.0),
            decay_weight: rounded(decay(written, as_of, RATING_HALF_LIFE_DAYS), 1e5),
            included: excluded_reason.is_none(),
            excluded_reason,
        }
    }
}

impl Totals {
    fn of(lines: &[Line], trade_count: u32, as_of: Timestamp) -> Self {
        // A review from after `as_of` counts as if it was written then.
        let included = lines.iter().filter(|line| line.included);
        let included = included.map(|it| (it.review.rating, it.review.created_at.0.min(as_of)));
        let weights = included.clone().map(|(_, at)| decay(at, as_of, RATING_HALF_LIFE_DAYS));
        let (count_included, rating) = (included.clone().count(), Rating::of(included));
        let parts = rating.score_parts(as_of);
        let [base, bonus, experience, freshness] = parts
            .map(|it| [it.base, it.bonus, it.experience, it.freshness].map(|it| rounded(it, 100.0)))
            .unwrap_or_default();
        Self {
            count_total: lines.len(),
            count_included,
            count_excluded: lines.len() - count_included,
            trade_count,
            weight_sum: rounded(weights.fold(0.0, |sum, weight| sum + weight), 1e5),
            weighted_rating: rating.weighted_rating,
            reputation_score: rating.score(as_of),
            reputation_base: parts.map(|_| base),
            reputation_bonus: bonus,
            reputation_experience_frac: experience,
            reputation_recency_frac: freshness,
        }
    }
}

/// Rounds to one part in `parts`.
fn rounded(value: f64, parts: f64) -> f64 {
    (value * parts).round() / parts
}
