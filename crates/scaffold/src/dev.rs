//! `dev`: builds and runs a project, and does so again after each change. Browsers connect to a
//! proxy that stays up between builds, shows failures, and tells pages to reload.

mod build;
mod proxy;

use std::collections::{BTreeMap, VecDeque};
use std::net::{Ipv4Addr, SocketAddr};
use std::path::{Path, PathBuf};
use std::process::Stdio;
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use anyhow::{Context as _, Result, ensure};
use askama::Template;
use gangway_kernel::core::config::{Config, Env};
use gangway_kernel::core::{Clock, Id, Random};
use gangway_kernel::project::{DEV_ENV_FILE, Index, Piece, Providers};
use gangway_kernel::stop_signal;
use tokio::io::{AsyncBufReadExt, BufReader};
use tokio::net::{TcpListener, TcpStream};
use tokio::process::{Child, ChildStderr, Command};
use tokio::sync::watch;
use tokio::task::JoinHandle;
use tokio::time::sleep;
use walkdir::WalkDir;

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

const WATCHED: [&str; 7] =
    ["Cargo.toml", "assets", "build.rs", "env", "migrations", "src", "templates"];
/// Changes are found by polling, which works the same on every file system and with every editor.
const POLL_INTERVAL: Duration = Duration::from_millis(200);

/// When each file that a build or a start reads was last written.
#[derive(PartialEq)]
struct Sources<'a> {
    root: &'a Path,
    written: BTreeMap<PathBuf, (SystemTime, u64)>,
}

impl<'a> Sources<'a> {
    fn scan(root: &'a Path) -> Self {
        let walks =
            WATCHED.iter().flat_map(|path| WalkDir::new(root.join(path)).follow_links(true));
        let files = walks.flatten().filter(|it| it.file_type().is_file());
        let written = files.filter(|it| is_source(root, it.path())).filter_map(|file| {
            let metadata = file.metadata().ok()?;
            Some((file.into_path(), (metadata.modified().ok()?, metadata.len())))
        });
        Self { root, written: written.collect() }
    }

    /// Waits until the files differ from this scan, and have stopped changing.
    async fn changed(&self) {
        let mut last = Self::scan(self.root);
        loop {
            sleep(POLL_INTERVAL).await;
            let now = Self::scan(self.root);
            if now == last && now != *self {
                return;
            }
            last = now;
        }
    }
}

fn is_source(root: &Path, file: &Path) -> bool {
    let name = file.file_name().unwrap_or_default().to_string_lossy();
    let is_editors = name.starts_with(['.', '#']) || name.ends_with('~');
    // The database lies beside the settings, and the site itself writes to it.
    let is_data =
        file.starts_with(root.join("env")) && !name.ends_with(".env") && !name.ends_with(".json");
    !is_editors && !is_data
}

const CONNECT_INTERVAL: Duration = Duration::from_millis(25);

/// The project's own process, on a port that only the proxy knows. It is killed when dropped.
struct SiteProcess {
    address: SocketAddr,
    root: PathBuf,
    process: Child,
    stderr: JoinHandle<String>,
}

impl SiteProcess {
    /// Runs `serve`, until it listens or has ended.
    async fn start(
        root: &Path,
        program: &Path,
        origin: &str,
        stand_ins: Vec<(&str, String)>,
    ) -> Result<Result<Self, Failure>> {
        let address = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).await?.local_addr()?;
        let mut process = Command::new(program)
            .args(["serve", "--env-file", DEV_ENV_FILE])
            .envs(stand_ins)
            .env("HOST", address.ip().to_string())
            .env("PORT", address.port().to_string())
            .env("PUBLIC_ORIGIN", origin)
            .env("TRUST_PROXY_HEADERS", "true")
            .current_dir(root)
            .stderr(Stdio::piped())
            .kill_on_drop(true)
            .spawn()
            .with_context(|| format!("cannot run {}", program.display()))?;
        let stderr = tokio::spawn(echo_stderr(process.stderr.take()));
        let mut site = Self { address, root: root.to_owned(), process, stderr };
        let listening = async {
            while TcpStream::connect(address).await.is_err() {
                sleep(CONNECT_INTERVAL).await;
            }
        };
        tokio::select! {
            () = listening => Ok(Ok(site)),
            failure = site.ended() => Ok(Err(failure?)),
        }
    }

    /// Waits for it to end by itself.
    async fn ended(&mut self) -> Result<Failure> {
        let status = self.process.wait().await?;
        let mut text = format!("{}\n\nIt ended with {status}.", (&mut self.stderr).await?);
        if text.contains("was edited after it was applied") {
            text += " Undo the edit and add a migration, or delete env/dev.db and save again.";
        }
        Ok(Failure {
            heading: "The site has stopped",
            problems: vec![Problem { place: self.migration_in(&text), text }],
        })
    }

    /// The file of the project's migration that `message` names by its number.
    fn migration_in(&self, message: &str) -> Option<String> {
        let names = Index::new(&self.root, Piece::Migration).pieces().ok()?;
        let is_named = |number| message.contains(&format!("migration {number} of `site`"));
        let (name, _) = names.iter().zip(1..).find(|(_, number)| is_named(*number))?;
        Some(Piece::Migration.file(name))
    }

    /// Kills the process. The kernel is safe against that, and the next start needs the database.
    async fn stop(mut self) -> Result<()> {
        Ok(self.process.kill().await?)
    }
}
