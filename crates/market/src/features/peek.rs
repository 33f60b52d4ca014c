//! What the streams take from a block that is not final. None of it is stored, so a fork has
//! nothing to undo.

use std::collections::BTreeSet;

use gangway_chain::{Action, Block};
use gangway_core::Timestamp;
use gangway_graphene::Name;
use gangway_graphene::operations::CustomJson;
use serde_json::value::RawValue;

use super::chat::history::Message;
use super::op::{Handler, Op, Sent};
use crate::log::envelope;
use crate::protocol::wire::{Raw, Time};
use crate::settings::Rules;

pub(crate) enum Sighting {
    /// Its owner cancelled or completed an order.
    Withdrawal {
        account: String,
        permlink: String,
    },
    Message(Message),
}

pub(crate) fn sightings(block: &Block, rules: &Rules) -> Vec<Sighting> {
    let actions = block.transactions.iter().flat_map(|transaction| &transaction.actions);
    let sightings = actions.filter_map(|action| match action {
        Action::CustomJson(op) => sighting(op, block.time.timestamp(), rules),
        _ => None,
    });
    sightings.collect()
}

fn sighting(op: &CustomJson, time: Timestamp, rules: &Rules) -> Option<Sighting> {
    let id = op.id.as_str()?;
    let handler = Handler::of(id)?;
    let names = |names: &BTreeSet<Name>| names.iter().map(Name::to_string).collect::<Vec<_>>();
    let (active, posting) = (names(&op.required_auths), names(&op.required_posting_auths));
    let signer = envelope::signer(id, &active, &posting).ok()?;
    let withdrawal = |permlink| Sighting::Withdrawal { account: signer.to_owned(), permlink };
    let sent = Sent { signer, time: time.as_millisecond() };
    Some(match handler.read(op.json.as_bytes(), sent, rules).ok()? {
        Op::Cancel(cancel) => withdrawal(cancel.permlink),
        Op::Complete(complete) => withdrawal(complete.permlink),
        Op::Chat(message) => Sighting::Message(Message {
            id: 0,
            sender: signer.to_owned(),
            order_permlink: message.cited().map(str::to_owned),
            recipient: message.recipient,
            ciphertext: message.ciphertext,
            header: Raw(RawValue::from_string(message.header).ok()?),
            created_at: Time(time),
            trx_id: Some(String::new()),
        }),
        _ => return None,
    })
}
