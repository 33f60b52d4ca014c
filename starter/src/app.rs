//! What the site hands the kernel: its settings, its tables, and each page, route and worker.

use std::time::Duration;

use gangway_kernel::core::async_trait;
use gangway_kernel::core::brand::Brand;
use gangway_kernel::core::config::{Config, Key};
use gangway_kernel::core::db::Migrations;
use gangway_kernel::files::{self, Files};
use gangway_kernel::pay::{self, Cashier, Pay};
use gangway_kernel::project::written;
use gangway_kernel::web::{App, Check, Context, Fatal, Parts};

use crate::settings::{KEYS, SITE_MINUTES_TO_PAY};
use crate::{assets, layout, migrations, pages, resources, routes, workers};

/// What every handler and worker is given. Cheap to clone.
#[derive(Clone)]
pub struct Site {
    /// The database, the ledger, the outbox, the clock and more.
    pub context: Context,
    /// Opens checkouts, and refunds.
    pub pay: Pay,
    /// Keeps uploaded files.
    pub files: Files,
    /// The address that browsers see.
    #[allow(dead_code, reason = "it is for the links in your own mail")]
    pub origin: String,
    /// How long a checkout stays open.
    pub time_to_pay: Duration,
}

impl Site {
    /// What `env/customer.json` says.
    pub fn brand(&self) -> &Brand {
        &self.context.brand
    }

    /// Who gets the contact form's mail.
    pub fn owner(&self) -> Option<&str> {
        self.brand().contact()?.email.as_deref()
    }
}

/// How a page, a route or a worker adds itself.
pub type Mount = fn(&Site, Parts) -> Parts;

pub struct SiteApp;

pub struct Settings {
    origin: String,
    pay: pay::Settings,
    files: files::Settings,
    time_to_pay: Duration,
}

impl Settings {
    fn into_site(self, context: Context) -> Site {
        let pay = Pay::new(SiteApp::NAME, self.pay, (&context).into());
        let origin = self.origin.trim_end_matches('/').to_owned();
        let files = Files::new(self.files, &context);
        Site { context, pay, files, origin, time_to_pay: self.time_to_pay }
    }
}

#[async_trait]
impl App for SiteApp {
    const NAME: &'static str = "site";
    const ABOUT: &'static str = "The site's own pages, routes and workers";
    type Settings = Settings;

    fn keys(&self) -> Vec<Key> {
        [KEYS, pay::KEYS, files::KEYS].concat()
    }

    fn configure(&self, config: &mut Config) -> Option<Settings> {
        let (pay, files) = (pay::Settings::read(config), files::Settings::read(config));
        let time_to_pay = Duration::from_mins(SITE_MINUTES_TO_PAY.read(config));
        Some(Settings { pay, files, time_to_pay, origin: config.required("PUBLIC_ORIGIN")? })
    }

    fn migrations(&self) -> Vec<Migrations> {
        vec![
            pay::MIGRATIONS,
            files::MIGRATIONS,
            Migrations::new(Self::NAME, written(migrations::ALL)),
        ]
    }

    async fn start(&self, settings: Settings, context: Context) -> Result<Parts, Fatal> {
        let site = settings.into_site(context);
        let parts = Cashier::new(site.pay.clone(), site.clone()).mount(Parts::new());
        let parts = site.files.mount(parts);
        let mounts = [
            &[assets::mount, layout::mount],
            resources::ALL,
            pages::ALL,
            routes::ALL,
            workers::ALL,
        ];
        Ok(mounts.concat().into_iter().fold(parts, |parts, mount| mount(&site, parts)))
    }

    async fn check(&self, settings: Settings, context: Context) -> Vec<Check> {
        let site = settings.into_site(context);
        let mut checks = vec![site.files.check().await];
        if site.pay.providers().next().is_none() {
            let remedy = "Set the STRIPE_, PAYPAL_ or BTCPAY_ keys.";
            checks.push(Check::warn("shop", "It has no payment provider.", remedy));
        }
        checks.push(match site.owner().filter(|owner| !owner.ends_with("@example.com")) {
            Some(owner) => Check::pass("contact form", format!("It mails {owner}.")),
            None => Check::warn("contact form", "It reaches no one.", "Edit env/customer.json."),
        });
        checks
    }
}

#[cfg(test)]
mod tests {
    use gangway_kernel::core::sql;
    use gangway_kernel::project::TestSite;

    use super::*;

    #[tokio::test]
    async fn every_migration_applies_to_an_empty_database() {
        let site = TestSite::start(crate::kernel()).await;

        let query = sql!("SELECT COUNT(*) FROM core_migrations WHERE app = $1", SiteApp::NAME);
        let applied: u64 = site.context().db.read().await.unwrap().one(query).await.unwrap();

        assert_eq!(applied, written(migrations::ALL).len() as u64);
    }
}
