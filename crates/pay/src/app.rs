//! Connects the apps that sell to the kernel. Each has its own worker, and they share one set of
//! routes.

use std::any::Any;
use std::sync::Arc;

use gangway_core::async_trait;
use gangway_core::config::Config;
use gangway_core::lease::Lease;
use gangway_core::worker::Job;
use gangway_web::host::SellingApp;
use gangway_web::{App, Check, Context, Fatal, Gauge, Parts, Reading};

use crate::http::Sellers;
use crate::service::cashier::CHANNEL;
use crate::service::worker::ProviderWatch;
use crate::{Cashier, Pay, Settings, console, http};

impl Cashier {
    /// Adds the worker and the manifest's entry to an app's parts, and has the kernel serve
    /// `/v1/pay` and the console's Payments page for it. With no provider on, there is only the
    /// entry.
    pub fn mount(self, parts: Parts) -> Parts {
        let Pay { app, db, clock, wake, connections, .. } = &self.pay;
        let parts = parts.component(self.pay.component());
        if connections.is_empty() {
            return parts;
        }
        // The name is leaked, since it must live as long as the service.
        let name = format!("{app}.pay").leak();
        let lease = Lease::new(name, db.clone(), clock.clone());
        let pay = self.pay.clone();
        parts
            .job(Job::leased(name, lease, self.clone()).woken_by(wake))
            .probe(Checkouts::NAME, move || std::future::ready(Ok(reading(&pay))))
            .seller(self)
    }
}

/// The kernel's built-in app that serves `/v1/pay` for every [mounted](Cashier::mount) seller. If
/// there is none, it serves nothing. It also gives `doctor` its lines about the providers.
pub struct Checkouts;

#[async_trait]
impl App for Checkouts {
    const NAME: &'static str = "pay";
    const ABOUT: &'static str = "Takes payment providers' webhooks, and buyers' returns";
    type Settings = Settings;

    /// The apps that sell declare these keys and report their faults, so this reads a copy of the
    /// config.
    fn configure(&self, config: &mut Config) -> Option<Settings> {
        Some(Settings::read(&mut Config::new(config.env().clone())))
    }

    async fn check(&self, settings: Settings, context: Context) -> Vec<Check> {
        Pay::new(Self::NAME, settings, (&context).into()).checks(context.environment).await
    }

    /// Its parts depend on the other apps, so they come from [`Checkouts::serve`].
    async fn start(&self, _: Settings, _: Context) -> Result<Parts, Fatal> {
        Ok(Parts::new())
    }
}

impl Checkouts {
    /// The routes, console pages, outbox handler and worker that `sellers` share.
    #[doc(hidden)]
    pub fn serve(sellers: Vec<Arc<dyn SellingApp>>, context: &Context) -> Parts {
        if sellers.is_empty() {
            return Parts::new();
        }
        let cashier = |it: &Arc<dyn SellingApp>| (&**it as &dyn Any).downcast_ref().cloned();
        let pages = console::section(sellers.iter().filter_map(cashier).collect(), context);
        let sellers = Sellers(sellers.into());
        Parts::new()
            .console(pages)
            .routes(sellers.clone(), http::routes(&sellers))
            .outbox_handler(CHANNEL, sellers.clone())
            .job(Job::local("pay.watch", ProviderWatch(sellers.0)))
    }
}

fn reading(pay: &Pay) -> Reading {
    let mut reading = Reading::new();
    for provider in pay.providers() {
        let trouble = pay.trouble(provider);
        let is_up = trouble.is_none();
        let gauge = Gauge::new(
            "pay_provider_up",
            "1 if the payment provider accepts new checkouts, 0 if it is unhealthy",
            u8::from(is_up),
        );
        reading = reading.gauge(gauge.label("app", pay.app).label("provider", provider));
        if let Some(why) = trouble {
            reading = reading.degraded(why);
        }
    }
    reading
}
