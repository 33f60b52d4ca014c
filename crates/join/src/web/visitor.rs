//! Who a visitor is: their network, and the two cookies that say which order they hold and who
//! referred them.

use std::net::IpAddr;
use std::sync::Arc;
use std::time::Duration;

use gangway_web::{ClientAddress, CookieKey, Cookies, Error, IpNet};
use serde::Deserialize;

use crate::domain::{Attribution, Client, Token, View};
use crate::service::admin::parse;
use crate::service::error::OrderError;
use crate::service::orders::{OrderAccess, Orders};
use crate::service::state::JoinState;

const ORDER_COOKIE: &str = "join-order";
const REFERRAL_COOKIE: &str = "join-referral";
const REFERRAL_LIFETIME: Duration = Duration::from_hours(24);

/// One subscriber is often given a whole /48.
const IPV6_PREFIX_BITS: u8 = 48;

/// What the API and the pages share.
#[derive(Clone)]
pub(crate) struct WebState {
    pub join: Arc<JoinState>,
    pub cookie_key: CookieKey,
}

/// The query of a referral link.
#[derive(Deserialize)]
pub(crate) struct Arrival {
    r: Option<String>,
    cid: Option<String>,
}

pub(crate) fn token(cookies: &Cookies) -> Option<Token> {
    Token::from_cookie(cookies.get(ORDER_COOKIE)?)
}

pub(crate) fn required_token(cookies: &Cookies) -> Result<Token, OrderError> {
    token(cookies).ok_or(OrderError::NoOrder)
}

pub(crate) fn admit(cookies: &Cookies, access: OrderAccess) -> Result<View, Error> {
    cookies.set(ORDER_COOKIE, &access.token.to_cookie(), access.readable_until)?;
    Ok(access.view)
}

pub(crate) fn forget_order(cookies: &Cookies) {
    if cookies.get(ORDER_COOKIE).is_some() {
        cookies.clear(ORDER_COOKIE);
    }
}

impl WebState {
    /// The order service for the client at `address`. Loopback gets no quota: it is a Tor daemon or
    /// a proxy that hides the client, and one quota for all visitors would let anyone lock out the
    /// rest.
    pub(crate) fn orders_for(&self, ClientAddress(address): ClientAddress) -> Orders {
        let network = match address {
            _ if address.is_loopback() => return self.join.orders(),
            IpAddr::V4(_) => IpNet::from(address),
            IpAddr::V6(_) => IpNet::new_assert(address, IPV6_PREFIX_BITS).trunc(),
        };
        self.join.orders().serving(Client(self.cookie_key.pseudonym(&network.to_string())))
    }

    /// The browser's order. A cookie that opens none is cleared, whatever was wrong with it.
    pub(crate) async fn current_order(&self, cookies: &Cookies) -> Result<Option<View>, Error> {
        let view = match token(cookies) {
            Some(token) => self.join.orders().current(&token).await?,
            None => None,
        };
        if view.is_none() {
            forget_order(cookies);
        }
        Ok(view)
    }

    /// Remembers the first referrer that is an account. A link that names none changes nothing, and
    /// a campaign that does not fit is dropped alone.
    pub(crate) async fn note_arrival(
        &self,
        cookies: &Cookies,
        address: ClientAddress,
        arrival: Arrival,
    ) -> Result<(), Error> {
        let referrer = arrival.r.and_then(|name| parse::account(&name).ok());
        let Some(referrer) = referrer.filter(|_| self.referral(cookies).is_none()) else {
            return Ok(());
        };
        let campaign = arrival.cid.and_then(|campaign| campaign.parse().ok());
        match self.orders_for(address).verify_referrer(Attribution { referrer, campaign }).await {
            Ok(Some(referral)) => {
                cookies.set_signed(&self.cookie_key, REFERRAL_COOKIE, &referral, REFERRAL_LIFETIME)
            }
            // The page is still shown.
            Ok(None) | Err(_) => Ok(()),
        }
    }

    pub(crate) fn referral(&self, cookies: &Cookies) -> Option<Attribution> {
        cookies.get_signed(&self.cookie_key, REFERRAL_COOKIE)
    }
}
