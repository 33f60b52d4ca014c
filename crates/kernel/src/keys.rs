//! The descriptions of the kernel's own settings, and the list of everyone's.

use std::collections::HashSet;

use gangway_core::config::{Key, Source};
use gangway_core::crypto::Passwords;
use gangway_web::CookieKey;

use crate::{Kernel, table};

pub(crate) const ALLOWED_HOSTS: &str = "ALLOWED_HOSTS";
pub(crate) const DATABASE_URL: &str = "DATABASE_URL";
pub(crate) const PUBLIC_ORIGIN: &str = "PUBLIC_ORIGIN";

pub(crate) const OF_THE_KERNEL: &[Key] = &[
    gangway_core::config::APP_ENV.key,
    Key::optional(
        "APPS",
        "",
        "The apps to run, comma-separated. Gangway's default is join, and a project's is all of its \
         own. One that is off needs no settings.",
    ),
    Key::required(
        PUBLIC_ORIGIN,
        "The address that browsers see, such as https://example.com. Its host must also be in \
         ALLOWED_HOSTS.",
    ),
    Key::required(
        DATABASE_URL,
        "sqlite:///absolute/path.db, or postgres://user:password@host/database.",
    )
    .secret(),
    Key::optional(
        "ORDER_STORE_FILE",
        "",
        "An SQLite file's absolute path, in place of DATABASE_URL.",
    ),
    Passwords::PEPPER,
    Key::optional("HOST", "127.0.0.1", "The address to listen on."),
    Key::optional("PORT", "4000", "The port to listen on."),
    Key::optional(
        ALLOWED_HOSTS,
        "localhost,127.0.0.1",
        "The host names to answer to, comma-separated, with that of PUBLIC_ORIGIN among them. \
         *.example.com covers subdomains.",
    ),
    Key::optional("TRUST_PROXY_HEADERS", "false", "true, behind a reverse proxy."),
    Key::optional(
        "TRUSTED_PROXIES",
        "loopback",
        "Who counts as that proxy: addresses, CIDR ranges, loopback, linklocal or uniquelocal.",
    ),
    Key::optional("SERVICES", "website,webapp,admin,api", "The services that this process serves."),
    Key::optional("WEBAPP_ORIGIN", "", "Moves the signed-in pages to a host of their own."),
    Key::optional("ADMIN_ORIGIN", "", "Moves the operator's pages to a host of their own."),
    Key::optional("API_ORIGIN", "", "Moves the API to a host of its own."),
    CookieKey::SETTING,
    Key::optional("RATE_LIMITS", "on", "off, or changes such as pages=6000/60s,telemetry=off."),
    Key::optional("BLOCKED_ADDRESSES", "", "Addresses and CIDR ranges that get 403."),
    Key::optional("STREAMS_PER_CLIENT", "", "One client's share of a stream route or of uploads."),
    Key::optional("MAX_REQUESTS_IN_FLIGHT", "2048", "More requests than this get 503 at once."),
    Key::optional("MAX_UPLOADS", "32", "The most uploads at once."),
    Key::optional("MAX_CONNECTIONS", "20000", "More connections than this wait to be accepted."),
    Key::optional("SEND_TIMEOUT_SECS", "30", "How long a client may take none of its reply."),
    Key::optional("CSP_EMBED_SOURCES", "", "The origins that pages may put in a frame."),
    Key::optional("CSP_CONNECT_SOURCES", "", "The other origins that scripts may call."),
    Key::optional("CSP_FRAME_ANCESTORS", "", "The origins that may put these pages in a frame."),
    Key::optional("ACCESS_LOG", "all", "all, errors, off, or N for errors and one success in N."),
    gangway_core::brand::CUSTOMER_FILE.key,
    gangway_core::log::LOG_LEVEL.key,
    gangway_core::log::LOG_FORMAT.key,
];

impl Kernel {
    /// Every setting that is described: the kernel's, then each app's, whether it is on or off.
    pub fn keys(&self) -> Vec<Key> {
        let mut keys = OF_THE_KERNEL.to_vec();
        #[cfg(feature = "firestore")]
        keys.extend(gangway_accounts::store::firestore::FirestoreUrl::KEYS);
        for key in self.all_apps().iter().flat_map(|app| app.described_keys()) {
            if !keys.iter().any(|earlier| earlier.name == key.name) {
                keys.push(key);
            }
        }
        keys
    }

    /// A section with a table for the kernel's settings, and one for those that each app adds.
    pub fn settings_as_markdown(&self) -> String {
        let service = ("Service", "What every process reads", OF_THE_KERNEL.to_vec());
        let apps = self.all_apps();
        let of_apps = apps.iter().map(|app| (app.name(), app.about(), app.described_keys()));
        let (mut text, mut listed) = (String::new(), HashSet::new());
        for (name, about, mut keys) in [service].into_iter().chain(of_apps) {
            keys.retain(|key| listed.insert(key.name));
            let header = ["Key", "Default", "Meaning"].map(String::from);
            let rows = Vec::from_iter([header].into_iter().chain(keys.iter().map(row)));
            if !keys.is_empty() {
                let (initial, rest) = name.split_at(1);
                let (initial, table) = (initial.to_uppercase(), table::markdown(&rows));
                text += &format!("\n## {initial}{rest}\n\n{about}.\n\n{table}");
            }
        }
        text
    }

    /// The settings that are read with every app on, and that no one describes. `init` would
    /// leave them out, so a binary's tests should expect none.
    #[cfg(feature = "testing")]
    pub fn undescribed_keys(&self) -> Vec<String> {
        use gangway_core::config::{Config, Env};

        let all: Vec<_> = self.apps.iter().map(|app| app.name()).collect();
        let mut config = Config::new(Env::new().with("APPS", all.join(",")));
        self.read_plan(&mut config);
        config.undescribed_keys()
    }
}

fn row(Key { name, about, source, range, is_secret, .. }: &Key) -> [String; 3] {
    let default = match source {
        Source::Required => "Required".to_owned(),
        Source::Optional("") => String::new(),
        Source::Optional(default) => format!("`{default}`"),
        _ => "Made by `init`".to_owned(),
    };
    let secrecy = if *is_secret { "**Secret.** " } else { "" };
    let range = range.map(|range| format!(" From {range}.")).unwrap_or_default();
    [format!("`{name}`"), default, format!("{secrecy}{}{range}", about.replace('*', "\\*"))]
}
