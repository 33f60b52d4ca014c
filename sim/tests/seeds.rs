//! The quick set: a few small runs, and each seed that has found a bug.

use std::process::Command;

/// The standard output of runs that must all keep every rule.
fn simulate(options: &str) -> String {
    let output = Command::new(env!("CARGO_BIN_EXE_sim")).args(options.split(' ')).output().unwrap();
    let report = String::from_utf8(output.stdout).unwrap();
    assert!(output.status.success(), "{report}{}", String::from_utf8_lossy(&output.stderr));
    assert!(report.ends_with("violations: 0\n"), "{report}");
    report
}

#[test]
fn a_few_runs_meet_every_fault_and_every_behaviour() {
    let reports = [4, 12, 54, 74, 242, 313].map(|seed| simulate(&format!("--seed {seed}")));
    let mut never: Vec<_> = reports[0].lines().filter(|it| it.trim().starts_with("0 ")).collect();
    never.retain(|line| reports.iter().all(|report| report.contains(line)));
    assert_eq!(never, [""; 0]);
}

#[test]
fn a_seed_gives_one_run_however_many_go_at_once() {
    // Both have providers, and the first has Market.
    let story = |jobs| simulate(&format!("--seed 193 --runs 2 --timeline --jobs {jobs}"));
    assert_eq!(story(1), story(2));
}

macro_rules! pinned {
    ($($seed:literal => $name:ident,)*) => {$(
        #[test]
        fn $name() {
            simulate(concat!("--seed ", $seed));
        }
    )*};
}

pinned! {
    16 => the_books_balance_when_the_network_fees_change,
    21 => a_restored_order_is_booked_at_what_its_account_cost,
    35 => a_part_that_was_attached_before_a_restore_is_not_refunded,
    50 => a_restore_keeps_no_more_than_an_account_cost,
    237 => a_chain_that_the_backup_had_not_read_is_scanned,
    653 => a_refund_by_hand_that_a_restore_lost_hides_no_payment,
    1543 => a_refund_by_hand_that_lands_late_hides_no_payment,
}
