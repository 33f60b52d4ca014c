//! Plays a script's steps on a running site, times them, and checks each outcome.

use std::collections::BTreeMap;
use std::fs;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use base64::Engine;
use base64::prelude::BASE64_URL_SAFE_NO_PAD as BASE64;
use gangway_kernel::core::Clock;
use reqwest::header::LOCATION;
use reqwest::{Response, StatusCode};
use tempfile::TempDir;
use tokio::time::timeout;

use super::script::{Action, Step, first_word};
use super::sites::{ADMIN, Running};
use crate::harness::browser::Browser;
use crate::harness::request::Request;
use crate::harness::store::{Store, folder_on_disk};
use crate::report::median;

/// How often a GET is timed, unless that takes longer than [`ENOUGH`].
const RUNS: usize = 5;
const ENOUGH: Duration = Duration::from_millis(300);
const PATIENCE: Duration = Duration::from_secs(30);
/// A page that holds one of these has failed, whatever its status.
const FAILURES: [&str; 3] = ["could not be read", "Nothing matches", "No orders here"];
/// Where a form leads if its sender may not send it.
const DETOURS: [&str; 2] = ["/sign-in", "/account/confirm"];
/// The console refuses a form with a redirect, and a message in this cookie.
const FLASH_COOKIE: &str = "console-flash";

pub(super) struct Player {
    site: Running,
    engine: &'static str,
    assets: Vec<String>,
    /// The name of the browser that is in use.
    visitor: &'static str,
    browsers: BTreeMap<&'static str, Browser>,
    _folder: TempDir,
}

impl Player {
    /// `spare` is a blank database, for the commands that fill one.
    pub(super) fn new(
        mut site: Running,
        store: &Store,
        spare: &Store,
        assets: Vec<String>,
    ) -> Result<Self> {
        let folder = folder_on_disk()?;
        for (name, content) in &site.files {
            fs::write(folder.path().join(name), content)?;
        }
        site.values.extend([
            ("database", store.url()),
            ("spare", spare.url()),
            ("folder", folder.path().display().to_string()),
            ("origin", site.service.origin.clone()),
        ]);
        let browsers = BTreeMap::from([(ADMIN, site.admin.clone())]);
        Ok(Self { site, engine: store.engine(), assets, visitor: ADMIN, browsers, _folder: folder })
    }

    /// The time that it took, if it is a timed step.
    pub(super) async fn play(&mut self, step: &Step) -> Result<Option<Duration>> {
        if step.clause("skip").is_some() || step.clause("on").is_some_and(|it| it != self.engine) {
            return Ok(None);
        }
        let (time, reply) = self.act(step).await?;
        for text in step.clauses("has") {
            ensure!(reply.contains(text), "the reply lacks `{text}`: {reply:.300}");
        }
        for (name, marker) in step.clauses("keep").map(first_word) {
            let found = reply.split_once(marker);
            let (_, rest) = found.with_context(|| format!("no `{marker}` in {reply:.300}"))?;
            let word = rest.split(['"', '<', ' ', '\n']).next().unwrap_or_default();
            self.site.values.insert(name, word.to_owned());
        }
        Ok(step.is_timed().then_some(time))
    }

    async fn act(&mut self, step: &Step) -> Result<(Duration, String)> {
        let (text, started) = (self.fill(step.text), Instant::now());
        let mut reply = String::new();
        match step.action {
            Action::Request(_) | Action::Form | Action::Stream => {
                return self.request(step, &text).await;
            }
            Action::Assets => return Ok((self.slowest_asset().await?, reply)),
            Action::Run => {
                let settings = step.clauses("with").map(first_word);
                let setup = self.site.setup.clone();
                let setup = settings.fold(setup, |it, (key, value)| it.with(key, self.fill(value)));
                reply = setup.run(&text).await?;
            }
            Action::As => self.visitor = step.text,
            Action::Mail => reply = timeout(PATIENCE, self.site.inbox.newest_to(&text)).await?.html,
            Action::Code => {
                let now = Clock::system().now().as_second().try_into()?;
                let code = totp_rs::Totp::from_url(&text)?.generate(now).to_string();
                self.site.values.insert("code", code);
            }
            Action::Stop => self.site.service.stop().await?,
        }
        Ok((started.elapsed(), reply))
    }

    fn fill(&self, text: &str) -> String {
        let values = self.site.values.iter();
        values
            .fold(text.to_owned(), |text, (name, value)| text.replace(&format!("<{name}>"), value))
    }

    async fn request(&mut self, step: &Step, text: &str) -> Result<(Duration, String)> {
        let ((method, _), (path, body)) = (step.request().context("no request")?, first_word(text));
        let (service, browser) =
            (&self.site.service, self.browsers.entry(self.visitor).or_default());
        if method != "GET" {
            browser.fetch_csrf_token(service).await?;
        }
        let request = Request::new(method.parse()?, path);
        let request = match step.action {
            Action::Form => browser.submit(request, body),
            _ if body.is_empty() => request,
            _ => request.body("application/json", body.to_owned()),
        };
        let request = step.clauses("bearer").fold(request, |request, token| {
            request.header("Authorization", format!("Bearer {}", self.site.values[token]))
        });

        let is_repeated = step.action == Action::Request("GET") && step.clause("once").is_none();
        let mut times = Vec::new();
        loop {
            let (request, started) = (browser.sign(service, request.clone()), Instant::now());
            let mut reply = request.send(&service.client, service.address).await?;
            browser.keep_cookies(&reply);
            let verdict = check(step, &reply, browser.take_cookie(FLASH_COOKIE));
            let body = match step.action {
                Action::Stream => timeout(PATIENCE, reply.chunk()).await??.unwrap_or_default(),
                _ => reply.bytes().await?,
            };
            times.push(started.elapsed());
            let body = String::from_utf8_lossy(&body).into_owned();
            verdict.with_context(|| format!("{:.300}", gist(&body)))?;
            if !is_repeated || times.len() == RUNS || times.iter().sum::<Duration>() > ENOUGH {
                let failure = FAILURES.iter().find(|it| body.contains(*it));
                ensure!(failure.is_none(), "the page says {failure:?}");
                return Ok((median(times), body));
            }
        }
    }

    async fn slowest_asset(&self) -> Result<Duration> {
        let mut slowest = Duration::ZERO;
        for path in &self.assets {
            slowest = slowest.max(self.site.service.time(path, RUNS).await?.0);
        }
        Ok(slowest)
    }
}

/// Fails unless the reply's status and its redirect are those of a success.
fn check(step: &Step, reply: &Response, flash: Option<String>) -> Result<()> {
    let (status, destination) = (reply.status(), step.clause("to"));
    let is_right = match step.clause("status") {
        Some(code) => status.as_str() == code,
        None if step.action == Action::Form || destination.is_some() => {
            status == StatusCode::SEE_OTHER
        }
        None => status.is_success(),
    };
    ensure!(is_right, "the status is {status}");
    let location = reply.headers().get(LOCATION).map_or(Ok(""), |it| it.to_str())?;
    let is_right = match destination {
        Some(path) => location.starts_with(path),
        None => !DETOURS.iter().any(|path| location.starts_with(path)),
    };
    ensure!(is_right, "it redirects to {location}");
    if let Some((payload, _)) = flash.as_deref().and_then(|it| it.split_once('.')) {
        let message = String::from_utf8(BASE64.decode(payload)?)?;
        ensure!(!message.contains(r#"["Bad","#), "it was refused: {message}");
    }
    Ok(())
}

/// The part of a refusal that says why.
fn gist(body: &str) -> &str {
    ["role=\"alert\"", "<main"].iter().find_map(|it| Some(body.split_once(it)?.1)).unwrap_or(body)
}
