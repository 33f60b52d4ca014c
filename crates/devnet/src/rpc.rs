//! The JSON-RPC envelope: single calls, batches and the older `call` form.
//!
//! Requests and replies stay bytes from end to end, since neither need be UTF-8.

mod accounts;
mod blocks;
mod broadcast;
mod errors;
mod history;
mod params;
mod properties;

use std::collections::BTreeSet;

use gangway_graphene::json::{Object, Writer};
use gangway_graphene::{Dialect, ToJson, TransactionId};

use self::broadcast::Awaited;
use self::errors::RpcError;
use self::params::Params;
use crate::chain::Chain;
use crate::faults::{NodeFaults, View};
use crate::lax_json::Json;

/// What a method may read and change.
pub(crate) struct Session<'a> {
    pub(crate) chain: &'a mut Chain,
    pub(crate) faults: &'a mut NodeFaults,
    pub(crate) awaited: &'a mut BTreeSet<TransactionId>,
    pub(crate) drops_reply: bool,
}

impl Session<'_> {
    fn view(&mut self) -> View<'_> {
        self.faults.distortion.view(self.chain)
    }
}

/// The calls in one body. A body that cannot be read counts as one call that fails.
pub(crate) struct Request {
    calls: Vec<Call>,
    is_batch: bool,
}

struct Call {
    id: Json,
    target: Result<(&'static Method, Json), RpcError>,
}

impl Request {
    pub(crate) fn parse(body: &[u8]) -> Self {
        let failed = |error| vec![Call { id: Json::Null, target: Err(error) }];
        let (calls, is_batch) = match Json::parse(body) {
            Err(error) => (failed(RpcError::unreadable_body(error)), false),
            Ok(Json::Array(calls)) if calls.is_empty() => (failed(RpcError::empty_batch()), false),
            Ok(Json::Array(calls)) => (calls.iter().map(Call::read).collect(), true),
            Ok(call) => (vec![Call::read(&call)], false),
        };
        Self { calls, is_batch }
    }

    pub(crate) fn batch_size(&self) -> Option<usize> {
        self.is_batch.then_some(self.calls.len())
    }

    pub(crate) fn methods(&self) -> impl Iterator<Item = &'static str> {
        self.calls.iter().map(|call| call.target.as_ref().map_or("unknown", |target| target.0.name))
    }

    pub(crate) fn answer(self, session: &mut Session<'_>) -> Answers {
        let network = session.chain.genesis.network;
        let answers = self.calls.into_iter().map(|Call { id, target }| {
            let outcome = target.and_then(|(method, params)| {
                (method.run)(session, Params::new(&params, method.dialect(), network)?)
            });
            (id, outcome)
        });
        Answers { answers: answers.collect(), is_batch: self.is_batch }
    }

    pub(crate) fn database_busy(&self) -> Vec<u8> {
        let error = RpcError::database_busy();
        let replies = self.calls.iter().map(|call| envelope(&call.id, Err(&error)));
        join(replies.collect(), self.is_batch)
    }
}

impl Call {
    fn read(call: &Json) -> Self {
        match call.member("id") {
            None => Self { id: Json::Null, target: Self::target(call) },
            Some(id @ (Json::Integer(_) | Json::String(_))) => {
                Self { id: id.clone(), target: Self::target(call) }
            }
            Some(_) => {
                let message = "Only integer value or string is allowed for member \"id\"";
                Self { id: Json::Null, target: Err(RpcError::bad_envelope(message)) }
            }
        }
    }

    fn target(call: &Json) -> Result<(&'static Method, Json), RpcError> {
        if call.member("jsonrpc").and_then(Json::as_str) != Some("2.0") {
            return Err(RpcError::bad_envelope("jsonrpc value is not \"2.0\""));
        }
        let name = call.member("method").and_then(Json::as_str);
        let name =
            name.ok_or_else(|| RpcError::bad_envelope("A member \"method\" does not exist"))?;
        let (api, method, params) = match (name, call.member("params")) {
            ("call", Some(Json::Array(parts))) if parts.len() >= 2 => {
                let text = |index: usize| parts[index].as_str().unwrap_or_default();
                (text(0), text(1), parts.get(2))
            }
            (_, params) => {
                let (api, method) =
                    name.split_once('.').ok_or_else(RpcError::method_without_api)?;
                (api, method, params)
            }
        };
        Ok((Method::find(api, method)?, params.cloned().unwrap_or(Json::Object(Vec::new()))))
    }
}

enum Answer {
    Ready(Vec<u8>),
    Awaited(Awaited),
}

type Outcome = Result<Answer, RpcError>;

fn ready(dialect: Dialect, result: impl FnOnce(&mut Writer)) -> Outcome {
    let mut out = Writer::new(dialect);
    result(&mut out);
    Ok(Answer::Ready(out.finish()))
}

fn ready_object(dialect: Dialect, members: impl FnOnce(&mut Object<'_>)) -> Outcome {
    ready(dialect, |out| out.object(members))
}

/// The outcomes of one request's calls, by id.
pub(crate) struct Answers {
    answers: Vec<(Json, Outcome)>,
    is_batch: bool,
}

impl Answers {
    /// `None` while a synchronous broadcast still waits.
    pub(crate) fn body(&self, chain: &Chain) -> Option<Vec<u8>> {
        let replies = self.answers.iter().map(|(id, outcome)| match outcome {
            Ok(Answer::Ready(result)) => Some(envelope(id, Ok(result))),
            Ok(Answer::Awaited(awaited)) => Some(envelope(id, Ok(&awaited.result(chain)?))),
            Err(error) => Some(envelope(id, Err(error))),
        });
        Some(join(replies.collect::<Option<_>>()?, self.is_batch))
    }
}

pub(crate) fn batch_too_large(limit: usize) -> Vec<u8> {
    let error = RpcError::bad_envelope(&format!("A batch holds at most {limit} calls"));
    envelope(&Json::Null, Err(&error))
}

fn envelope(id: &Json, outcome: Result<&[u8], &RpcError>) -> Vec<u8> {
    let mut out = Writer::new(Dialect::Typed);
    out.object(|reply| {
        reply.member("jsonrpc", &"2.0");
        match outcome {
            Ok(result) => reply.member_with("result", |out| out.raw(result)),
            Err(error) => reply.member_with("error", |out| error.write_json(out)),
        };
        reply.member("id", id);
    });
    out.finish()
}

fn join(replies: Vec<Vec<u8>>, is_batch: bool) -> Vec<u8> {
    let joined = replies.join(&b',');
    if is_batch { [b"[", &joined[..], b"]"].concat() } else { joined }
}

type Handler = fn(&mut Session<'_>, Params<'_>) -> Outcome;

struct Method {
    name: &'static str,
    run: Handler,
}

const fn method(name: &'static str, run: Handler) -> Method {
    Method { name, run }
}

/// Every method that a devnet node has.
static METHODS: &[Method] = &[
    method("account_by_key_api.get_key_references", accounts::key_references),
    method("account_history_api.get_account_history", history::of_account),
    method("account_history_api.get_transaction", history::transaction),
    method("block_api.get_block", blocks::block),
    method("block_api.get_block_header", blocks::header),
    method("condenser_api.broadcast_block", broadcast::block),
    method("condenser_api.broadcast_transaction", broadcast::transaction),
    method("condenser_api.broadcast_transaction_synchronous", broadcast::synchronous),
    method("condenser_api.get_account_count", accounts::count),
    method("condenser_api.get_account_history", history::of_account),
    method("condenser_api.get_accounts", accounts::find),
    method("condenser_api.get_block", blocks::block),
    method("condenser_api.get_block_header", blocks::header),
    method("condenser_api.get_chain_properties", properties::chain),
    method("condenser_api.get_config", properties::config),
    method("condenser_api.get_dynamic_global_properties", properties::dynamic),
    method("condenser_api.get_hardfork_version", properties::hardfork_version),
    method("condenser_api.get_key_references", accounts::key_references),
    method("condenser_api.get_transaction", history::transaction),
    method("condenser_api.get_transaction_hex", broadcast::hex),
    method("condenser_api.get_version", properties::version),
    method("condenser_api.lookup_account_names", accounts::find_or_null),
    method("condenser_api.lookup_accounts", accounts::names),
    method("condenser_api.verify_authority", broadcast::verify_authority),
    method("database_api.find_accounts", accounts::find),
    method("database_api.get_config", properties::config),
    method("database_api.get_dynamic_global_properties", properties::dynamic),
    method("database_api.get_transaction_hex", broadcast::hex),
    method("database_api.get_version", properties::version),
    method("database_api.verify_authority", broadcast::verify_authority),
    method("jsonrpc.get_methods", list),
    method("network_broadcast_api.broadcast_block", broadcast::block),
    method("network_broadcast_api.broadcast_transaction", broadcast::transaction),
];

impl Method {
    fn find(api: &str, name: &str) -> Result<&'static Self, RpcError> {
        let mut of_api = METHODS
            .iter()
            .filter_map(|method| Some((method.name.strip_prefix(api)?.strip_prefix('.')?, method)))
            .peekable();
        of_api.peek().ok_or_else(|| RpcError::unknown_api(api))?;
        let found = of_api.find(|(known, _)| *known == name);
        found.map(|(_, method)| method).ok_or_else(|| RpcError::unknown_method(name))
    }

    fn dialect(&self) -> Dialect {
        if self.name.starts_with("condenser_api.") { Dialect::Condenser } else { Dialect::Typed }
    }
}

fn list(session: &mut Session<'_>, params: Params<'_>) -> Outcome {
    let is_served = |name: &&str| !(session.faults.lacks_history && name.starts_with(history::API));
    ready(params.dialect, |out| out.array(METHODS.iter().map(|it| it.name).filter(is_served)))
}
