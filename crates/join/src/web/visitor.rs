//! Who a visitor is: their network, and the cookies that say which orders they hold and who
//! referred them.
//!
//! A browser can have several orders, each in a tab. One cookie holds the newest order's token, and
//! another lists them all. A request picks one with `?order=`, and gets the newest without it.

use std::net::IpAddr;
use std::sync::Arc;
use std::time::Duration;

use gangway_web::axum::extract::FromRequestParts;
use gangway_web::axum::http::request::Parts;
use gangway_web::{ClientAddress, CookieKey, Cookies, Error, IpNet, Query};
use jiff::Timestamp;
use serde::Deserialize;
use utoipa::IntoParams;

use crate::domain::{Attribution, Client, READ_GRACE, Reference, Token, View};
use crate::service::admin::parse;
use crate::service::error::OrderError;
use crate::service::orders::{OrderAccess, Orders};
use crate::service::state::JoinState;

const ORDER_COOKIE: &str = "join-order";
const ORDER_LIST_COOKIE: &str = "join-orders";
/// A browser forgets the oldest of more orders than this. Its backup still opens it.
const MAX_LISTED_ORDERS: usize = 10;

const REFERRAL_COOKIE: &str = "join-referral";
const REFERRAL_LIFETIME: Duration = Duration::from_hours(24);

/// How long a page waits for the nodes to say whether a referrer exists.
const REFERRER_PATIENCE: Duration = Duration::from_secs(2);

/// One subscriber is often given a whole /48.
const IPV6_PREFIX_BITS: u8 = 48;

/// What the API and the pages share.
#[derive(Clone)]
pub(crate) struct WebState {
    pub join: Arc<JoinState>,
    pub cookie_key: CookieKey,
}

/// The query of a referral link.
#[derive(Default, Deserialize)]
pub(crate) struct Arrival {
    r: Option<String>,
    cid: Option<String>,
}

#[derive(Deserialize, IntoParams)]
pub(crate) struct OrderQuery {
    /// The reference of one of this browser's orders. The default is the newest.
    order: Option<String>,
}

/// The orders that a browser holds, and the one that its request is about.
pub(crate) struct HeldOrders {
    pub cookies: Cookies,
    /// The `order` parameter as it was sent.
    wanted: Option<String>,
}

impl<S: Send + Sync> FromRequestParts<S> for HeldOrders {
    type Rejection = Error;

    async fn from_request_parts(request: &mut Parts, state: &S) -> Result<Self, Error> {
        let cookies = Cookies::from_request_parts(request, state).await?;
        let Query(OrderQuery { order }) = Query::from_request_parts(request, state).await?;
        Ok(Self { cookies, wanted: order })
    }
}

impl HeldOrders {
    /// The order that the request names, if it names one.
    pub(crate) fn wanted(&self) -> Option<Reference> {
        self.wanted.as_ref()?.parse().ok()
    }

    pub(crate) fn token(&self) -> Option<Token> {
        if self.wanted.is_none() {
            return self.newest();
        }
        let wanted = self.wanted()?;
        self.listed().find_map(|(reference, token)| (reference == wanted).then_some(token))
    }

    pub(crate) fn required_token(&self) -> Result<Token, OrderError> {
        self.token().ok_or(OrderError::NoOrder)
    }

    /// Gives the browser an order, which becomes its newest.
    pub(crate) fn admit(&self, access: OrderAccess, now: Timestamp) -> Result<View, Error> {
        self.cookies.set(ORDER_COOKIE, &access.token.to_cookie(), access.readable_until)?;
        self.add_to_list(access.view.reference, access.token, now)?;
        Ok(access.view)
    }

    /// Takes the order that the request is about out of both cookies.
    pub(crate) fn forget(&self, now: Timestamp) -> Result<(), Error> {
        let token = self.token();
        if self.cookies.get(ORDER_COOKIE).is_some() && self.newest() == token {
            self.cookies.clear(ORDER_COOKIE);
        }
        let is_it = |(_, listed): &(Reference, Token)| Some(listed) == token.as_ref();
        if self.listed().any(|it| is_it(&it)) {
            self.set_list(self.listed().filter(|it| !is_it(it)), now)?;
        }
        Ok(())
    }

    fn newest(&self) -> Option<Token> {
        Token::from_cookie(self.cookies.get(ORDER_COOKIE)?)
    }

    /// Newest first.
    fn listed(&self) -> impl Iterator<Item = (Reference, Token)> {
        let entries = self.cookies.get(ORDER_LIST_COOKIE).unwrap_or_default().split('.');
        entries.filter_map(|entry| {
            let (reference, token) = entry.split_once(':')?;
            Some((reference.parse().ok()?, Token::from_cookie(token)?))
        })
    }

    fn add_to_list(&self, order: Reference, token: Token, now: Timestamp) -> Result<(), Error> {
        let others = self.listed().filter(|(listed, _)| *listed != order);
        self.set_list([(order, token)].into_iter().chain(others), now)
    }

    fn set_list(
        &self,
        orders: impl Iterator<Item = (Reference, Token)>,
        now: Timestamp,
    ) -> Result<(), Error> {
        let entries = orders.map(|(reference, token)| format!("{reference}:{}", token.to_cookie()));
        let list = entries.take(MAX_LISTED_ORDERS).collect::<Vec<_>>().join(".");
        let expires = if list.is_empty() { Timestamp::UNIX_EPOCH } else { now + READ_GRACE };
        self.cookies.set(ORDER_LIST_COOKIE, &list, expires)
    }
}

impl WebState {
    /// The order service for the client at `address`.
    pub(crate) fn orders_for(&self, address: ClientAddress) -> Orders {
        let orders = self.join.orders();
        match self.client_at(address) {
            Some(client) => orders.serving(client),
            None => orders,
        }
    }

    /// Whose quota a request from `address` counts against. Loopback has none: it is a Tor daemon
    /// or a proxy that hides the client, and one quota for all visitors would let anyone lock out
    /// the rest.
    pub(crate) fn client_at(&self, ClientAddress(address): ClientAddress) -> Option<Client> {
        let network = match address {
            _ if address.is_loopback() => return None,
            IpAddr::V4(_) => IpNet::from(address),
            IpAddr::V6(_) => IpNet::new_assert(address, IPV6_PREFIX_BITS).trunc(),
        };
        Some(Client(self.cookie_key.pseudonym(&network.to_string())))
    }

    /// The order that the request is about. A token that opens none is cleared, whatever was wrong
    /// with it.
    pub(crate) async fn current_order(&self, held: &HeldOrders) -> Result<Option<View>, Error> {
        let now = self.join.clock.now();
        if let Some(token) = held.token()
            && let Some(view) = self.join.orders().visit(&token).await?
        {
            // A browser may have only the first cookie, and its page is about to name the order.
            if held.listed().all(|(_, listed)| listed != token) {
                held.add_to_list(view.reference, token, now)?;
            }
            return Ok(Some(view));
        }
        held.forget(now)?;
        Ok(None)
    }

    /// Remembers the first referrer who is not known to lack an account, and returns the referral
    /// that the browser then has. A campaign that does not fit is dropped alone.
    pub(crate) async fn note_arrival(
        &self,
        cookies: &Cookies,
        address: ClientAddress,
        arrival: Arrival,
    ) -> Result<Option<Attribution>, Error> {
        let kept = self.referral(cookies);
        let Some(referrer) = arrival.r.and_then(|name| parse::account(&name).ok()) else {
            return Ok(kept);
        };
        let orders = self.orders_for(address);
        // If the nodes cannot say now, the referrer is checked when an order is opened.
        let may_exist = async |referral: &Attribution| {
            let lookup = orders.has_account(&referral.referrer);
            !matches!(tokio::time::timeout(REFERRER_PATIENCE, lookup).await, Ok(Ok(false)))
        };
        if let Some(kept) = kept
            && may_exist(&kept).await
        {
            return Ok(Some(kept));
        }
        let new = Attribution { referrer, campaign: arrival.cid.and_then(|it| it.parse().ok()) };
        if !may_exist(&new).await {
            return Ok(None);
        }
        cookies.set_signed(&self.cookie_key, REFERRAL_COOKIE, &new, REFERRAL_LIFETIME)?;
        Ok(Some(new))
    }

    pub(crate) fn referral(&self, cookies: &Cookies) -> Option<Attribution> {
        cookies.get_signed(&self.cookie_key, REFERRAL_COOKIE)
    }
}
