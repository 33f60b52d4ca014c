//! What `doctor` reports about a pool: each node's state, and whether there are enough nodes.

use std::collections::BTreeSet;
use std::net::{IpAddr, Ipv4Addr};

use futures_util::future::join_all;
use gangway_core::Check;
use gangway_core::urls::is_loopback;

use super::{ChainError, Heads, Pool};
use crate::{NodeUrl, RpcError};

/// A node is asked for this many blocks at once, to see whether it takes batches.
const TRIAL_BATCH: u32 = 100;

impl Pool {
    /// One line for each node, one for each two that share a host, and one on redundancy. Each
    /// subject starts with `label`. No host name is looked up if `is_proxied`.
    ///
    /// Whether a quorum answers is left to the caller, since apps differ in what they need of it.
    pub async fn checks(&self, label: &str, is_proxied: bool) -> Vec<Check> {
        let key = self.settings.nodes_key();
        let mut checks = join_all(self.places().map(async |place| {
            let (subject, node) = (format!("{label} node"), &self.members[place].node);
            match self.examine(place).await {
                Ok((true, finding)) => Check::pass(subject, format!("{node} {finding}")),
                Ok((false, finding)) => {
                    let remedy = format!("Check this host's clock, or replace the node in {key}.");
                    Check::warn(subject, format!("{node} {finding}"), remedy)
                }
                Err(why) => {
                    let remedy = format!("If this lasts, replace the node in {key}.");
                    Check::warn(subject, format!("{node} failed: {why}"), remedy)
                }
            }
        }))
        .await;

        let nodes = &self.settings.nodes;
        let hosts = join_all(nodes.iter().map(|node| Host::of(node, is_proxied))).await;
        for (place, host) in hosts.iter().enumerate() {
            if let Some(twin) = hosts[..place].iter().position(|other| other.is_same_as(host)) {
                let finding = format!(
                    "{} and {} are one host, which therefore has two votes.",
                    nodes[twin], nodes[place]
                );
                let remedy = format!("List nodes of different operators in {key}.");
                checks.push(Check::warn(format!("{label} hosts"), finding, remedy));
            }
        }
        checks.push(self.redundancy(format!("{label} redundancy")));
        checks
    }

    /// The heads, once a quorum has also served a final block.
    pub async fn heads_with_blocks(&self) -> Result<Heads, ChainError> {
        let heads = self.heads().await?;
        self.final_position(&heads).await.map(|_| heads)
    }

    /// Whether the node is current, and what was seen of it.
    async fn examine(&self, place: usize) -> Result<(bool, String), RpcError> {
        let member = &self.members[place];
        self.call(place, async { Ok(()) }).await?;
        let asked_at = self.clock.now();
        let head = self.call(place, member.node.head()).await?;
        let now = self.clock.now();
        let mut finding = format!(
            "answers in {} ms, at block {} ({} final)",
            now.duration_since(asked_at).as_millis(),
            head.id.number(),
            head.last_final
        );
        if !head.is_current(now) {
            let age = now.duration_since(head.time.timestamp()).as_secs();
            let side = if age > 0 { "behind" } else { "ahead of" };
            finding += &format!(", {} s {side} this host's clock", age.abs());
        }

        let last = head.id.number();
        let trial = last.saturating_sub(TRIAL_BATCH - 1).max(1)..=last.max(1);
        let asked = trial.clone().count();
        let served = self.call(place, member.node.leading_blocks(trial, self.network())).await?;
        finding += &match served.len() {
            all if all == asked => format!(", and took a batch of {all}."),
            1 => ", and takes no batches.".to_owned(),
            some => format!(", and takes batches of {some}."),
        };
        Ok((head.is_current(now), finding))
    }

    fn redundancy(&self, subject: String) -> Check {
        let quorum = self.settings.quorum;
        let spare = self.answering().saturating_sub(quorum);
        let remedy = format!(
            "List {} or more nodes of different operators in {}{}. With a quorum of two, \
             surviving one node's outage takes three nodes.",
            quorum.max(2) + 1,
            self.settings.nodes_key(),
            if quorum == 1 { ", and leave the quorum unset" } else { "" },
        );
        match (quorum, spare) {
            (1, _) => {
                let finding = "One node alone is believed, and could fake a payment.";
                Check::warn(subject, finding, remedy)
            }
            (_, 0) => {
                let finding = format!(
                    "No node is spare beside the {quorum} that must agree, so work waits while one is down."
                );
                Check::warn(subject, finding, remedy)
            }
            _ => Check::pass(
                subject,
                format!("{quorum} nodes must agree, and {spare} more can be down."),
            ),
        }
    }
}

struct Host {
    name: String,
    addresses: BTreeSet<IpAddr>,
}

impl Host {
    async fn of(NodeUrl(url): &NodeUrl, is_proxied: bool) -> Self {
        let name = url.host_str().unwrap_or_default().trim_matches(['[', ']', '.']).to_owned();
        let addresses = if is_loopback(url) {
            [Ipv4Addr::LOCALHOST.into()].into()
        } else if is_proxied {
            BTreeSet::new()
        } else {
            let found = tokio::net::lookup_host((name.as_str(), 0)).await;
            found.into_iter().flatten().map(|address| address.ip()).collect()
        };
        Self { name, addresses }
    }

    fn is_same_as(&self, other: &Self) -> bool {
        self.name == other.name || !self.addresses.is_disjoint(&other.addresses)
    }
}
