//! Runs a devnet in real time, and keeps it across restarts.
//!
//! A block is on disk before any node can show it. Pending transactions are lost in a restart, as
//! they are on a real node.

use std::convert::Infallible;
use std::fs::{self, File, TryLockError};
use std::io::{self, BufRead, BufReader, Write};
use std::path::{Path, PathBuf};
use std::time::Duration;

use gangway_graphene::json::Writer;
use gangway_graphene::{
    Asset, AssetError, BlockId, ChainTime, Dialect, FeeSchedule, Network, SignedBlock,
};
use serde::Deserialize;
use tokio::time::{MissedTickBehavior, interval};

use crate::chain::{Block, Chain};
use crate::sibling::{OnChain, ServedBlock};
use crate::state::vests;
use crate::{Devnet, Genesis, GenesisAccount, PASSWORD, Rewards};

/// One more rich account on a running Blurt devnet. It pays for sample data, so that the others
/// start with round balances, and it has rewards to claim.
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
        let Some(store) = &mut self.store else { return Ok(()) };
        store.save(&chain).map_err(|source| StoreError::Io { path: store.path.clone(), source })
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

#[derive(Debug, thiserror::Error)]
pub enum StoreError {
    #[error("cannot use {}", path.display())]
    Io { path: PathBuf, source: io::Error },
    #[error("another devnet is using {}", path.display())]
    InUse { path: PathBuf },
    #[error("line {line} of {} is damaged ({cause}); delete the folder to start anew", path.display())]
    Damaged { path: PathBuf, line: usize, cause: String },
}

/// Keeps the chain in a folder, as one line of JSON per block. Each of the three chains has a file
/// of its own, so they can share the folder.
///
/// Accounts are not stored: opening the file runs its blocks through the rules again. A line counts
/// once its newline is written, so a process that is killed at any moment leaves a valid chain.
struct Store {
    path: PathBuf,
    file: File,
    /// Each saved block, and the file's length up to the end of its line.
    saved: Vec<(BlockId, u64)>,
}

#[derive(Deserialize)]
struct Line<B = SignedBlock> {
    fees: FeeSchedule,
    block: B,
}

impl OnChain for Line {
    type Served = Line<ServedBlock>;

    fn on(Line { mut fees, block }: Self::Served, network: Network) -> Result<Self, AssetError> {
        let FeeSchedule { account_creation_fee, operation_flat_fee, bandwidth_kbytes_fee } =
            &mut fees;
        for fee in [account_creation_fee, operation_flat_fee, bandwidth_kbytes_fee] {
            fee.symbol = network.coin();
        }
        Ok(Self { fees, block: SignedBlock::on(block, network)? })
    }
}

impl Store {
    /// Locks the folder's file, and replays it onto `chain`, which has no block yet.
    fn open(folder: &Path, chain: &mut Chain) -> Result<Self, StoreError> {
        let path = folder.join(match chain.genesis.network {
            Network::Blurt => "blocks.jsonl".to_owned(),
            other => format!("{other}-blocks.jsonl"),
        });
        let failed = |source| StoreError::Io { path: path.clone(), source };
        fs::create_dir_all(folder).map_err(failed)?;
        if path.exists() && !path.is_file() {
            return Err(failed(io::Error::other("it is not a regular file")));
        }
        let file =
            File::options().read(true).append(true).create(true).open(&path).map_err(failed)?;
        file.try_lock().map_err(|error| match error {
            TryLockError::WouldBlock => StoreError::InUse { path: path.clone() },
            TryLockError::Error(source) => failed(source),
        })?;

        let (mut saved, mut length) = (Vec::new(), 0);
        let (mut reader, mut line) = (BufReader::new(&file), Vec::new());
        while reader.read_until(b'\n', &mut line).map_err(failed)? > 0 && line.ends_with(b"\n") {
            let id = replay(&line, chain).map_err(|cause| StoreError::Damaged {
                path: path.clone(),
                line: saved.len() + 1,
                cause: cause.to_string(),
            })?;
            length += line.len() as u64;
            saved.push((id, length));
            line.clear();
        }
        // A crash can leave part of a block, which the next save cuts off. Other text must stay.
        if saved.is_empty() && !line.is_empty() && !line.starts_with(b"{") {
            return Err(failed(io::Error::other("it exists, and holds no blocks")));
        }
        Ok(Self { path, file, saved })
    }

    /// Makes the file hold exactly the chain's blocks, also after a fork.
    fn save(&mut self, chain: &Chain) -> io::Result<()> {
        while self.saved.pop_if(|(id, _)| chain.stamp(id.number()).0 != *id).is_some() {}
        let mut length = self.saved.last().map_or(0, |(_, end)| *end);
        self.file.set_len(length)?;
        for block in &chain.blocks()[self.saved.len()..] {
            let line = line_of(block);
            self.file.write_all(&line)?;
            length += line.len() as u64;
            self.saved.push((block.id, length));
        }
        self.file.sync_data()
    }
}

fn replay(line: &[u8], chain: &mut Chain) -> Result<BlockId, Box<dyn std::error::Error>> {
    let mut json = serde_json::Deserializer::from_slice(line);
    let Line { fees, block } = Line::read(&mut json, chain.genesis.network)?;
    json.end()?;
    chain.replay(block, fees)?;
    Ok(chain.stamp(chain.head()).0)
}

/// In the typed dialect, since the other hides transaction extensions.
fn line_of(block: &Block) -> Vec<u8> {
    let mut out = Writer::new(Dialect::Typed);
    out.object(|line| {
        line.member_with("fees", |out| {
            out.object(|fees| {
                fees.member("account_creation_fee", &block.fees.account_creation_fee)
                    .member("operation_flat_fee", &block.fees.operation_flat_fee)
                    .member("bandwidth_kbytes_fee", &block.fees.bandwidth_kbytes_fee);
            })
        });
        line.member_with("block", |out| {
            out.object(|object| {
                block.write_signed_header(object);
                object.member("transactions", &block.signed.transactions);
            })
        });
    });
    out.raw(b"\n");
    out.finish()
}
