//! What there is to know of one account.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use gangway_web::axum::http::Uri;
use gangway_web::utoipa::{self, IntoParams, ToSchema};
use gangway_web::{Error, IntoResponse, Json, Path, Response, State};
use serde::{Deserialize, Serialize};

use super::queries as profiles;
use super::queries::Profile;
use crate::features::orders::history as orders;
use crate::features::orders::history::OwnOrder;
use crate::features::reviews::routes as feedback;
use crate::features::reviews::routes::{Feedback, Summary};
use crate::features::state::MarketState;
use crate::protocol::http::{Header, NO_STORE, cache_control};
use crate::protocol::query as params;
use crate::protocol::query::{Paged, Paging, Params, invalid};
use crate::protocol::text::trim;

const MAX_BATCH: usize = 100;
const COMPLETE_BATCH: Header = cache_control("public, max-age=90, stale-while-revalidate=60");

pub(crate) async fn orders(
    State(market): State<Arc<MarketState>>,
    Path(account): Path<String>,
    uri: Uri,
) -> Result<Json<Paged<OwnOrder>>, Error> {
    let (account, paging) = (params::account(&account)?, Params::of(&uri).read::<Paging>()?);
    let (after, limit) = (paging.after()?, paging.limit()?);
    let tx = &mut market.read().await?;
    Ok(Json(orders::of_account(tx, account, after, limit, market.clock.now()).await?.into()))
}

#[derive(Serialize, ToSchema)]
pub(crate) struct Reviews {
    summary: Summary,
    #[serde(flatten)]
    #[schema(inline)]
    page: Paged<Feedback>,
}

pub(crate) async fn feedback(
    State(market): State<Arc<MarketState>>,
    Path(account): Path<String>,
    uri: Uri,
) -> Result<Json<Reviews>, Error> {
    let (account, paging) = (params::account(&account)?, Params::of(&uri).read::<Paging>()?);
    let (after, limit) = (paging.after()?.unwrap_or_default(), paging.limit()?);
    let tx = &mut market.read().await?;
    let page = feedback::received(tx, account, after, limit).await?.into();
    Ok(Json(Reviews { summary: feedback::summary(tx, account).await?, page }))
}

pub(crate) async fn profile(
    State(market): State<Arc<MarketState>>,
    Path(account): Path<String>,
) -> Result<Response, Error> {
    let account = params::account(&account)?;
    Ok(match profiles::published(&mut market.read().await?, account).await? {
        Some(profile) => Json(profile).into_response(),
        None => {
            (NO_STORE, Error::not_found().message("That account has no profile.")).into_response()
        }
    })
}

#[derive(Deserialize, IntoParams)]
pub(crate) struct Batch {
    /// From 1 to 100 account names, joined by commas.
    #[param(required = true)]
    accounts: Option<String>,
}

#[derive(Serialize, ToSchema)]
pub(crate) struct Profiles<'a> {
    profiles: BTreeMap<&'a str, Profile>,
}

pub(crate) async fn profiles(
    State(market): State<Arc<MarketState>>,
    uri: Uri,
) -> Result<Response, Error> {
    let list = Params::of(&uri).reversed().read::<Batch>()?.accounts.unwrap_or_default();
    let names = list.split(',').map(trim).filter(|name| !name.is_empty());
    let names: BTreeSet<_> = names.map(params::account).collect::<Result<_, _>>()?;
    if !(1..=MAX_BATCH).contains(&names.len()) {
        return Err(invalid("accounts", "1 to 100 names joined by commas"));
    }
    let (mut tx, mut found) = (market.read().await?, BTreeMap::new());
    for &name in &names {
        found.extend(profiles::on_record(&mut tx, name).await?.map(|profile| (name, profile)));
    }
    // Someone who has just published a first profile must not look nameless for minutes.
    let published = found.values().filter(|profile| profile.updated_at.is_some()).count();
    let caching = if published == names.len() { COMPLETE_BATCH } else { NO_STORE };
    Ok((caching, Json(Profiles { profiles: found })).into_response())
}
