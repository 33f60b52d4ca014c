//! The posting delegation: the provisioning account's place in a new account's posting authority.

use gangway_graphene::operations::AccountUpdate;
use gangway_graphene::{AccountName, Authority, ChainTime, Transaction};

pub(crate) enum Delegation {
    NoAccount,
    /// The referral is not final yet, and may have to be signed again.
    Needed,
    /// Its owner can remove it, by signing this.
    Active(Removal),
    /// It is gone, but not in a final block yet.
    Removing,
    /// It is gone, or the account never had it.
    Removed,
}

pub(crate) fn is_delegated(posting: &Authority, provisioner: &AccountName) -> bool {
    posting.account_auths.contains_key(&provisioner.into())
}

/// The part of a transaction that says on which branch it is valid, and until when.
#[derive(Clone, Copy)]
pub(crate) struct Validity {
    pub ref_block_num: u16,
    pub ref_block_prefix: u32,
    pub expiration: ChainTime,
}

/// A transaction that takes the provisioning account out of a posting authority. Every other key
/// and delegate stays, and so does the rest of the account.
pub(crate) struct Removal {
    pub validity: Validity,
    /// The posting authority afterwards.
    pub posting: Authority,
}

impl Removal {
    pub(crate) fn new(
        mut posting: Authority,
        provisioner: &AccountName,
        validity: Validity,
    ) -> Self {
        posting.account_auths.remove(&provisioner.into());
        Self { validity, posting }
    }

    pub(crate) fn transaction(self, account: &AccountName) -> Transaction {
        let Validity { ref_block_num, ref_block_prefix, expiration } = self.validity;
        let update = AccountUpdate {
            account: account.into(),
            posting: Some(self.posting),
            ..AccountUpdate::default()
        };
        let operations = vec![update.into()];
        Transaction { ref_block_num, ref_block_prefix, expiration, operations, extensions: vec![] }
    }
}
