//! The loop around a worker's step.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use gangway_core::alert::Alerts;
use gangway_core::lease::{Fence, Lease};
use gangway_core::testing::TestDatabase;
use gangway_core::worker::{Job, LeasedWorker, Wake, Worker};
use gangway_core::{Clock, async_trait, test_on_both_databases};
use tokio::sync::mpsc::{UnboundedReceiver, UnboundedSender, unbounded_channel};
use tokio_util::sync::CancellationToken;

/// Reports each step, and then fails or asks to wait for good.
struct Probe {
    steps: UnboundedSender<Option<Fence>>,
    fails: bool,
}

impl Probe {
    fn new(fails: bool) -> (Self, UnboundedReceiver<Option<Fence>>) {
        let (steps, reports) = unbounded_channel();
        (Self { steps, fails }, reports)
    }

    fn report(&self, fence: Option<Fence>) -> anyhow::Result<Duration> {
        self.steps.send(fence)?;
        anyhow::ensure!(!self.fails, "the node is down");
        Ok(Duration::MAX)
    }
}

#[async_trait]
impl Worker for Probe {
    async fn step(&mut self) -> anyhow::Result<Duration> {
        self.report(None)
    }
}

#[async_trait]
impl LeasedWorker for Probe {
    async fn step(&mut self, fence: &Fence) -> anyhow::Result<Duration> {
        self.report(Some(*fence))
    }
}

/// Runs `job` until `script` ends, and returns the alerts that it raised.
async fn run_during(job: Job, script: impl Future<Output = ()>) -> Alerts {
    let (alerts, stop) = (Alerts::new(crate::clock().clock()), CancellationToken::new());
    let script = async {
        tokio::time::timeout(Duration::from_secs(60), script).await.unwrap();
        stop.cancel();
    };
    tokio::join!(job.run(alerts.clone(), stop.clone()), script);
    alerts
}

#[tokio::test]
async fn a_worker_steps_again_only_for_a_wake_that_its_last_step_did_not_cover() {
    let ((probe, mut steps), wake) = (Probe::new(false), Wake::new());
    wake.wake();
    let script = async {
        steps.recv().await.unwrap();
        assert!(steps.is_empty());
        wake.wake();
        steps.recv().await.unwrap();
    };
    run_during(Job::local("probe", probe).woken_by(&wake), script).await;
    assert_eq!(steps.recv().await, None);
}

/// Wakes itself from within its first step.
struct Busy(Probe, Option<Wake>);

#[async_trait]
impl Worker for Busy {
    async fn step(&mut self) -> anyhow::Result<Duration> {
        if let Some(wake) = self.1.take() {
            wake.wake();
        }
        self.0.report(None)
    }
}

#[tokio::test]
async fn a_wake_during_a_step_is_kept() {
    let ((probe, mut steps), wake) = (Probe::new(false), Wake::new());
    let job = Job::local("busy", Busy(probe, Some(wake.clone()))).woken_by(&wake);
    run_during(job, async {
        assert_eq!([steps.recv().await, steps.recv().await], [Some(None); 2])
    })
    .await;
}

#[tokio::test]
async fn a_failing_worker_is_retried_and_then_reported() {
    let (probe, mut steps) = Probe::new(true);
    let script = async {
        for _ in 0..5 {
            steps.recv().await.unwrap();
        }
    };
    let [alert] = &run_during(Job::local("probe", probe), script).await.recent()[..] else {
        panic!("one alert was expected");
    };
    assert_eq!((alert.code, &*alert.subject), ("WORKER-FAILING", "probe"));
    assert!(alert.message.ends_with("the node is down"));
}

#[tokio::test]
async fn on_postgres_a_failing_worker_is_retried_at_once_when_the_database_is_back() {
    let store = TestDatabase::postgres().await;
    let (db, (probe, mut steps)) = (store.open(&[]).await, Probe::new(true));
    // Its own retries would take over two minutes.
    let script = async {
        for _ in 0..10 {
            tokio::select! {
                never = db.listen() => match never {},
                _ = steps.recv() => {}
            }
        }
    };
    run_during(Job::local("probe", probe).recovering_with(&db), script).await;
}

test_on_both_databases! {
    async fn a_leased_worker_waits_its_turn_and_hands_over_on_shutdown(store: TestDatabase) {
        let db = store.open(&[]).await;
        let lease = || Lease::new("probe", db.clone(), Clock::system());
        let (mut rival, (probe, mut steps)) = (lease(), Probe::new(false));
        let rivals = rival.hold().await.unwrap().unwrap();
        let script = async {
            // Queues behind the job's first attempt on the lease.
            db.write_fenced(&rivals).await.unwrap().commit().await.unwrap();
            assert!(steps.is_empty());
            rival.release().await.unwrap();
            let fence = steps.recv().await.unwrap().unwrap();
            db.write_fenced(&fence).await.unwrap().commit().await.unwrap();
            assert_eq!(rival.hold().await.unwrap(), None);
        };
        run_during(Job::leased("probe", lease(), probe), script).await;
        assert!(rival.hold().await.unwrap().is_some());
    }

    async fn a_holder_that_cannot_work_hands_over_only_to_one_that_can(store: TestDatabase) {
        let db = store.open(&[]).await;
        let lease = || Lease::new("probe", db.clone(), Clock::system());
        let [(first, mut first_steps), (second, mut second_steps)] = [false; 2].map(Probe::new);
        let [first_can, second_can] = [true, false].map(|it| Arc::new(AtomicBool::new(it)));
        let job = |probe, can: Arc<AtomicBool>| {
            Job::leased_if("probe", lease(), probe, move || can.load(Ordering::Relaxed))
        };
        let script = async {
            let fence = first_steps.recv().await.unwrap().unwrap();
            run_during(job(second, second_can.clone()), async {
                first_can.store(false, Ordering::Relaxed);
                while lease().has_fit_holder().await.unwrap() {
                    tokio::time::sleep(Duration::from_millis(100)).await;
                }
                tokio::time::sleep(2 * gangway_core::lease::LOOK_EVERY).await;
                db.write_fenced(&fence).await.expect("no one could do better").commit().await.unwrap();
                second_can.store(true, Ordering::Relaxed);
                assert_ne!(second_steps.recv().await.unwrap(), Some(fence));
            })
            .await;
        };
        run_during(job(first, first_can.clone()), script).await;
    }
}
