//! The settings that shape replies, and no verdict.

use std::str::FromStr;

use gangway_core::config::{Config, Key};
use url::Url;

#[rustfmt::skip]
pub(crate) const KEYS: [Key; 4] = [
    Key::optional("MARKET_PUBLIC_ORIGIN", "", "This instance in the directory; else PUBLIC_ORIGIN."),
    Key::optional("MARKET_ALLOWED_ORIGINS", "", "Other sites whose scripts may read the API."),
    Key::optional("MARKET_STALE_LAG_THRESHOLD", "30", "How many blocks behind is still healthy."),
    Key::optional("MARKET_PROBE_INSTANCES", "true", "Whether to call the listed instances."),
];

#[derive(Clone, Debug)]
pub(crate) struct SiteSettings {
    pub(crate) own_origin: Option<String>,
    pub(crate) allowed_origins: Vec<String>,
    pub(crate) stale_lag: u32,
    pub(crate) probes_instances: bool,
}

impl SiteSettings {
    pub(crate) fn read(config: &mut Config) -> Self {
        // The kernel reports what is wrong with its own key.
        let of_kernel = config.env().get("PUBLIC_ORIGIN").and_then(|text| text.parse().ok());
        let own: Option<Origin> = config.optional("MARKET_PUBLIC_ORIGIN").or(of_kernel);
        let allowed: Vec<Origin> = config.list("MARKET_ALLOWED_ORIGINS", "");
        Self {
            own_origin: own.map(|origin| origin.0),
            allowed_origins: allowed.into_iter().map(|origin| origin.0).collect(),
            stale_lag: config.within("MARKET_STALE_LAG_THRESHOLD", 0..=1_000_000, 30),
            probes_instances: config.flag("MARKET_PROBE_INSTANCES", true),
        }
    }
}

/// As a browser sends it, and as the directory stores it.
struct Origin(String);

impl FromStr for Origin {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let url = Url::parse(text).ok().filter(|url| matches!(url.scheme(), "http" | "https"));
        let origin = url.and_then(|url| {
            let origin = url.origin().ascii_serialization();
            (url.as_str() == format!("{origin}/") && !origin.contains('*')).then_some(origin)
        });
        origin.map(Self).ok_or("must be an origin such as https://example.org, with no path or *")
    }
}
