//! The list of users, and their counts.

use std::collections::BTreeMap;
use std::sync::Arc;

use askama::Template;
use gangway_web::console::{Bars, Figure, Frame, Icon, Pager, Screen, Summary, counted, grouped};
use gangway_web::{Error, Query};

use super::{USERS, wording};
use crate::context::state::AccountsState;
use crate::model::policy::EXPORT;
use crate::model::user::User;
use crate::projections::Tally;
use crate::service::admin::search::{self, Found};
use crate::service::session::Caller;
use crate::web::api::admin::{EXPORT_PATH, Search};

const PAGE: u32 = 50;
const MAX_BARS: usize = 6;

#[derive(Template)]
#[template(path = "console/users.html")]
struct Users<'a> {
    frame: &'a Frame,
    query: &'a str,
    users: Vec<User>,
    pager: Pager,
    charts: Vec<(&'static str, Bars)>,
}

pub(super) async fn list(
    caller: Caller,
    Query(search): Query<Search>,
    frame: Frame,
) -> Result<Screen, Error> {
    let (query, after) = (search.q.as_deref().unwrap_or_default().trim(), search.after.as_deref());
    let Found { users, next } = search::find(&caller.records, query, after, PAGE).await?;
    let stats = Tally::load(&caller.records).await?.value.stats;
    let charts = [("Last seen in", &stats.by_country), ("Last signed in on", &stats.by_agent)];
    let charts = charts.into_iter().filter(|(_, counts)| query.is_empty() && !counts.is_empty());
    let charts = charts.map(|(title, counts)| (title, largest(counts))).collect();
    let content = Users { frame: &frame, query, users, pager: frame.pager(next), charts };
    let about = format!(
        "{} of this site. Blurt accounts are not among them.",
        counted(stats.users, "user", "users")
    );
    let screen = frame.page("Users", &content).about(about);
    Ok(if frame.may(EXPORT) {
        screen.action("Export", Icon::Download, EXPORT_PATH)
    } else {
        screen
    })
}

fn largest(counts: &BTreeMap<String, u64>) -> Bars {
    let mut counts: Vec<_> = counts.iter().collect();
    counts.sort_by_key(|(_, count)| std::cmp::Reverse(**count));
    counts
        .into_iter()
        .take(MAX_BARS)
        .fold(Bars::new(), |bars, (name, &count)| bars.bar(name, count, ""))
}

pub(super) async fn summary(state: Arc<AccountsState>, frame: Frame) -> anyhow::Result<Summary> {
    let stats = Tally::load(&state.records(frame.viewer.tenant)).await?.value.stats;
    let active = grouped(stats.by_status.get("active").unwrap_or(&0));
    let users = Figure::new("Users", grouped(stats.users)).note(format!("{active} active"));
    let sign_ins = Figure::new("Sign-ins", grouped(stats.sign_ins)).note("Since the start");
    Ok(Summary::new().figure(users.link(USERS)).figure(sign_ins))
}
