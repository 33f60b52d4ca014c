//! Reports on a period: orders per day, conversion, and referrers.

use std::sync::Arc;
use std::time::Duration;

use askama::Template;
use gangway_core::db::{DbError, ReadTx};
use gangway_graphene::Asset;
use gangway_web::console::{Bars, Columns, Figure, Frame, Icon, Screen, Tabs, grouped};
use gangway_web::{Error, Query, State};
use jiff::Timestamp;
use serde::Deserialize;

use super::wording::rate;
use crate::service::state::JoinState;
use crate::store::counts::{self, Conversion, ReferralRow};

const DAY: Duration = Duration::from_hours(24);
const TOP: u32 = 50;
const TABS: [(&str, &str); 3] = [("", "30 days"), ("7", "7 days"), ("90", "90 days")];

/// A number of days in UTC, ending with today.
#[derive(Clone, Copy, Default, Deserialize)]
pub(super) enum Days {
    #[serde(rename = "7")]
    Week = 7,
    #[default]
    #[serde(rename = "30")]
    Month = 30,
    #[serde(rename = "90")]
    Quarter = 90,
}

#[derive(Deserialize)]
pub(super) struct Filter {
    #[serde(default)]
    days: Days,
}

impl Days {
    fn start(self, now: Timestamp) -> Timestamp {
        let into_today = now.as_millisecond().rem_euclid(86_400_000).unsigned_abs();
        now - Duration::from_millis(into_today) - DAY * (self as u32 - 1)
    }

    pub(super) async fn chart(self, tx: &mut ReadTx, now: Timestamp) -> Result<Columns, DbError> {
        let start = self.start(now);
        let counts = counts::per_day(tx, start).await?;
        Ok((0..self as u32).fold(Columns::new("Opened", "Paid"), |chart, day| {
            let (_, opened, paid) =
                counts.iter().find(|it| it.0 == day).copied().unwrap_or_default();
            chart.column((start + DAY * day).strftime("%-d %b"), opened, paid)
        }))
    }
}

#[derive(Template)]
#[template(path = "console/conversion.html")]
struct ConversionPage {
    tabs: Tabs,
    figures: [Figure; 4],
    per_day: Columns,
    funnel: Bars,
}

pub(super) async fn conversion(
    State(join): State<Arc<JoinState>>,
    Query(Filter { days }): Query<Filter>,
    frame: Frame,
) -> Result<Screen, Error> {
    let mut tx = join.db.read().await?;
    let Conversion { opened, instructed, paid, created, takings } =
        counts::conversion(&mut tx, days.start(frame.now)).await?;
    let of_last = |count, last| {
        if last > 0 { format!("{} went on", rate(count, last)) } else { String::new() }
    };
    let report = ConversionPage {
        tabs: frame.tabs("days", &TABS),
        figures: [
            Figure::new("Orders", grouped(opened)),
            Figure::new("Accounts created", grouped(created)),
            Figure::new("Conversion", rate(created, opened)),
            in_blurt("Paid for orders", Asset::blurt(takings)),
        ],
        per_day: days.chart(&mut tx, frame.now).await?,
        funnel: Bars::new()
            .bar("Chose a name", opened, "")
            .bar("Saw how to pay", instructed, of_last(instructed, opened))
            .bar("Paid in full", paid, of_last(paid, instructed))
            .bar("Got an account", created, of_last(created, paid)),
    };
    Ok(frame
        .page("Conversion", &report)
        .about("An order counts on the day that it was opened, in UTC. Money that went back does not count as paid."))
}

/// In whole coins, rounded down.
pub(super) fn in_blurt(label: &str, amount: Asset) -> Figure {
    Figure::new(label, grouped(amount.units.div_euclid(1_000))).unit(amount.symbol.as_str())
}

#[derive(Template)]
#[template(path = "console/referrers.html")]
struct Sources {
    tabs: Tabs,
    tables: [(&'static str, Vec<ReferralRow>); 2],
}

pub(super) async fn referrers(
    State(join): State<Arc<JoinState>>,
    Query(Filter { days }): Query<Filter>,
    frame: Frame,
) -> Result<Screen, Error> {
    let (mut tx, start) = (join.db.read().await?, days.start(frame.now));
    let tables = [
        ("Referrer", counts::referrers(&mut tx, start, TOP).await?),
        ("Campaign", counts::campaigns(&mut tx, start, TOP).await?),
    ];
    let own = &join.settings.provisioner;
    let about =
        format!("The top {TOP}, by paid orders. An order that no link brought counts for @{own}.");
    Ok(frame.page("Referrers", &Sources { tabs: frame.tabs("days", &TABS), tables }).about(about))
}
