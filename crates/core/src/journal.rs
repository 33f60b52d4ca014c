//! What commits together with a change: its ledger entry and its outbox intents.

pub mod ledger;
pub mod moving;
pub mod outbox;
pub mod store;
