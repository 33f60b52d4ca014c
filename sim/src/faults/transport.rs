//! The network between the apps and the nodes, the providers and the explorers.

use std::collections::BTreeMap;
use std::sync::Arc;

use gangway_chain::{HttpReply, NodeUrl, Transport};
use gangway_core::async_trait;
use gangway_core::outbound::{self, Message, OutboundError};
use gangway_graphene::{ChainTime, SignedTransaction, TransactionId};
use parking_lot::Mutex;
use serde::Deserialize;

use super::{Fault, Interrupter};
use crate::counters::Heading;
use crate::market::explorers;
use crate::world::World;

type Reply<T = HttpReply> = Result<T, OutboundError>;

pub(crate) struct FaultyTransport {
    world: Arc<World>,
    interrupter: Arc<Interrupter>,
    traffic: Mutex<Traffic>,
}

#[derive(Default)]
struct Traffic {
    /// The fault that currently affects every broadcast. A fault in only one node would be hidden
    /// by the others.
    broadcast_fault: Option<Fault>,
    /// Transactions that are delayed in transit, each with the time at which it is delivered.
    limbo: BTreeMap<TransactionId, (ChainTime, SignedTransaction)>,
    /// The transactions that Join has sent since the judge last checked.
    sent: Vec<SignedTransaction>,
}

#[derive(Deserialize)]
struct Broadcast {
    params: [SignedTransaction; 1],
}

impl FaultyTransport {
    pub(crate) fn new(world: Arc<World>, interrupter: Arc<Interrupter>) -> Arc<Self> {
        Arc::new(Self { world, interrupter, traffic: Mutex::default() })
    }

    pub(crate) fn take_sent(&self) -> Vec<SignedTransaction> {
        std::mem::take(&mut self.traffic.lock().sent)
    }

    pub(super) fn set_broadcast_fault(&self, broadcast_fault: Option<Fault>) {
        self.traffic.lock().broadcast_fault = broadcast_fault;
    }

    /// The delayed transactions that are now due.
    pub(super) fn take_due(&self) -> Vec<SignedTransaction> {
        let (now, limbo) = (self.world.now(), &mut self.traffic.lock().limbo);
        limbo.extract_if(.., |_, (due, _)| *due <= now).map(|(_, (_, signed))| signed).collect()
    }

    /// The delayed transactions, which a witness on another branch may already have.
    pub(super) fn kept(&self) -> Vec<SignedTransaction> {
        self.traffic.lock().limbo.values().map(|(_, signed)| signed.clone()).collect()
    }

    async fn broadcast(&self, node: &NodeUrl, request: Vec<u8>) -> Reply {
        let Broadcast { params: [signed] } =
            serde_json::from_slice(&request).expect("Join sends a transaction");
        let broadcast_fault = {
            let mut traffic = self.traffic.lock();
            if traffic.sent.last() != Some(&signed) {
                traffic.sent.push(signed.clone());
            }
            traffic.broadcast_fault
        };
        let Some(broadcast_fault) = broadcast_fault else {
            return self.world.chains.post(node, request).await;
        };
        self.world.count(Heading::Faults, broadcast_fault.name());
        if matches!(broadcast_fault, Fault::LateBroadcast | Fault::DoubledBroadcast) {
            self.keep(signed);
        }
        match broadcast_fault {
            Fault::DoubledBroadcast => self.world.chains.post(node, request).await,
            Fault::UnansweredBroadcast => {
                self.world.chains.post(node, request).await.and(timeout())
            }
            _ if self.interrupter.rng.one_in(2) => timeout(),
            _ => result("{}"),
        }
    }

    fn keep(&self, signed: SignedTransaction) {
        let (rng, expiration) = (&self.interrupter.rng, signed.transaction.expiration);
        let due = match rng.within(1..=3) {
            1 => self.world.after(rng.within(3..=90)),
            // The first block past the expiration can still carry it.
            2 => expiration.plus_seconds(1),
            // Too late, unless a fork rewrites the blocks before.
            _ => expiration.plus_seconds(120),
        };
        self.traffic.lock().limbo.entry(signed.id()).or_insert((due, signed));
    }

    async fn deliver(&self, node: &NodeUrl, request: Vec<u8>) -> Reply {
        if self.occurs(Fault::Timeout) {
            timeout()
        } else if self.occurs(Fault::NullReply) {
            result("null")
        } else if String::from_utf8_lossy(&request).contains("broadcast_transaction") {
            self.broadcast(node, request).await
        } else {
            self.world.chains.post(node, request).await
        }
    }

    async fn ask_node(&self, node: &NodeUrl, request: Vec<u8>) -> Reply {
        let mut reply = self.deliver(node, request).await?;
        if self.occurs(Fault::HangUp) {
            let rng = &self.interrupter.rng;
            if rng.one_in(2) {
                return Err(OutboundError::NoReply("connection closed".to_owned()));
            }
            // A reply that announces no length ends where its connection does.
            reply.body.truncate(rng.index(reply.body.len()));
        }
        Ok(reply)
    }

    async fn ask_provider(&self, message: Message) -> Reply<outbound::Reply> {
        if self.occurs(Fault::ProviderTimeout) {
            return timeout();
        }
        let reply = outbound::Transport::exchange(&self.world.providers, message).await;
        if self.occurs(Fault::LostReply) { timeout() } else { reply }
    }

    async fn ask_explorer(&self, message: Message) -> Reply<outbound::Reply> {
        if self.occurs(Fault::ExplorerTimeout) {
            return timeout();
        }
        let is_lying = explorers::is_for_the_liar(&message) && self.occurs(Fault::LyingExplorer);
        Ok(self.world.explorers.answer(&message, self.world.now(), is_lying))
    }

    fn occurs(&self, fault: Fault) -> bool {
        self.world.strikes(&self.interrupter.rng, fault)
    }

    /// Makes `call`, before or after which its caller may be interrupted.
    async fn hazard<T>(&self, call: impl Future<Output = T>) -> T {
        self.interrupter.risk(Fault::CrashBeforeCall).await;
        self.interrupter.risk(Fault::Pause).await;
        let reply = call.await;
        self.interrupter.risk(Fault::CrashAfterCall).await;
        reply
    }
}

#[async_trait]
impl Transport for FaultyTransport {
    async fn post(&self, node: &NodeUrl, request: Vec<u8>) -> Reply {
        self.hazard(self.ask_node(node, request)).await
    }
}

#[async_trait]
impl outbound::Transport for FaultyTransport {
    async fn exchange(&self, message: Message) -> Reply<outbound::Reply> {
        match message.url.host_str() {
            Some(explorers::HOST) => self.hazard(self.ask_explorer(message)).await,
            _ => self.hazard(self.ask_provider(message)).await,
        }
    }
}

fn timeout<T>() -> Reply<T> {
    Err(OutboundError::NoReply("timed out".to_owned()))
}

fn result(json: &str) -> Reply {
    let body = format!(r#"{{"jsonrpc":"2.0","id":1,"result":{json}}}"#).into_bytes();
    Ok(HttpReply { status: 200, retry_after: None, body })
}
