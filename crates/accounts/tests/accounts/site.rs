//! The app as `serve` runs it, over real sockets, on a clock that the test moves.

use std::convert::Infallible;
use std::sync::Arc;
use std::time::Duration;

use futures_util::stream;
use gangway_accounts::store::{ChangeSet, SqlStore, Store, Write};
use gangway_accounts::{Accounts, Directory, User};
use gangway_core::config::{Config, Env};
use gangway_core::db::Json;
use gangway_core::ledger::{Entry, Event};
use gangway_core::testing::TestDatabase;
use gangway_core::{ManualClock, Tenant, async_trait, sql};
use gangway_kernel::{Kernel, Launch, Running};
use gangway_web::axum::response::{Html, Redirect, Sse, sse};
use gangway_web::{App, Context, CsrfToken, Error, Fatal, Form, Gate, Parts, Permission};
use gangway_web::{Person, Principal, Role, Route, State};
use serde::Deserialize;
use serde_json::{Value, json};
use tokio::net::TcpListener;

use crate::browser::Browser;

pub(crate) const HOST: &str = "example.test";
pub(crate) const PASSWORD: &str = "correct horse battery";

pub(crate) struct Site {
    pub(crate) running: Running,
    pub(crate) clock: ManualClock,
    pub(crate) users: Directory,
    pub(crate) store: TestDatabase,
}

/// Stands for any other app: `/me` is for those who are signed in, `/stock` for staff, and `/till`
/// for those who have just proven who they are. `/notes` is a form, `/feed` never ends, and
/// `/greeting` names its visitor.
struct Shop;

#[async_trait]
impl App for Shop {
    const NAME: &'static str = "shop";
    const SERVES_TENANTS: bool = true;
    type Settings = ();

    fn configure(&self, _: &mut Config) -> Option<()> {
        Some(())
    }

    async fn start(&self, (): (), context: Context) -> Result<Parts, Fatal> {
        let who = async |who: Principal| {
            gangway_web::Json(json!({"id": who.id, "tenant": who.tenant, "role": who.role}))
        };
        let staff = Gate::Permission(Permission::new("shop.view", Role::Staff));
        let routes = [Route::get("/me", Gate::SignedIn, who), Route::get("/stock", staff, who)];
        let refund = Permission::new("shop.refund", Role::Customer).with_step_up();
        let till = Route::get("/till", Gate::Permission(refund), async || "The till").page();
        let silence = async || Sse::new(stream::pending::<Result<sse::Event, Infallible>>());
        let feed = Route::get("/feed", Gate::SignedIn, silence).stream(100);
        let greet = async |who: Option<Person>| match who {
            Some(who) => format!("Hello, {who} at {}", who.email),
            None => "Hello, stranger".to_owned(),
        };
        let greeting = Route::get("/greeting", Gate::MaybeSignedIn, greet).page();
        let routes = routes.map(Route::envelope).into_iter().chain([till, feed, greeting]);
        let notes = [
            Route::get("/notes", Gate::SignedIn, note_form).page(),
            Route::post("/notes", Gate::SignedIn, save_note).page(),
        ];
        Ok(Parts::new().routes((), routes.map(Route::every_service)).routes(context, notes))
    }
}

async fn note_form(token: CsrfToken) -> Html<String> {
    Html(format!(
        r#"<main><form method="post"><input type="hidden" name="csrf_token" value="{token}">
        <input name="title" value="Untitled"><textarea name=text>Write here</textarea>
        <select name="shelf"><option selected>low<option value="top">The top one</select>
        <input type="checkbox" name="urgent" checked><input type="password" name="pin">
        </form></main>"#
    ))
}

#[derive(Deserialize)]
struct Note {
    text: String,
}

async fn save_note(
    State(context): State<Context>,
    tenant: gangway_web::HostTenant,
    Form(note): Form<Note>,
) -> Result<Redirect, Error> {
    let mut tx = context.db.for_tenant(tenant.id).write().await?;
    context.ledger.append(&mut tx, Event::new("shop.noted", "note")).await?;
    tx.commit().await?;
    assert_ne!(note.text, "broken", "the shop fails after its commit");
    if note.text == "slow" {
        tokio::time::sleep(Duration::from_millis(500)).await;
    }
    Ok(Redirect::to("/notes?saved"))
}

/// No worker runs, so messages stay in the outbox for the test to read, and no provider is called.
pub(crate) fn env(store: &TestDatabase) -> Env {
    let secrets = ["COOKIE_INTEGRITY_KEY", "PASSWORD_PEPPER", "WORKER_TOKEN"];
    let secrets = secrets.into_iter().chain(["ACCOUNTS_SESSION_KEY", "ACCOUNTS_SEAL_KEY"]);
    let secrets = secrets.zip(1u8..).map(|(key, byte)| (key, const_hex::encode([byte; 32])));
    Env::from_iter(secrets)
        .with("DATABASE_URL", store.url())
        .with("PUBLIC_ORIGIN", format!("https://{HOST}"))
        .with("ALLOWED_HOSTS", format!("{HOST},*.{HOST}"))
        .with("ACCOUNTS_REGISTRATION", "true")
        .with("WORKERS", "http")
        .with("RATE_LIMITS", "off")
        .with("MAIL_FROM", "site@example.test")
        .with("SMTP_URL", "smtp://127.0.0.1:9")
        .with("TWILIO_URL", "http://127.0.0.1:9")
        .with("TWILIO_ACCOUNT_SID", format!("AC{}", "0".repeat(32)))
        .with("TWILIO_AUTH_TOKEN", "0".repeat(32))
        .with("TWILIO_FROM", "+15005550006")
}

impl Site {
    pub(crate) async fn start(store: TestDatabase) -> Self {
        Self::start_with(store, Accounts::new(), |env| env).await
    }

    pub(crate) async fn start_with(
        store: TestDatabase,
        accounts: Accounts,
        change: impl FnOnce(Env) -> Env,
    ) -> Self {
        Self::start_beside(Kernel::new(), store, accounts, change).await
    }

    /// The same, with the apps of `kernel` too.
    pub(crate) async fn start_beside(
        kernel: Kernel,
        store: TestDatabase,
        accounts: Accounts,
        change: impl FnOnce(Env) -> Env,
    ) -> Self {
        let clock = ManualClock::new("2026-03-01T12:00:00Z".parse().unwrap());
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let launch = Launch::new(change(env(&store))).clock(clock.clock()).listener(listener);
        let users = accounts.directory();
        let running = kernel.app(accounts).app(Shop).start(launch).await.unwrap();
        Self { running, clock, users, store }
    }

    /// One more process of the same deployment.
    pub(crate) async fn another_instance(&self) -> Running {
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let launch = Launch::new(env(&self.store)).clock(self.clock.clock()).listener(listener);
        Kernel::new().app(Accounts::new()).app(Shop).start(launch).await.unwrap()
    }

    pub(crate) fn wait(&self, seconds: u64) {
        self.clock.advance(Duration::from_secs(seconds));
    }

    pub(crate) fn browser(&self) -> Browser {
        Browser::new(self.running.address(), HOST)
    }

    pub(crate) fn documents(&self) -> Arc<dyn Store> {
        Arc::new(SqlStore::new(self.running.context()))
    }

    /// Registers `email` with [`PASSWORD`], and confirms it.
    pub(crate) async fn customer(&self, email: &str) -> Browser {
        let mut browser = self.browser();
        browser.post("/v1/auth/register", json!({"email": email, "password": PASSWORD})).await.ok();
        let body = json!({"token": self.mailed_token().await, "password": PASSWORD});
        browser.post("/v1/auth/verify-email", body).await.ok();
        browser
    }

    /// Closes the account of a [`customer`](Self::customer).
    pub(crate) async fn close_account(&self, browser: &mut Browser) {
        browser.post("/v1/users/me/delete-code", json!({})).await.ok();
        let code = self.messages().await.pop().unwrap()["highlight"].take();
        let proof = json!({"code": code, "current_password": PASSWORD});
        browser.post("/v1/users/me/delete", proof).await.ok();
    }

    /// Someone with no password, signed in by a link on their tenant's host.
    pub(crate) async fn member(&self, tenant: &str, email: &str, role: Role) -> (User, Browser) {
        let tenant: Tenant = tenant.parse().unwrap();
        let user = self.users.find_or_create(&tenant, &email.parse().unwrap(), role).await.unwrap();
        let link = self.users.sign_in_link(&tenant, user.id).await.unwrap().to_string();
        let link = url::Url::parse(&link).unwrap();
        let mut browser = Browser::new(self.running.address(), link.host_str().unwrap());
        let token = link.query().unwrap().trim_start_matches("token=");
        browser.post("/v1/auth/magic-link/confirm", json!({"token": token})).await.ok();
        self.messages().await;
        (user, browser)
    }

    /// Adds the tenant `slug` at `<slug>.example.test`, and waits until it is served.
    pub(crate) async fn add_tenant(&self, slug: &str) {
        let host = format!("{slug}.{HOST}");
        let tenant = json!({
            "slug": slug, "name": slug, "host": host, "is_suspended": false,
            "created_at": self.clock.now(),
        });
        self.overwrite("tenant", slug, Some(tenant)).await;
        let mut browser = Browser::new(self.running.address(), &host);
        while browser.get("/sign-in").await.status == 404 {
            tokio::time::sleep(Duration::from_millis(100)).await;
        }
    }

    /// Changes a field of one of the default tenant's users behind the app's back.
    pub(crate) async fn edit_user(&self, id: &str, field: &str, value: &str) {
        let stored = self.documents().get(&Tenant::default(), "user", id).await.unwrap().unwrap();
        let mut user: Value = serde_json::from_str(&stored.body).unwrap();
        user[field] = value.into();
        self.overwrite("user", id, Some(user)).await;
    }

    /// Writes a document of the default tenant or, with `None`, deletes it.
    pub(crate) async fn overwrite(&self, kind: &'static str, key: &str, body: Option<Value>) {
        let (key, body) = (key.into(), body.map(|body| body.to_string()));
        let mut changes = ChangeSet::default();
        changes.writes.push(Write { kind, key, expected: None, body, expires_at: None });
        self.documents().commit(&Tenant::default(), changes).await.unwrap();
    }

    /// Takes every e-mail and text message out of the outbox, oldest first.
    pub(crate) async fn messages(&self) -> Vec<Value> {
        let mut tx = self.running.context().db.write().await.unwrap();
        let rows: Vec<Json<Value>> =
            tx.all(sql!("SELECT payload FROM core_outbox ORDER BY id")).await.unwrap();
        tx.execute(sql!("DELETE FROM core_outbox")).await.unwrap();
        tx.commit().await.unwrap();
        rows.into_iter().map(|row| row.0).collect()
    }

    pub(crate) async fn subjects(&self) -> Vec<String> {
        self.messages().await.iter().map(|mail| text(&mail["subject"])).collect()
    }

    /// The token in the link of the latest e-mail.
    pub(crate) async fn mailed_token(&self) -> String {
        let link = text(&self.messages().await.pop().expect("an e-mail")["action"][1]);
        link.split_once("?token=").unwrap().1.to_owned()
    }

    pub(crate) async fn ledger(&self) -> Vec<Entry> {
        let context = self.running.context();
        context.ledger.read(&mut context.db.read().await.unwrap(), 0, 1_000).await.unwrap()
    }

    pub(crate) async fn has_recorded(&self, kind: &str) -> bool {
        self.ledger().await.iter().any(|entry| entry.kind == kind)
    }
}

pub(crate) async fn eventually(holds: impl AsyncFn() -> bool) {
    let waiting = async {
        while !holds().await {
            tokio::time::sleep(Duration::from_millis(50)).await;
        }
    };
    tokio::time::timeout(Duration::from_secs(30), waiting).await.expect("it never happened");
}

pub(crate) fn text(value: &Value) -> String {
    value.as_str().unwrap_or_else(|| panic!("{value} is not text")).to_owned()
}
