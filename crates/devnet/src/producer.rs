//! Runs a devnet in real time, and keeps it across restarts.
//!
//! A block is on disk before any node can show it. Pending transactions are lost in a restart, as
//! they are on a real node.

use std::convert::Infallible;
use std::path::Path;
use std::time::Duration;

use gangway_graphene::{Asset, ChainTime, Network};
use tokio::time::{MissedTickBehavior, interval};

use crate::stake::vests;
use crate::store::Store;
use crate::{Devnet, Genesis, GenesisAccount, PASSWORD, Rewards, StoreError};

/// One more rich account on a running Blurt devnet. It pays for sample data, so that the others start
/// with round balances, and it has rewards to claim.
pub const SPONSOR: &str = "sponsor";

/// The witness of a running devnet.
pub struct Producer {
    devnet: Devnet,
    store: Option<Store>,
    cadence: Duration,
}

impl Producer {
    /// Starts a chain, or resumes the one in `folder`. Either way its head's time is
    /// `now`, and some block is final. `cadence` is the time between blocks, and is not zero.
    pub fn open(
        network: Network,
        cadence: Duration,
        folder: Option<&Path>,
        now: ChainTime,
    ) -> Result<Self, StoreError> {
        let block_interval = cadence.as_millis().div_ceil(1_000).try_into().unwrap_or(u32::MAX);
        let mut genesis = Genesis { block_interval, ..Genesis::of(network) };
        if network == Network::Blurt {
            let sponsor = GenesisAccount::new(SPONSOR, PASSWORD, Asset::blurt(1_000_000_000));
            let rewards = Rewards { liquid: Asset::blurt(100_000), vests: vests(100_000_000) };
            genesis.accounts.push(GenesisAccount { rewards, ..sponsor });
        }
        let devnet = Devnet::new(genesis);
        let mut chain = devnet.chain();
        let store = folder.map(|folder| Store::open(folder, &mut chain)).transpose()?;
        if chain.last_final_at(chain.head()) == chain.base() {
            chain.warm_up(now);
        }
        drop(chain);

        let mut producer = Self { devnet, store, cadence };
        producer.step(now)?;
        Ok(producer)
    }

    pub fn devnet(&self) -> &Devnet {
        &self.devnet
    }

    /// Makes one block and saves it.
    pub fn step(&mut self, now: ChainTime) -> Result<(), StoreError> {
        let mut chain = self.devnet.chain();
        self.devnet.produce_on(&mut chain, now);
        self.store.as_mut().map_or(Ok(()), |store| store.save(&chain))
    }

    /// Makes blocks until one cannot be saved.
    pub async fn run(mut self, clock: impl Fn() -> ChainTime) -> Result<Infallible, StoreError> {
        let mut slots = interval(self.cadence);
        slots.set_missed_tick_behavior(MissedTickBehavior::Skip);
        slots.reset();
        loop {
            slots.tick().await;
            self.step(clock())?;
        }
    }
}
