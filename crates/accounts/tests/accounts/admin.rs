//! What staff can do: through the admin API, the console and commands.

mod console;
mod erasure;
mod export;
mod ip_blocks;
mod limits;
mod places;
mod projections;
mod roles;
mod tenants;
mod users;

use std::time::Duration;

use gangway_accounts::store::Range;
use gangway_accounts::{Accounts, User};
use gangway_core::Tenant;
use gangway_core::config::{Config, Env};
use gangway_core::ledger::{self, ArchiveFolder, Verdict};
use gangway_core::testing::TestDatabase;
use gangway_web::{App, Role, host};
use serde_json::{Value, json};
use tempfile::TempDir;

use crate::browser::{Browser, Reply};
use crate::site::{self, PASSWORD, Site};

const WORKER_TOKEN: &str = "a token with which the test steps workers";

/// A site behind a proxy that names places, with an archive and a super admin.
struct Office {
    site: Site,
    root: Browser,
    archive: TempDir,
}

impl Office {
    async fn open(store: TestDatabase) -> Self {
        Self::open_with(store, |env| env).await
    }

    async fn open_with(store: TestDatabase, change: impl FnOnce(Env) -> Env) -> Self {
        let archive = TempDir::new().unwrap();
        let settings = |env: Env| {
            let env = env
                .with("WORKER_TOKEN", WORKER_TOKEN)
                .with("LEDGER_ARCHIVE_DIR", archive.path().to_str().unwrap())
                .with("TRUST_PROXY_HEADERS", "true")
                .with("ACCOUNTS_PLACE_HEADERS", "x-country,x-region,x-city,x-latitude,x-longitude");
            change(env)
        };
        let site = Site::start_with(store, Accounts::new(), settings).await;
        let (_, root) = site.member("default", "root@example.com", Role::SuperAdmin).await;
        Self { site, root, archive }
    }

    /// An active user who has never signed in.
    async fn user(&self, email: &str, role: Role) -> User {
        let (tenant, email) = (Tenant::default(), email.parse().unwrap());
        self.site.users.find_or_create(&tenant, &email, role).await.unwrap()
    }

    /// Signs in with a password, on a new browser whose request has these headers.
    async fn sign_in(&self, email: &str, headers: &[(&str, &str)]) -> Browser {
        let mut browser = self.site.browser();
        let token = browser.csrf_token().await;
        let request = browser.request("POST", "/v1/auth/sign-in").header("x-csrf-token", token);
        let request =
            headers.iter().fold(request, |it, (name, value)| it.header(*name, value.as_bytes()));
        browser.send(request.json(&json!({"login": email, "password": PASSWORD}))).await.ok();
        browser
    }

    /// Lets the projections take in every entry.
    async fn follow(&self) {
        let mut scheduler = self.site.browser();
        let request = scheduler.request("POST", "/worker/accounts.projections");
        let reply = scheduler.send(request.bearer_auth(WORKER_TOKEN)).await;
        assert_eq!(reply.json()["more"], false, "{}", reply.body);
    }

    /// Leaves the counts as the first release stored them, and adds an entry for the worker.
    async fn age_tally(&self) {
        let mut tally: Value = self.documents(&["tally"]).await[0].2.parse().unwrap();
        tally.as_object_mut().unwrap().remove("format");
        for counts in ["by_device_type", "by_region", "by_city"] {
            tally["stats"].as_object_mut().unwrap().remove(counts);
        }
        self.site.overwrite("tally", "all", Some(tally)).await;
        self.command("tenant create later --host later.example.test").await.unwrap();
    }

    /// Runs one of the app's commands beside the service, as the binary would.
    async fn command(&self, line: &str) -> Result<(), String> {
        let (app, words) = (Accounts::new(), line.split(' '));
        let is_it = |it: &_| Some(host::definition(it).get_name()) == words.clone().next();
        let command = app.commands().into_iter().find(is_it).unwrap();
        let arguments = host::definition(&command).clone().get_matches_from(words);
        let settings = app.configure(&mut Config::new(site::env(&self.site.store))).unwrap();
        let ran = host::run(command, arguments, settings, self.site.running.context().clone());
        ran.await.map_err(|error| format!("{error:#}"))
    }

    /// Moves every entry so far to the archive.
    async fn archive_all(&self) {
        let db =
            self.site.running.context().db.with_archive(ArchiveFolder::new(self.archive.path()));
        let cutoff = self.site.clock.now() + Duration::from_secs(1);
        assert_eq!(ledger::archive(&db, cutoff).await.unwrap().len(), 1);
    }

    async fn assert_chain_verifies(&self) {
        let db = &self.site.running.context().db;
        let verdict = ledger::verify(db, db.tenant(), &[]).await.unwrap();
        assert!(matches!(verdict, Verdict::Intact(_)), "{verdict}");
    }

    /// The default tenant's documents of these kinds, as kind, key and body.
    async fn documents(&self, kinds: &[&'static str]) -> Vec<(&'static str, String, String)> {
        let (store, mut all) = (self.site.documents(), Vec::new());
        for &kind in kinds {
            let found = store.list(&Tenant::default(), kind, Range::first(10_000)).await.unwrap();
            all.extend(found.into_iter().map(|it| (kind, it.key, it.body)));
        }
        all
    }
}

/// `action` is `block`, `unblock`, `ban`, `erase`, or the role to give.
async fn act(browser: &mut Browser, action: &str, id: impl std::fmt::Display) -> Reply {
    let path = format!("/v1/admin/users/{id}");
    match action {
        "erase" => browser.call("DELETE", &path, json!({})).await,
        "unblock" => browser.post(&format!("{path}/unblock"), json!({})).await,
        "block" | "ban" => {
            browser.post(&format!("{path}/{action}"), json!({"reason": "Sold <fake> bread"})).await
        }
        role => browser.post(&format!("{path}/role"), json!({"role": role})).await,
    }
}

/// The text at `pointer` in each item of `list`.
fn column(list: &Value, pointer: &str) -> Vec<String> {
    list.as_array().unwrap().iter().map(|item| site::text(item.pointer(pointer).unwrap())).collect()
}

/// Waits for what another instance does within seconds.
async fn soon(mut holds: impl AsyncFnMut() -> bool) {
    let waited = async {
        while !holds().await {
            tokio::time::sleep(Duration::from_millis(100)).await;
        }
    };
    tokio::time::timeout(Duration::from_secs(60), waited).await.unwrap();
}
