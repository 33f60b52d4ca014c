//! The settings that every process reads.

pub(crate) mod guards;

use gangway_core::config::{Environment, Key};
use gangway_core::crypto::Passwords;
use gangway_core::settings;
use gangway_web::CookieKey;

pub(crate) const ALLOWED_HOSTS: &str = "ALLOWED_HOSTS";
pub(crate) const PUBLIC_ORIGIN: &str = "PUBLIC_ORIGIN";

settings! {
    const _KEYS;
    /// The apps to run, comma-separated. The default is all of them, unless one is shown here. An
    /// app that is off needs no settings.
    pub(crate) APPS: Vec<String>;
    /// sqlite:///absolute/path.db, or postgres://user:password@host/database.
    pub(crate) DATABASE_URL: String [required, secret];
    /// An SQLite file's absolute path, in place of DATABASE_URL.
    pub(crate) ORDER_STORE_FILE: String;
}

pub(crate) const KERNEL_KEYS: &[Key] = &[
    Key::optional(
        Environment::KEY,
        "prod",
        "dev, stage or prod. In dev, error pages show their cause and only this computer is served.",
    ),
    APPS.key,
    Key::required(
        PUBLIC_ORIGIN,
        "The address that browsers see, such as https://example.com. Its host must also be in \
         ALLOWED_HOSTS.",
    ),
    DATABASE_URL.key,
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
    Key::optional(
        "CUSTOMER_FILE",
        "",
        "The JSON file with the site's name, logo and contacts, if it is not the customer.json \
         beside the env file.",
    ),
    Key::optional("LOG_LEVEL", "info", "debug, info, warn or error."),
    Key::optional("LOG_FORMAT", "text", "text or json."),
];
