//! What the chain charges.

use serde::Deserialize;

use crate::{Asset, SignedTransaction, Wire};

/// The witnesses' median rates, as `get_chain_properties` reports them.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
pub struct FeeSchedule {
    /// `account_create` must offer exactly this.
    pub account_creation_fee: Asset,
    pub operation_flat_fee: Asset,
    pub bandwidth_kbytes_fee: Asset,
}

impl FeeSchedule {
    /// What each account in [`crate::Needs::accounts`] pays before the operations run.
    pub fn fee(&self, signed: &SignedTransaction) -> Asset {
        self.fee_for(signed.transaction.operations.len(), signed.to_bytes().len())
    }

    /// The same from a count of operations and the signed size. It saturates, since the rates come
    /// from strangers' nodes and no balance covers the largest amount.
    pub fn fee_for(&self, operations: usize, signed_bytes: usize) -> Asset {
        let times = |rate: Asset, count: usize| {
            rate.units.saturating_mul(count.try_into().unwrap_or(i64::MAX))
        };
        let flat = times(self.operation_flat_fee, operations).max(1);
        let bandwidth = (times(self.bandwidth_kbytes_fee, signed_bytes) / 1024).max(1);
        Asset::blurt(flat.saturating_add(bandwidth))
    }
}
