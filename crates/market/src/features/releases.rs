//! Releases of Morphit's client, and the fees that they set.

use std::sync::Arc;

use gangway_core::db::{DbError, FromRow, ReadTx};
use gangway_core::{async_trait, sql};
use gangway_web::utoipa::{self, ToSchema};
use gangway_web::{Error, Fatal, State, TypedJson};
use serde::Serialize;
use serde_json::Value;

use super::op::{Handler, Op, OpContext, Outcome, Sent};
use super::{Batch, Feature, Hooks, MarketState, Wiring};
use crate::log::{Entry, table};
use crate::protocol::http;
use crate::protocol::json::{self, Json, quote};
use crate::protocol::payload::{Checked, Field, Object, require};
use crate::protocol::text::{
    is_base32, is_base58, is_base64_alphabet, is_lower_alphanumeric, is_lower_hex, is_made_of,
    utf16_len,
};
use crate::protocol::wire::{Raw, Time};
use crate::settings::Rules;
use crate::settings::fees::{CoinFee, ExternalCoin};

pub(super) const FEATURE: Feature = Feature {
    tables: &[table!(derived "market_releases")],
    ops: &[Handler::of::<Release>()],
    hooks: Some(&ReleaseHooks),
    serve,
};

fn serve(wiring: &mut Wiring<'_>) -> Result<(), Fatal> {
    wiring.routes([http::lookup("/v1/release", newest).summary("The newest release")]);
    Ok(())
}

struct ReleaseHooks;

#[async_trait]
impl Hooks for ReleaseHooks {
    async fn before_block(&self, batch: &mut Batch<'_>, _: &[Entry]) -> Result<(), DbError> {
        batch.treasury.clone_from(&batch.next_treasury);
        Ok(())
    }
}

#[derive(FromRow, Serialize, ToSchema)]
#[schema(as = market::Release)]
pub(crate) struct StoredRelease {
    pub version: String,
    pub hash_manifest: Raw,
    pub endpoints: Raw,
    pub signer: String,
    pub source_trx_id: String,
    pub source_block_num: u32,
    pub created_at: Time,
    pub treasury: Option<Raw>,
    pub distribution: Option<Raw>,
}

async fn newest(State(market): State<Arc<MarketState>>) -> Result<TypedJson<StoredRelease>, Error> {
    let newest = sql!(
        "SELECT *, trx_id AS source_trx_id, block AS source_block_num FROM market_releases
         WHERE is_valid = 1 ORDER BY block DESC, trx_in_block DESC LIMIT 1"
    );
    let release = market.read().await?.optional(newest).await?.map(TypedJson);
    release.ok_or_else(|| Error::not_found().message("No valid release is on the chain."))
}

/// What a release's treasury puts in place of the configured fees.
#[derive(Clone, Debug, Default)]
pub(crate) struct Treasury {
    base_blurt: Option<f64>,
    btc: Option<CoinFee>,
    xmr: Option<CoinFee>,
}

impl Treasury {
    /// The treasury of the newest valid release that has one.
    pub(crate) async fn newest(tx: &mut ReadTx) -> Result<Self, DbError> {
        let newest = sql!(
            "SELECT treasury FROM market_releases WHERE is_valid = 1 AND treasury IS NOT NULL
             ORDER BY block DESC, trx_in_block DESC LIMIT 1"
        );
        let stored: Option<String> = tx.optional(newest).await?;
        Ok(stored.as_deref().and_then(Self::from_json).unwrap_or_default())
    }

    /// Reads the JSON that is stored with a release.
    pub(crate) fn from_json(kept: &str) -> Option<Self> {
        let document = json::Document::parse(kept)?;
        let part = |coin, key| document.root().get(coin)?.get(key);
        let fee = |coin, unit| {
            // Satoshis are a number, and piconero are a string of digits.
            let amount = part(coin, unit)?.compact().trim_matches('"').parse().ok()?;
            Some(CoinFee { address: Some(part(coin, "address")?.as_str()?.into()), amount })
        };
        Some(Self {
            base_blurt: part("blurt", "base").and_then(Json::as_number),
            btc: fee("btc", "satoshis"),
            xmr: fee("xmr", "piconero"),
        })
    }

    /// The base fee that is in force, in BLURT.
    pub(crate) fn base_blurt(&self, rules: &Rules) -> f64 {
        self.base_blurt.unwrap_or(rules.fee_base_blurt)
    }

    /// The fee that is in force in `coin`, and its address.
    pub(crate) fn fee<'a>(&'a self, coin: ExternalCoin, rules: &'a Rules) -> &'a CoinFee {
        match coin {
            ExternalCoin::Btc => self.btc.as_ref().unwrap_or(&rules.btc_fee),
            ExternalCoin::Xmr => self.xmr.as_ref().unwrap_or(&rules.xmr_fee),
        }
    }
}

const MAX_BYTES: usize = 4096;

/// `morphit_release_v1`: announces a version of the client, and may change the fees.
///
/// Every well-formed release is stored, whoever sent it. Only a valid one is served or sets fees.
///
/// Every field but `version` holds JSON.
pub(crate) struct Release {
    pub version: String,
    pub hash_manifest: String,
    pub endpoints: String,
    pub treasury: Option<String>,
    pub distribution: Option<String>,
}

impl Op for Release {
    const ID: &str = "morphit_release_v1";

    fn read(payload: Object<'_>, _: Sent<'_>) -> Checked<Self> {
        let version = payload.field("version").string()?.to_owned();
        require(is_semver(&version), "version_not_semver")?;
        let hash_manifest = payload.field("hash_manifest").compact_object(MAX_BYTES)?;
        let endpoints = payload.field("endpoints").optional(|it| it.compact_object(MAX_BYTES))?;
        payload
            .field("signature")
            .optional(|it| it.require(utf16_len(it.string()?) <= 512, "too_long"))?;
        Ok(Self {
            version,
            hash_manifest,
            endpoints: endpoints.unwrap_or("{}".to_owned()),
            treasury: payload.field("treasury").optional(|it| treasury(it.object()?))?,
            distribution: payload
                .field("distribution")
                .optional(|it| distribution(it.object()?))?,
        })
    }

    /// A second release in one transaction is applied and changes nothing.
    async fn apply(&self, batch: &mut Batch<'_>, context: OpContext<'_>) -> Outcome {
        // This checks the keys that signed the release. The account's keys may have changed since.
        let keys = context.logged.keys.as_deref().unwrap_or_default();
        let Rules { official_account, official_key, .. } = batch.rules;
        let is_valid = context.signer == official_account && keys.contains(official_key);
        let insert = sql!(
            "INSERT INTO market_releases
                 (block, trx_in_block, trx_id, signer, is_valid, version, hash_manifest, endpoints,
                  treasury, distribution, created_at)
             VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11)
             ON CONFLICT DO NOTHING",
            context.location.block,
            context.location.trx,
            context.logged.trx_id,
            context.signer,
            is_valid,
            self.version,
            self.hash_manifest,
            self.endpoints,
            self.treasury,
            self.distribution,
            context.time,
        );
        batch.tx.execute(insert).await?;
        batch.next_treasury = Treasury::newest(batch.tx).await?;
        Ok(())
    }
}

fn is_semver(version: &str) -> bool {
    let (numbers, label) = version.split_once(['-', '+']).unwrap_or((version, "none"));
    numbers.split('.').count() == 3
        && numbers.split('.').all(|run| is_made_of(run, 1.., |c| c.is_ascii_digit()))
        && is_made_of(label, 1.., is_host_character)
}

fn treasury(treasury: Object<'_>) -> Checked<String> {
    let btc = treasury.field("btc").named("treasury_btc").optional(|it| btc(it.object()?))?;
    let xmr = treasury.field("xmr").named("treasury_xmr").optional(|it| xmr(it.object()?))?;
    let blurt = treasury.field("blurt").named("treasury_blurt").optional(|blurt| {
        let base = blurt.object()?.field("base").named("treasury_blurt_base");
        Ok(json::object([("base", amount(base, |_| true, 1e7)?)]))
    })?;
    let always = [("btc", btc), ("xmr", xmr)].map(|(key, it)| (key, it.unwrap_or("null".into())));
    Ok(json::object(always.into_iter().chain(blurt.map(|blurt| ("blurt", blurt)))))
}

fn btc(btc: Object<'_>) -> Checked<String> {
    let field = btc.field("address").named("treasury_btc_address");
    let address = field.matching(|address| !address.is_empty(), "missing")?;
    field.require(utf16_len(address) <= 100, "too_long")?;
    let is_mainnet = has_form(address, "bc1", 1.., is_lower_alphanumeric)
        || ["1", "3"].iter().any(|prefix| has_form(address, prefix, 1.., is_base58));
    field.require(is_mainnet, "not_mainnet")?;
    let satoshis = btc.field("satoshis").named("treasury_btc_satoshis");
    let satoshis = amount(satoshis, |satoshis| satoshis.fract() == 0.0, 1e11)?;
    Ok(json::object([("address", quote(address)), ("satoshis", satoshis)]))
}

fn xmr(xmr: Object<'_>) -> Checked<String> {
    let field = xmr.field("address").named("treasury_xmr_address");
    let address = field.as_str().ok_or(field.fault("missing"))?;
    let is_well_formed = is_made_of(address, 95..=95, |c| c.is_ascii_alphanumeric());
    field.require(is_well_formed && address.starts_with(['4', '8']), "not_mainnet")?;
    let field = xmr.field("piconero").named("treasury_xmr_piconero");
    let is_amount = |text: &str| text != "0" && is_made_of(text, 1.., |c| c.is_ascii_digit());
    let piconero = field.matching(is_amount, "invalid")?;
    field.require(piconero.len() <= 16, "too_large")?;
    Ok(json::object([("address", quote(address)), ("piconero", quote(piconero))]))
}

fn amount(field: Field<'_>, test: fn(f64) -> bool, max: f64) -> Checked<String> {
    let amount = field.as_number().filter(|&amount| amount > 0.0 && test(amount));
    let amount = amount.ok_or(field.fault("invalid"))?;
    field.require(amount <= max, "too_large").map(|()| json::number(amount))
}

fn distribution(sent: Object<'_>) -> Checked<String> {
    let mut kept = serde_json::Map::new();
    let mut keep = |key: &'static str, name, is_required, test: fn(&str) -> bool| {
        let field = sent.field(key).named(name);
        if is_required || field.value.is_some_and(|value| !value.is_null()) {
            kept.insert(key.to_owned(), field.matching(test, "invalid")?.into());
        }
        Checked::Ok(())
    };
    keep("source_sha256", "distribution_source_sha256", true, |hash| {
        is_made_of(hash, 64..=64, is_lower_hex)
    })?;
    keep("gpg_fingerprint", "distribution_gpg_fingerprint", true, |print| {
        matches!(print.len(), 40 | 64) && is_made_of(print, .., |c| c.is_ascii_hexdigit())
    })?;
    keep("ipfs_cid", "distribution_ipfs_cid", false, |cid| {
        has_form(cid, "Qm", 44..=44, is_base58) || has_form(cid, "b", 58..=110, is_base32)
    })?;
    keep("ipns_name", "distribution_ipns_name", false, |name| {
        has_form(name, "k51", 50..=70, is_lower_alphanumeric)
    })?;
    keep("ipns_record", "distribution_ipns_record", false, |record| {
        (64..=1200).contains(&record.len()) && is_base64_alphabet(record)
    })?;
    if let Some(mirrors) = sent.field("mirrors").named("distribution_mirrors").optional(mirrors)? {
        kept.insert("mirrors".to_owned(), mirrors.into());
    }
    let kept = Value::from(kept).to_string();
    require(kept.len() <= MAX_BYTES, "distribution_too_large").map(|()| kept)
}

fn mirrors(field: Field<'_>) -> Checked<Vec<&str>> {
    let items = field.as_array().ok_or(field.fault("not_array"))?;
    let urls = items.iter().map(|item| item.as_str().filter(|url| is_mirror(url)));
    let urls = urls.collect::<Option<Vec<_>>>().filter(|urls| urls.len() <= 32);
    urls.ok_or(field.named("distribution_mirror").fault("invalid"))
}

fn is_mirror(url: &str) -> bool {
    let Some(rest) = url.strip_prefix("https://") else { return false };
    let (authority, path) = rest.split_once('/').unwrap_or((rest, ""));
    let (host, port) = authority.split_once(':').unwrap_or((authority, "443"));
    url.len() <= 256
        && is_made_of(host, 1.., is_host_character)
        && is_made_of(port, 1.., |c| c.is_ascii_digit())
        && is_made_of(path, .., |c| is_host_character(c) || "_~+/".contains(c))
}

fn has_form(
    text: &str,
    prefix: &str,
    length: impl std::ops::RangeBounds<usize>,
    test: fn(char) -> bool,
) -> bool {
    text.strip_prefix(prefix).is_some_and(|rest| is_made_of(rest, length, test))
}

fn is_host_character(c: char) -> bool {
    c.is_ascii_alphanumeric() || c == '.' || c == '-'
}
