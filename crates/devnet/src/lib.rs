//! A local stand-in for the Blurt chain, for the demo and for tests. With [`Genesis::of`] it plays
//! Hive or Steem instead, as far as a payment needs.
//!
//! A [`Devnet`] is one chain, and a [`Node`] is one JSON-RPC view of it that can be made to
//! misbehave. Both are synchronous and have no clock, socket or randomness of their own, so the
//! same calls always give the same blocks. [`Server`] puts a node on a loopback port, and
//! [`Producer`] adds a cadence and a data folder.
//!
//! ```
//! use gangway_devnet::{Devnet, Fork, Genesis, Reply};
//! use gangway_graphene::{Asset, ChainTime};
//!
//! let now = ChainTime::from_unix(1_800_000_000);
//! let devnet = Devnet::start(Genesis::default(), now); // alice, bob and join, and a final block
//! let payment = devnet.transfer("alice", "join", Asset::blurt(5_000), "order-1")?;
//! let block = devnet.produce_block(now.plus_seconds(3));
//! assert_eq!(devnet.find(payment), Some(block.number()));
//!
//! devnet.fork(Fork::of_depth(1).discarding())?;
//! assert_eq!(devnet.find(payment), None);
//!
//! let node = devnet.node();
//! node.refuse_batches();
//! let call =
//!     r#"{"jsonrpc":"2.0","id":1,"method":"block_api.get_block","params":{"block_num":1}}"#;
//! assert!(matches!(node.handle(call.as_bytes()), Reply::Http { status: 200, .. }));
//! assert!(matches!(node.handle(format!("[{call}]").as_bytes()), Reply::Http { status: 406, .. }));
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```
//!
#![doc = include_str!("../guide.md")]

mod chain;
mod devnet;
mod faults;
mod genesis;
mod lax_json;
mod node;
mod producer;
mod refusal;
mod rpc;
mod rules;
mod server;
mod sibling;
mod state;

pub use chain::{BlockError, Fork};
pub use devnet::{Devnet, Head, Included};
pub use faults::{Cover, Outage};
pub use genesis::{Genesis, GenesisAccount, PASSWORD, chain_id, key};
pub use lax_json::JsonError;
pub use node::{Deferred, Node, Reply};
pub use producer::{Producer, SPONSOR, StoreError};
pub use refusal::{Malformed, Refusal, StakeError};
pub use server::Server;
pub use state::{Account, Profile, Rewards};
