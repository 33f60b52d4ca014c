//! A whole service on the kernel: one instance counts, every instance tells the total, and the
//! command `total` prints it.

use std::process::ExitCode;
use std::time::Duration;

use gangway_kernel::Kernel;
use gangway_kernel::core::config::{Config, Key};
use gangway_kernel::core::db::{DbError, Migrations};
use gangway_kernel::core::lease::Fence;
use gangway_kernel::core::ledger::Event;
use gangway_kernel::core::worker::{Job, LeasedWorker};
use gangway_kernel::core::{async_trait, sql};
use gangway_kernel::web::{App, Command, Context, Error, Fatal, Gate, Json, Parts, Route, State};

fn main() -> ExitCode {
    Kernel::new().name("counter").code_prefix("COUNTER").app(Counter).command("add", add).run()
}

struct Counter;

#[async_trait]
impl App for Counter {
    const NAME: &'static str = "counter";
    const ABOUT: &'static str = "Counts the hours";
    type Settings = u32;

    fn keys(&self) -> Vec<Key> {
        vec![Key::optional("COUNTER_STEP", "1", "What each hour adds, 1 to 100.")]
    }

    fn configure(&self, config: &mut Config) -> Option<u32> {
        Some(config.within("COUNTER_STEP", 1..=100, 1))
    }

    fn migrations(&self) -> Vec<Migrations> {
        vec![Migrations::new(Self::NAME, &[include_str!("001_counter.sql")])]
    }

    async fn start(&self, by: u32, context: Context) -> Result<Parts, Fatal> {
        let job =
            Job::leased("count", context.lease("count"), Count { by, context: context.clone() });
        Ok(Parts::new().routes(context, [Route::get("/api/total", Gate::Open, show)]).job(job))
    }

    fn commands(&self) -> Vec<Command<u32>> {
        vec![Command::new("total", async |Total, _, context| {
            println!("{}", total(&context).await?);
            Ok(())
        })]
    }
}

async fn show(State(context): State<Context>) -> Result<Json<u64>, Error> {
    Ok(Json(total(&context).await?))
}

async fn total(context: &Context) -> Result<u64, DbError> {
    context.db.read().await?.one(sql!("SELECT total FROM counter_total")).await
}

struct Count {
    by: u32,
    context: Context,
}

#[async_trait]
impl LeasedWorker for Count {
    async fn step(&mut self, fence: &Fence) -> anyhow::Result<Duration> {
        let Context { db, ledger, .. } = &self.context;
        let mut tx = db.write_fenced(fence).await?;
        tx.execute(sql!("UPDATE counter_total SET total = total + $1", self.by)).await?;
        ledger.append(&mut tx, Event::new("counter.counted", "total").with("by", self.by)).await?;
        tx.commit().await?;
        tracing::info!(by = self.by, "Counted");
        Ok(Duration::from_secs(3_600))
    }
}

/// Print the total
#[derive(clap::Parser)]
struct Total;

/// Add two bytes, with no config or database
#[derive(clap::Parser)]
struct Add {
    left: u8,
    right: u8,
}

async fn add(Add { left, right }: Add) -> anyhow::Result<()> {
    println!("{}", left.checked_add(right).ok_or(anyhow::anyhow!("the sum is over 255"))?);
    Ok(())
}
