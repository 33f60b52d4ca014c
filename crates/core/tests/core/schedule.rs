//! Scheduled tasks run once for each time, whichever instances are up.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use gangway_core::db::{Migrations, WriteTx};
use gangway_core::schedule::{Schedule, Task};
use gangway_core::testing::TestDatabase;
use gangway_core::worker::Job;
use gangway_core::{ManualClock, Timestamp, async_trait, sql, test_on_both_databases};

const RUNS: Migrations = Migrations::new("test", &["CREATE TABLE test_runs (due BIGINT NOT NULL)"]);

fn at(time: &str) -> Timestamp {
    time.parse().unwrap()
}

#[derive(Clone, Default)]
struct Record {
    fails_once: Arc<AtomicBool>,
}

#[async_trait]
impl Task for Record {
    async fn run(&self, tx: &mut WriteTx, due: Timestamp) -> anyhow::Result<()> {
        tx.execute(sql!("INSERT INTO test_runs (due) VALUES ($1)", due)).await?;
        anyhow::ensure!(!self.fails_once.swap(false, Ordering::SeqCst), "the disk is full");
        Ok(())
    }
}

test_on_both_databases! {
    async fn each_time_runs_once_across_instances_failures_and_outages(store: TestDatabase) {
        let (db, task) = (store.open(&[RUNS]).await, Record::default());
        let clock = ManualClock::new(at("2027-01-04T12:00Z"));
        let instance = || {
            let schedule = Schedule::new("0 9 * * *", "America/New_York").unwrap();
            Job::scheduled("test.daily", schedule, &db, &clock.clock(), task.clone())
        };
        let (mut one, mut other) = (instance(), instance());
        let mut step_at = async |time| {
            clock.set(at(time));
            let (one, other) = tokio::join!(one.drain(Duration::ZERO), other.drain(Duration::ZERO));
            one.is_ok() && other.is_ok()
        };
        for time in ["2027-01-04T12:00Z", "2027-01-04T13:59:59Z", "2027-01-04T14:00:00.2Z"] {
            assert!(step_at(time).await);
        }
        task.fails_once.store(true, Ordering::SeqCst);
        assert!(!step_at("2027-01-05T14:00Z").await);
        assert!(step_at("2027-01-05T13:00Z").await, "the clock was set back");
        assert!(step_at("2027-01-05T14:01Z").await);
        assert!(step_at("2027-01-20T00:00Z").await, "after two weeks with no instance");
        instance().drain(Duration::ZERO).await.unwrap();

        let runs: Vec<Timestamp> =
            db.read().await.unwrap().all(sql!("SELECT due FROM test_runs ORDER BY due")).await.unwrap();
        assert_eq!(runs, ["2027-01-04T14:00Z", "2027-01-05T14:00Z", "2027-01-06T14:00Z"].map(at));
    }
}

#[test]
fn a_time_of_day_runs_once_on_the_days_that_clocks_change() {
    let schedule = Schedule::new("30 2 * * *", "Europe/Berlin").unwrap();
    for (after, next) in [
        ("2027-03-27T02:30+01:00", "2027-03-28T03:00+02:00"),
        ("2027-03-28T03:00:00.5+02:00", "2027-03-29T02:30+02:00"),
        ("2027-10-30T02:30+02:00", "2027-10-31T02:30+02:00"),
        ("2027-10-31T02:30:00.5+02:00", "2027-11-01T02:30+01:00"),
        ("2027-10-31T02:10+01:00", "2027-11-01T02:30+01:00"),
    ] {
        assert_eq!(schedule.next_after(at(after)), Some(at(next)), "after {after}");
    }
}

#[test]
fn a_schedule_that_cannot_run_is_refused_by_name() {
    for (pattern, zone, complaint) in [
        ("0 9 * *", "UTC", "`0 9 * *` is not a schedule"),
        ("0 0 9 * * *", "UTC", "is not a schedule"),
        ("0 25 * * *", "UTC", "is not a schedule"),
        ("0 9 30 2 *", "UTC", "never comes"),
        ("0 9 * * *", "Berlin", "`Berlin` is not a time zone"),
    ] {
        let error = Schedule::new(pattern, zone).unwrap_err().to_string();
        assert!(error.contains(complaint), "{error}");
    }
    assert!(Schedule::new(" @daily\n", "europe/berlin ").is_ok());
}
