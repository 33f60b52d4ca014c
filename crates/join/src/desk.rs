//! What a newcomer can do: check a name, open an order, ask how to pay, look, leave and come back.
//!
//! Nothing here moves money or drives an order forward. That is the [`crate::Engine`]'s work, which
//! is why closing the browser loses nothing.

mod instructions;
mod lookups;
mod offers;
mod orders;
mod rename;
mod shares;

use std::sync::Arc;
use std::time::Duration;

use gangway_chain::ChainError;
use gangway_core::db::{DbError, ReadTx};
use gangway_graphene::AccountName;
use jiff::Timestamp;

use self::lookups::Lookups;
pub use self::offers::Offer;
pub use self::orders::Admission;
use crate::chain::Source;
use crate::context::Context;
use crate::dossier::Dossier;
use crate::engine::Halt;
use crate::terms::Terms;
use crate::view::ScanView;
use crate::{Client, Hold, Rail, Settings, Surroundings, Token, View, store};

#[derive(Clone)]
pub struct Desk {
    context: Arc<Context>,
    lookups: Arc<Lookups>,
    client: Option<Client>,
}

/// Why the desk did not do what was asked. Nothing was changed.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum DeskError {
    #[error("an account of that name exists")]
    NameTaken,
    #[error("another order holds that name")]
    NameReserved,
    /// Also for a token that is forged, replaced or too old, so that none can be told apart.
    #[error("there is no such order")]
    NoOrder,
    #[error("the proof does not open any order")]
    BadProof,
    #[error("there are too many open orders or requests")]
    Busy,
    #[error("the client's unpaid orders hold its whole share")]
    OverShare,
    #[error("that rail is not on")]
    RailOff,
    #[error("the order has no payment to spend on another name")]
    NotRenamable,
    #[error("no payment can be taken now: {0}")]
    RailClosed(String),
    #[error(transparent)]
    Chain(#[from] ChainError),
    #[error(transparent)]
    Database(#[from] DbError),
}

impl From<Halt> for DeskError {
    fn from(halt: Halt) -> Self {
        match halt {
            Halt::Chain(error) => Self::Chain(error),
            Halt::Database(error) => Self::Database(error),
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Availability {
    Available,
    /// An account of that name exists.
    Taken,
    Reserved(Hold),
}

impl Desk {
    pub fn new(settings: Settings, surroundings: Surroundings) -> Self {
        let context = Arc::new(Context::new(settings, surroundings));
        Self { lookups: Arc::new(Lookups::new(context.clone())), context, client: None }
    }

    /// Advice only: opening an order decides.
    pub async fn availability(&self, name: &AccountName) -> Result<Availability, DeskError> {
        if self.lookups.exists(name, self.client, Duration::ZERO).await? {
            return Ok(Availability::Taken);
        }
        let now = self.context.clock.now();
        let dossiers = dossiers_for(&mut self.context.db.read().await?, name, now).await?;
        let hold = dossiers.iter().find_map(|dossier| dossier.hold(now));
        Ok(hold.map_or(Availability::Available, Availability::Reserved))
    }

    /// The order that `token` opens.
    pub async fn current(&self, token: &Token) -> Result<Option<View>, DbError> {
        let snapshot = self.snapshot(token).await?;
        Ok(snapshot.map(|(dossier, scan)| View::of(&dossier, scan, self.context.clock.now())))
    }

    pub(crate) async fn snapshot(
        &self,
        token: &Token,
    ) -> Result<Option<(Dossier, ScanView)>, DbError> {
        let mut tx = self.context.db.read().await?;
        let Some(dossier) = opened_by(&mut tx, token, self.context.clock.now()).await? else {
            return Ok(None);
        };
        let scan = self.scan_view(&mut tx, &dossier).await?;
        Ok(Some((dossier, scan)))
    }

    /// The fees and the provisioning account's balance, as a quorum has them now.
    pub(crate) async fn terms(&self) -> Result<Terms, Halt> {
        self.lookups.terms(Duration::ZERO).await
    }

    /// Asks the nodes of a chain about all that a quote depends on, so that
    /// [`Chain::trouble`](crate::chain::Chain::trouble) is up to date. It reads no block, unless
    /// that is what failed.
    pub(crate) async fn look_for_trouble(&self, rail: Rail) -> Result<(), DbError> {
        let chain = self.context.chain(rail);
        // Each of these notes its own failure.
        if chain.found_by(Source::FinalBlock).is_some() {
            _ = self.lookups.footing(rail, Duration::ZERO).await;
        }
        if rail != Rail::Blurt {
            chain.pool.refresh_heads(Duration::ZERO).await;
            _ = chain.collector_exists().await;
        } else if let Err(Halt::Database(error)) = self.terms().await {
            return Err(error);
        }
        Ok(())
    }

    pub(crate) fn context(&self) -> &Arc<Context> {
        &self.context
    }

    async fn view(&self, tx: &mut ReadTx, dossier: &Dossier) -> Result<View, DbError> {
        Ok(View::of(dossier, self.scan_view(tx, dossier).await?, self.context.clock.now()))
    }

    async fn scan_view(&self, tx: &mut ReadTx, dossier: &Dossier) -> Result<ScanView, DbError> {
        let Some(chain) = View::watched_chain(dossier) else { return Ok(ScanView::default()) };
        let scan = store::scans::get(tx, chain).await?;
        Ok(scan.map(|scan| self.context.scan_view(chain, &scan)).unwrap_or_default())
    }
}

async fn opened_by(
    tx: &mut ReadTx,
    token: &Token,
    now: Timestamp,
) -> Result<Option<Dossier>, DbError> {
    let Some(order) = store::orders::by_token(tx, token).await? else { return Ok(None) };
    Ok(Some(store::dossier(tx, order).await?).filter(|dossier| dossier.is_readable(now)))
}

/// Newest first.
pub(crate) async fn dossiers_for(
    tx: &mut ReadTx,
    name: &AccountName,
    now: Timestamp,
) -> Result<Vec<Dossier>, DbError> {
    let mut dossiers = Vec::new();
    for order in store::orders::by_username(tx, name, now).await? {
        dossiers.push(store::dossier(tx, order).await?);
    }
    Ok(dossiers)
}
