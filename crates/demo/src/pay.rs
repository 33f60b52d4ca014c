//! Stands in for the newcomer's wallet.

use gangway_core::async_trait;
use gangway_core::config::Config;
use gangway_devnet::Devnet;
use gangway_graphene::{AccountName, TransactionId};
use gangway_web::{App, Asset, Context, Error, Fatal, Gate, Json, Parts, Route, State, StatusCode};
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

const PAYER: &str = "alice";
/// Room for the longest memo that the chain takes.
const MAX_BODY_BYTES: usize = 4_096;

/// Adds the pay button to the page that loads it.
pub static PAY_SCRIPT: Asset = gangway_web::asset!("assets/pay.js");

/// Serves [`PAY_SCRIPT`] and `POST /demo/pay`.
pub struct Demo {
    devnet: Devnet,
}

impl Demo {
    pub fn new(devnet: Devnet) -> Self {
        Self { devnet }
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
                .reply::<Receipt>()
                .body_limit(MAX_BODY_BYTES),
            Route::asset(&PAY_SCRIPT),
        ];
        Ok(Parts::new().routes(self.devnet.clone(), routes))
    }
}

#[derive(Deserialize, ToSchema)]
struct Payment {
    #[schema(value_type = String, example = "join")]
    to: AccountName,
    #[schema(value_type = String, example = "210.000 BLURT")]
    amount: gangway_graphene::Asset,
    memo: String,
}

#[derive(Serialize, ToSchema)]
#[serde(rename_all = "camelCase")]
struct Receipt {
    #[schema(value_type = String)]
    transaction_id: TransactionId,
}

async fn pay(
    State(devnet): State<Devnet>,
    Json(Payment { to, amount, memo }): Json<Payment>,
) -> Result<Json<Receipt>, Error> {
    let transaction_id = devnet.transfer(PAYER, to.as_str(), amount, &memo).map_err(|refusal| {
        Error::new(StatusCode::UNPROCESSABLE_ENTITY, "transfer_refused")
            .with("reason", refusal.to_string())
    })?;
    Ok(Json(Receipt { transaction_id }))
}
