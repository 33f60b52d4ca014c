//! Stands in for the newcomer's wallet, on each chain.

use gangway_core::async_trait;
use gangway_core::config::Config;
use gangway_devnet::Devnet;
use gangway_graphene::{AccountName, TransactionId};
use gangway_web::{
    App, Asset, Context, Error, Fatal, Gate, Json, Parts, Route, State, StatusCode, TypedJson,
};
use serde::{Deserialize, Deserializer, Serialize};
use utoipa::ToSchema;

use crate::rails;

const PAYER: &str = "alice";
/// Room for the longest memo that the chain takes.
const MAX_BODY_BYTES: usize = 4_096;

/// Adds the pay button to the page that loads it.
pub static PAY_SCRIPT: Asset = gangway_web::asset!("assets/pay.js");

/// Serves [`PAY_SCRIPT`] and `POST /demo/pay`.
pub struct Demo {
    devnets: Vec<Devnet>,
}

impl Demo {
    /// A payment goes to the one of `devnets` that has its asset.
    pub fn new(devnets: Vec<Devnet>) -> Self {
        Self { devnets }
    }
}

#[async_trait]
impl App for Demo {
    const NAME: &'static str = "demo";
    const ABOUT: &'static str = "Pays for an order with play money";
    type Settings = ();

    fn configure(&self, _: &mut Config) -> Option<()> {
        Some(())
    }

    async fn start(&self, (): (), _: Context) -> Result<Parts, Fatal> {
        let routes = [
            Route::post("/demo/pay", Gate::SameOrigin, pay)
                .summary("Pay from a rich account, in play money")
                .body::<Payment>()
                .body_limit(MAX_BODY_BYTES),
            Route::asset(&PAY_SCRIPT),
        ];
        Ok(Parts::new().routes(self.devnets.clone(), routes).console(rails::label()))
    }
}

#[derive(Deserialize, ToSchema)]
struct Payment {
    #[schema(value_type = String, example = "join")]
    to: AccountName,
    #[schema(value_type = String, example = "210.000 BLURT")]
    #[serde(deserialize_with = "of_any_chain")]
    amount: gangway_graphene::Asset,
    memo: String,
}

/// `Asset`'s own `Deserialize` reads only Blurt's tokens.
fn of_any_chain<'de, D: Deserializer<'de>>(input: D) -> Result<gangway_graphene::Asset, D::Error> {
    String::deserialize(input)?.parse().map_err(serde::de::Error::custom)
}

#[derive(Serialize, ToSchema)]
#[serde(rename_all = "camelCase")]
struct Receipt {
    #[schema(value_type = String)]
    transaction_id: TransactionId,
}

async fn pay(
    State(devnets): State<Vec<Devnet>>,
    Json(Payment { to, amount, memo }): Json<Payment>,
) -> Result<TypedJson<Receipt>, Error> {
    let has_asset = |devnet: &&Devnet| {
        [Some(devnet.network().coin()), devnet.network().dollar()].contains(&Some(amount.symbol))
    };
    let devnet =
        devnets.iter().find(has_asset).ok_or_else(|| refused("no chain has that asset"))?;
    let transaction_id = devnet.transfer(PAYER, to.as_str(), amount, &memo).map_err(refused)?;
    Ok(TypedJson(Receipt { transaction_id }))
}

fn refused(reason: impl std::fmt::Display) -> Error {
    Error::new(StatusCode::UNPROCESSABLE_ENTITY, "transfer_refused")
        .with("reason", reason.to_string())
}
