//! The payment methods that this instance's operator adds to those that every client knows.
//!
//! Clients offer them in their forms. No order is checked against them.

use std::sync::Arc;

use gangway_core::db::{DbError, FromRow, ReadTx};
use gangway_core::{sql, urls};
use gangway_web::utoipa::{self, ToSchema};
use gangway_web::{Error, Fatal, State, TypedJson};
use serde::Serialize;
use url::Url;

use super::memo::Memo;
use super::op::{Handler, Op, OpContext, Outcome, Sent};
use super::{Batch, Feature, Wiring};
use crate::log::table;
use crate::protocol::payload::{Checked, Field, Object, require};
use crate::protocol::text::{
    is_forbidden, is_lower_alphanumeric, is_made_of, nfc, trim, utf16_len,
};
use crate::protocol::wire::{Raw, Time};
use crate::protocol::{TICKERS, http};

pub(super) const FEATURE: Feature = Feature {
    tables: &[table!(derived "market_payment_methods")],
    ops: &[Handler::of::<PaymentMethodChange>()],
    hooks: None,
    serve,
};

fn serve(wiring: &mut Wiring<'_>) -> Result<(), Fatal> {
    let route = http::report("/v1/instance/payment-methods", additions)
        .summary("The payment methods that the operator has added");
    wiring.add(Memo::new(&wiring.market), [route]);
    Ok(())
}

/// The keys that every client knows, besides `pay_` and a ticker.
const BUILT_IN_KEYS: &str = "\
    barter_goods cash_in_person precious_metals cash_by_mail airwallex alipay amazon_pay apple_pay \
    bancontact bitso bizum blik brics_pay cash_app cash_machine_code gcash google_pay ideal \
    interac_etransfer klarna mpesa mercado_pago mir mtn_momo oxxo_pay payoneer paypal paytm payu \
    pix przelewy24 revolut shaparak shebapay sofort spei square_cash unionpay venmo wechat_pay \
    wise zelle";

/// `morphit_payment_method_addition_v1`: adds, overwrites or removes one method.
pub(crate) enum PaymentMethodChange {
    Add(Method),
    Remove { key: String },
}

#[derive(FromRow, Serialize, ToSchema)]
#[schema(as = market::PaymentMethod)]
pub(crate) struct Method {
    key: String,
    name: String,
    description: String,
    /// `crypto`, `in_person` or `online`.
    category: String,
    url: Option<String>,
}

impl Op for PaymentMethodChange {
    const ID: &str = "morphit_payment_method_addition_v1";
    const IS_OPERATOR_ONLY: bool = true;

    fn read(payload: Object<'_>, _: Sent<'_>) -> Checked<Self> {
        require(payload.field("v").as_number() == Some(1.0), "unsupported_version")?;
        let is_action = |action: &str| matches!(action, "add" | "remove");
        let action = payload.field("action").matching(is_action, "invalid")?;
        let key = key(payload.field("key"))?;
        if action == "remove" {
            return Ok(Self::Remove { key });
        }
        let name = cleaned(payload.field("name"), 64)?;
        require(!name.is_empty(), "name_invalid")?;
        let description = cleaned(payload.field("description"), 300)?;
        let is_category = |category: &str| matches!(category, "crypto" | "in_person" | "online");
        let category = payload.field("category").matching(is_category, "invalid")?.to_owned();
        let url = payload.field("url").optional(url)?;
        Ok(Self::Add(Method { key, name, description, category, url }))
    }

    async fn apply(&self, batch: &mut Batch<'_>, _: OpContext<'_>) -> Outcome {
        let change = match self {
            Self::Add(Method { key, name, description, category, url }) => sql!(
                "INSERT INTO market_payment_methods (key, name, description, category, url, is_removed)
                 VALUES ($1, $2, $3, $4, $5, 0)
                 ON CONFLICT (key) DO UPDATE
                 SET name = $2, description = $3, category = $4, url = $5, is_removed = 0",
                key,
                name,
                description,
                category,
                url
            ),
            Self::Remove { key } => {
                sql!("UPDATE market_payment_methods SET is_removed = 1 WHERE key = $1", key)
            }
        };
        Ok(require(batch.tx.execute(change).await? > 0, "no_prior_addition")?)
    }
}

fn key(field: Field<'_>) -> Checked<String> {
    let key = field.as_str().ok_or(field.fault("invalid"))?;
    field.require((3..=24).contains(&utf16_len(key)), "length_invalid")?;
    let is_plain = key.starts_with(|c: char| c.is_ascii_lowercase())
        && is_made_of(key, .., |c| is_lower_alphanumeric(c) || c == '_');
    field.require(is_plain, "invalid")?;
    let is_coin = |coin: &str| coin != "barter" && TICKERS.contains(&coin.to_uppercase().as_str());
    let is_built_in = BUILT_IN_KEYS.split(' ').any(|it| it == key)
        || key.strip_prefix("pay_").is_some_and(is_coin);
    field.require(!is_built_in, "reserved")?;
    Ok(key.to_owned())
}

/// Text of at most `max` units as it was sent, without its forbidden characters.
fn cleaned(field: Field<'_>, max: usize) -> Checked<String> {
    let sent = field.as_str().ok_or(field.fault("invalid"))?;
    field.require(utf16_len(sent) <= max, "too_long")?;
    Ok(trim(&nfc(sent).replace(is_forbidden, "")).to_owned())
}

fn url(field: Field<'_>) -> Checked<String> {
    let sent = field.as_str().ok_or(field.fault("invalid"))?;
    field.require(utf16_len(sent) <= 200, "too_long")?;
    let url = Url::parse(sent).map_err(|_| field.fault("invalid"))?;
    field.require(url.scheme() == "https", "must_be_https")?;
    field.require(!urls::has_credentials(&url), "has_userinfo")?;
    Ok(sent.to_owned())
}

#[derive(Serialize, ToSchema)]
#[schema(as = market::PaymentMethods)]
struct Additions {
    #[schema(value_type = Vec<Method>)]
    additions: Raw,
    generated_at: Time,
}

async fn additions(State(memo): State<Arc<Memo<Raw>>>) -> Result<TypedJson<Additions>, Error> {
    let additions = memo.get(|tx, _| current_methods(tx)).await?;
    Ok(TypedJson(Additions { additions, generated_at: Time(memo.market.clock.now()) }))
}

async fn current_methods(mut tx: ReadTx) -> Result<Raw, DbError> {
    let current = sql!(
        "SELECT '@instance:' || key AS key, name, description, category, url
         FROM market_payment_methods WHERE is_removed = 0 LIMIT $1",
        http::MAX_UNPAGED_ITEMS
    );
    let mut methods: Vec<Method> = tx.all(current).await?;
    methods.sort_by(|a, b| (&a.category, &a.name, &a.key).cmp(&(&b.category, &b.name, &b.key)));
    Ok(Raw::of(&http::as_many_as_fit(methods)))
}
