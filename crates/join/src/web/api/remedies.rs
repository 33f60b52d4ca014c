//! The routes by which a buyer settles a held payment, or asks the operator to.

use gangway_web::axum::http::HeaderMap;
use gangway_web::{ClientAddress, Error, Json, State};
use serde::Deserialize;
use utoipa::ToSchema;

use super::proof::Proof;
use super::{Reply, reply};
use crate::domain::Token;
use crate::service::error::OrderError;
use crate::service::orders::Orders;
use crate::web::visitor::{HeldOrders, WebState};

#[derive(Deserialize, ToSchema)]
pub(super) struct PaymentChoice {
    /// The `id` of one of the order's `payments`.
    payment: String,
}

pub(super) async fn use_payment(
    State(web): State<WebState>,
    address: ClientAddress,
    held: HeldOrders,
    Json(choice): Json<PaymentChoice>,
) -> Reply {
    reply(web.orders_for(address).use_payment(&held.required_token()?, &choice.payment).await?)
}

#[derive(Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub(super) struct RefundChoice {
    /// The `id` of one of the order's `payments`.
    pub payment: String,
    /// It must be true for a transfer, because an exchange would not credit the refund to the buyer.
    #[serde(default)]
    sender_is_no_exchange: bool,
}

#[derive(Deserialize, ToSchema)]
pub(super) struct RefundRequest {
    #[serde(flatten)]
    choice: RefundChoice,
    #[serde(flatten)]
    proof: Proof,
}

pub(super) async fn refund(
    State(web): State<WebState>,
    address: ClientAddress,
    held: HeldOrders,
    headers: HeaderMap,
    Json(request): Json<RefundRequest>,
) -> Reply {
    let RefundRequest { choice, proof } = request;
    let (orders, token) = (web.orders_for(address), held.required_token()?);
    let owner = proof.verify(&web, &headers, Some(&choice.payment))?;
    require_offer(&orders, &token, &choice).await?;
    reply(orders.refund_payment(&token, &choice.payment, owner.key, owner.issued_at).await?)
}

/// Refuses unless the order offers that refund, and the buyer has confirmed where it goes.
pub(super) async fn require_offer(
    orders: &Orders,
    token: &Token,
    choice: &RefundChoice,
) -> Result<(), Error> {
    let order = orders.current(token).await?.ok_or(OrderError::NoOrder)?;
    let (_, offer) = order.refund_offer(&choice.payment).ok_or(OrderError::NotOffered)?;
    if offer.to.is_some() && !choice.sender_is_no_exchange {
        return Err(Error::bad_request("sender_not_confirmed"));
    }
    Ok(())
}

#[derive(Deserialize, ToSchema)]
pub(super) struct SupportRequest {
    message: String,
    /// How the operator can reach the buyer.
    #[serde(default)]
    contact: String,
}

pub(super) async fn leave_request(
    State(web): State<WebState>,
    held: HeldOrders,
    Json(SupportRequest { message, contact }): Json<SupportRequest>,
) -> Reply {
    reply(web.join.orders().leave_request(&held.required_token()?, &message, &contact).await?)
}
