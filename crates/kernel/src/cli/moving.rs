//! `store copy`, `store switch` and `store compare`. They name both their stores, so they need none
//! of the service's settings and open no other database.

mod database;

use std::io::{self, Write};
use std::sync::Arc;

use anyhow::{Context as _, Result, bail, ensure};
use gangway_accounts::store::{Move, Moved, Verbatim};
use gangway_core::config::Config;
use gangway_core::db::{Access, Database};
use gangway_core::ledger::{ArchiveFolder, Verdict};
use gangway_core::moving::{self, Difference, KeyNaming, Mark, Mismatch, Progress, Stage};
use gangway_core::{Clock, Random, Tenant};
use gangway_web::{Fatal, Output};
use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};
use serde_json::{Value, json};

use crate::Kernel;
use crate::storage::{self, StoreUrl};

const ROWS_PER_LINE: u64 = 100_000;

#[derive(clap::Subcommand)]
pub(crate) enum Action {
    /// Copy to a blank store, or bring an earlier copy up to date. Run it again after a kill
    Copy(Stores),
    /// Copy, then close the source for good and open the destination
    Switch(Stores),
    /// Name each difference between two stores, and end with status 1 if there is any
    Compare {
        #[command(flatten)]
        stores: Stores,
        /// Print keys as they are, though they may be addresses or tokens
        #[arg(long)]
        show_keys: bool,
        #[command(flatten)]
        output: Output,
    },
}

/// The URLs are parsed later, since a usage error would quote them with their passwords.
#[derive(clap::Args)]
#[command(about = None, long_about = None)]
pub(crate) struct Stores {
    /// The source: sqlite://…, postgres://… or firestore://…
    #[arg(long, value_name = "URL")]
    from: String,
    /// The destination
    #[arg(long, value_name = "URL")]
    to: String,
    /// Only accounts and tenants, with their ledger and outbox. Implied by Firestore
    #[arg(long)]
    accounts: bool,
}

/// What one command works with.
struct Mover<'a> {
    kernel: &'a Kernel,
    /// The name of the two stores in their marks.
    pair: String,
    archive: Option<ArchiveFolder>,
    bar: Bar,
    /// To be closed at the end.
    opened: Vec<Database>,
}

/// The destination's new stage, and the result of verifying each of its chains.
type MoveOutcome = (Stage, Vec<(Tenant, Verdict)>);

impl Kernel {
    pub(crate) async fn move_store(&self, action: Action, mut config: Config) -> Result<()> {
        let (Action::Copy(stores) | Action::Switch(stores) | Action::Compare { stores, .. }) =
            &action;
        let archive = ArchiveFolder::read(&mut config);
        let [from, to] = [("--from", &stores.from), ("--to", &stores.to)].map(|(flag, text)| {
            let parsed = StoreUrl::parse(text, config.env());
            parsed.map_err(|why| config.fault(flag, why)).ok()
        });
        let (from, to) = config.finish(from.zip(to)).map_err(Fatal::config)?;
        ensure!(!from.is_same(&to), "--from and --to are the same store");

        let pair = Mark::pair_of([from.place(), to.place()]);
        let mut mover = Mover { kernel: self, pair, archive, bar: Bar::new(), opened: vec![] };
        let outcome = mover.run(&action, [&from, &to], stores.accounts).await;
        drop(mover.bar);
        storage::close(mover.opened).await;
        outcome
    }
}

impl Mover<'_> {
    async fn run(&mut self, action: &Action, urls: [&StoreUrl; 2], accounts: bool) -> Result<()> {
        let whole = urls[0].database().zip(urls[1].database()).filter(|_| !accounts);
        let is_switch = matches!(action, Action::Switch(_));
        let Action::Compare { show_keys, output, .. } = action else {
            let outcome = match whole {
                Some((from, to)) => self.move_database(from, to, is_switch).await?,
                None => self.move_documents(urls, is_switch).await?,
            };
            return report(outcome);
        };
        let (keys, bar) =
            (if *show_keys { KeyNaming::Plain } else { KeyNaming::Hashed }, self.bar.clone());
        let mut count = 0u64;
        let mut differs = |difference: Difference| {
            count += 1;
            bar.above(|| output.text(&difference).and(output.json(&to_json(&difference))));
        };
        match whole {
            Some((from, to)) => self.compare_databases(from, to, keys, &mut differs).await?,
            None => {
                let accounts = self.open_documents(urls, Access::Inspector).await?;
                accounts.compare(keys, &bar, &mut differs).await?;
            }
        }
        match count {
            0 => Ok(output.text("No differences.")?),
            1 => bail!("the stores have 1 difference"),
            _ => bail!("the stores have {count} differences"),
        }
    }

    async fn move_documents(
        &mut self,
        urls: [&StoreUrl; 2],
        is_switch: bool,
    ) -> Result<MoveOutcome> {
        let accounts = self.open_documents(urls, Access::Guest).await?;
        for db in &self.opened {
            if let Some(why) = moving::mark_of(db).await?.refusal() {
                bail!("one of the databases {why}");
            }
        }
        let Moved { stage, verdicts, .. } = match is_switch {
            true => accounts.switch(&self.bar).await?,
            false => accounts.copy(&self.bar).await?,
        };
        Ok((stage, verdicts))
    }

    async fn open_documents(&mut self, [from, to]: [&StoreUrl; 2], access: Access) -> Result<Move> {
        let from = self.open_store(from, Access::Inspector).await.context("--from")?;
        let to = self.open_store(to, access).await.context("--to")?;
        Ok(Move::new(from, to, self.pair.clone(), Clock::system()))
    }

    async fn open_store(&mut self, url: &StoreUrl, access: Access) -> Result<Arc<dyn Verbatim>> {
        let sources = (Clock::system(), Random::system());
        let opened = url.open(access, sources, self.archive.clone()).await?;
        self.opened.extend(opened.database);
        Ok(opened.documents)
    }
}

fn to_json(Difference { what, how }: &Difference) -> Value {
    match how {
        Mismatch::Missing => json!({"what": what, "how": "only_in_from"}),
        Mismatch::Extra => json!({"what": what, "how": "only_in_to"}),
        Mismatch::Changed(fields) => json!({"what": what, "how": "differs", "fields": fields}),
    }
}

fn report((stage, verdicts): MoveOutcome) -> Result<()> {
    let mut faults = Vec::new();
    if verdicts.is_empty() {
        println!("Warning: --from has no ledger entry. Is it the store that you meant?");
    }
    for (tenant, verdict) in verdicts {
        println!("ledger {tenant}: {verdict}");
        if !matches!(verdict, Verdict::Intact(_)) {
            faults.push(format!("{tenant}: {verdict}"));
        }
    }
    println!(
        "{}",
        match stage {
            Stage::Ready => {
                "Copied. To move, run `store switch`, which closes the source. Never serve both."
            }
            Stage::Free => "Switched. The source is closed; start `serve` on the destination.",
            Stage::Leading => "Switched. Instances use the destination, and mirror to the source.",
            _ => "Copied while the source was in use. It can be served after `store switch`.",
        }
    );
    // A broken ledger cannot be repaired, so the move is kept and the fault is reported.
    let faults = faults.join("; ");
    ensure!(faults.is_empty(), "the ledger does not verify ({faults})");
    Ok(())
}

/// Reports the progress of a move. A terminal gets a bar, and other output gets a line now and
/// then. Both get a line for each table or tenant that changed.
#[derive(Clone)]
struct Bar(ProgressBar);

impl Bar {
    fn new() -> Self {
        Self(ProgressBar::no_length().with_finish(ProgressFinish::AndClear))
    }

    /// Hides the bar while `print` runs. Its error is ignored, so a closed pipe does not stop a
    /// copy.
    fn above(&self, print: impl FnOnce() -> io::Result<()>) {
        let _ = self.0.suspend(print);
    }
}

impl Progress for Bar {
    fn begin(&self, what: &str, total: Option<u64>) {
        let template = match total {
            Some(_) => "{msg} {wide_bar} {human_pos}/{human_len} rows, {eta} left",
            None => "{msg} {spinner} {human_pos} rows",
        };
        self.0.set_style(ProgressStyle::with_template(template).expect("the template is valid"));
        self.0.reset();
        self.0.set_length(total.unwrap_or(u64::MAX));
        self.0.set_message(what.to_owned());
    }

    fn advance(&self, rows: u64) {
        self.0.inc(rows);
        let done = self.0.position();
        if done % ROWS_PER_LINE < rows && self.0.is_hidden() {
            eprintln!("{}: {done} rows so far", self.0.message());
        }
    }

    fn end(&self, changes: u64) {
        if changes > 0 {
            // Read this first, since the bar is locked while it is hidden.
            let what = self.0.message();
            self.above(|| writeln!(io::stdout(), "{what}: {changes} written or deleted"));
        }
    }
}
