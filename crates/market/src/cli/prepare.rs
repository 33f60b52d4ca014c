//! `market prepare`: writes out the operator's own ops, for a wallet to sign. Market holds no key.

use anyhow::{Result, bail};
use gangway_web::{Context, Output};
use serde_json::{Value, json};

use crate::indexer;
use crate::protocol::text::typed_account;
use crate::settings::Settings;

#[derive(clap::Subcommand)]
pub(crate) enum OwnOp {
    /// Register as an operator, and list this instance in the directory
    Register {
        /// Marks the orders that earn for you: a-z, 0-9, dots, hyphens and underscores
        #[arg(long)]
        tag: String,
        /// The name that others see
        #[arg(long)]
        name: String,
        /// An https page where people can reach you
        #[arg(long, value_name = "URL")]
        contact_url: Option<String>,
        /// The origin to list. By default, this instance's own
        #[arg(long, value_name = "URL")]
        origin: Option<String>,
        /// The account that signs. By default MARKET_RELAY_ACCOUNT, as other instances expect
        #[arg(long, value_parser = typed_account)]
        account: Option<String>,
        #[command(flatten)]
        output: Output,
    },
    /// Offer another payment method in the client, or change one
    AddPaymentMethod {
        /// 3 to 24 of a-z, 0-9 and underscores
        key: String,
        /// The name that traders see
        #[arg(long)]
        name: String,
        /// The group that it is listed in
        #[arg(long, value_parser = ["crypto", "in_person", "online"])]
        category: String,
        /// A sentence about it
        #[arg(long, default_value = "")]
        description: String,
        /// An https page about it
        #[arg(long)]
        url: Option<String>,
        #[command(flatten)]
        output: Output,
    },
    /// Stop offering a payment method that you added
    RemovePaymentMethod {
        /// The key that it was added with
        key: String,
        #[command(flatten)]
        output: Output,
    },
}

const REGISTER: &str = "morphit_operator_register_v1";
/// The protocol's id ends in `v1`. A node cuts an id to 32 bytes before it checks the signature, so
/// it would refuse an op that a wallet has signed with the whole id.
const PAYMENT_METHOD: &str = "morphit_payment_method_addition_";

pub(crate) async fn run(op: OwnOp, settings: &Settings, context: &Context) -> Result<()> {
    let rules = &settings.rules;
    let (id, signer, mut payload, output) = match op {
        OwnOp::Register { tag, name, contact_url, origin, account, output } => {
            let origin = origin.or(settings.own_origin.clone());
            let payload = json!({
                "v": 1, "tag": tag, "display_name": name, "contact_url": contact_url, "origin": origin,
            });
            (REGISTER, account.unwrap_or(rules.relay_account.clone()), payload, output)
        }
        OwnOp::AddPaymentMethod { key, name, category, description, url, output } => {
            let payload = json!({
                "v": 1, "action": "add", "key": key, "name": name, "description": description,
                "category": category, "url": url,
            });
            (PAYMENT_METHOD, rules.operator_account.clone(), payload, output)
        }
        OwnOp::RemovePaymentMethod { key, output } => {
            let payload = json!({"v": 1, "action": "remove", "key": key});
            (PAYMENT_METHOD, rules.operator_account.clone(), payload, output)
        }
    };
    if let Value::Object(fields) = &mut payload {
        fields.retain(|_, value| !value.is_null());
    }
    let payload = payload.to_string();

    // The chain charges for an op that every indexer then rejects, so it is tried here first.
    if let Some(Err(reason)) = indexer::try_op(context, rules, id, &signer, &payload).await? {
        bail!("indexers would reject this op as `{reason}`: {payload}");
    }
    output.text(format_args!(
        "Broadcast this custom_json from a wallet, with the posting key of @{signer}.\n\n\
         id:   {id}\njson: {payload}"
    ))?;
    let fields = json!({
        "required_auths": [], "required_posting_auths": [signer], "id": id, "json": payload,
    });
    Ok(output.json(&("custom_json", fields))?)
}
