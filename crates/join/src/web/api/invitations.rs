//! The routes that redeem an invitation, and those by which a gift is bought and handed on. A code
//! is sent only in a body, so that it reaches no log.

use std::time::Duration;

use gangway_web::{ClientAddress, Error, Gate, Json, RateLimit, Route, State, TypedJson};
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::remedies::{RefundChoice, require_offer};
use super::{PublicKeys, RATE_LIMIT, Reply, admit, reply, username};
use crate::domain::{InvitationCode, InvitationFault, InvitationView, Token};
use crate::service::admin::parse;
use crate::service::error::OrderError;
use crate::web::funnel::GIFT_PAGE;
use crate::web::visitor::{HeldOrders, OrderQuery, WebState};

/// For the routes that take a secret. It allows for a classroom behind one address.
const GUESSES: RateLimit =
    RateLimit::new("invitations", 120, Duration::from_mins(1)).code("capacity");

pub(super) fn routes() -> impl Iterator<Item = Route<WebState>> {
    let with_a_secret = [
        Route::post("/api/invitations/check", Gate::SameOrigin, check)
            .summary("What an invitation offers")
            .body::<CodeRequest>(),
        Route::post("/api/invitations/redeem", Gate::SameOrigin, redeem)
            .summary("Have an account made with an invitation, and get the order's cookie")
            .body::<Redemption>(),
        Route::post("/api/gifts/resume", Gate::SameOrigin, resume_gift)
            .summary("Get a gift's cookie with the secret of its receipt link")
            .body::<GiftReceipt>(),
    ];
    let others = [
        Route::post("/api/gifts", Gate::SameOrigin, open_gift)
            .summary("Order a gift, and get the order's cookie")
            .body::<NewGift>(),
        Route::post("/api/gifts/current/link", Gate::SameOrigin, link)
            .summary("The link of a gift that is paid for and unused")
            .query::<OrderQuery>()
            .body::<LinkRequest>(),
        Route::post("/api/gifts/current/refund", Gate::SameOrigin, refund)
            .summary("Send a gift's held payment back, which voids its link")
            .query::<OrderQuery>()
            .body::<RefundChoice>(),
    ];
    (with_a_secret.map(|it| it.rate_limit(GUESSES)).into_iter())
        .chain(others.map(|it| it.rate_limit(RATE_LIMIT)))
}

fn code(text: &str) -> Result<InvitationCode, OrderError> {
    text.parse().map_err(|_| OrderError::BadInvitation(InvitationFault::Unknown))
}

#[derive(Deserialize, ToSchema)]
struct CodeRequest {
    /// The code, or its whole link.
    code: String,
}

async fn check(
    State(web): State<WebState>,
    Json(request): Json<CodeRequest>,
) -> Result<TypedJson<InvitationView>, Error> {
    Ok(TypedJson(web.join.orders().invitation(&code(&request.code)?).await?))
}

#[derive(Deserialize, ToSchema)]
struct Redemption {
    code: String,
    #[schema(example = "newcomer")]
    username: String,
    keys: PublicKeys,
}

async fn redeem(
    State(web): State<WebState>,
    address: ClientAddress,
    held: HeldOrders,
    Json(request): Json<Redemption>,
) -> Reply {
    let (name, keys) = (username(&request.username)?, request.keys.require()?);
    admit(&web, &held, web.orders_for(address).redeem(&code(&request.code)?, &name, keys).await?)
}

#[derive(Deserialize, ToSchema)]
struct NewGift {
    /// The buyer's own account, if they have one.
    referrer: Option<String>,
}

async fn open_gift(
    State(web): State<WebState>,
    address: ClientAddress,
    held: HeldOrders,
    Json(gift): Json<NewGift>,
) -> Reply {
    let buyer = gift.referrer.filter(|it| !it.trim().is_empty()).map(|it| parse::account(&it));
    let buyer = buyer.transpose().map_err(|_| OrderError::UnknownAccount)?;
    admit(&web, &held, web.orders_for(address).open_gift(buyer.as_ref()).await?)
}

#[derive(Deserialize, ToSchema)]
struct GiftReceipt {
    /// What follows the `#` in the receipt link.
    secret: String,
}

async fn resume_gift(
    State(web): State<WebState>,
    held: HeldOrders,
    Json(receipt): Json<GiftReceipt>,
) -> Reply {
    let token = Token::from_cookie(receipt.secret.trim()).ok_or(OrderError::NoOrder)?;
    admit(&web, &held, web.join.orders().resume_gift(&token).await?)
}

#[derive(Deserialize, ToSchema)]
struct LinkRequest {
    /// Whether to issue a new link, which voids the last.
    #[serde(default)]
    renew: bool,
}

#[derive(Serialize, ToSchema)]
#[serde(rename_all = "camelCase")]
struct GiftLinks {
    /// For the person who gets the gift.
    link: String,
    /// For the buyer alone. It opens the gift's order in any browser.
    receipt_link: String,
}

async fn link(
    State(web): State<WebState>,
    held: HeldOrders,
    Json(request): Json<LinkRequest>,
) -> Result<TypedJson<GiftLinks>, Error> {
    let (token, origin) = (held.required_token()?, &web.join.settings.origin);
    Ok(TypedJson(GiftLinks {
        link: web.join.orders().gift_code(&token, request.renew).await?.link(origin),
        receipt_link: format!("{origin}{GIFT_PAGE}#{}", token.to_cookie()),
    }))
}

async fn refund(
    State(web): State<WebState>,
    held: HeldOrders,
    Json(choice): Json<RefundChoice>,
) -> Reply {
    let (orders, token) = (web.join.orders(), held.required_token()?);
    require_offer(&orders, &token, &choice).await?;
    reply(orders.refund_gift(&token, &choice.payment).await?)
}
