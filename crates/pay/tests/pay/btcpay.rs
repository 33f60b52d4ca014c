//! What is particular to BTCPay: its links, versions and permissions, bitcoin that is not
//! confirmed, and refunds without an idempotency key.

use gangway_core::config::Environment;
use gangway_core::worker::LeasedWorker;
use gangway_pay::Fact;
use gangway_web::Verdict;
use serde_json::{Value, json};

use crate::rig::{NOTHING, PAID, Rig, TIME_TO_PAY, test_with};

const PUBLIC_SITE: (&str, &str) = ("PUBLIC_ORIGIN", "https://shop.test");

/// The findings of the checks that `doctor` fails.
async fn failures(rig: &Rig) -> String {
    let checks = rig.pay.checks(Environment::Prod).await.into_iter();
    let failed = checks.filter(|it| matches!(it.verdict, Verdict::Failure { .. }));
    failed.map(|it| it.finding).collect()
}

test_with! { [btcpay]
    async fn a_public_site_hands_out_no_loopback_link(rig) {
        let (_, payment) = rig.paid().await;
        rig.restart(&[PUBLIC_SITE]).await;
        assert!(rig.pay.open(rig.sale("order-2")).await.is_err());
        assert!(!rig.pay.is_reachable(rig.provider));
        assert!(failures(rig).await.contains("BTCPAY_PUBLIC_URL"));
        rig.refund(payment, None).await.unwrap();
        rig.work_after(0).await;
        rig.watch_after(0).await;
        assert!(rig.alert("PAY-PROVIDER-CLOSED").contains("BTCPAY_PUBLIC_URL"));
        assert_eq!(rig.refunds_made(), NOTHING);

        rig.restart(&[PUBLIC_SITE, ("BTCPAY_PUBLIC_URL", "https://pay.shop.test/btc/")]).await;
        let url = rig.pay.open(rig.sale("order-2")).await.unwrap().url;
        assert!(url.starts_with("https://pay.shop.test/btc/pay/"), "{url}");
        rig.work_after(300).await;
        let Fact::RefundSucceeded(refund) = rig.last_fact().await else { panic!("no refund") };
        assert!(refund.claim_url.unwrap().starts_with("https://pay.shop.test/btc/claim/"));
        assert_eq!(failures(rig).await, "");
    }

    async fn doctor_checks_the_version_and_the_permissions(rig) {
        for (version, is_too_old) in [([1, 13, 7], true), ([2, 1, 1], true), ([2, 1, 2], false), ([2, 10, 0], false)] {
            rig.stand_in.set_version(version);
            assert_eq!(failures(rig).await.contains("2.1.2"), is_too_old, "{version:?}");
        }
        let [create, view, refund] = ["cancreateinvoice", "canviewinvoices", "cancreatenonapprovedpullpayments"];
        for (granted, missing) in [
            (vec![create, view, refund], vec![]),
            (vec!["canmodifystoresettings:StandInStore"], vec![]),
            (vec!["canmodifyinvoices", "canmanagepullpayments"], vec![]),
            (vec![create, view], vec![refund]),
            (vec!["cancreateinvoice:OtherStore", "canviewstoresettings"], vec![create, refund]),
        ] {
            let granted: Vec<_> = granted.iter().map(|it| format!("btcpay.store.{it}")).collect();
            rig.stand_in.set_permissions(&granted.iter().map(String::as_str).collect::<Vec<_>>());
            let found = failures(rig).await;
            let named: Vec<_> = [create, view, refund].into_iter().filter(|it| found.contains(it)).collect();
            assert_eq!(named, missing, "{granted:?}");
        }
    }

    async fn late_bitcoin_counts_only_once_it_is_confirmed(rig) {
        let url = rig.open().await.url;
        rig.stand_in.pay_amount(&url, "5").await;
        rig.pass(TIME_TO_PAY);
        rig.stand_in.pay_slowly(&url).await;
        rig.work_after(0).await;
        assert_eq!(rig.news().await, ["late 5.00 USD"]);
        rig.stand_in.settle(&url).await;
        rig.deliver().await;
        assert_eq!(rig.news().await, ["late 5.00 USD", "late 12.50 USD"]);
    }

    async fn a_server_without_paid_amount_loses_no_payment(rig) {
        rig.stand_in.set_version([2, 0, 0]);
        for (reference, amount) in [("none", None), ("short", Some("5")), ("over", Some("20"))] {
            let url = rig.pay.open(rig.sale(reference)).await.unwrap().url;
            if let Some(amount) = amount {
                rig.stand_in.pay_amount(&url, amount).await;
            }
        }
        rig.work_after(TIME_TO_PAY).await;
        let mut news = rig.news().await;
        news.sort();
        assert_eq!(news, ["closed", "over 20.00 USD", "short 5.00 USD"]);
    }

    async fn a_paid_invoice_that_cannot_be_read_is_held(rig) {
        let unreadable = [("status", json!("Complete")), ("currency", Value::Null), ("amount", json!("much"))];
        for (member, value) in unreadable {
            let url = rig.pay.open(rig.sale(member)).await.unwrap().url;
            rig.stand_in.misreport(&url, member, value).await;
            rig.stand_in.pay(&url).await;
        }
        rig.work_after(TIME_TO_PAY).await;
        assert_eq!(rig.news().await, ["unsettled 12.50 USD"; 3]);
        assert_eq!(rig.alerts(), ["PAY-MISMATCH"; 3]);
    }

    async fn money_under_an_unknown_status_is_pending_until_it_is_held(rig) {
        let url = rig.open().await.url;
        rig.stand_in.misreport(&url, "status", json!("Complete")).await;
        rig.stand_in.pay(&url).await;
        rig.work_after(60).await;
        assert_eq!(rig.news().await, ["pending"]);
        rig.work_after(TIME_TO_PAY).await;
        assert_eq!(rig.news().await, ["pending", "unsettled 12.50 USD"]);
    }

    async fn an_ended_invoice_is_watched_until_it_has_been_read(rig) {
        let url = rig.open().await.url;
        rig.work_after(TIME_TO_PAY).await;
        rig.stand_in.pay(&url).await;
        rig.stand_in.set_down(true);
        for _ in 0..5 {
            rig.work_after(86_400).await;
        }
        rig.stand_in.set_down(false);
        rig.work_after(86_400).await;
        assert_eq!(rig.news().await, ["closed", "late 12.50 USD"]);
    }

    async fn a_refund_names_its_method_for_old_and_new_servers(rig) {
        let (_, payment) = rig.paid().await;
        rig.refund(payment, None).await.unwrap();
        rig.work_after(0).await;
        let sent = rig.writes().pop().unwrap().fields();
        assert_eq!([&sent["payoutMethods"], &sent["payoutMethodId"]], [&json!(["BTC-LN"]), &json!("BTC-LN")]);
    }

    async fn a_refund_that_was_answered_with_an_error_is_sent_again(rig) {
        let (_, payment) = rig.paid().await;
        rig.refund(payment, None).await.unwrap();
        let (held, fence) = (rig.stand_in.hold_next_request(), rig.lease.hold().await.unwrap().unwrap());
        let outage = async {
            let _held = held.await;
            rig.stand_in.set_down(true);
        };
        tokio::join!(rig.cashier.step(&fence), outage).0.unwrap();
        rig.stand_in.set_down(false);
        rig.work_after(120).await;
        assert_eq!(rig.refunds_made(), ["12.50 USD"]);
    }

    async fn a_refund_that_never_arrives_fails_and_is_not_sent_again(rig) {
        let (_, payment) = rig.paid().await;
        rig.refund(payment, None).await.unwrap();
        let (held, fence) = (rig.stand_in.hold_next_request(), rig.lease.hold().await.unwrap().unwrap());
        let _held = tokio::select! {
            held = held => held,
            _ = rig.cashier.step(&fence) => panic!("no refund was sent"),
        };
        rig.restart(&[]).await;
        rig.work_after(3_600).await;
        assert_eq!(rig.refunds_made(), NOTHING);
        assert_eq!(rig.news().await, [PAID, "not refunded 12.50 USD"]);
    }
}
