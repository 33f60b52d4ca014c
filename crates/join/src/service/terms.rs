//! What a quote or a signature depends on: the fees, the provisioning account's funds, and whether
//! our keys still control that account.
//!
//! The balance comes from the nodes, and the claims on it come from our database. If they were read
//! at different times, one payment could count twice. So they are read and kept together.

use gangway_chain::{Accounts, Answers, ChainError};
use gangway_graphene::{FeeSchedule, Name, PublicKey, Role, meets};
use jiff::Timestamp;

use super::state::JoinState;
use crate::domain::{Claims, Order, OrderState, Provisions};
use crate::store;

/// Beyond this many, a provision that is pending counts twice until it is in a block.
const MAX_PENDING_LOOKED_UP: u32 = 250;

#[derive(Clone, Copy, Debug)]
pub(crate) struct Terms {
    pub fees: FeeSchedule,
    /// The provisioner's, in units, as if none of `claims.in_flight` had reached the nodes.
    balance: i64,
    claims: Claims,
    /// The role whose key no longer meets its authority, if there is one.
    pub rejected_key: Option<Role>,
    pub read_at: Timestamp,
}

/// The database's half of a reading, which is taken first.
pub(crate) struct Commitments {
    claims: Claims,
    in_flight: Vec<Order>,
}

impl Commitments {
    pub(crate) async fn read(join: &JoinState) -> store::Result<Self> {
        let mut tx = join.db.read().await?;
        Ok(Self {
            claims: store::funds::claims(&mut tx, &join.settings.provisioner).await?,
            in_flight: store::outbox::orders_in_flight(&mut tx, MAX_PENDING_LOOKED_UP).await?,
        })
    }
}

impl Terms {
    pub(crate) async fn read(join: &JoinState, ours: Commitments) -> Result<Self, ChainError> {
        let (JoinState { pool, settings, .. }, Commitments { claims, in_flight }) = (join, ours);
        let new_names = in_flight.iter().map(|order| &order.username);
        let names: Vec<_> = [&settings.provisioner].into_iter().chain(new_names).collect();
        let (fees, answers) = tokio::join!(pool.fees(), pool.accounts(&names));
        let (fees, answers) = (fees?, answers?);
        // A node that shows one of the new accounts has taken its cost off the balance already.
        let balance = answers.at_least(|accounts| {
            let balance = accounts.get(&settings.provisioner).map_or(0, |it| it.balance.units);
            let debited = in_flight.iter().filter_map(|order| cost_if_made(order, accounts, &fees));
            debited.fold(balance, i64::saturating_add)
        });
        let mut rejected_key = None;
        for (role, key) in settings.keys().rev() {
            if !is_key_accepted(join, &answers, role, key.public_key()).await? {
                rejected_key = Some(role);
            }
        }
        Ok(Self { fees, balance, claims, rejected_key, read_at: join.clock.now() })
    }

    /// Whether no money has moved since the reading, as far as the `current` claims tell.
    pub(crate) fn is_current(&self, current: &Claims) -> bool {
        Claims { reserved: self.claims.reserved, ..*current } == self.claims
    }

    /// What is left for new orders under the `current` claims, in units. If money has moved since
    /// the reading, this is what was left then, less whatever has been promised since.
    pub(crate) fn available(&self, current: &Claims) -> i64 {
        let growth = |claim: fn(&Claims, &FeeSchedule) -> i64| {
            claim(current, &self.fees).saturating_sub(claim(&self.claims, &self.fees))
        };
        let newly_reserved = growth(|claims, fees| claims.reserved.cost(fees));
        let newly_promised = match self.is_current(current) {
            true => newly_reserved,
            false => newly_reserved.max(growth(Claims::promised)).max(0),
        };
        self.claims.available(self.balance, &self.fees).saturating_sub(newly_promised)
    }

    /// What a paid order may use under the `current` claims, in units. Only for the engine, which
    /// alone changes what is in flight.
    pub(crate) fn spendable(&self, current: &Claims) -> i64 {
        current.spendable(self.balance, &self.fees)
    }
}

fn cost_if_made(order: &Order, accounts: &Accounts, fees: &FeeSchedule) -> Option<i64> {
    let OrderState::Settled(paid) = order.state else { return None };
    let is_ours = accounts.get(&order.username)?.owner.key_auths.contains_key(&order.keys.owner);
    is_ours.then(|| Provisions { count: 1, worth: paid.units }.cost(fees))
}

/// Whether our key meets the provisioner's `role`. Only if `answers` do not show that are the nodes
/// asked again, since the authority may be delegated, or one node may be behind.
async fn is_key_accepted(
    join: &JoinState,
    answers: &Answers<Accounts>,
    role: Role,
    key: PublicKey,
) -> Result<bool, ChainError> {
    let account = &join.settings.provisioner;
    let name = Name::from(account);
    let is_listed = answers.quorum_says(|accounts| {
        let authorities = accounts.get(account).map(|it| it.authorities());
        let look_up = |wanted: &Name| authorities.as_ref().filter(|_| *wanted == name);
        meets(&name, role, &[key].into(), look_up) == Ok(true)
    });
    if is_listed {
        return Ok(true);
    }
    Ok(join.pool.reach_of(key, account).await?.is_some_and(|it| it.meets.contains(&role)))
}
