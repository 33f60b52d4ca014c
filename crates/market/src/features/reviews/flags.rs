//! Flags reviews and trades that look arranged. A flag is never removed.

use std::collections::{BTreeMap, BTreeSet};

use gangway_core::db::{DbError, FromRow, Row};
use gangway_core::{async_trait, sql, values};

use crate::features::{Batch, Hooks};
use crate::log::Entry;
use crate::protocol::{DAY, MINUTE};

const WEEK: i64 = 7 * DAY;
const MONTH: i64 = 30 * DAY;

/// The totals of one account's reviews of another, including those that flags exclude.
struct PairReviews {
    reviewer: String,
    subject: String,
    month: Ratings,
    week: Ratings,
    reviewer_active_since: Option<i64>,
}

#[derive(Clone, Copy)]
struct Ratings {
    count: u32,
    sum: u32,
}

/// A flag lowers the reputation of `subject` by excluding its dealings with `other`.
#[derive(Debug, PartialEq, Eq, PartialOrd, Ord)]
struct Flag<'a> {
    subject: &'a str,
    other: &'a str,
    kind: &'static str,
}

impl Ratings {
    /// The mean rating in hundredths, rounded half up.
    fn mean(self) -> Option<u64> {
        let (count, sum) = (u64::from(self.count), u64::from(self.sum));
        (200 * sum + count).checked_div(2 * count)
    }
}

impl PairReviews {
    fn flag(&self, kind: &'static str) -> Flag<'_> {
        Flag { subject: &self.subject, other: &self.reviewer, kind }
    }
}

type Groups<'a> = BTreeMap<&'a str, Vec<&'a PairReviews>>;

fn grouped<'a>(
    all: impl IntoIterator<Item = &'a PairReviews>,
    key: fn(&PairReviews) -> &str,
) -> Groups<'a> {
    let mut groups = Groups::new();
    for reviews in all {
        groups.entry(key(reviews)).or_default().push(reviews);
    }
    groups
}

/// Finds two accounts that praised each other repeatedly this week, and reviewed no one else.
fn reciprocity<'a>(by_reviewer: &Groups<'a>) -> Vec<Flag<'a>> {
    let sole_praise = |reviewer: &str| {
        let mut this_week = by_reviewer.get(reviewer)?.iter().filter(|it| it.week.count > 0);
        let sole = this_week.next().filter(|_| this_week.next().is_none())?;
        (sole.week.count >= 3 && sole.week.mean()? >= 480).then_some(*sole)
    };
    let praises = by_reviewer.keys().filter_map(|reviewer| sole_praise(reviewer));
    let is_returned = |it: &&PairReviews| {
        sole_praise(&it.subject).is_some_and(|back| back.subject == it.reviewer)
    };
    praises.filter(is_returned).map(|praise| praise.flag("reciprocity")).collect()
}

/// Finds groups that gave one subject low ratings this week, where each member reviews few others
/// and all became active at about the same time.
fn pile_ons<'a>(by_reviewer: &Groups<'a>, raised_today: &BTreeSet<String>) -> Vec<Flag<'a>> {
    let narrow = by_reviewer.values().filter(|subjects| subjects.len() <= 2).flatten().copied();
    let attacks = narrow.filter(|it| {
        it.week.mean().is_some_and(|mean| mean <= 200) && it.reviewer_active_since.is_some()
    });
    let mut by_subject = grouped(attacks, |it| &it.subject);
    by_subject.retain(|subject, attacks| {
        let arrivals = attacks.iter().filter_map(|it| it.reviewer_active_since);
        let spread = arrivals.clone().max().zip(arrivals.min()).map(|(last, first)| last - first);
        attacks.len() >= 3 && spread <= Some(14 * DAY) && !raised_today.contains(*subject)
    });
    by_subject.into_values().flatten().map(|attack| attack.flag("pile_on")).collect()
}

/// Finds accounts whose reviews are nearly all praise of one subject.
fn review_concentration<'a>(by_reviewer: &Groups<'a>) -> Vec<Flag<'a>> {
    let favourites = by_reviewer.values().filter_map(|subjects| {
        let all = subjects.iter().map(|it| it.month.count).sum();
        subjects.iter().find(|it| dominates(it.month.count, all) && it.month.mean() >= Some(450))
    });
    favourites.map(|reviews| reviews.flag("review_concentration")).collect()
}

/// Finds accounts whose trades are nearly all with one peer. A trade is its owner and counterparty.
fn trade_concentration(trades: &[(String, String)]) -> Vec<Flag<'_>> {
    let mut peers = BTreeMap::<&str, BTreeMap<&str, u32>>::new();
    for (one, other) in trades.iter().flat_map(|(one, other)| [(one, other), (other, one)]) {
        *peers.entry(one).or_default().entry(other).or_default() += 1;
    }
    let flags = peers.into_iter().filter_map(|(subject, peers)| {
        let all = peers.values().sum();
        let (other, _) = peers.into_iter().find(|&(_, count)| dominates(count, all))?;
        Some(Flag { subject, other, kind: "trade_concentration" })
    });
    flags.collect()
}

/// Whether `part` is at least 80% of `all`, and `all` is at least five.
fn dominates(part: u32, all: u32) -> bool {
    all >= 5 && 5 * u64::from(part) >= 4 * u64::from(all)
}

/// Accounts with the same creator are related if their first ops are at most this far apart.
pub(crate) const RELATED_WITHIN: i64 = 5 * MINUTE;

pub(super) struct FlagHooks;

#[async_trait]
impl Hooks for FlagHooks {
    /// Raises the four flags that look at a window of time, which ends at the sweep's block.
    async fn sweep(&self, batch: &mut Batch<'_>, at: &Entry) -> Result<(), DbError> {
        let (time, block) = (at.millis(), at.location.block);
        // The upper bound makes SQLite use the index on time, and not read every review.
        let reviews = sql!(
            "SELECT reviewer, subject, COUNT(*) AS month_count, CAST(SUM(rating) AS BIGINT) AS month_sum,
                 COUNT(*) FILTER (WHERE created_at >= $2) AS week_count,
                 CAST(SUM(CASE WHEN created_at >= $2 THEN rating ELSE 0 END) AS BIGINT) AS week_sum,
                 (SELECT first_activity_at FROM market_accounts WHERE name = reviewer) AS active_since
             FROM market_reviews WHERE created_at BETWEEN $1 AND $3 GROUP BY reviewer, subject",
            time - MONTH,
            time - WEEK,
            time
        );
        let trades = sql!(
            "SELECT account, completed_counterparty FROM market_orders
             WHERE completed_counterparty IS NOT NULL AND updated_at >= $1",
            time - MONTH
        );
        let piled_on_today = sql!(
            "SELECT subject FROM market_flags WHERE kind = 'pile_on' AND raised_at >= $1",
            time - time % DAY
        );
        let reviews: Vec<PairReviews> = batch.tx.all(reviews).await?;
        let trades: Vec<(String, String)> = batch.tx.all(trades).await?;
        // A subject gets at most one pile-on flag a day.
        let piled_on_today = batch.tx.all(piled_on_today).await?.into_iter().collect();

        let by_reviewer = grouped(&reviews, |it| &it.reviewer);
        let mut flags = BTreeSet::from_iter(reciprocity(&by_reviewer));
        flags.extend(pile_ons(&by_reviewer, &piled_on_today));
        flags.extend(review_concentration(&by_reviewer));
        flags.extend(trade_concentration(&trades));
        let row = |Flag { subject, other, kind }| values![subject, other, kind, time, block];
        let rows = flags.into_iter().map(row).collect();
        let raise = "INSERT INTO market_flags (subject, other, kind, raised_at, changed_block)
                     VALUES {rows} ON CONFLICT (subject, other, kind)
                     DO UPDATE SET raised_at = excluded.raised_at WHERE excluded.kind = 'pile_on'";
        batch.tx.execute_for(raise, rows).await
    }

    /// Flags related accounts that began a conversation, or became active, during this batch. No
    /// verdict depends on this flag, so it can wait until the end of the batch.
    async fn after_batch(&self, batch: &mut Batch<'_>, entries: &[Entry]) -> Result<(), DbError> {
        let Some((first, last)) = entries.first().zip(entries.last()) else { return Ok(()) };
        // `UNION ALL` and `CROSS JOIN` make SQLite use the indexes on time, and not scan tables.
        let raise = sql!(
            "INSERT INTO market_flags (subject, other, kind, raised_at, changed_block)
             SELECT pair.sender, pair.recipient, 'related', $2, $3
             FROM (
                 SELECT sender, recipient FROM market_conversations WHERE first_at >= $1
                 UNION ALL SELECT sender, recipient FROM market_accounts CROSS JOIN market_conversations
                     WHERE first_activity_at >= $1 AND sender = name
                 UNION ALL SELECT sender, recipient FROM market_accounts CROSS JOIN market_conversations
                     WHERE first_activity_at >= $1 AND recipient = name
             ) AS pair
             CROSS JOIN market_accounts AS one CROSS JOIN market_accounts AS other
             WHERE one.name = pair.sender AND other.name = pair.recipient
               AND one.creator = other.creator AND one.creator <> $4
               AND ABS(one.first_activity_at - other.first_activity_at) <= $5
             ON CONFLICT DO NOTHING",
            first.millis(),
            last.millis(),
            last.location.block,
            batch.rules.relay_account,
            RELATED_WITHIN,
        );
        batch.tx.execute(raise).await.map(drop)
    }
}

impl FromRow for PairReviews {
    fn from_row(row: &Row) -> Result<Self, DbError> {
        Ok(Self {
            reviewer: row.get("reviewer")?,
            subject: row.get("subject")?,
            month: Ratings { count: row.get("month_count")?, sum: row.get("month_sum")? },
            week: Ratings { count: row.get("week_count")?, sum: row.get("week_sum")? },
            reviewer_active_since: row.get("active_since")?,
        })
    }
}
