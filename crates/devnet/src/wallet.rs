//! Signs and sends as the people on the devnet would, with keys from its one password.

use gangway_graphene::operations::{AccountCreate, AccountUpdate, Transfer};
use gangway_graphene::{
    AccountAuthorities, Asset, Needs, Operation, PrivateKey, Role, SignedTransaction, Transaction,
    TransactionId,
};

use crate::{Devnet, GenesisAccount, PASSWORD, Refusal, key};

const LIFETIME_SECONDS: u32 = 600;

impl Devnet {
    /// Signs with the devnet key of each authority that `operations` need.
    ///
    /// The transaction names a final block, so it is valid on either side of a fork. It lives for
    /// ten minutes, plus a second for each twin that the chain knows, which keeps its id apart.
    pub fn sign(&self, operations: Vec<Operation>) -> SignedTransaction {
        let needs = Needs::of(&operations);
        let roles = [
            (Role::Owner, needs.owner),
            (Role::Active, needs.active),
            (Role::Posting, needs.posting),
        ];
        let keys: Vec<_> = roles
            .iter()
            .flat_map(|(role, names)| names.iter().map(|name| key(&name.to_string(), *role)))
            .collect();
        self.sign_with(operations, &keys)
    }

    fn sign_with(&self, operations: Vec<Operation>, keys: &[PrivateKey]) -> SignedTransaction {
        let chain = self.chain();
        let anchor = chain.stamp(chain.last_final_at(chain.head())).0;
        let expiration = chain.stamp(chain.head()).1.plus_seconds(LIFETIME_SECONDS);
        let mut transaction = Transaction::new(anchor, expiration, operations);
        while chain.height_of(transaction.id()).is_some() {
            transaction.expiration = transaction.expiration.plus_seconds(1);
        }
        transaction.sign(chain.genesis.chain_id, &keys.iter().collect::<Vec<_>>())
    }

    /// [`Self::sign`], then [`Self::push`].
    pub fn send(&self, operation: impl Into<Operation>) -> Result<TransactionId, Refusal> {
        self.push(self.sign(vec![operation.into()]))
    }

    pub fn transfer(
        &self,
        from: &str,
        to: &str,
        amount: Asset,
        memo: &str,
    ) -> Result<TransactionId, Refusal> {
        self.send(Transfer { from: from.into(), to: to.into(), amount, memo: memo.into() })
    }

    /// The operation by which `creator` makes `name`, with devnet keys and at today's fee.
    pub fn account_creation(&self, creator: &str, name: &str) -> Operation {
        let profile = GenesisAccount::new(name, PASSWORD, Asset::default()).profile;
        let AccountAuthorities { owner, active, posting } = profile.authorities;
        Operation::AccountCreate(AccountCreate {
            fee: self.fees().account_creation_fee,
            creator: creator.into(),
            new_account_name: profile.name,
            owner,
            active,
            posting,
            memo_key: profile.memo_key,
            json_metadata: profile.json_metadata,
        })
    }

    pub fn create_account(&self, creator: &str, name: &str) -> Result<TransactionId, Refusal> {
        self.send(self.account_creation(creator, name))
    }

    /// Sends the authorities that `change` leaves, signed with the account's devnet owner key.
    /// The owner authority is sent only if it changes, which the chain allows once an hour.
    pub fn update_authorities(
        &self,
        name: &str,
        change: impl FnOnce(&mut AccountAuthorities),
    ) -> Result<TransactionId, Refusal> {
        let account = self.account(name).ok_or_else(|| Refusal::UnknownAccount(name.into()))?;
        let mut authorities = account.profile.authorities.clone();
        change(&mut authorities);
        let update = AccountUpdate {
            account: name.into(),
            owner: Some(authorities.owner).filter(|it| *it != account.profile.authorities.owner),
            active: Some(authorities.active),
            posting: Some(authorities.posting),
            ..AccountUpdate::default()
        };
        self.push(self.sign_with(vec![update.into()], &[key(name, Role::Owner)]))
    }
}
