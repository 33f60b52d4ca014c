//! The built-in app for the outbox: providers, the relay, alerts, and the `outbox` command.

use std::sync::Arc;

use anyhow::Context as _;
use gangway_core::alert::{AlertEmail, AlertWebhook, Mode, Siren};
use gangway_core::config::{Config, Key, Secret};
use gangway_core::mail::{Address, AddressBook, Email, Link, MailSettings, Mailer, Sms};
use gangway_core::outbox::{Handler, Handlers, Queued, Relay, Selection};
use gangway_core::worker::Job;
use gangway_core::{Id, Tenant, async_trait, settings};
use gangway_web::console::counted;
use gangway_web::host::job_name;
use gangway_web::{
    App, Check, Command, Component, ComponentState, Context, Fatal, Gauge, Output, Parts, People,
    Reading,
};
use serde_json::json;

use super::outbox_pages::{self, Backlog, Shelf};
use crate::storage::TenantLedger;

settings! {
    const KEYS;
    /// `war` repeats any alert at most once an hour.
    ALERT_MODE: Mode = "peace";
    /// Mails alerts to this address.
    ALERT_EMAIL: Address;
    /// Posts alerts to this URL, as JSON.
    ALERT_WEBHOOK_URL: Link [secret];
}

/// How many messages can be in delivery at once.
const LANES: usize = 64;
const PAGE: u32 = 500;

pub(crate) struct Outbox;

pub(crate) struct Settings {
    mail: MailSettings,
    alert_mode: Mode,
    alert_email: Option<Address>,
    alert_webhook: Option<Secret>,
}

impl Settings {
    fn mailer(&self, context: &Context) -> Option<Mailer> {
        let Context { brand, outbound, clock, random, tenant_brands, .. } = context;
        let mailer = self.mail.mailer(brand, outbound, clock, random)?;
        let users = Users(context.people.clone());
        Some(mailer.for_tenants(tenant_brands.clone()).with_address_book(users))
    }

    fn alert_webhook(&self, context: &Context) -> Option<AlertWebhook> {
        let url = self.alert_webhook.clone()?;
        Some(AlertWebhook::new(context.outbound.clone(), url, &context.brand.name))
    }
}

struct Users(People);

#[async_trait]
impl AddressBook for Users {
    async fn address_of(&self, tenant: &Tenant, user: Id) -> anyhow::Result<Option<Address>> {
        // Another instance may run the app that does, so the mail must not be dropped.
        anyhow::ensure!(self.0.are_known(), "no app of this instance signs people in");
        Ok(self.0.find_in(tenant, user).await?.map(|person| person.email))
    }
}

#[async_trait]
impl App for Outbox {
    const NAME: &'static str = "outbox";
    const ABOUT: &'static str = "Delivers e-mail, text messages and alerts";
    const SERVES_TENANTS: bool = true;
    type Settings = Settings;

    fn keys(&self) -> Vec<Key> {
        [MailSettings::KEYS, KEYS].concat()
    }

    fn configure(&self, config: &mut Config) -> Option<Settings> {
        let mail = MailSettings::read(config);
        let alert_email = ALERT_EMAIL.read(config);
        if alert_email.is_some() && !MailSettings::is_email_set(config) {
            ALERT_EMAIL.fault(config, "needs SMTP_URL or PLUNK_API_KEY");
        }
        let alert_webhook = ALERT_WEBHOOK_URL.read(config).map(|url| Secret::new(url.to_string()));
        Some(Settings { mail, alert_mode: ALERT_MODE.read(config), alert_email, alert_webhook })
    }

    async fn start(&self, settings: Settings, context: Context) -> Result<Parts, Fatal> {
        let Context { clock, alerts, .. } = &context;
        alerts.set_mode(settings.alert_mode);
        let mailer = settings.mailer(&context);
        let twilio = settings.mail.twilio(&context.brand, &context.outbound, clock);
        let mut parts = Parts::new()
            .console(outbox_pages::section(context.clone()))
            .component(provider("outbox.email", "E-mail", mailer.as_ref().map(Mailer::provider)))
            .component(provider("outbox.sms", "Text messages", twilio.as_ref().map(|_| "Twilio")));

        if let Some(mailer) = mailer.clone() {
            parts = parts.outbox_handler(Email::CHANNEL, mailer);
        }
        if let Some(twilio) = twilio {
            parts = parts
                .outbox_handler(Sms::CHANNEL, twilio.for_tenants(context.tenant_brands.clone()));
        }
        if let Some(webhook) = settings.alert_webhook(&context) {
            parts = parts.job(Job::local("alert-webhook", Siren::new(alerts.clone(), webhook)));
        }
        if let Some((mailer, to)) = mailer.zip(settings.alert_email) {
            let siren = Siren::new(alerts.clone(), AlertEmail::new(mailer, to));
            parts = parts.job(Job::local("alert-email", siren));
        }
        Ok(parts.probe("outbox", move || reading(context.clone())))
    }

    async fn check(&self, settings: Settings, context: Context) -> Vec<Check> {
        let alerts = if settings.alert_email.is_some() || settings.alert_webhook.is_some() {
            Check::pass("alerts", "they are sent to a person")
        } else {
            let remedy = format!("Set {ALERT_EMAIL} or {ALERT_WEBHOOK_URL}");
            Check::warn("alerts", "they go only to the log", remedy)
        };
        let outbox = match backlog(&context).await {
            Ok(Backlog { waiting, failed: 0, scheduled: 0 }) => {
                Check::pass("outbox", format!("{waiting} waiting"))
            }
            Ok(Backlog { waiting, failed: 0, scheduled }) => {
                Check::pass("outbox", format!("{waiting} waiting, {scheduled} scheduled"))
            }
            Ok(Backlog { failed, .. }) => {
                Check::warn("outbox", format!("{failed} failed"), "Run `outbox list` to see why")
            }
            Err(error) => Check::skip("outbox", error),
        };
        vec![alerts, outbox]
    }

    fn commands(&self) -> Vec<Command<Settings>> {
        vec![Command::new("outbox", run).inspecting(&["list", "retry", "cancel"])]
    }
}

/// A relay for each outbox, which delivers through the handlers of all apps.
pub(crate) fn relays(
    offered: Vec<(&'static str, Arc<dyn Handler>)>,
    context: &Context,
) -> Result<Parts, Fatal> {
    let Context { clock, random, alerts, .. } = context;
    let mut handlers = Handlers::new();
    for (channel, handler) in offered {
        if handlers.insert(channel, handler).is_some() {
            return Err(Fatal::startup(format!("the channel `{channel}` has two handlers")));
        }
    }
    Ok(context.journals().iter().fold(Parts::new(), |parts, (name, journal)| {
        let store = journal.clone();
        let relay =
            Relay::new(store, handlers.clone(), clock.clone(), random.clone(), alerts.clone());
        let job = Job::lanes(job_name("relay", name), LANES, relay.clone());
        parts.chore(job).probe("outbox", move || std::future::ready(Ok(outages(&relay))))
    }))
}

fn outages(relay: &Relay) -> Reading {
    relay.outages().into_iter().fold(Reading::new(), |reading, (channel, error)| {
        reading.degraded(format!("no {channel} can be sent: {error}"))
    })
}

fn provider(name: &str, about: &str, provider: Option<&str>) -> Component {
    match provider {
        Some(provider) => Component::new(name, about).detail("provider", provider),
        None => Component::new(name, about).state(ComponentState::Off),
    }
}

async fn backlog(context: &Context) -> anyhow::Result<Backlog> {
    let mut total = Backlog::default();
    for (_, journal) in context.journals() {
        let scheduled = journal.count_scheduled(None, context.clock.now()).await?;
        total.add(journal.depth().await?, scheduled);
    }
    Ok(total)
}

async fn reading(context: Context) -> anyhow::Result<Reading> {
    let Backlog { waiting, failed, scheduled } = backlog(&context).await?;
    let gauge = |state, count: u64| {
        Gauge::new("outbox_depth", "Undelivered messages", count as f64).label("state", state)
    };
    let gauges =
        [gauge("waiting", waiting), gauge("failed", failed), gauge("scheduled", scheduled)];
    Ok(gauges.into_iter().fold(Reading::new(), Reading::gauge))
}

/// See what has not been delivered, retry or cancel it, or try the mail settings
#[derive(clap::Parser)]
enum Action {
    /// Print each undelivered message, with why its last attempt failed
    List(Output),
    /// Try a message again now. A failed one gets another 24 hours, unless its link has expired
    Retry {
        /// As `outbox list` prints it
        #[arg(required_unless_present = "all")]
        id: Option<Id>,
        /// Every tenant's undelivered messages
        #[arg(long, conflicts_with = "id")]
        all: bool,
    },
    /// Delete a message, so that it is never sent
    Cancel {
        /// As `outbox list` prints it
        #[arg(required_unless_present = "key")]
        id: Option<Id>,
        /// Every tenant's messages with this key
        #[arg(long, conflicts_with = "id")]
        key: Option<String>,
    },
    /// Send an e-mail now, and report what the provider says
    Test {
        /// Who gets it
        to: Address,
    },
}

async fn run(action: Action, settings: Settings, context: Context) -> anyhow::Result<()> {
    match action {
        Action::List(output) => list(&context, output).await,
        Action::Retry { id, .. } => retry_in_any_outbox(id, &context).await,
        Action::Cancel { id, key } => {
            let selection = id.map(Selection::Id).or(key.as_deref().map(Selection::Key));
            cancel_in_any_outbox(selection.context("name a message or a key")?, &context).await
        }
        Action::Test { to } => {
            let mailer = settings.mailer(&context).context("set SMTP_URL or PLUNK_API_KEY")?;
            let email = Email::new(to, "A test message").paragraph("Your mail settings work.");
            mailer.send_now(&email).await?;
            println!("{} took the message.", mailer.provider());
            Ok(())
        }
    }
}

async fn list(context: &Context, output: Output) -> anyhow::Result<()> {
    let outboxes = TenantLedger::with_messages(context).await?;
    if outboxes.is_empty() {
        output.text("Nothing is waiting.")?;
    }
    for outbox in &outboxes {
        for shelf in [Shelf::Due, Shelf::Scheduled] {
            let mut after = None;
            loop {
                let page = shelf.page(outbox, after, PAGE).await?;
                let Some(last) = page.last() else { break };
                after = Some(last.id);
                page.iter().try_for_each(|message| print(message, outbox, &output))?;
            }
        }
    }
    Ok(())
}

fn print(message: &Queued, outbox: &TenantLedger, output: &Output) -> anyhow::Result<()> {
    let Queued { id, channel, attempts, due_at, error, key, is_scheduled, .. } = message;
    output.json(&json!({
        "id": id,
        "outbox": outbox.to_string(),
        "channel": channel,
        "due_at": due_at,
        "attempts": attempts,
        "error": error,
        "scheduled": is_scheduled,
        "key": key,
    }))?;
    let state = match due_at {
        Some(at) if *is_scheduled => format!("scheduled for {at:.0}"),
        Some(at) => format!("due {at:.0}, tried {attempts}×"),
        None => format!("failed, tried {attempts}×"),
    };
    let key = key.as_ref().map(|key| format!(", key {key:?}")).unwrap_or_default();
    let error = error.as_ref().map(|error| format!(": {error}")).unwrap_or_default();
    output.text(format!("{id} {outbox} {channel}{key}, {state}{error}"))?;
    Ok(())
}

async fn retry_in_any_outbox(id: Option<Id>, context: &Context) -> anyhow::Result<()> {
    let mut retried = 0;
    for outbox in TenantLedger::with_messages(context).await? {
        retried += outbox.retry(context, id, None).await?;
    }
    match id {
        None => println!("{}", outbox_pages::due_again(retried)),
        Some(id) if retried > 0 => println!("{id} is due again."),
        Some(id) => anyhow::bail!(
            "no failed message has the id {id}, or it holds a link or a code that has expired"
        ),
    }
    Ok(())
}

async fn cancel_in_any_outbox(selection: Selection<'_>, context: &Context) -> anyhow::Result<()> {
    let mut cancelled = 0;
    for outbox in TenantLedger::with_messages(context).await? {
        cancelled += outbox.cancel(context, selection, None).await?;
    }
    anyhow::ensure!(cancelled > 0, "there is no such message; it may have been delivered");
    println!("{} cancelled.", counted(cancelled, "message is", "messages are"));
    Ok(())
}
