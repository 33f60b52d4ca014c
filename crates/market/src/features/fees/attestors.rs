//! Who may attest that a fee was paid on another chain. The op and the route share one test.

use std::sync::Arc;

use gangway_core::db::{DbError, ReadTx};
use gangway_core::sql;
use gangway_web::axum::http::Uri;
use gangway_web::utoipa::{self, IntoParams, ToSchema};
use gangway_web::{Error, Path, State, TypedJson};
use serde::{Deserialize, Serialize};

use crate::features::MarketState;
use crate::protocol::DAY;
use crate::protocol::query::{self, Params};

/// An account is loyal once it has paid 100 BLURT in listing fees.
const LOYAL_UNITS: i64 = 100_000;
const OLD_ENOUGH: i64 = 30 * DAY;

/// What counts for an account that wants to attest.
#[derive(Clone, Copy, Default)]
pub(crate) struct Attestor {
    /// The age of its record, in milliseconds.
    age: i64,
    /// Its listing fees, in thousandths of BLURT.
    fees_paid: i64,
}

/// Why an account may not attest.
#[derive(Clone, Copy, strum::IntoStaticStr)]
#[strum(serialize_all = "snake_case")]
pub(crate) enum Ineligible {
    AccountNotFound,
    InsufficientLoyaltyAndYoungAccount,
    InsufficientLoyalty,
    YoungAccount,
}

impl Ineligible {
    /// The verdict on an attestation by such an account.
    pub(crate) fn verdict(self) -> &'static str {
        match self {
            Self::AccountNotFound => "attestor_account_not_found",
            Self::InsufficientLoyaltyAndYoungAccount => {
                "attestor_insufficient_loyalty_and_young_account"
            }
            Self::InsufficientLoyalty => "attestor_insufficient_loyalty",
            Self::YoungAccount => "attestor_young_account",
        }
    }
}

impl Attestor {
    /// The account as it stands at `time`. `None` if it has no record.
    pub(crate) async fn load(
        tx: &mut ReadTx,
        account: &str,
        time: i64,
    ) -> Result<Option<Self>, DbError> {
        let record = sql!(
            "SELECT created_at, (SELECT CAST(COALESCE(SUM(fee_paid), 0) AS BIGINT)
                                 FROM market_orders WHERE account = $1)
             FROM market_accounts WHERE name = $1",
            account
        );
        let record: Option<(i64, i64)> = tx.optional(record).await?;
        Ok(record.map(|(created_at, fees_paid)| Self { age: time - created_at, fees_paid }))
    }
}

/// Says what makes the account eligible, or why it is not. The steady phase demands both loyalty
/// and age.
pub(crate) fn check(
    attestor: Option<Attestor>,
    is_steady: bool,
) -> Result<&'static str, Ineligible> {
    let Attestor { age, fees_paid } = attestor.ok_or(Ineligible::AccountNotFound)?;
    match (fees_paid >= LOYAL_UNITS, age >= OLD_ENOUGH) {
        (true, true) => Ok("both"),
        (false, false) => Err(Ineligible::InsufficientLoyaltyAndYoungAccount),
        (true, false) if is_steady => Err(Ineligible::YoungAccount),
        (false, true) if is_steady => Err(Ineligible::InsufficientLoyalty),
        (true, false) => Ok("loyalty"),
        (false, true) => Ok("age"),
    }
}

#[derive(Deserialize, IntoParams)]
pub(super) struct PhaseQuery {
    /// `launch` or `steady`. By default, this instance's phase.
    phase: Option<String>,
}

#[derive(Serialize, ToSchema)]
#[schema(as = market::AttestorEligibility)]
pub(super) struct Eligibility {
    account: String,
    phase: &'static str,
    eligible: bool,
    reason: &'static str,
    loyalty_blurt: f64,
    age_days: f64,
    missing_loyalty_blurt: f64,
    days_until_eligible: Option<u64>,
}

pub(super) async fn eligibility(
    State(market): State<Arc<MarketState>>,
    Path(account): Path<String>,
    uri: Uri,
) -> Result<TypedJson<Eligibility>, Error> {
    query::account(&account)?;
    let PhaseQuery { phase } = Params::of(&uri).reversed().read()?;
    let is_steady = |text: &str| matches!(text, "launch" | "steady").then_some(text == "steady");
    let is_steady = query::optional("phase", &phase, "launch or steady", is_steady)?
        .unwrap_or(market.settings.rules.is_steady_phase);

    let now = market.clock.now().as_millisecond();
    let attestor = Attestor::load(&mut market.read().await?, &account, now).await?;
    let verdict = check(attestor, is_steady);
    let Attestor { age, fees_paid } = attestor.unwrap_or_default();
    let missing = |needed: i64, has: i64| if verdict.is_ok() { 0 } else { (needed - has).max(0) };
    let days_left = missing(OLD_ENOUGH, age).unsigned_abs().div_ceil(DAY.unsigned_abs());
    Ok(TypedJson(Eligibility {
        account,
        phase: if is_steady { "steady" } else { "launch" },
        eligible: verdict.is_ok(),
        reason: verdict.unwrap_or_else(Into::into),
        loyalty_blurt: fees_paid as f64 / 1_000.0,
        age_days: age as f64 / DAY as f64,
        missing_loyalty_blurt: missing(LOYAL_UNITS, fees_paid) as f64 / 1_000.0,
        days_until_eligible: attestor.map(|_| days_left),
    }))
}
