//! An account's reputation, from the reviews and trades that no flag excludes.

use std::collections::{BTreeSet, HashMap};
use std::fmt;

use gangway_core::db::{DbError, FromRow, ReadTx};
use gangway_core::{Timestamp, sql, values};
use gangway_web::utoipa::{self, ToSchema};
use parking_lot::Mutex;
use serde::{Deserialize, Deserializer, Serialize, Serializer};

/// The SQL condition for the review `r` to count. It is a macro because SQL text must be constant.
macro_rules! review_counts {
    () => {
        "(r.order_permlink IS NOT NULL AND NOT EXISTS (
            SELECT 1 FROM market_standing_flags f
            WHERE f.subject = r.subject AND f.other = r.reviewer
              AND f.kind <> 'trade_concentration'))"
    };
}
pub(crate) use review_counts;

/// The accounts from `first` through `last`, as the database orders them.
#[derive(Clone, Copy, Debug)]
pub(crate) struct AccountRange<'a> {
    pub first: &'a str,
    pub last: &'a str,
}

impl<'a> AccountRange<'a> {
    pub(crate) fn only(name: &'a str) -> Self {
        Self { first: name, last: name }
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct Reputation {
    pub rating: Rating,
    pub trades: u32,
}

/// The reputation fields of an order. The score is separate, because it changes with time.
#[derive(Serialize, ToSchema)]
#[schema(as = market::ReputationFields)]
pub(crate) struct ReputationFields {
    feedback_count: u32,
    weighted_rating: Option<Stars>,
    trade_count: u32,
    is_new_trader: bool,
}

impl Reputation {
    pub(crate) fn fields(&self) -> ReputationFields {
        ReputationFields {
            feedback_count: self.rating.count,
            weighted_rating: self.rating.weighted_rating,
            trade_count: self.trades,
            is_new_trader: self.trades < NEW_TRADER_BELOW,
        }
    }
}

pub(crate) async fn of(tx: &mut ReadTx, account: &str) -> Result<Reputation, DbError> {
    Ok(of_all(tx, AccountRange::only(account)).await?.remove(account).unwrap_or_default())
}

/// Accounts with neither a review nor a trade are left out.
pub(crate) async fn of_all(
    tx: &mut ReadTx,
    accounts: AccountRange<'_>,
) -> Result<HashMap<String, Reputation>, DbError> {
    let AccountRange { first, last } = accounts;
    let reviews = sql!(
        concat!(
            "SELECT subject, rating, created_at FROM market_reviews r
             WHERE subject BETWEEN $1 AND $2 AND ",
            review_counts!(),
            " ORDER BY subject, created_at DESC, id"
        ),
        first,
        last
    );
    let mut reputations: HashMap<_, _> = ratings(&tx.all(reviews).await?)
        .map(|(name, rating)| (name, Reputation { rating, trades: 0 }))
        .collect();
    for (name, trades) in trades(tx, accounts).await? {
        reputations.entry(name).or_default().trades = trades;
    }
    Ok(reputations)
}

/// How many counted trades each account has. Accounts with none are left out.
pub(super) async fn trades(
    tx: &mut ReadTx,
    AccountRange { first, last }: AccountRange<'_>,
) -> Result<Vec<(String, u32)>, DbError> {
    let trades = sql!(
        "SELECT party, COUNT(*) FROM (
             SELECT account AS party, completed_counterparty AS peer FROM market_orders
             WHERE account BETWEEN $1 AND $2 AND status = 'completed'
             UNION ALL
             SELECT completed_counterparty, account FROM market_orders
             WHERE completed_counterparty BETWEEN $1 AND $2
         ) t
         WHERE NOT EXISTS (
             SELECT 1 FROM market_standing_flags f WHERE f.subject = t.party AND f.other = t.peer
               AND f.kind IN ('related', 'reciprocity', 'trade_concentration'))
         GROUP BY party",
        first,
        last
    );
    tx.all(trades).await
}

/// An account with fewer counted reviews is rated afresh each time. This bounds the cache.
const CACHED_FROM_REVIEWS: u32 = 100;

/// The ratings of accounts with many reviews, so that a page which names a busy trader does not
/// read all that trader's reviews again.
#[derive(Default)]
pub(crate) struct RatingCache(Mutex<HashMap<String, (RatingVersion, Rating)>>);

/// At least one of these fields changes whenever the rating does.
#[derive(Clone, Copy, PartialEq, FromRow)]
struct RatingVersion {
    generation: u64,
    local_changes: u64,
    newest_flag: Option<u32>,
    newest_review: Option<i64>,
}

impl RatingVersion {
    async fn of(tx: &mut ReadTx, account: &str) -> Result<Self, DbError> {
        tx.one(sql!(
            "SELECT generation, local_changes,
                 (SELECT MAX(changed_block) FROM market_flags) AS newest_flag,
                 (SELECT MAX(created_at) FROM market_reviews WHERE subject = $1) AS newest_review
             FROM market_cursor",
            account
        ))
        .await
    }
}

impl RatingCache {
    /// The ratings of some accounts. Those with no counted review are left out.
    pub(super) async fn ratings_of(
        &self,
        tx: &mut ReadTx,
        accounts: BTreeSet<&str>,
    ) -> Result<HashMap<String, Rating>, DbError> {
        let (mut found, mut unknown) = (HashMap::new(), Vec::new());
        for account in accounts {
            let cached = self.0.lock().get(account).copied();
            match cached {
                Some((version, rating)) if version == RatingVersion::of(tx, account).await? => {
                    found.insert(account.to_owned(), rating);
                }
                _ => unknown.push(values![account]),
            }
        }
        let reviews = concat!(
            "SELECT subject, rating, created_at FROM market_reviews r
             WHERE subject IN (VALUES {rows}) AND ",
            review_counts!(),
            " ORDER BY subject, created_at DESC, id"
        );
        let fresh = Vec::from_iter(ratings(&tx.all_for(reviews, unknown).await?));
        for (account, rating) in fresh {
            if rating.count >= CACHED_FROM_REVIEWS {
                let version = RatingVersion::of(tx, &account).await?;
                self.0.lock().insert(account.clone(), (version, rating));
            }
            found.insert(account, rating);
        }
        Ok(found)
    }
}

/// Each subject's rating, from rows that are grouped by subject.
fn ratings(rows: &[(String, u8, Timestamp)]) -> impl Iterator<Item = (String, Rating)> {
    rows.chunk_by(|a, b| a.0 == b.0).map(|reviews| {
        (reviews[0].0.clone(), Rating::of(reviews.iter().map(|&(_, stars, at)| (stars, at))))
    })
}

pub(crate) async fn is_in_reciprocity(tx: &mut ReadTx, account: &str) -> Result<bool, DbError> {
    let flags = sql!(
        "SELECT COUNT(*) FROM market_standing_flags WHERE subject = $1 AND kind = 'reciprocity'",
        account
    );
    tx.one(flags).await
}

const DAY_MS: f64 = 86_400_000.0;
pub(super) const RATING_HALF_LIFE_DAYS: f64 = 365.0;
const BONUS_HALF_LIFE_DAYS: f64 = 180.0;
/// Every score includes this many imaginary reviews of [`PRIOR_RATING`].
const PRIOR_REVIEWS: f64 = 4.0;
const PRIOR_RATING: f64 = 3.0;
const REVIEWS_FOR_FULL_BONUS: f64 = 40.0;
/// Added before rounding, because in doubles a mean of exactly half a hundredth can come out lower.
const TIE_MARGIN: f64 = 1e-10;

/// An account with fewer completed trades is a new trader.
const NEW_TRADER_BELOW: u32 = 4;

/// A rating or score from 0 to 5, in hundredths.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, ToSchema)]
#[schema(as = market::Stars, value_type = f64)]
pub(crate) struct Stars(u16);

impl Stars {
    #[expect(clippy::cast_possible_truncation, clippy::cast_sign_loss, reason = "within 0 to 500")]
    fn nearest(stars: f64) -> Self {
        Self((stars.clamp(0.0, 5.0) * 100.0).round() as u16)
    }

    fn as_f64(self) -> f64 {
        f64::from(self.0) / 100.0
    }
}

/// Writes the number as ECMAScript does: `4`, never `4.0`. Cursors contain these bytes.
impl Serialize for Stars {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        if self.0.is_multiple_of(100) {
            serializer.serialize_u16(self.0 / 100)
        } else {
            serializer.serialize_f64(self.as_f64())
        }
    }
}

impl<'de> Deserialize<'de> for Stars {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        f64::deserialize(deserializer).map(Self::nearest)
    }
}

impl fmt::Display for Stars {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.as_f64().fmt(f)
    }
}

/// What a set of counted reviews adds up to.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, ToSchema)]
#[schema(as = market::Rating)]
pub(crate) struct Rating {
    pub count: u32,
    pub weighted_rating: Option<Stars>,
    #[serde(skip)]
    newest: Timestamp,
}

impl Rating {
    /// Weighs each review's stars by its age. Only differences in age matter, so ages are taken
    /// from the newest review, and the result never changes with the clock.
    pub(crate) fn of(reviews: impl Iterator<Item = (u8, Timestamp)> + Clone) -> Self {
        let Some(newest) = reviews.clone().map(|(_, at)| at).max() else { return Self::default() };
        let (mut count, mut weights, mut weighted) = (0, 0.0, 0.0);
        for (stars, at) in reviews {
            let weight = decay(at, newest, RATING_HALF_LIFE_DAYS);
            count += 1;
            weights += weight;
            weighted += weight * f64::from(stars);
        }
        Self {
            count,
            weighted_rating: Some(Stars::nearest(weighted / weights + TIE_MARGIN)),
            newest,
        }
    }

    /// The rating, moved towards the prior, plus up to half a star for many recent good reviews.
    pub(crate) fn score(&self, now: Timestamp) -> Option<Stars> {
        self.score_parts(now).map(|parts| Stars::nearest(parts.base + parts.bonus))
    }

    pub(super) fn score_parts(&self, now: Timestamp) -> Option<ScoreParts> {
        let (count, rating) = (f64::from(self.count), self.weighted_rating?.as_f64());
        let base = (count * rating + PRIOR_REVIEWS * PRIOR_RATING) / (count + PRIOR_REVIEWS);
        let experience = (count.ln_1p() / REVIEWS_FOR_FULL_BONUS.ln_1p()).min(1.0);
        let freshness = decay(self.newest, now, BONUS_HALF_LIFE_DAYS);
        let approval = ((base - PRIOR_RATING) / 2.0).clamp(0.0, 1.0);
        let bonus = 0.5 * experience * freshness * approval;
        Some(ScoreParts { base, bonus, experience, freshness })
    }
}

/// A score is its base plus its bonus. The bonus grows with the other two, which are from 0 to 1.
#[derive(Clone, Copy)]
pub(super) struct ScoreParts {
    pub base: f64,
    pub bonus: f64,
    pub experience: f64,
    pub freshness: f64,
}

pub(super) fn age_days(from: Timestamp, to: Timestamp) -> f64 {
    (to.as_millisecond() - from.as_millisecond()).max(0) as f64 / DAY_MS
}

pub(super) fn decay(from: Timestamp, to: Timestamp, half_life_days: f64) -> f64 {
    0.5_f64.powf(age_days(from, to) / half_life_days)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn day(number: i64) -> Timestamp {
        Timestamp::from_second(number * 86_400).unwrap()
    }

    fn rating(reviews: &[(u8, i64)]) -> Rating {
        Rating::of(reviews.iter().map(|&(stars, on)| (stars, day(on))))
    }

    #[test]
    fn a_review_loses_half_its_weight_in_a_year() {
        assert_eq!(rating(&[(2, 0), (5, 365)]).weighted_rating, Some(Stars(400)));
    }

    #[test]
    fn half_a_hundredth_rounds_up_whatever_the_ages() {
        for gap in 0..200 {
            let eight = |on| [4, 4, 4, 4, 4, 4, 4, 5].map(|stars| (stars, on));
            let reviews = [eight(0), eight(gap)].concat();
            assert_eq!(rating(&reviews).weighted_rating, Some(Stars(413)), "{gap} days apart");
        }
    }

    #[test]
    fn the_bonus_fades_and_is_only_for_good_records() {
        let perfect = rating(&[(5, 0); 40]);
        assert_eq!(perfect.score(day(0)), Some(Stars(500)));
        assert_eq!(perfect.score(day(360)), Some(Stars(493)));
        assert_eq!(perfect.score(day(36_000)), Some(Stars(482)));
        assert_eq!(rating(&[(1, 0); 4]).score(day(0)), Some(Stars(200)));
        assert_eq!(rating(&[]).score(day(0)), None);
    }
}
