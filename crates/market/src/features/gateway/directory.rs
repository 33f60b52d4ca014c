//! `morphit_rpc_v1`: the official account's list of hidden nodes.
//!
//! The op gets a verdict and changes nothing. Its nodes are never dialled, because whoever picks
//! the nodes picks the quorum. An operator who wants them lists them in `BLURT_RPC_NODES`.

use jiff::civil::DateTime;
use url::Url;

use crate::features::Batch;
use crate::features::op::{Op, OpContext, Outcome, Sent};
use crate::protocol::json::{self, Json, quote};
use crate::protocol::payload::{Checked, Object, Reason, require};

const MAX_NODES: usize = 32;
const MAX_BYTES: usize = 8_192;

pub(super) struct NodeDirectory;

impl Op for NodeDirectory {
    const ID: &str = "morphit_rpc_v1";

    /// Morphit takes an array for an object that has no members.
    fn reason_if_not_object(payload: Json<'_>) -> Reason {
        Reason::of(if payload.as_array().is_some() {
            "unsupported_version"
        } else {
            "not_an_object"
        })
    }

    fn read(payload: Object<'_>, _: Sent<'_>) -> Checked<Self> {
        require(payload.field("v").as_number() == Some(1.0), "unsupported_version")?;
        let time = payload.field("ts").as_str().filter(|time| is_date(time));
        let time = time.ok_or(Reason::of("bad_or_missing_ts"))?;
        let nodes = payload.field("nodes").as_array().ok_or(Reason::of("nodes_not_an_array"))?;
        require(!nodes.is_empty(), "nodes_empty")?;
        require(nodes.len() <= MAX_NODES, "too_many_nodes")?;
        let nodes = nodes.into_iter().map(node).collect::<Checked<Vec<_>>>()?.join(",");
        let kept = [("v", "1".to_owned()), ("nodes", format!("[{nodes}]")), ("ts", quote(time))];
        require(json::object(kept).len() <= MAX_BYTES, "payload_too_large").map(|()| Self)
    }

    /// As for a release, this checks the keys that signed it, and not the account's present keys.
    async fn apply(&self, batch: &mut Batch<'_>, context: OpContext<'_>) -> Outcome {
        require(context.signer == batch.rules.official_account, "signer_not_official_account")?;
        let keys = context.logged.keys.as_deref().unwrap_or_default();
        Ok(require(keys.contains(&batch.rules.official_key), "pubkey_mismatch")?)
    }
}

fn is_date(text: &str) -> bool {
    text.strip_suffix('Z').unwrap_or(text).parse::<DateTime>().is_ok()
}

/// Checks one node, and returns it as JSON without its unknown keys.
fn node(node: Json<'_>) -> Checked<String> {
    require(node.is_object() || node.as_array().is_some(), "node_not_an_object")?;
    let mut kept = Vec::new();
    for (network, fault) in [("onion", "bad_onion_url"), ("i2p", "bad_i2p_url")] {
        let Some(address) = node.get(network) else { continue };
        let is_on_network = |url: Url| {
            let top_level = url.host_str().and_then(|host| Some(host.rsplit_once('.')?.1));
            url.scheme() == "http" && top_level == Some(network)
        };
        let address = address.as_str().filter(|it| Url::parse(it).is_ok_and(is_on_network));
        kept.push((network, quote(address.ok_or(Reason::of(fault))?)));
    }
    require(!kept.is_empty(), "node_has_no_address").map(|()| json::object(kept))
}
