//! A project's whole service, inside one test.

use std::time::Duration;

use gangway_core::Random;
use gangway_core::config::{Env, Environment};
use gangway_standins::Mail;
use gangway_web::Context;
use tempfile::TempDir;
use tokio::net::TcpListener;
use tokio::time::{sleep, timeout};

use super::{Providers, Visitor};
use crate::settings::DATABASE_URL;
use crate::settings::guards::is_generated;
use crate::{Kernel, Launch, Running};

/// Only a test that is about to fail waits this long.
const TIMEOUT: Duration = Duration::from_secs(60);
const ASK_EVERY: Duration = Duration::from_millis(25);

/// Serves on a free loopback port, with an empty SQLite file, fresh secrets, the project's
/// `customer.json`, and stand-ins for mail and Stripe. It reads no env file. Its methods panic on
/// failure.
pub struct TestSite {
    running: Running,
    providers: Providers,
    _folder: TempDir,
}

impl TestSite {
    /// Migrates the database, and starts the apps and their workers.
    pub async fn start(kernel: Kernel) -> Self {
        Self::start_with(kernel, Env::new()).await
    }

    /// The same, with further settings.
    pub async fn start_with(kernel: Kernel, settings: Env) -> Self {
        let folder = TempDir::new().expect("there is a temporary folder");
        let listener = TcpListener::bind("127.0.0.1:0").await.expect("a port is free");
        let port = listener.local_addr().expect("it is bound").port();
        let secrets = kernel.keys().into_iter().filter(is_generated);
        let secrets =
            secrets.map(|key| (key.name, const_hex::encode(Random::system().bytes::<32>())));
        let mut env = Env::from_iter(secrets)
            .with(Environment::KEY, Environment::Dev)
            .with("PUBLIC_ORIGIN", format!("http://localhost:{port}"))
            .with(
                DATABASE_URL.key.name,
                format!("sqlite://{}", folder.path().join("test.db").display()),
            );
        let brand = kernel.cargo_project().map(|root| root.join("env/customer.json"));
        if let Some(brand) = brand.filter(|brand| brand.exists()) {
            env = env.with("CUSTOMER_FILE", brand.display());
        }
        for (key, value) in kernel.presets.iter().copied().chain(settings.iter()) {
            env = env.with(key, value);
        }
        let providers = Providers::start().await.expect("the stand-ins start");
        let started = kernel.start(Launch::new(providers.complete(env)).listener(listener)).await;
        let running = started.unwrap_or_else(|fatal| panic!("the site does not start: {fatal}"));
        Self { running, providers, _folder: folder }
    }

    /// The database, the brand and the rest, as the apps have them.
    pub fn context(&self) -> &Context {
        self.running.context()
    }

    /// A visitor with no cookies.
    pub fn visitor(&self) -> Visitor {
        Visitor::new(self.running.public_origin())
    }

    /// Someone who has registered with `email`, has followed the mailed link, and is signed in.
    pub async fn sign_up(&self, email: &str) -> Visitor {
        let mut visitor = self.visitor();
        let link = async { self.mail_to(email).await.link().expect("the mail has a link") };
        visitor.sign_up(email, link).await;
        visitor
    }

    /// The newest mail to `address`, once there is one.
    pub async fn mail_to(&self, address: &str) -> Mail {
        let mail = timeout(TIMEOUT, self.providers.inbox.newest_to(address)).await;
        mail.unwrap_or_else(|_| panic!("no mail was sent to {address}"))
    }
}

/// Polls `probe` until it returns a value. Use it to wait for a worker.
///
/// # Panics
/// After a minute.
pub async fn eventually<T>(mut probe: impl AsyncFnMut() -> Option<T>) -> T {
    let answered = async {
        loop {
            match probe().await {
                Some(answer) => return answer,
                None => sleep(ASK_EVERY).await,
            }
        }
    };
    timeout(TIMEOUT, answered).await.expect("the condition was not met within a minute")
}
