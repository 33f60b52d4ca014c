//! A client for nodes that are run by strangers, that lag, and that sit behind load balancers.
//!
//! A [`Pool`] compares the nodes' answers, so that with a quorum of two, one node alone can neither
//! invent nor hide anything. A [`Follower`] reads blocks through it, after a [`CatchUp`] if it is
//! far behind, and a [`Scan`] reads a range of blocks. None of them spawns a task or has its own
//! timer: the clock and the [`Transport`] are passed in. A [`Relay`] lends the pool to visitors.
//!
//! ```no_run
//! # use gangway_chain::{ChainError, Follower, Pool};
//! # async fn example(pool: Pool) -> Result<(), ChainError> {
//! let mut cursor = pool.final_position(&pool.heads().await?).await?.id;
//! let mut follower = Follower::new(20);
//! loop {
//!     for block in follower.poll(&pool, cursor).await?.finalized {
//!         // Commit what the block means together with the cursor.
//!         cursor = block.id;
//!     }
//! }
//! # }
//! ```

mod block;
pub mod compute;
mod follower;
#[cfg(any(test, feature = "fuzzing"))]
pub mod fuzzing;
mod node;
mod pool;
mod refusal;
mod served;
mod settings;
mod transport;

pub use block::{Action, Block, BlockTransaction, Filter, Indirect, PlacedTransfer, Position};
pub use follower::{Follower, Polled};
pub use node::{Head, Identity, Node, RpcError};
pub use pool::{
    Account, Accounts, Answers, Balances, BroadcastError, CatchUp, ChainError, FoundTransaction,
    Heads, NodeState, Pool, Reach, Receipt, Relay, RelayError, Round, Scan,
};
pub use refusal::{Refusal, RefusalClass};
pub use settings::{
    BLURT_KEYS, HIVE_KEYS, HttpSettings, NodeUrl, PoolSettings, SOCKS_PROXY, STEEM_KEYS,
};
pub use transport::{HttpReply, HttpTransport, Pace, Transport};
