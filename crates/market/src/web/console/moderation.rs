//! The console's pages for blocked accounts and reputation flags.

use std::sync::Arc;

use askama::Template;
use gangway_web::console::{self, Badge, Frame, Icon, Pager, Screen, Section, Tone, counted};
use gangway_web::{
    Error, Form, IntoResponse, Path, Permission, Query, Response, Role, State, StatusCode,
};
use serde::Deserialize;

use super::{PAGE, VIEW};
use crate::features::moderation::blocks::{self, BlockError, HiddenAccount, MAX_REASON_UNITS};
use crate::features::moderation::flags::{self, Flag, FlagKind};
use crate::features::{MarketState, accounts};
use crate::protocol::query;
use crate::protocol::text::typed_account;

const MODERATE: Permission = Permission::new("market.moderate", Role::Admin);

const BLOCKS: &str = "/admin/market/blocks";
const FLAGS: &str = "/admin/market/flags";

type Market = State<Arc<MarketState>>;

pub(super) fn add_to(section: Section, market: Arc<MarketState>) -> Section {
    let routes = [
        console::get(BLOCKS, VIEW, blocks_page),
        console::post(BLOCKS, MODERATE, block),
        console::post("/admin/market/blocks/{account}/lift", MODERATE, unblock),
        console::get(FLAGS, VIEW, flags_page),
        console::post(FLAGS, MODERATE, judge_flag),
    ];
    section
        .link("Blocked traders", Icon::Person, BLOCKS, VIEW)
        .link("Flags", Icon::Alert, FLAGS, VIEW)
        .routes(market, routes)
}

#[derive(Deserialize)]
struct ListQuery {
    /// How many rows come before the page.
    #[serde(default)]
    after: u32,
    #[serde(default)]
    account: String,
}

#[derive(Template)]
#[template(path = "console/blocks.html")]
struct BlocksPage<'a> {
    frame: &'a Frame,
    rows: Vec<HiddenAccount>,
    pager: Pager,
    typed: NewBlock,
    refusal: Option<String>,
}

#[derive(Default, Deserialize)]
struct NewBlock {
    account: String,
    #[serde(default)]
    reason: String,
}

async fn blocks_page(
    State(market): Market,
    Query(list): Query<ListQuery>,
    frame: Frame,
) -> Result<Screen, Error> {
    blocks_screen(&market, &frame, list.after, NewBlock::default(), None).await
}

async fn blocks_screen(
    market: &MarketState,
    frame: &Frame,
    skip: u32,
    typed: NewBlock,
    refusal: Option<String>,
) -> Result<Screen, Error> {
    let mut rows = blocks::latest(&mut market.db.read().await?, skip, PAGE + 1).await?;
    let pager = frame.paginate(&mut rows, PAGE, |_| skip.saturating_add(PAGE));
    let screen = frame.page("Blocked traders", &BlocksPage { frame, rows, pager, typed, refusal });
    Ok(screen.about("This instance hides their orders. Other instances still show them."))
}

async fn block(
    State(market): Market,
    frame: Frame,
    Form(typed): Form<NewBlock>,
) -> Result<Response, Error> {
    let refusal = match typed_account(&typed.account) {
        Err(why) => format!("The name {why}."),
        Ok(account) => {
            let accounts = std::slice::from_ref(&account);
            match blocks::block(&market.db, accounts, &typed.reason, frame.now).await {
                Ok(()) => return report_block(&market, &frame, &account).await,
                Err(BlockError::Database(error)) => return Err(error.into()),
                Err(refusal) => refusal.to_string(),
            }
        }
    };
    let screen = blocks_screen(&market, &frame, 0, typed, Some(refusal)).await?;
    Ok((StatusCode::BAD_REQUEST, screen).into_response())
}

async fn report_block(
    market: &MarketState,
    frame: &Frame,
    account: &str,
) -> Result<Response, Error> {
    tracing::info!(account, by = %frame.viewer.id, "An account was blocked on Market");
    let is_known = accounts::is_known(&mut market.db.read().await?, account).await?;
    let (tone, doubt) =
        if is_known { (Tone::Good, "") } else { (Tone::Warning, accounts::UNKNOWN_NAME) };
    Ok(frame.redirect(BLOCKS, tone, format!("@{account} is blocked.{doubt}")))
}

async fn unblock(
    State(market): Market,
    Path(account): Path<String>,
    frame: Frame,
) -> Result<Response, Error> {
    query::account(&account)?;
    match blocks::unblock(&market.db, std::slice::from_ref(&account), frame.now).await {
        Ok(()) => {
            tracing::info!(account, by = %frame.viewer.id, "An account was unblocked on Market");
            Ok(frame.redirect(BLOCKS, Tone::Good, format!("@{account} is no longer blocked.")))
        }
        Err(BlockError::Database(error)) => Err(error.into()),
        Err(refusal) => Ok(frame.redirect(BLOCKS, Tone::Bad, refusal)),
    }
}

#[derive(Template)]
#[template(path = "console/flags.html")]
struct FlagsPage<'a> {
    frame: &'a Frame,
    /// What was searched for, as it was typed.
    search: &'a str,
    rows: Vec<Flag>,
    pager: Pager,
}

async fn flags_page(
    State(market): Market,
    Query(ListQuery { after, account }): Query<ListQuery>,
    frame: Frame,
) -> Result<Screen, Error> {
    let search = account.trim();
    let mut rows = match (!search.is_empty()).then(|| typed_account(search)).transpose() {
        Ok(account) => {
            flags::latest(&mut market.db.read().await?, account.as_deref(), after, PAGE + 1).await?
        }
        Err(_) => Vec::new(),
    };
    let pager = frame.paginate(&mut rows, PAGE, |_| after.saturating_add(PAGE));
    let about = "A flag keeps reviews or trades that look arranged out of a reputation. \
                 Clearing one counts them on this instance.";
    Ok(frame.page("Flags", &FlagsPage { frame: &frame, search, rows, pager }).about(about))
}

#[derive(Deserialize)]
struct Judgement {
    subject: String,
    other: String,
    kind: FlagKind,
    is_cleared: bool,
}

async fn judge_flag(
    State(market): Market,
    frame: Frame,
    Form(Judgement { subject, other, kind, is_cleared }): Form<Judgement>,
) -> Result<Response, Error> {
    let pair = (query::account(&subject)?, query::account(&other)?);
    let cleared_at = is_cleared.then_some(frame.now);
    let path = format!("{FLAGS}?account={subject}");
    if flags::set_cleared(&market.db, pair, Some(kind), cleared_at).await?.is_empty() {
        return Ok(frame.redirect(&path, Tone::Bad, "There is no such flag."));
    }
    let done = if is_cleared { "cleared" } else { "restored" };
    tracing::info!(subject, other, %kind, by = %frame.viewer.id, "A flag was {done} on Market");
    Ok(frame.redirect(&path, Tone::Good, format!("The flag on @{subject} and @{other} is {done}.")))
}
