//! Instances of Join and Market that share a database, and what that database says of them.

use futures_util::future::join_all;
use sqlx::{Connection, PgConnection};
use tokio::process::Command;

use crate::support::{Port, Process, Site, eventually};

pub(super) const ENGINE: &str = "join.engine";
pub(super) const INGEST: &str = "market.ingest";

pub(super) struct Fleet<'a> {
    site: &'a Site,
    url: String,
    ports: Vec<Port>,
    processes: Vec<Option<Process>>,
}

impl<'a> Fleet<'a> {
    /// None of them is running yet.
    pub(super) fn new(site: &'a Site, url: &str, size: usize) -> Self {
        let (ports, processes) = (0..size).map(|_| (Port::reserve(), None)).unzip();
        Self { site, url: url.to_owned(), ports, processes }
    }

    pub(super) fn origins(&self) -> Vec<String> {
        self.ports.iter().map(Port::origin).collect()
    }

    pub(super) fn command(&self, line: &str) -> Command {
        let mut command = self.site.with_market(line);
        command.env("DATABASE_URL", &self.url);
        command
    }

    /// Starts them all at the same moment.
    pub(super) async fn start(&mut self, instances: &[usize]) {
        self.start_on(&self.site.node_urls(), instances).await;
    }

    pub(super) async fn start_on(&mut self, nodes: &str, instances: &[usize]) {
        self.site.keep_head_fresh();
        let started = join_all(instances.iter().map(async |&instance| {
            let joint = if self.url.contains('?') { '&' } else { '?' };
            let url = format!("{}{joint}application_name={}", self.url, self.name(instance));
            let mut serve = self.command("serve");
            serve.env("BLURT_RPC_NODES", nodes);
            Process::listening(serve.env("DATABASE_URL", url).envs(self.ports[instance].settings()))
                .await
        }));
        for (&instance, process) in instances.iter().zip(started.await) {
            self.processes[instance] = Some(process);
        }
    }

    pub(super) async fn kill(&mut self, instance: usize) {
        self.processes[instance].take().unwrap().kill().await;
    }

    pub(super) async fn signal(&self, instances: &[usize], name: &str) {
        for &instance in instances {
            self.processes[instance].as_ref().unwrap().signal(name).await;
        }
    }

    /// Waits until each lease is claimed by one instance alone. The first one's owner comes first.
    pub(super) async fn owners_of(&self, leases: &[&str]) -> Vec<usize> {
        let mut owners = Vec::new();
        for lease in leases {
            let sole_owner = async || {
                let mut claimants = (0..self.ports.len()).filter(|&it| self.claims(it, lease));
                claimants.next().filter(|_| claimants.next().is_none())
            };
            owners.push(eventually(&format!("one owner of {lease}"), sole_owner).await);
        }
        owners.dedup();
        owners
    }

    fn claims(&self, instance: usize, lease: &str) -> bool {
        let log = self.processes[instance].as_ref().map(Process::stdout).unwrap_or_default();
        let last_change = log.rsplit_once(&format!("worker={lease} held="));
        last_change.is_some_and(|(_, rest)| rest.starts_with("true"))
    }

    pub(super) async fn connect(&self) -> PgConnection {
        PgConnection::connect(&self.url).await.unwrap()
    }

    /// Ends the connection on which an instance hears from the others.
    pub(super) async fn cut_off_listener(&self, instance: usize) {
        let cut = "SELECT pg_terminate_backend(pid) FROM pg_stat_activity
                   WHERE application_name = $1 AND query LIKE 'LISTEN %'";
        let mut db = self.connect().await;
        eventually("a listener", async || {
            sqlx::query(cut).bind(self.name(instance)).fetch_optional(&mut db).await.unwrap()
        })
        .await;
    }

    /// What PostgreSQL calls its connections.
    pub(super) fn name(&self, instance: usize) -> String {
        format!("instance-{}", self.ports[instance].address().port())
    }
}
