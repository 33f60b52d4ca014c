//! Every method that a devnet node has.

use gangway_graphene::Dialect;

use super::errors::RpcError;
use super::params::Params;
use super::{Outcome, Session, accounts, blocks, broadcast, history, properties, ready};

type Handler = fn(&mut Session<'_>, Params<'_>) -> Outcome;

pub(super) struct Method {
    pub(super) name: &'static str,
    pub(super) run: Handler,
}

const fn method(name: &'static str, run: Handler) -> Method {
    Method { name, run }
}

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
    pub(super) fn find(api: &str, name: &str) -> Result<&'static Self, RpcError> {
        let mut of_api = METHODS
            .iter()
            .filter_map(|method| Some((method.name.strip_prefix(api)?.strip_prefix('.')?, method)))
            .peekable();
        of_api.peek().ok_or_else(|| RpcError::unknown_api(api))?;
        let found = of_api.find(|(known, _)| *known == name);
        found.map(|(_, method)| method).ok_or_else(|| RpcError::unknown_method(name))
    }

    pub(super) fn dialect(&self) -> Dialect {
        if self.name.starts_with("condenser_api.") { Dialect::Condenser } else { Dialect::Typed }
    }
}

fn list(session: &mut Session<'_>, params: Params<'_>) -> Outcome {
    let is_served = |name: &&str| !(session.faults.lacks_history && name.starts_with(history::API));
    ready(params.dialect, |out| out.array(METHODS.iter().map(|it| it.name).filter(is_served)))
}
