//! The Blurt protocol, with no I/O: assets, names, keys, operations, bytes, ids, signatures and
//! authorities.
//!
//! Every protocol value has three forms: the bytes that are hashed and signed ([`Wire`]), the JSON
//! that nodes print ([`ToJson`], in either [`Dialect`]), and `Deserialize`, which takes both
//! dialects. Strings that strangers wrote stay bytes ([`Text`]), since valid blocks hold strings
//! that are not UTF-8. Read replies with `serde_json::from_slice`, never through a `Value`.
//!
//! ```
//! use gangway_graphene::{
//!     Asset, BlockId, ChainId, ChainTime, PrivateKey, Role, Transaction, operations::Transfer,
//! };
//!
//! let key = PrivateKey::from_login("alice", Role::Active, "correct horse");
//! let amount = Asset::blurt(1_000);
//! let pay = Transfer { from: "alice".into(), to: "bob".into(), amount, memo: "hi".into() };
//! let signed = Transaction::new(BlockId::default(), ChainTime::from_unix(60), vec![pay.into()])
//!     .sign(ChainId::MAINNET, &[&key]);
//! assert!(signed.signers(ChainId::MAINNET).unwrap().contains(&key.public_key()));
//! ```

#[macro_use]
mod macros;

mod asset;
mod authority;
mod block;
#[cfg(any(test, feature = "fuzzing"))]
pub mod fuzzing;
mod ids;
pub mod json;
mod keys;
mod network;
pub mod operations;
mod text;
mod time;
mod transaction;
mod wire;

pub use asset::{Asset, AssetError, ServedAsset, Symbol};
pub use authority::{
    AccountAuthorities, Authority, AuthorityError, Needs, Role, meets, verify_authority,
};
pub use block::{BlockHeader, FeeInfo, HardforkVote, HeaderExtension, SignedBlock, Version};
pub use ids::{BlockId, ChainId, Digest, HexError, MerkleRoot, TransactionId};
pub use json::{Dialect, ToJson};
pub use keys::{KeyError, PrivateKey, PublicKey, Signature, SignatureError};
pub use network::Network;
pub use operations::Operation;
pub use text::{AccountName, Bytes, Id32, Name, NameError, Text};
pub use time::{ChainTime, TimeError};
pub use transaction::{FeeSchedule, SignedTransaction, Transaction, TransactionExtension, Void};
pub use wire::Wire;
