//! A seed and a manual clock replay ids; the system's randomness does not repeat.

use std::time::Duration;

use gangway_core::{Id, Random};

#[test]
fn ids_replay_from_a_seed_and_sort_by_time() {
    let run = |random: Random| {
        let clock = crate::clock();
        [(); 20].map(|()| {
            clock.advance(Duration::from_millis(1));
            Id::generate(&clock.clock(), &random)
        })
    };
    let ids = run(Random::seeded(7));
    assert_eq!(ids, run(Random::seeded(7)));
    assert_ne!(ids, run(Random::seeded(8)));
    assert_ne!(run(Random::system()), run(Random::system()));
    assert!(ids.map(|id| id.to_string()).is_sorted());
}

#[test]
fn only_26_characters_that_fit_128_bits_are_an_id() {
    assert!("7ZZZZZZZZZZZZZZZZZZZZZZZZZ".parse::<Id>().is_ok());
    for text in ["", "0", "8ZZZZZZZZZZZZZZZZZZZZZZZZZ", "0ZZZZZZZZZZZZZZZZZZZZZZZZ!"] {
        assert!(text.parse::<Id>().is_err(), "{text}");
    }
}

#[test]
fn ids_keep_rising_while_the_clock_stands_or_goes_back() {
    let random = Random::seeded(7);
    let ids: Vec<_> = (0..10_000)
        .map(|count| {
            let now = gangway_core::Timestamp::from_second(1_800_000_000 - count / 100).unwrap();
            Id::generate(&gangway_core::ManualClock::new(now).clock(), &random)
        })
        .collect();
    assert!(ids.is_sorted_by(|earlier, later| earlier < later));
    assert_eq!(ids[0].to_string().to_lowercase().parse(), Ok(ids[0]));
}
