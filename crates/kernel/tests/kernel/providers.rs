//! `doctor` examines the payment providers without any app's help.

use gangway_core::Clock;
use gangway_standins::StandIn;

use crate::folder::{Folder, assert_says};

// The stand-in has to answer while this thread waits for `doctor`.
#[tokio::test(flavor = "multi_thread")]
async fn doctor_fails_an_old_btcpay_server_and_a_weak_key() {
    let btcpay = StandIn::btcpay(Clock::system()).await.unwrap();
    btcpay.set_version([2, 1, 1]);
    btcpay.set_permissions(&["btcpay.store.canmodifyinvoices"]);
    let settings = btcpay.settings().into_iter().map(|(key, value)| format!("{key}={value} "));
    let line = format!("{}DATABASE_URL=sqlite://DIR/site.db doctor", settings.collect::<String>());
    assert_says(
        &Folder::new().run(&line).unwrap_err(),
        &["FAILED BTCPay version 2.1.1", "lacks btcpay.store.cancreatenonapprovedpullpayments"],
    );
}
