//! A project's whole service inside one test.

use std::any::Any;
use std::time::Duration;

use gangway_accounts::{Accounts, Directory};
use gangway_core::config::{Env, Environment};
use gangway_core::{Random, SkippingClock, Tenant, Timestamp, sql};
use gangway_standins::Mail;
use gangway_web::{Context, Role};
use tempfile::TempDir;
use tokio::net::TcpListener;
use tokio::time::{sleep, timeout};

use super::visitor::PASSWORD;
use super::{Providers, Reply, Visitor};
use crate::settings::{DATABASE_URL, is_generated};
use crate::{Kernel, Launch, Running};

/// A PNG of one pixel, for a test to [upload](super::PageForm::attach).
pub const PICTURE: &[u8] =
    b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR\0\0\0\x01\0\0\0\x01\x08\x02\0\0\0\x90wS\xde\
    \0\0\0\x0cIDATx\x9cc0N\x9b\t\0\x02\x02\x013V\x87\xe2T\0\0\0\0IEND\xaeB`\x82";

/// Only a test that is about to fail waits this long.
const TIMEOUT: Duration = Duration::from_secs(60);
const ASK_EVERY: Duration = Duration::from_millis(25);

/// Serves on a free loopback port, with an empty SQLite file, fresh secrets, the project's
/// `customer.json`, and stand-ins for mail and Stripe. It reads no env file. Its methods panic on
/// failure.
///
/// ```
/// # use std::time::Duration;
/// # use gangway_kernel::{Kernel, accounts::Accounts, project::TestSite};
/// # #[tokio::main]
/// # async fn main() {
/// # let kernel = Kernel::new().project().app(Accounts::new());
/// let site = TestSite::start(kernel).await;
/// let mut owner = site.admin().await;
/// site.advance(Duration::from_hours(24)).await;
/// assert!(owner.get("/admin").await.shows("Overview"));
///
/// let mut guest = site.visitor();
/// let page = guest.get("/forgot-password").await;
/// guest.press(page.form("Send me a link").fill("email", TestSite::ADMIN)).await;
/// assert!(site.mail_about(TestSite::ADMIN, "password").await.link().is_some());
/// # }
/// ```
pub struct TestSite {
    running: Running,
    clock: SkippingClock,
    users: Option<Directory>,
    providers: Providers,
    _folder: TempDir,
}

impl TestSite {
    /// The address of the user that [`admin`](Self::admin) signs in.
    pub const ADMIN: &str = "admin@example.com";

    /// Migrates the database, and starts the apps and their workers.
    pub async fn start(kernel: Kernel) -> Self {
        Self::start_with(kernel, Env::new()).await
    }

    /// The same, with further settings, such as a `DATABASE_URL` for PostgreSQL.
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
        let mut apps = kernel.apps.iter().map(|app| &**app as &dyn Any);
        let users = apps.find_map(|app| app.downcast_ref()).map(Accounts::directory);
        let clock = SkippingClock::default();
        let providers = Providers::start_on(clock.clock()).await.expect("the stand-ins start");
        let launch = Launch::new(providers.complete(env)).listener(listener).clock(clock.clock());
        let started = kernel.start(launch).await;
        let running = started.unwrap_or_else(|fatal| panic!("the site does not start: {fatal}"));
        Self { running, clock, users, providers, _folder: folder }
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

    /// Signs `visitor` up from the sign-in `page` that they were sent to, through its link and the
    /// mail. Returns the page on which they land.
    pub async fn sign_up_from(&self, visitor: &mut Visitor, page: &Reply, email: &str) -> Reply {
        let links = page.links();
        let link = links.iter().find(|link| link.starts_with("/register"));
        let link = link.unwrap_or_else(|| panic!("{} does not lead to signing up", page.url));
        let form = visitor.get(link).await.form_with("email").fill("email", email);
        let page = visitor.press(form.fill("password", PASSWORD)).await;
        assert_eq!(page.status, 200, "cannot register: {}", page.words());
        let link = self.mail_to(email).await.link().expect("the mail has a link");
        let form = visitor.get(&link).await.form_with("token");
        visitor.press(form.fill("password", PASSWORD)).await
    }

    /// A super admin, who has just signed in. What needs a recent sign-in, such as a refund, works
    /// for ten minutes, so call it again after [`advance`](Self::advance).
    pub async fn admin(&self) -> Visitor {
        self.sign_in(Self::ADMIN, Role::SuperAdmin).await
    }

    /// The user with this address, signed in through a link. If there is none, one is made with
    /// `role`.
    pub async fn sign_in(&self, email: &str, role: Role) -> Visitor {
        let users = self.users.as_ref().expect("the kernel has the app `Accounts`");
        let (tenant, email) = (Tenant::default(), email.parse().expect("the address is valid"));
        let user = users.find_or_create(&tenant, &email, role).await.expect("the user is stored");
        let link = users.sign_in_link(&tenant, user.id).await.expect("the user may sign in");
        let mut visitor = self.visitor();
        let page = visitor.get(&link.to_string()).await;
        let page = visitor.press(page.form_with("token")).await;
        assert_eq!(page.status, 200, "cannot sign in: {}", page.words());
        visitor
    }

    /// Moves the site's clock forward, and the stand-in provider's with it. It stops on the way to
    /// send each timed message, and returns once each worker and schedule that has fallen due has
    /// run. As after an outage, one that fell due several times between two stops runs once.
    ///
    /// Visitors stay signed in as real ones do: for 14 days after their last request. After a
    /// longer time, [sign them in](Self::sign_in) again.
    pub async fn advance(&self, by: Duration) {
        let (Context { db, clock, .. }, mut left) = (self.context(), by);
        // A job that has only just started must see the earlier time first.
        self.skip(Duration::ZERO).await;
        while !left.is_zero() {
            self.empty_outbox().await;
            let now = clock.now();
            let next = sql!("SELECT MIN(due_at) FROM core_outbox WHERE attempts = 0");
            let next = async { db.read().await?.one::<Option<Timestamp>>(next).await };
            let next = next.await.expect("the outbox can be read");
            let wait = next.map(|due| due.duration_since(now).try_into().unwrap_or_default());
            let step = left.min(wait.unwrap_or(left));
            self.skip(step).await;
            left -= step;
        }
    }

    async fn skip(&self, by: Duration) {
        let skipped = timeout(TIMEOUT, self.clock.skip(by)).await;
        skipped.expect("a worker did not come to rest within a minute");
    }

    /// Waits until each message that is due has been tried.
    async fn empty_outbox(&self) {
        let Context { db, clock, .. } = self.context();
        let is_empty = async || {
            let unsent = sql!(
                "SELECT COUNT(*) FROM core_outbox WHERE due_at <= $1 OR is_claimed = 1",
                clock.now()
            );
            (db.read().await.ok()?.one::<u64>(unsent).await.ok()? == 0).then_some(())
        };
        poll(is_empty).await.expect("the outbox did not send what is due within a minute");
    }

    /// Every mail to `address`, oldest first, once the outbox has sent all that is due. Use it to
    /// show that a mail was not sent.
    pub async fn mails_to(&self, address: &str) -> Vec<Mail> {
        self.empty_outbox().await;
        self.providers.inbox.all().into_iter().filter(|mail| mail.to == address).collect()
    }

    /// The newest mail to `address` with `words` in its subject, once there is one.
    pub async fn mail_about(&self, address: &str, words: &str) -> Mail {
        let inbox = &self.providers.inbox;
        let is_wanted = |mail: &Mail| mail.to == address && mail.subject.contains(words);
        poll(async || inbox.all().into_iter().rfind(is_wanted)).await.unwrap_or_else(|| {
            let sent: Vec<_> = inbox.all().into_iter().map(|it| (it.to, it.subject)).collect();
            panic!("no mail about `{words}` was sent to {address}, only these: {sent:?}")
        })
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
pub async fn eventually<T>(probe: impl AsyncFnMut() -> Option<T>) -> T {
    poll(probe).await.expect("the condition was not met within a minute")
}

async fn poll<T>(mut probe: impl AsyncFnMut() -> Option<T>) -> Option<T> {
    let answered = async {
        loop {
            match probe().await {
                Some(answer) => return answer,
                None => sleep(ASK_EVERY).await,
            }
        }
    };
    timeout(TIMEOUT, answered).await.ok()
}
