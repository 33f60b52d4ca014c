//! `cargo xtask bench export`: the peak memory of `gangway serve`, from its start to the end of an
//! export of a million ledger entries. Its verifier and projections read the same entries meanwhile.

use std::process::Stdio;
use std::time::Instant;

use anyhow::{Context, Result, ensure};
use gangway_core::db::{Access, Database};
use gangway_core::ledger::{Event, Ledger};
use gangway_core::{Clock, Random};
use serde_json::json;
use tempfile::TempDir;
use tokio::io::{AsyncBufReadExt, BufReader};
use tokio::process::Command;

const ENTRIES: usize = 1_000_000;
const PER_COMMIT: usize = 10_000;
const TARGET_MEGABYTES: f64 = 100.0;
const SECRETS: [&str; 4] =
    ["COOKIE_INTEGRITY_KEY", "PASSWORD_PEPPER", "ACCOUNTS_SESSION_KEY", "ACCOUNTS_SEAL_KEY"];

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<()> {
    let folder = TempDir::new()?;
    let url = format!("sqlite://{}", folder.path().join("bench.db").display());
    let address = std::net::TcpListener::bind("127.0.0.1:0")?.local_addr()?;
    let origin = format!("http://{address}");
    let gangway = |arguments: &[&str]| {
        let mut command = Command::new(env!("CARGO_BIN_EXE_gangway"));
        command.args(arguments).env_clear().kill_on_drop(true);
        command.envs(SECRETS.into_iter().zip(["1", "2", "3", "4"].map(|digit| digit.repeat(64))));
        command.env("APPS", "accounts").env("DATABASE_URL", &url);
        command.env("PORT", address.port().to_string()).env("PUBLIC_ORIGIN", &origin);
        command
    };
    let created =
        gangway(&["user", "create", "bo@example.org", "--role", "admin"]).output().await?;
    ensure!(created.status.success(), "{}", String::from_utf8_lossy(&created.stderr));
    fill(&url).await?;
    // The first link may have expired by now.
    let link = gangway(&["user", "link", "bo@example.org"]).output().await?.stdout;

    let mut server = gangway(&["serve"]).stdout(Stdio::piped()).spawn()?;
    let mut log = BufReader::new(server.stdout.take().context("no output")?).lines();
    while !log.next_line().await?.context("it did not start")?.contains("Listening") {}
    tokio::spawn(async move { while let Ok(Some(_)) = log.next_line().await {} });
    let id = server.id().context("it has ended")?;

    let (before, started) = (peak_megabytes(id)?, Instant::now());
    let (lines, bytes) = export(&origin, str::from_utf8(&link)?).await?;
    let (peak, seconds) = (peak_megabytes(id)?, started.elapsed().as_secs_f64());
    ensure!(lines > ENTRIES, "the export has only {lines} lines");
    println!("Exported {lines} lines, {} MB, in {seconds:.0} s.", bytes / 1_000_000);
    println!("Peak memory: {before:.0} MB before, {peak:.0} MB after.");
    ensure!(peak < TARGET_MEGABYTES, "the target is {TARGET_MEGABYTES} MB");
    Ok(())
}

async fn fill(url: &str) -> Result<()> {
    let db = Database::open(&url.parse().map_err(anyhow::Error::msg)?, Access::Guest, &[]).await?;
    let ledger = Ledger::new(Clock::system(), Random::system());
    for first in (0..ENTRIES).step_by(PER_COMMIT) {
        let mut tx = db.write().await?;
        for sale in first..first + PER_COMMIT {
            let event = Event::new("shop.sold", sale).with("amount", "210.000 BLURT");
            ledger.append(&mut tx, event).await?;
        }
        tx.commit().await?;
        eprint!("\r{} entries", first + PER_COMMIT);
    }
    eprintln!();
    Ok(())
}

/// Signs in with `link`, and counts the export's lines and bytes.
async fn export(origin: &str, link: &str) -> Result<(usize, usize)> {
    let client = reqwest::Client::builder().no_proxy().build()?;
    let (_, token) = link.trim().split_once("token=").context("no link was printed")?;
    let sign_in = client.post(format!("{origin}/v1/auth/magic-link/confirm"));
    let entrance = sign_in.header("origin", origin).json(&json!({"token": token})).send().await?;
    let cookies = entrance.headers().get_all("set-cookie").iter();
    let cookies: Vec<_> = cookies.filter_map(|it| it.to_str().ok()?.split(';').next()).collect();

    let request = client.get(format!("{origin}/v1/admin/export"));
    let mut reply =
        request.header("cookie", cookies.join("; ")).send().await?.error_for_status()?;
    let (mut lines, mut bytes) = (0, 0);
    while let Some(chunk) = reply.chunk().await? {
        lines += chunk.split(|byte| *byte == b'\n').count() - 1;
        bytes += chunk.len();
    }
    Ok((lines, bytes))
}

fn peak_megabytes(process: u32) -> Result<f64> {
    let status = std::fs::read_to_string(format!("/proc/{process}/status"));
    let status = status.context("this benchmark needs Linux")?;
    let kibibytes = status.split_whitespace().skip_while(|word| *word != "VmHWM:").nth(1);
    Ok(kibibytes.context("no peak is stated")?.parse::<f64>()? * 1_024.0 / 1e6)
}
