//! Every route, console page and command, at a usual size and at ten times that, on both databases.
//!
//! Each site has skewed data, and a script beside this file. The pass fails if a step fails, or if
//! no script names one of the binary's routes or commands.

mod coverage;
mod player;
mod script;
mod sites;

use std::time::Duration;

use anyhow::{Result, ensure};

use self::coverage::Coverage;
use self::player::Player;
use self::script::{Action, Step};
pub(crate) use self::sites::Site;
use crate::harness::store::Store;
use crate::report::{self, millis, rounded};

const WORST: usize = 10;
/// Work that gains less than this at the larger size is within the noise of one measurement.
const NOISE: Duration = Duration::from_millis(3);

/// One step on one database, with its time at each size.
struct Timing {
    step: &'static Step,
    site: Site,
    engine: &'static str,
    times: Vec<Duration>,
}

pub(crate) async fn measure(sites: &[Site], scales: &[u32]) -> Result<()> {
    let (mut timings, mut failures) = (Vec::new(), Vec::new());
    let mut coverage = Coverage::default();
    for &site in sites {
        let (steps, mut runs) = (site.script(), Vec::new());
        for &scale in scales {
            let data = site.data(scale);
            for blank in Store::BOTH {
                let (store, spare) = (blank()?, blank()?);
                let running = data.serve(&store).await?;
                coverage.learn(&running.setup).await?;
                let name = format!("{}, {}", store.engine(), report::grouped(data.size));
                let mut times = Vec::new();
                let mut player = Player::new(running, &store, &spare, coverage.assets())?;
                for step in steps {
                    times.push(player.play(step).await.unwrap_or_else(|error| {
                        failures.push(format!("{name}: {step}: {error:#}"));
                        None
                    }));
                }
                runs.push((store.engine(), name, times));
            }
        }
        runs.sort_by_key(|(engine, ..)| *engine != "SQLite");
        let columns = Vec::from_iter(runs.iter().map(|(_, name, _)| name.as_str()));
        report::head(site.title(), &[&["Time, in ms"], &columns[..]].concat());
        for (index, step) in steps.iter().enumerate().filter(|(_, step)| step.is_timed()) {
            let cells =
                runs.iter().map(|(.., times)| times[index].map(in_millis).unwrap_or_default());
            println!("| `{step}` | {} |", Vec::from_iter(cells).join(" | "));
            for runs in runs.chunks(scales.len()) {
                let times: Option<_> = runs.iter().map(|(.., times)| times[index]).collect();
                timings.extend(times.map(|times| Timing { step, site, engine: runs[0].0, times }));
            }
        }
    }
    print_worst(&timings);
    failures.extend(coverage.report());
    ensure!(failures.is_empty(), "the wide pass is not whole:\n{}", failures.join("\n"));
    Ok(())
}

fn print_worst(timings: &[Timing]) {
    let is_command = |it: &&Timing| it.step.action == Action::Run;
    let at_largest = |it: &Timing| it.largest().as_secs_f64();
    print_top("The slowest requests", timings.iter().filter(|it| !is_command(it)), at_largest);
    print_top("The slowest commands", timings.iter().filter(is_command), at_largest);
    let grown = timings.iter().filter(|it| it.largest() > it.times[0] + NOISE);
    print_top("What grows most", grown, Timing::growth);
}

fn print_top<'a>(
    title: &str,
    timings: impl Iterator<Item = &'a Timing>,
    badness: impl Fn(&Timing) -> f64,
) {
    let mut timings = Vec::from_iter(timings);
    timings.sort_by(|a, b| badness(b).total_cmp(&badness(a)));
    report::head(title, &["Work", "Site", "Database", "At each size, in ms", "Grows by"]);
    for it @ Timing { step, site, engine, times } in timings.into_iter().take(WORST) {
        let times = Vec::from_iter(times.iter().copied().map(in_millis)).join(" → ");
        println!("| `{step}` | {site:?} | {engine} | {times} | {}× |", rounded(it.growth()));
    }
}

fn in_millis(time: Duration) -> String {
    rounded(millis(time))
}

impl Timing {
    fn largest(&self) -> Duration {
        self.times[self.times.len() - 1]
    }

    fn growth(&self) -> f64 {
        self.largest().div_duration_f64(self.times[0])
    }
}
