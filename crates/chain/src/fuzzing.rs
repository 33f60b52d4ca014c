//! The fuzz target for blocks. No reply can stop the reader, a block proves only if its content is
//! what its header says, and one that does not prove still yields the same payments and ops.

use gangway_graphene::json::Writer;
use gangway_graphene::{Dialect, MerkleRoot, Network, SignedBlock, ToJson};
use serde_json::value::RawValue;

use crate::Block;
use crate::node::split_batch;
use crate::served::read_blocks;

/// Takes the bytes as a node's reply, and as the block within one. Panics if a property fails.
pub fn blocks(bytes: &[u8]) {
    for reply in [bytes, &reply_with(bytes)] {
        for network in [Network::Blurt, Network::Hive] {
            read_blocks(reply, network).iter().flatten().flatten().for_each(ids_are_true);
        }
    }
    splits_as_serde_does(bytes);
    if let Ok(mut block) = serde_json::from_slice::<SignedBlock>(bytes) {
        // A fuzzer would never find the right hash.
        block.header.transaction_merkle_root = MerkleRoot::of(&block.transactions);
        reads_alike_proven_or_not(block);
    }
}

fn ids_are_true(block: &Block) {
    for transaction in &block.transactions {
        match &transaction.signed {
            Some(signed) => assert_eq!(transaction.id, Some(signed.id())),
            None => assert!(!block.proven),
        }
    }
}

fn splits_as_serde_does(bytes: &[u8]) {
    let ours = split_batch(bytes);
    if let Ok(items) = serde_json::from_slice::<Vec<&RawValue>>(bytes)
        && items.iter().all(|item| item.get().starts_with('{'))
    {
        assert_eq!(ours, items.iter().map(|item| item.get().as_bytes()).collect::<Vec<_>>());
    }
}

fn reads_alike_proven_or_not(mut block: SignedBlock) {
    let proven = as_served(&block, Dialect::Typed);
    assert_eq!(Some(&proven), Block::prove(block.clone()).as_ref());

    block.header.transaction_merkle_root.0[0] ^= 1;
    for dialect in [Dialect::Condenser, Dialect::Typed] {
        let unproven = as_served(&block, dialect);
        assert!(!unproven.proven);
        let actions = |it: Block| it.transactions.into_iter().map(|it| it.actions).collect();
        let (found, expected): (Vec<_>, Vec<_>) = (actions(unproven), actions(proven.clone()));
        assert_eq!(found, expected);
    }
}

/// What the reader makes of `block` when a node prints it.
fn as_served(block: &SignedBlock, dialect: Dialect) -> Block {
    let mut printed = block.header.to_json(dialect);
    let mut rest = Writer::new(dialect);
    rest.object(|object| {
        object
            .member("witness_signature", &block.witness_signature)
            .member("transactions", &block.transactions);
    });
    printed.pop();
    printed.push(b',');
    printed.extend(&rest.finish()[1..]);
    read_blocks(&reply_with(&printed), Network::Blurt).unwrap().remove(0).unwrap()
}

fn reply_with(result: &[u8]) -> Vec<u8> {
    [br#"{"result":"#, result, b"}"].concat()
}

#[cfg(test)]
mod tests {
    use gangway_graphene::operations::{AccountCreate, CustomJson, Transfer, Vote};
    use gangway_graphene::{
        Asset, BlockHeader, Operation, Signature, SignedTransaction, Text, Transaction,
    };
    use proptest::collection::vec;
    use proptest::prelude::*;
    use proptest::sample::Index;

    use super::*;

    /// Any bytes, as on the chain.
    fn text<const MAX: usize>() -> impl Strategy<Value = Text<MAX>> {
        vec(any::<u8>(), 0..20).prop_map(Text::from)
    }

    fn operation() -> impl Strategy<Value = Operation> {
        (0..4, text(), text(), text(), any::<i64>()).prop_map(|(kind, name, id, text, units)| {
            let amount = Asset::blurt(units);
            match kind {
                0 => Transfer { from: name.clone(), to: name, amount, memo: text }.into(),
                1 => CustomJson { id, json: text, ..CustomJson::default() }.into(),
                2 => AccountCreate { new_account_name: name, ..AccountCreate::default() }.into(),
                _ => Vote { voter: name, permlink: text, ..Vote::default() }.into(),
            }
        })
    }

    fn transaction() -> impl Strategy<Value = SignedTransaction> {
        vec(operation(), 1..3).prop_map(|operations| SignedTransaction {
            transaction: Transaction { operations, ..Transaction::default() },
            signatures: vec![Signature::default()],
        })
    }

    #[test]
    fn depth_is_skipped_where_it_is_not_read_and_refused_where_it_is() {
        let nested =
            |open: &str, depth, close: &str| open.repeat(depth) + "null" + &close.repeat(depth);
        let read = |block: String| read_blocks(&reply_with(block.as_bytes()), Network::Blurt);
        assert_eq!(read(format!(r#"{{"new":{}}}"#, nested("[", 100_000, "]"))), Ok(vec![None]));
        assert_eq!(read(nested(r#"{"block":"#, 126, "}")), Ok(vec![None]));
        assert_eq!(read(nested(r#"{"block":"#, 127, "}")), Err(crate::RpcError::Malformed));
    }

    proptest! {
        #![proptest_config(ProptestConfig::with_cases(96))]

        #[test]
        fn a_block_reads_alike_whether_or_not_it_proves(transactions in vec(transaction(), 0..4)) {
            let transaction_merkle_root = MerkleRoot::of(&transactions);
            let header = BlockHeader { transaction_merkle_root, ..BlockHeader::default() };
            let witness_signature = Signature::default();
            reads_alike_proven_or_not(SignedBlock { header, witness_signature, transactions });
        }

        #[test]
        fn a_damaged_block_is_read_truly_or_not_at_all(
            transaction in transaction(),
            at: Index,
            byte in b' '..=b'~',
        ) {
            let mut printed = transaction.to_json(Dialect::Condenser);
            *at.get_mut(&mut printed) = byte;
            let (hash, signature) = (MerkleRoot::default(), Signature::default());
            let header = format!(
                r#"{{"previous":"{hash}","timestamp":"2026-01-01T00:00:00","witness":"","extensions":[],
                "transaction_merkle_root":"{hash}","witness_signature":"{signature}","transactions":["#
            );
            blocks(&[header.as_bytes(), &printed, b"]}"].concat());
        }

        #[test]
        fn a_batch_splits_at_its_replies(
            batch in r#"\[(\{"a":("([{}\[a]|\\["\\]){0,6}"|\{"b":\[\{\}\]\})\}, ?){0,3}\{\}\]"#,
        ) {
            blocks(batch.as_bytes());
        }
    }
}
