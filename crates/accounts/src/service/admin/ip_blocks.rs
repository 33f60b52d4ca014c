//! IP addresses that are blocked for the whole deployment. The default tenant holds their records.

use std::net::IpAddr;
use std::time::Duration;

use gangway_core::ledger::Event;
use gangway_core::{Id, Timestamp};
use gangway_web::{Error, IpNet};
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::{Actor, reason};
use crate::context::refusal::{conflict, invalid, retrying};
use crate::context::state::AccountsState;
use crate::service::session::Caller;
use crate::store::{ChangeSet, Range, Record, Stored};

const MAX_BLOCKS: usize = 1_000;
const MAX_HOURS: u32 = 10 * 366 * 24;
const PAGE: u32 = 500;

/// A range of addresses that gets 403 from every route.
#[derive(Clone, Serialize, Deserialize, ToSchema)]
pub(crate) struct IpBlock {
    #[schema(value_type = String)]
    pub(crate) id: Id,
    /// In CIDR form.
    pub(crate) range: String,
    pub(crate) reason: String,
    #[schema(value_type = String)]
    pub(crate) created_by: Id,
    #[schema(value_type = String)]
    pub(crate) created_at: Timestamp,
    #[schema(value_type = Option<String>)]
    pub(crate) expires_at: Option<Timestamp>,
}

impl Record for IpBlock {
    const KIND: &'static str = "ip_block";

    fn key(&self) -> String {
        self.range.clone()
    }

    fn expires_at(&self) -> Option<Timestamp> {
        self.expires_at
    }
}

#[derive(Deserialize, ToSchema)]
pub(crate) struct NewIpBlock {
    /// An address, or a range in CIDR form.
    pub(crate) range: String,
    pub(crate) reason: String,
    /// How long it lasts. Without this, until it is lifted.
    pub(crate) hours: Option<u32>,
}

pub(crate) fn parse_range(typed: &str) -> Result<IpNet, Error> {
    let single = |address: IpAddr| IpNet::from(address.to_canonical());
    let range = typed.trim().parse().or_else(|_| typed.trim().parse().map(single));
    match range.as_ref().map(IpNet::trunc) {
        // A client's address is never in this form, so such a range would block no one.
        Ok(range) if range.addr().to_canonical() != range.addr() => {
            Err(invalid("range", "Write an IPv4 range in its own form, such as 203.0.113.0/24."))
        }
        Ok(range) if range.prefix_len() >= if range.addr().is_ipv4() { 8 } else { 16 } => Ok(range),
        Ok(_) => Err(invalid("range", "A range can be at most a /8, or a /16 in IPv6.")),
        Err(_) => Err(invalid("range", "Enter an address or a range, such as 203.0.113.0/24.")),
    }
}

/// The blocks that have not expired, newest first.
pub(crate) async fn list(state: &AccountsState) -> Result<Vec<IpBlock>, Error> {
    let (mut blocks, records, now) = (Vec::<IpBlock>::new(), state.directory(), state.clock.now());
    loop {
        let range = Range { after: blocks.last().map(|it| &*it.range), ..Range::first(PAGE) };
        let page = records.list::<IpBlock>(range).await?;
        let is_last = page.len() < PAGE as usize;
        blocks.extend(page.into_iter().map(|block| block.value));
        if is_last {
            blocks.retain(|block| block.expires_at.is_none_or(|end| now < end));
            blocks.sort_by_key(|block| std::cmp::Reverse(block.id));
            return Ok(blocks);
        }
    }
}

pub(crate) async fn add(caller: &Caller, request: &NewIpBlock) -> Result<IpBlock, Error> {
    let (state, range, reason) =
        (&caller.state, parse_range(&request.range)?, reason(&request.reason)?);
    if request.hours.is_some_and(|hours| !(1..=MAX_HOURS).contains(&hours)) {
        return Err(invalid("hours", format!("A block lasts from 1 to {MAX_HOURS} hours.")));
    }
    if range.contains(&caller.client) {
        let why = format!("That would block you: your address is {}.", caller.client);
        return Err(conflict("own_address", why));
    }
    let block = IpBlock {
        id: state.new_id(),
        range: range.to_string(),
        reason: reason.to_owned(),
        created_by: caller.principal.id,
        created_at: caller.now(),
        expires_at: request
            .hours
            .map(|hours| state.clock.after(Duration::from_hours(hours.into()))),
    };
    retrying(|| async {
        let found = state.directory().get::<IpBlock>(&block.range).await?;
        let in_force = list(state).await?;
        if in_force.iter().any(|it| it.range == block.range) {
            return Err(conflict("already_blocked", format!("{range} is blocked already.")));
        }
        if in_force.len() >= MAX_BLOCKS {
            return Err(conflict(
                "too_many_blocks",
                format!("There can be at most {MAX_BLOCKS} blocks."),
            ));
        }
        let mut stored = found.unwrap_or_else(|| Stored::new(block.clone()));
        stored.value = block.clone();
        let mut event = Event::new("address.blocked", block.id)
            .personal("range", range)
            .personal("reason", reason);
        if let Some(end) = block.expires_at {
            event = event.with("expires_at", end);
        }
        let mut changes = ChangeSet::default();
        changes.put(&stored);
        changes.events.push(Actor::User(block.created_by).sign(event));
        Ok(state.directory().commit(changes).await?)
    })
    .await?;
    reload(state).await.map(|()| block)
}

/// Lifts the block that `is_it` picks.
pub(crate) async fn lift(
    state: &AccountsState,
    actor: Actor,
    is_it: impl Fn(&IpBlock) -> bool,
) -> Result<IpBlock, Error> {
    let missing = || Error::not_found().message("There is no such block.");
    let block = list(state).await?.into_iter().find(is_it).ok_or_else(missing)?;
    let mut changes = ChangeSet::default();
    changes.remove::<IpBlock>(block.key());
    changes.events.push(actor.sign(Event::new("address.unblocked", block.id)));
    state.directory().commit(changes).await?;
    reload(state).await.map(|()| block)
}

pub(crate) async fn reload(state: &AccountsState) -> Result<(), Error> {
    let _turn = state.blocks.reloading.lock().await;
    let blocks = list(state).await?;
    state.blocks.list.replace(blocks.iter().filter_map(|block| block.range.parse().ok()));
    Ok(())
}
