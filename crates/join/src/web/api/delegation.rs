//! The routes by which an account's owner removes the posting delegation.

use gangway_graphene::{ChainId, ChainTime};
use gangway_web::{ClientAddress, Error, Json, Query, State, StatusCode, TypedJson};
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::{NameQuery, username};
use crate::domain::delegation::{Delegation, Removal, Validity};
use crate::service::delegation::RemovalError;
use crate::service::error::OrderError;
use crate::web::visitor::WebState;

#[derive(Serialize, ToSchema)]
#[serde(tag = "status", rename_all = "snake_case")]
pub(super) enum DelegationView {
    NoAccount,
    Waiting,
    Active { removal: UnsignedRemoval },
    Removing,
    Removed,
}

/// The fields of a transaction whose one operation is an `account_update` that sets `posting`.
#[derive(Serialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub(super) struct UnsignedRemoval {
    chain_id: String,
    ref_block_num: u16,
    ref_block_prefix: u32,
    /// In seconds since 1970.
    expiration: u32,
    posting: PostingAuthority,
}

/// Both lists are in the order in which they are signed.
#[derive(Serialize, ToSchema)]
struct PostingAuthority {
    threshold: u32,
    /// Each delegate's name and weight.
    accounts: Vec<(String, u16)>,
    /// Each key's 33 bytes in hex, and its weight.
    keys: Vec<(String, u16)>,
}

impl UnsignedRemoval {
    fn new(Removal { validity, posting }: Removal, chain: ChainId) -> Self {
        let accounts = posting.account_auths.into_iter().map(|(name, it)| (name.to_string(), it));
        let keys = posting.key_auths.into_iter().map(|(key, it)| (const_hex::encode(key.0), it));
        Self {
            chain_id: chain.to_string(),
            ref_block_num: validity.ref_block_num,
            ref_block_prefix: validity.ref_block_prefix,
            expiration: validity.expiration.unix(),
            posting: PostingAuthority {
                threshold: posting.weight_threshold,
                accounts: accounts.collect(),
                keys: keys.collect(),
            },
        }
    }
}

pub(super) async fn show(
    State(web): State<WebState>,
    address: ClientAddress,
    Query(query): Query<NameQuery>,
) -> Result<TypedJson<DelegationView>, Error> {
    let name = username(&query.username)?;
    Ok(TypedJson(match web.join.delegation(&name, web.client_at(address)).await? {
        Delegation::NoAccount => DelegationView::NoAccount,
        Delegation::Needed => DelegationView::Waiting,
        Delegation::Active(removal) => {
            let removal = UnsignedRemoval::new(removal, web.join.pool.chain_id());
            DelegationView::Active { removal }
        }
        Delegation::Removing => DelegationView::Removing,
        Delegation::Removed => DelegationView::Removed,
    }))
}

#[derive(Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub(super) struct SignedRemoval {
    username: String,
    ref_block_num: u16,
    ref_block_prefix: u32,
    expiration: u32,
    signature: String,
}

pub(super) async fn remove(
    State(web): State<WebState>,
    address: ClientAddress,
    Json(request): Json<SignedRemoval>,
) -> Result<TypedJson<DelegationView>, Error> {
    let SignedRemoval { ref_block_num, ref_block_prefix, expiration, .. } = request;
    let expiration = ChainTime::from_unix(expiration);
    let validity = Validity { ref_block_num, ref_block_prefix, expiration };
    let name = username(&request.username)?;
    let signature = request.signature.parse().map_err(|_| OrderError::BadProof)?;
    web.join.remove_delegation(&name, validity, signature, web.client_at(address)).await?;
    Ok(TypedJson(DelegationView::Removing))
}

impl From<RemovalError> for Error {
    fn from(error: RemovalError) -> Self {
        match error {
            RemovalError::StillNeeded => Self::new(StatusCode::CONFLICT, "referral_pending"),
            RemovalError::NoFunds => Self::new(StatusCode::CONFLICT, "no_funds"),
            RemovalError::NotTaken(_) => {
                Self::new(StatusCode::SERVICE_UNAVAILABLE, "chain_unavailable").caused_by(error)
            }
            RemovalError::Other(error) => error.into(),
        }
    }
}
