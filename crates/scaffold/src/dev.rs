//! `dev`: builds and runs a project, and does so again after each change. Browsers connect to a
//! proxy that stays up between builds, shows failures, and tells pages to reload.

mod build;
mod proxy;
mod site;
mod sources;

use std::collections::VecDeque;
use std::net::{Ipv4Addr, SocketAddr};
use std::path::Path;
use std::sync::Arc;

use anyhow::{Context as _, Result, ensure};
use askama::Template;
use gangway_kernel::core::config::{Config, Env};
use gangway_kernel::core::{Clock, Id, Random};
use gangway_kernel::project::{DEV_ENV_FILE, Providers};
use gangway_kernel::stop_signal;
use tokio::io::{AsyncBufReadExt, BufReader};
use tokio::net::TcpListener;
use tokio::process::ChildStderr;
use tokio::sync::watch;

use self::site::SiteProcess;
use self::sources::Sources;

const KEPT_LINES: usize = 40;

/// Run the project in this folder, rebuild it on each change, and reload the browser
#[derive(clap::Parser)]
pub(crate) struct Arguments {
    /// The port, on this computer alone [default: PORT in env/dev.env, or else 4000]
    #[arg(long)]
    port: Option<u16>,
}

/// What browsers should see.
#[derive(Clone)]
struct BuildState {
    /// Changes after each build, and between runs. A page with another version reloads.
    version: Id,
    /// `None` while a build is under way.
    outcome: Option<Result<SocketAddr, Arc<Failure>>>,
}

pub(crate) async fn run(Arguments { port }: Arguments) -> Result<()> {
    let root = &crate::project_root()?;
    let has_settings = root.join(DEV_ENV_FILE).exists();
    ensure!(has_settings, "there is no {DEV_ENV_FILE}; `cargo run -- init --env dev` writes it");
    let port = port.unwrap_or_else(|| Config::new(settings(root)).or("PORT", 4000));
    let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, port)).await;
    let listener = listener.with_context(|| format!("cannot listen on port {port}; try --port"))?;
    let origin = format!("http://localhost:{}", listener.local_addr()?.port());
    let (state, states) = watch::channel(BuildState { version: new_version(), outcome: None });
    let stop = stop_signal()?;
    println!("Open {origin}");
    tokio::select! {
        ended = axum::serve(listener, proxy::router(states)) => Ok(ended?),
        ended = keep_running(root, &origin, &state) => ended,
        () = stop => Ok(()),
    }
}

async fn keep_running(root: &Path, origin: &str, state: &watch::Sender<BuildState>) -> Result<()> {
    // These stay up between builds, so that mail and open checkouts are not lost.
    let providers = Providers::start().await?;
    let show = |outcome: Result<SocketAddr, Failure>| {
        match &outcome {
            Ok(_) => println!("Serving {origin}"),
            Err(failure) => println!("{}. Waiting for a change.", failure.heading),
        }
        let outcome = Some(outcome.map_err(Arc::new));
        state.send_replace(BuildState { version: new_version(), outcome });
    };
    loop {
        let sources = Sources::scan(root);
        state.send_modify(|state| state.outcome = None);
        let started = match build::build(root).await? {
            Ok(program) => {
                let stand_ins = providers.settings(&settings(root).with("PUBLIC_ORIGIN", origin));
                SiteProcess::start(root, &program, origin, stand_ins).await?
            }
            Err(failure) => Err(failure),
        };
        match started {
            Ok(mut site) => {
                show(Ok(site.address));
                tokio::select! {
                    () = sources.changed() => {
                        state.send_modify(|state| state.outcome = None);
                        site.stop().await?;
                        continue;
                    }
                    failure = site.ended() => show(Err(failure?)),
                }
            }
            Err(failure) => show(Err(failure)),
        }
        sources.changed().await;
    }
}

/// Empty if the file is invalid. The site reads it too, and reports the error.
fn settings(root: &Path) -> Env {
    Env::load(Some(&root.join(DEV_ENV_FILE))).unwrap_or_default()
}

fn new_version() -> Id {
    Id::generate(&Clock::system(), &Random::system())
}

/// The page that shows a failed build or start.
#[derive(Template)]
#[template(path = "failure.html")]
struct Failure {
    heading: &'static str,
    problems: Vec<Problem>,
}

struct Problem {
    /// `file:line`
    place: Option<String>,
    text: String,
}

/// Copies a program's standard error to the terminal, and returns its last lines when it ends.
async fn echo_stderr(stderr: Option<ChildStderr>) -> String {
    let mut lines = BufReader::new(stderr.expect("it is piped")).split(b'\n');
    let mut last = VecDeque::new();
    while let Ok(Some(line)) = lines.next_segment().await {
        let line = String::from_utf8_lossy(&line).into_owned();
        eprintln!("{line}");
        if last.len() == KEPT_LINES {
            last.pop_front();
        }
        last.push_back(line);
    }
    Vec::from(last).join("\n")
}
