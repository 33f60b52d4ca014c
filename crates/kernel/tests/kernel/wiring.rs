//! A service that is wired wrongly does not boot.

use std::sync::Arc;

use gangway_kernel::core::config::Env;
use gangway_kernel::core::outbox::{Delivery, Handler, Handlers, Undelivered};
use gangway_kernel::core::testing::{CapturedLog, TestDatabase};
use gangway_kernel::core::{Clock, async_trait};
use gangway_kernel::web::{Component, ComponentState, Fatal, Gate, Parts, Route};

use crate::made_of::start;

fn named(name: &str) -> Component {
    Component::new(name, "A part")
}

#[tokio::test]
async fn every_wiring_fault_is_reported_at_once() {
    let components = [
        named("shop.till").uses("shop.safe"),
        named("shop.safe").uses("shop.lock"),
        named("shop.lock").uses("shop.till").state(ComponentState::Failed("it is rusty".into())),
        named("shop.door").uses("shop.bell"),
        named("database"),
        named(" "),
    ];
    let parts = components.into_iter().fold(Parts::new(), Parts::component);
    let expected = "the wiring is wrong: the component \"A part\" has no name; \
                    two components are named database; \
                    shop.door uses shop.bell, which is not wired; \
                    shop.lock has failed: it is rusty; \
                    shop.safe is blocked by shop.lock; shop.till is blocked by shop.lock";
    let fatal = start(&TestDatabase::sqlite(), Env::new(), parts).await.unwrap_err();
    assert_eq!(fatal, Fatal::startup(expected));
}

#[tokio::test]
async fn an_unsafe_route_with_no_gate_stops_the_boot() {
    let parts = Parts::new().routes((), [Route::post("/till", Gate::Open, async || "rung")]);
    let fatal = start(&TestDatabase::sqlite(), Env::new(), parts).await.unwrap_err();
    assert!(fatal.stage() == "STARTUP" && fatal.to_string().contains("/till"), "{fatal}");
}

#[tokio::test]
async fn parts_that_are_off_or_stand_ins_boot_and_one_record_says_so() {
    let (log, store) = (CapturedLog::start(Env::new(), Clock::system()), TestDatabase::sqlite());
    let parts = Parts::new()
        .component(named("shop.till").uses("shop.bell").state(ComponentState::StandIn))
        .component(named("shop.bell").state(ComponentState::Off));
    let running = start(&store, Env::new(), parts).await.unwrap();
    assert_eq!(running.manifest().users_of("shop.bell").collect::<Vec<_>>(), ["shop.till"]);

    let [record] = &log.lines()[..] else { panic!("{:?}", log.lines()) };
    let routes = format!("routes={}", running.manifest().routes.len());
    assert!(record.contains("environment=prod") && record.contains(&routes), "{record}");
}

#[tokio::test]
async fn a_channel_with_two_handlers_stops_the_boot() {
    struct Pigeon;

    #[async_trait]
    impl Handler for Pigeon {
        async fn deliver(&self, _: &Delivery) -> Result<(), Undelivered> {
            Ok(())
        }
    }

    let offered = Handlers::from([("pigeon", Arc::new(Pigeon) as Arc<dyn Handler>)]);
    let parts = Parts::new().offer(offered).outbox_handler("pigeon", Pigeon);
    let fatal = start(&TestDatabase::sqlite(), Env::new(), parts).await.unwrap_err();
    assert_eq!(fatal, Fatal::startup("the channel `pigeon` has two handlers"));
}
