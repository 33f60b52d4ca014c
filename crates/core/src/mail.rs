//! E-mail and text messages: what they say, how they look, and the providers that carry them. Apps
//! never send one themselves. They enqueue an [`Intent`](crate::outbox::Intent). An address, a
//! phone number or a link can carry no markup or line break. A provider is on once its first key is
//! set.

mod attachment;
mod email;
mod plunk;
mod sms;
mod smtp;

use std::fmt;
use std::str::FromStr;
use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use url::Url;

use self::email::Recipient;
pub use self::email::{Email, Rendered};
use self::plunk::Plunk;
use self::sms::Account;
pub use self::sms::{Sms, Twilio};
use self::smtp::Smtp;
use crate::base::text::is_invisible;
use crate::brand::{Brand, TenantBrands};
use crate::config::{Config, Key, Secret};
use crate::outbound::{Outbound, OutboundError, Reply};
use crate::outbox::{Delivery, Handler, Undelivered};
use crate::{Clock, Id, Random, Tenant, settings, urls};

const MAX_QUOTE_CHARS: usize = 300;
/// Someone waits for each message, and a provider that is in trouble may defer them one by one.
const SLOWEST_RETRY: Duration = Duration::from_secs(30);

/// The handler of the e-mail channel: it brands each message, and hands it to SMTP or Plunk.
#[derive(Clone)]
pub struct Mailer {
    provider: Arc<dyn Provider>,
    from: Address,
    brand: Arc<Brand>,
    tenants: TenantBrands,
    users: Option<Arc<dyn AddressBook>>,
    clock: Clock,
    random: Random,
}

/// Finds where [mail to a user](Email::to_user) goes.
#[async_trait]
pub trait AddressBook: Send + Sync + 'static {
    /// The user's address at present. `None` if their account is closed or erased.
    ///
    /// # Errors
    ///
    /// If the users cannot be read. The mail is then tried again later.
    async fn address_of(&self, tenant: &Tenant, user: Id) -> anyhow::Result<Option<Address>>;
}

#[async_trait]
trait Provider: Send + Sync {
    fn name(&self) -> &'static str;
    async fn send(&self, outgoing: &OutgoingEmail<'_>) -> Result<(), Undelivered>;
}

/// A message that is ready for a provider.
struct OutgoingEmail<'a> {
    /// The same in each attempt, so that a provider or an inbox can drop a repeat.
    key: String,
    attempt: u32,
    from_name: &'a str,
    from: &'a Address,
    to: Address,
    email: &'a Email,
    body: Rendered,
}

impl Mailer {
    /// Has each tenant's mail wear that tenant's name.
    #[must_use]
    pub fn for_tenants(self, tenants: TenantBrands) -> Self {
        Self { tenants, ..self }
    }

    /// Has it look up users' addresses in `users`.
    #[must_use]
    pub fn with_address_book(self, users: impl AddressBook) -> Self {
        Self { users: Some(Arc::new(users)), ..self }
    }

    /// `SMTP` or `Plunk`.
    pub fn provider(&self) -> &'static str {
        self.provider.name()
    }

    /// Makes one attempt without the outbox. It is for alerts, and for an operator's test message.
    ///
    /// # Errors
    ///
    /// [`Undelivered`] says whether a later attempt may succeed.
    pub async fn send_now(&self, email: &Email) -> Result<(), Undelivered> {
        let key = Id::generate(&self.clock, &self.random).to_string();
        self.send(email, &Tenant::default(), key, 1).await
    }

    async fn send(
        &self,
        email: &Email,
        tenant: &Tenant,
        key: String,
        attempt: u32,
    ) -> Result<(), Undelivered> {
        email.check().map_err(Undelivered::Refused)?;
        let Some(to) = self.address_of(&email.to, tenant).await? else {
            tracing::info!(mail.key = key, "A mail was dropped, since its user has no account");
            return Ok(());
        };
        let brand = self.tenants.of(tenant).unwrap_or_else(|| self.brand.clone());
        let (from_name, from, body) = (&brand.name, &self.from, email.render(&brand));
        self.provider.send(&OutgoingEmail { key, attempt, from_name, from, to, email, body }).await
    }

    async fn address_of(
        &self,
        recipient: &Recipient,
        tenant: &Tenant,
    ) -> Result<Option<Address>, Undelivered> {
        match (recipient, &self.users) {
            (Recipient::Address(address), _) => Ok(Some(address.clone())),
            (Recipient::User { user }, Some(users)) => {
                let found = users.address_of(&tenant.of_users(), *user).await;
                found.map_err(|why| Undelivered::Later(format!("cannot find the address: {why}")))
            }
            (Recipient::User { .. }, None) => {
                Err(Undelivered::Refused("it is for a user, and no app keeps users".into()))
            }
        }
    }
}

#[async_trait]
impl Handler for Mailer {
    async fn deliver(&self, delivery: &Delivery) -> Result<(), Undelivered> {
        // An operator's retry changes the expiry, so the provider sees it as a new message.
        let key = format!("{}.{}", delivery.id, delivery.expires_at.as_millisecond());
        self.send(&delivery.read()?, &delivery.tenant, key, delivery.attempt).await
    }

    fn slowest_retry(&self) -> Duration {
        SLOWEST_RETRY
    }
}

impl OutgoingEmail<'_> {
    /// Prepares a provider's message for a log or an alert: one short line, without the recipient.
    fn quote(&self, message: &str) -> String {
        let message = message.replace(&self.to.to_string(), "recipient");
        let printable = |c: char| if c.is_control() { ' ' } else { c };
        message.chars().take(MAX_QUOTE_CHARS).map(printable).collect()
    }
}

/// Classifies an HTTP provider's response. Bad credentials or a wrong URL are not the message's
/// fault, so the message is retried until the operator fixes them. `detail` follows the status in
/// the error.
fn classify(provider: &str, reply: &Reply, detail: &str) -> Result<(), Undelivered> {
    let why = format!("{provider} answered {}{detail}", reply.status);
    match reply.status {
        200..300 => Ok(()),
        401 | 402 | 404 | 429 | 502..=504 => Err(Undelivered::Unavailable(why)),
        403 | 408 | 409 => Err(Undelivered::Later(why)),
        400..500 => Err(Undelivered::Refused(why)),
        _ => Err(Undelivered::Later(why)),
    }
}

fn unreachable(provider: &str, error: &OutboundError) -> Undelivered {
    Undelivered::Unavailable(format!("{provider} cannot be reached: {error}"))
}

const MAX_ADDRESS_BYTES: usize = 254;
const MAX_LINK_BYTES: usize = 2_000;

macro_rules! checked_text {
    ($(#[$doc:meta])* $name:ident, $check:ident) => {
        $(#[$doc])*
        #[derive(Clone, Debug, PartialEq, Eq)]
        pub struct $name(String);

        impl FromStr for $name {
            type Err = crate::outbox::InvalidIntent;

            fn from_str(text: &str) -> Result<Self, Self::Err> {
                $check(text.trim()).map(Self).map_err(|why| Self::Err::new(why))
            }
        }

        crate::serde_as_text!($name);

        impl fmt::Display for $name {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.pad(&self.0)
            }
        }
    };
}

checked_text!(
    /// One bare e-mail address, such as `bo@example.com`. Parsing drops invisible characters, and
    /// writes an international domain in ASCII, which every mail server takes.
    Address, address
);
checked_text!(
    /// A telephone number with its country code. It displays as E.164: `+15005550006`.
    Phone, phone
);
checked_text!(
    /// An absolute `http` or `https` URL with no user name.
    Link, link
);

impl Address {
    /// The address as its owner would write it: `mia@bücher.example`.
    pub fn with_unicode_domain(&self) -> String {
        let (name, domain) = self.0.rsplit_once('@').expect("an address has a domain");
        format!("{name}@{}", idna::domain_to_unicode(domain).0)
    }

    /// The address in lower case, as the outbox [files it](crate::outbox::Selection::To).
    pub fn folded(&self) -> String {
        self.0.to_lowercase()
    }

    fn for_smtp(&self) -> lettre::Address {
        self.0.parse().expect("it was parsed once already")
    }
}

fn address(text: &str) -> Result<String, &'static str> {
    let is_valid = |text: &String| {
        text.len() <= MAX_ADDRESS_BYTES
            && !text.contains(is_foreign)
            && text.parse::<lettre::Address>().is_ok()
    };
    // An address with no plain form is kept as it is, since one may be stored.
    let mut forms = plain_address(text).into_iter().chain([text.to_owned()]);
    forms.find(is_valid).ok_or("must be one e-mail address, such as bo@example.com")
}

fn plain_address(text: &str) -> Option<String> {
    let text = text.trim_matches(|c: char| is_invisible(c) || c.is_whitespace());
    let (name, domain) = text.rsplit_once('@')?;
    // Some scripts need an invisible joiner in a domain, so the domain is first tried as it is.
    let domain = match domain.is_ascii() {
        true => domain.to_owned(),
        false => idna::domain_to_ascii(domain)
            .or_else(|_| idna::domain_to_ascii(&domain.replace(is_invisible, "")))
            .ok()?,
    };
    Some(format!("{}@{domain}", name.replace(is_invisible, "")))
}

fn phone(text: &str) -> Result<String, &'static str> {
    // "+44 (0)20 …" is how people write a digit that must not be dialled from abroad.
    let number = text.replace("(0)", "").replace([' ', '\u{a0}', '-', '.', '(', ')'], "");
    let is_valid = number.strip_prefix('+').is_some_and(|digits| {
        (7..=15).contains(&digits.len())
            && !digits.starts_with('0')
            && digits.bytes().all(|byte| byte.is_ascii_digit())
    });
    is_valid.then_some(number).ok_or("must be a number with its country code, such as +15005550006")
}

fn link(text: &str) -> Result<String, &'static str> {
    let is_plain = |url: &Url| {
        !urls::has_credentials(url)
            && url.as_str().len() <= MAX_LINK_BYTES
            && !text.contains(is_foreign)
    };
    let url = urls::parse_http(text).ok().filter(is_plain).map(String::from);
    url.ok_or("must be an http or https URL of up to 2,000 bytes, with no user name")
}

fn is_foreign(c: char) -> bool {
    c.is_control() || c.is_whitespace() || matches!(c, '<' | '>' | '"')
}

settings! {
    const KEYS;
    /// The address that e-mail comes from.
    MAIL_FROM: Address;
    /// Sends e-mail through smtp://user:password@host:587.
    SMTP_URL: smtp::Server [secret], with smtp::Server::parse;
    /// Sends e-mail through Plunk instead.
    PLUNK_API_KEY: Secret [secret];
    /// Where Plunk's API is.
    PLUNK_URL: Url = "https://next-api.useplunk.com", with urls::parse_secure;
    /// Sends text messages through this Twilio account.
    TWILIO_ACCOUNT_SID: String, with account_sid;
    /// The Twilio account's token.
    TWILIO_AUTH_TOKEN: Secret [secret];
    /// The sending number, or a messaging service's SID.
    TWILIO_FROM: (&str, String), with sender;
    /// Where Twilio's API is.
    TWILIO_URL: Url = "https://api.twilio.com", with urls::parse_secure;
}

/// The checked settings of the mail and SMS providers.
pub struct MailSettings {
    email: Option<(Address, Carrier)>,
    sms: Option<Account>,
}

enum Carrier {
    Smtp(smtp::Server),
    Plunk { base_url: String, api_key: Secret },
}

impl MailSettings {
    /// The keys that [`read`](Self::read) reads.
    pub const KEYS: &[Key] = KEYS;

    /// Reads the settings. A provider whose settings have a fault stays off.
    pub fn read(config: &mut Config) -> Self {
        Self { email: read_email(config), sms: read_twilio(config) }
    }

    /// Whether `config` names an e-mail provider. It checks nothing, and so records no fault.
    pub fn is_email_set(config: &mut Config) -> bool {
        config.is_any_set(&[SMTP_URL.key, PLUNK_API_KEY.key])
    }

    /// Whether e-mail can be sent.
    pub fn has_email(&self) -> bool {
        self.email.is_some()
    }

    /// Whether text messages can be sent.
    pub fn has_sms(&self) -> bool {
        self.sms.is_some()
    }

    /// The e-mail handler, if a provider is set.
    pub fn mailer(
        &self,
        brand: &Arc<Brand>,
        outbound: &Outbound,
        clock: &Clock,
        random: &Random,
    ) -> Option<Mailer> {
        let (from, carrier) = self.email.as_ref()?;
        let provider: Arc<dyn Provider> = match carrier {
            Carrier::Smtp(server) => Arc::new(Smtp::new(server.clone(), clock.clone())),
            Carrier::Plunk { base_url, api_key } => Arc::new(Plunk {
                outbound: outbound.clone(),
                base_url: base_url.clone(),
                api_key: api_key.clone(),
            }),
        };
        let (from, brand, tenants) = (from.clone(), brand.clone(), TenantBrands::default());
        Some(Mailer {
            provider,
            from,
            brand,
            tenants,
            users: None,
            clock: clock.clone(),
            random: random.clone(),
        })
    }

    /// The SMS handler, if Twilio is set.
    pub fn twilio(&self, brand: &Brand, outbound: &Outbound, clock: &Clock) -> Option<Twilio> {
        Some(Twilio {
            account: self.sms.clone()?,
            outbound: outbound.clone(),
            tenants: TenantBrands::default(),
            site_name: brand.name.clone(),
            clock: clock.clone(),
        })
    }
}

fn read_email(config: &mut Config) -> Option<(Address, Carrier)> {
    let carrier = match (SMTP_URL.is_set(config), PLUNK_API_KEY.is_set(config)) {
        (false, false) => return None,
        (true, false) => {
            let site = config.public_origin();
            SMTP_URL.read(config).map(|server| Carrier::Smtp(server.greeting_as(site.as_ref())))
        }
        (false, true) => {
            let base_url = urls::base(&PLUNK_URL.read(config));
            PLUNK_API_KEY.read(config).map(|api_key| Carrier::Plunk { base_url, api_key })
        }
        (true, true) => {
            SMTP_URL.fault(config, format_args!("cannot be set together with {PLUNK_API_KEY}"));
            None
        }
    };
    MAIL_FROM.require(config).zip(carrier)
}

fn read_twilio(config: &mut Config) -> Option<Account> {
    if !config.is_any_set(&[TWILIO_ACCOUNT_SID.key, TWILIO_AUTH_TOKEN.key, TWILIO_FROM.key]) {
        return None;
    }
    let sid = TWILIO_ACCOUNT_SID.require(config);
    let token = TWILIO_AUTH_TOKEN.require(config);
    let sender = TWILIO_FROM.require(config);
    let base_url = urls::base(&TWILIO_URL.read(config));
    Some(Account { base_url, sid: sid?, token: token?, sender: sender? })
}

fn account_sid(text: &str) -> Result<String, &'static str> {
    is_sid("AC", text).then(|| text.to_owned()).ok_or("must be AC and 32 hex digits")
}

fn sender(text: &str) -> Result<(&'static str, String), String> {
    match text.parse::<Phone>() {
        Ok(phone) => Ok(("From", phone.to_string())),
        Err(_) if is_sid("MG", text) => Ok(("MessagingServiceSid", text.to_owned())),
        Err(why) => Err(format!("{why}, or MG and 32 hex digits")),
    }
}

fn is_sid(prefix: &str, text: &str) -> bool {
    text.strip_prefix(prefix).is_some_and(|hex| hex.len() == 32 && const_hex::check_raw(hex))
}
