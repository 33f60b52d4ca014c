//! How an instance presents itself: its name, its other addresses, and the links in its chat.

use gangway_core::config::{Config, Key};
use gangway_core::urls;
use gangway_web::utoipa::{self, ToSchema};
use serde::Serialize;
use serde_json::{Map, Value};
use url::Url;

use crate::protocol::text::{is_made_of, utf16_len};

gangway_core::settings! {
    pub(crate) const KEYS;
    /// The instance's name.
    MARKET_INSTANCE_NAME: String, with at_most::<64>;
    /// A line under the name.
    MARKET_INSTANCE_TAGLINE: String, with at_most::<200>;
    /// Where to reach the operator.
    MARKET_INSTANCE_CONTACT_URL: String, with any_url;
    /// Its .onion name.
    MARKET_INSTANCE_TOR_ADDRESS: String, with at_most::<80>;
    /// Its .loki name.
    MARKET_INSTANCE_LOKINET_ADDRESS: String, with at_most::<80>;
    /// Its .b32.i2p name.
    MARKET_INSTANCE_I2P_B32_ADDRESS: String, with at_most::<80>;
    /// Its short .i2p name.
    MARKET_INSTANCE_I2P_NAME_ADDRESS: String, with at_most::<80>;
    /// Either I2P name.
    MARKET_INSTANCE_I2P_ADDRESS: String, with at_most::<80>;
    /// Its ENS name.
    MARKET_INSTANCE_ENS_NAME: String, with at_most::<80>;
    /// Its Nostr key.
    MARKET_INSTANCE_NOSTR_PUBKEY: String, with at_most::<80>;
    /// The title for search engines.
    MARKET_INSTANCE_SEO_TITLE: String, with at_most::<200>;
    /// The description for search engines.
    MARKET_INSTANCE_SEO_DESCRIPTION: String, with at_most::<500>;
    /// The keywords for search engines.
    MARKET_INSTANCE_SEO_KEYWORDS: String, with at_most::<500>;
    /// Its X account, as @name.
    MARKET_INSTANCE_SEO_TWITTER_SITE: String, with twitter_handle;
    /// A Matrix room, as #name:server.
    MARKET_OPERATOR_MATRIX_ROOM: String, with matrix_room;
    /// Whether to announce a tool server at /mcp, which you run yourself.
    MARKET_MCP_ADVERTISE: bool = false;
}

macro_rules! chat_links {
    ($($coin:literal)+) => {
        &[$(Key::optional(concat!("MARKET_", $coin, "_CHAT_LINK_URL"), "", "Explorer URL, with {txid}.")),+]
    };
}

/// Where the chat links a transaction, for each coin, or each coin and network.
pub(crate) const CHAT_LINK_KEYS: &[Key] = chat_links!(
    "BTC" "XMR" "BCH" "LTC" "DASH" "DOGE" "ZEC" "ARRR" "DCR" "SOL" "ETH" "XRP"
    "USDT_ERC20" "USDT_TRC20" "USDT_SPL" "USDT_BEP20"
    "USDC_ERC20" "USDC_SPL" "USDC_BASE" "USDC_POLYGON"
    "DAI_ERC20" "DAI_POLYGON" "DAI_BASE" "DAI_ARBITRUM"
);

/// The part of `/v1/instance` that is only shown, and decides nothing.
#[derive(Clone, Debug, Serialize, ToSchema)]
#[schema(as = market::Branding)]
pub(crate) struct Branding {
    pub name: Option<String>,
    pub tagline: Option<String>,
    pub contact_url: Option<String>,
    pub alt_networks: AltNetworks,
    operator_matrix_room: Option<String>,
    seo: Seo,
    /// A URL or null for each coin. A token has an object, with one for each network.
    #[schema(value_type = Object)]
    chat_link_urls: Map<String, Value>,
    mcp_url: Option<String>,
}

#[derive(Clone, Debug, Serialize, ToSchema)]
#[schema(as = market::OwnAltNetworks)]
pub(crate) struct AltNetworks {
    tor: Option<String>,
    lokinet: Option<String>,
    i2p_b32: Option<String>,
    i2p_name: Option<String>,
    ens: Option<String>,
    /// Always null. Older clients expect the field.
    i2p: Option<String>,
    nostr: Option<String>,
}

#[derive(Clone, Debug, Serialize, ToSchema)]
#[schema(as = market::Seo)]
struct Seo {
    title: Option<String>,
    description: Option<String>,
    keywords: Option<String>,
    twitter_site: Option<String>,
}

impl Branding {
    pub(super) fn read(config: &mut Config, site_url: Option<&str>) -> Self {
        let has_tool_server = MARKET_MCP_ADVERTISE.read(config);
        Self {
            name: MARKET_INSTANCE_NAME.read(config),
            tagline: MARKET_INSTANCE_TAGLINE.read(config),
            contact_url: MARKET_INSTANCE_CONTACT_URL.read(config),
            alt_networks: AltNetworks::read(config),
            operator_matrix_room: MARKET_OPERATOR_MATRIX_ROOM.read(config),
            seo: Seo {
                title: MARKET_INSTANCE_SEO_TITLE.read(config),
                description: MARKET_INSTANCE_SEO_DESCRIPTION.read(config),
                keywords: MARKET_INSTANCE_SEO_KEYWORDS.read(config),
                twitter_site: MARKET_INSTANCE_SEO_TWITTER_SITE.read(config),
            },
            chat_link_urls: chat_links(config),
            mcp_url: site_url.filter(|_| has_tool_server).map(|site| format!("{site}/mcp")),
        }
    }
}

impl AltNetworks {
    fn read(config: &mut Config) -> Self {
        let either = MARKET_INSTANCE_I2P_ADDRESS.read(config).filter(|it| it.ends_with(".i2p"));
        let (b32, short) = match either {
            Some(name) if name.ends_with(".b32.i2p") => (Some(name), None),
            short => (None, short),
        };
        Self {
            tor: MARKET_INSTANCE_TOR_ADDRESS.read(config),
            lokinet: MARKET_INSTANCE_LOKINET_ADDRESS.read(config),
            i2p_b32: MARKET_INSTANCE_I2P_B32_ADDRESS.read(config).or(b32),
            i2p_name: MARKET_INSTANCE_I2P_NAME_ADDRESS.read(config).or(short),
            ens: MARKET_INSTANCE_ENS_NAME.read(config),
            i2p: None,
            nostr: MARKET_INSTANCE_NOSTR_PUBKEY.read(config),
        }
    }
}

fn chat_links(config: &mut Config) -> Map<String, Value> {
    let mut links = Map::new();
    for Key { name, .. } in CHAT_LINK_KEYS {
        let url = config.optional_with(name, chat_link).into();
        let subject = name.trim_start_matches("MARKET_").trim_end_matches("_CHAT_LINK_URL");
        match subject.to_lowercase().split_once('_') {
            Some((coin, network)) => links.entry(coin).or_insert(Value::Null)[network] = url,
            None => _ = links.insert(subject.to_lowercase(), url),
        }
    }
    links
}

fn at_most<const UNITS: usize>(text: &str) -> Result<String, String> {
    let fits = utf16_len(text) <= UNITS;
    fits.then(|| text.to_owned()).ok_or_else(|| format!("must be at most {UNITS} characters long"))
}

/// It may have any scheme, such as `mailto:` or `matrix:`.
fn any_url(text: &str) -> Result<String, String> {
    Url::parse(text).map_err(|_| "must be a URL, such as https://example.com/contact")?;
    at_most::<2_048>(text)
}

fn twitter_handle(text: &str) -> Result<String, &'static str> {
    let is_name = |name| is_made_of(name, 1..=15, |c| c.is_ascii_alphanumeric() || c == '_');
    let handle = text.strip_prefix('@').is_some_and(is_name).then(|| text.to_owned());
    handle.ok_or("must be @ and 1 to 15 letters, digits or underscores")
}

/// A user's id is refused, because this value is shown to everyone.
fn matrix_room(text: &str) -> Result<String, String> {
    let parts = text.strip_prefix('#').and_then(|alias| alias.split_once(':'));
    let is_part = |part: &str| !part.is_empty() && !part.contains(char::is_whitespace);
    if !parts.is_some_and(|(name, server)| is_part(name) && is_part(server)) {
        return Err("must be a room's alias, such as #market:example.org".to_owned());
    }
    at_most::<255>(text)
}

fn chat_link(text: &str) -> Result<String, String> {
    let is_safe = |url: Url| url.scheme() == "https" && !urls::has_credentials(&url);
    if !text.contains("{txid}") || !Url::parse(&text.replace("{txid}", "0")).is_ok_and(is_safe) {
        return Err("must be an https URL that holds {txid}, with no user or password".to_owned());
    }
    at_most::<512>(text)
}
