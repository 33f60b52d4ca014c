//! Every vector of a real node, byte for byte.

use std::collections::BTreeSet;

use gangway_graphene::*;
use gangway_testkit::{json, lines, named};
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

fn read<T: DeserializeOwned>(value: &Value) -> T {
    serde_json::from_str(&value.to_string()).unwrap_or_else(|error| panic!("{error} in {value}"))
}

fn printed(value: &impl ToJson, dialect: Dialect) -> Value {
    serde_json::from_slice(&value.to_json(dialect)).unwrap()
}

fn hex_of(value: &impl Wire) -> String {
    const_hex::encode(value.to_bytes())
}

#[test]
fn all_37_operations_serialize_and_print_as_the_node_does() {
    let vectors = lines("chain/operations.jsonl");
    assert_eq!(vectors.len(), 37);
    for vector in vectors {
        let operation: Operation = read(&vector["sample"]);
        assert_eq!(
            json!([operation.tag(), operation.name()]),
            json!([vector["id"], vector["name"]])
        );
        assert_eq!(hex_of(&operation), vector["sample_hex"], "{}", vector["name"]);
        assert_eq!(printed(&operation, Dialect::Condenser), vector["sample"]);
        assert_eq!(read::<Operation>(&printed(&operation, Dialect::Typed)), operation);
    }
}

#[test]
fn login_keys_are_derived_and_written_as_wallets_do() {
    for vector in lines("chain/keys.jsonl") {
        let (name, password): (String, String) = (read(&vector["name"]), read(&vector["password"]));
        for role in [Role::Owner, Role::Active, Role::Posting, Role::Memo] {
            let expected = &vector["keys"][role.to_string()];
            let key = PrivateKey::from_login(&name, role, &password);
            assert_eq!(key.to_wif(), expected["wif"]);
            assert_eq!(key.public_key().to_string(), expected["public_key"]);
            assert_eq!(hex_of(&key.public_key()), expected["public_key_hex"]);
            let parsed: PrivateKey = key.to_wif().parse().unwrap();
            assert_eq!(parsed.public_key(), read(&expected["public_key"]));
        }
    }
}

#[test]
fn names_get_the_nodes_verdict() {
    for vector in lines("chain/names.jsonl") {
        let name = vector["name"].as_str().unwrap();
        assert_eq!(name.parse::<AccountName>().is_ok(), vector["valid"], "{name}");
    }
}

#[test]
fn transactions_have_the_nodes_bytes_id_signers_and_fee() {
    for vector in lines("chain/transactions.jsonl") {
        let signed: SignedTransaction = read(&vector["tx"]);
        let digest = signed.transaction.signing_digest(ChainId::MAINNET);
        assert_eq!(hex_of(&signed.transaction), vector["unsigned_hex"], "{}", vector["name"]);
        assert_eq!(hex_of(&signed), vector["signed_hex"]);
        assert_eq!(signed.to_bytes().len(), vector["signed_size"]);
        assert_eq!(signed.id().to_string(), vector["id"]);
        assert_eq!(digest.to_string(), vector["digest"]);

        let signers = vector["signers"].as_array().unwrap();
        let keys: BTreeSet<PublicKey> = signers.iter().map(|s| read(&s["public_key"])).collect();
        assert_eq!(signed.signers(ChainId::MAINNET).unwrap(), keys);
        for signer in signers {
            let ours = signer["wif"].as_str().unwrap().parse::<PrivateKey>().unwrap().sign(digest);
            assert!(ours.is_strictly_canonical());
            assert_eq!(ours.recover(digest), Ok(read(&signer["public_key"])));
        }

        let rates = FeeSchedule {
            account_creation_fee: Asset::blurt(0),
            operation_flat_fee: read(&vector["operation_flat_fee"]),
            bandwidth_kbytes_fee: read(&vector["bandwidth_kbytes_fee"]),
        };
        assert_eq!(rates.fee(&signed).to_string(), vector["fee"]);
        let payers: BTreeSet<Name> = read(&vector["fee_payers"]);
        assert_eq!(signed.transaction.needs().accounts(), payers.iter().collect());
    }
}

fn assert_proves(served: &Value) -> SignedBlock {
    let block: SignedBlock = read(served);
    assert_eq!(block.id().to_string(), served["block_id"]);
    assert_eq!(block.signing_key().unwrap().to_string(), served["signing_key"]);
    assert!(block.content_matches_header());
    let ids: Vec<_> = block.transactions.iter().map(SignedTransaction::id).collect();
    assert_eq!(json!(ids), served["transaction_ids"]);
    block
}

#[test]
fn blocks_prove_in_both_dialects() {
    for vector in lines("chain/blocks.jsonl") {
        let block = assert_proves(&vector["block_api"]);
        assert_eq!(assert_proves(&vector["condenser_api"]), block);
        assert_eq!(block.header.number(), vector["block_num"]);
        assert_eq!(hex_of(&block.header), vector["header_hex"]);
        assert_eq!(block.header.signing_digest().to_string(), vector["header_digest"]);
        let leaves: Vec<_> = block.transactions.iter().map(|t| Digest::of(t.to_bytes())).collect();
        assert_eq!(json!(leaves), vector["merkle_leaves"]);
        assert_eq!(
            printed(&block.transactions, Dialect::Typed),
            vector["block_api"]["transactions"]
        );
    }
}

#[test]
fn unusual_blocks_prove() {
    for name in ["first", "mixed", "other_operations", "hidden_extension"] {
        let exchange = named("chain/rpc.jsonl", &format!("block_api.get_block_{name}"));
        let served = &exchange["response"]["result"]["block"];
        let block = assert_proves(served);
        assert_eq!(printed(&block.header.extensions, Dialect::Typed), served["extensions"]);
        assert_eq!(printed(&block.transactions, Dialect::Typed), served["transactions"]);
    }
    assert_proves(&json("mainnet/blurt/block_api.get_block.json")["result"]["block"]);
}

#[test]
fn a_block_whose_extension_was_hidden_does_not_prove() {
    let exchange = named("chain/rpc.jsonl", "get_block_hidden_extension");
    assert!(!read::<SignedBlock>(&exchange["response"]["result"]).content_matches_header());
}

#[test]
fn the_block_that_is_not_utf8_proves() {
    #[derive(serde::Deserialize)]
    struct Reply {
        result: SignedBlock,
    }

    let recording = json("chain/block_not_utf8.json");
    let reply = const_hex::decode(recording["condenser_api_hex"].as_str().unwrap()).unwrap();
    let block = serde_json::from_slice::<Reply>(&reply).unwrap().result;
    assert!(block.content_matches_header());
    let echoed = block.transactions[0].transaction.operations.to_json(Dialect::Condenser);
    assert!(str::from_utf8(&echoed).is_err());
    assert!(reply.windows(echoed.len()).any(|window| window == echoed));
}

#[test]
fn signature_forms_get_the_nodes_verdict() {
    let alice = PrivateKey::from_login("alice", Role::Active, "throw-away-alice").public_key();
    for (name, expected) in [
        ("signature_high_s_9f", Ok([alice].into())),
        ("signature_high_r", Ok([alice].into())),
        ("signature_header_27", Ok([alice].into())),
        ("signature_high_s_a1", Err(SignatureError::NotCanonical)),
        ("signature_not_canonical", Err(SignatureError::NotCanonical)),
        ("signature_header_0", Err(SignatureError::Unrecoverable)),
        ("duplicate_signature", Err(SignatureError::Duplicate)),
    ] {
        let signed: SignedTransaction =
            read(&named("chain/broadcasts.jsonl", name)["request"]["params"][0]);
        assert_eq!(signed.signers(ChainId::MAINNET), expected, "{name}");
    }
}

#[test]
fn every_accepted_broadcast_has_the_nodes_id() {
    let accepted: Vec<_> = lines("chain/broadcasts.jsonl")
        .into_iter()
        .filter(|line| line["outcome"] == "accepted" && line["request"].is_object())
        .collect();
    assert!(accepted.len() > 20);
    for line in accepted {
        let params = &line["request"]["params"];
        let signed: SignedTransaction = read(params.get(0).unwrap_or(&params["trx"]));
        assert_eq!(signed.id().to_string(), line["transaction_id"], "{}", line["name"]);
    }
}

#[test]
fn a_profile_update_needs_only_the_posting_key() {
    let exchange = named("chain/rpc.jsonl", "get_block_other_operations");
    let signed: SignedTransaction = read(&exchange["response"]["result"]["transactions"][2]);
    let posting = PrivateKey::from_login("carol", Role::Posting, "throw-away-carol").public_key();
    assert_eq!(signed.signers(ChainId::MAINNET), Ok([posting].into()));
    assert_eq!(signed.transaction.needs().posting, ["carol".into()].into());
}
