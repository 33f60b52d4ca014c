//! Refunds, through outages and lost replies.

use gangway_core::lease::Lease;
use gangway_core::worker::LeasedWorker;
use gangway_pay::{Fact, Provider, RefundError};

use crate::rig::{NOTHING, PAID, money, test_with};

const REFUNDED: &str = "refunded 12.50 USD";

test_with! { [stripe, paypal, btcpay]
    async fn a_refund_is_made_only_if_its_transaction_commits(rig) {
        let (_, payment) = rig.paid().await;
        let mut tx = rig.db.write().await.unwrap();
        rig.pay.refund(&mut tx, payment, None).await.unwrap();
        drop(tx);
        rig.work_after(3_600).await;
        assert_eq!(rig.refunds_made(), NOTHING);

        let asked = rig.refund(payment, None).await.unwrap();
        rig.restart(&[]).await;
        rig.work_after(0).await;
        rig.deliver().await;
        assert_eq!(rig.refunds_made(), ["12.50 USD"]);
        assert_eq!(rig.news().await, [PAID, REFUNDED]);
        assert_eq!(rig.ledger().await[2..], ["pay.refund.requested", "pay.refund.succeeded"]);
        assert_eq!(rig.alerts(), NOTHING);
        let Fact::RefundSucceeded(refund) = rig.last_fact().await else { panic!("no refund") };
        assert_eq!((refund.id, refund.payment), (asked.id, payment));
        assert_eq!(refund.claim_url.is_some(), rig.provider == Provider::BtcPay);
    }

    async fn a_lost_reply_makes_no_second_refund_even_once_the_key_has_expired(rig) {
        let (_, payment) = rig.paid().await;
        rig.refund(payment, Some("5 USD")).await.unwrap();
        rig.stand_in.lose_next_reply();
        rig.work_after(0).await;
        assert_eq!(rig.news().await, [PAID]);

        rig.restart(&[]).await;
        rig.stand_in.forget_keys();
        rig.work_after(50 * 86_400).await;
        assert_eq!(rig.refunds_made(), ["5.00 USD"]);
        assert_eq!(rig.news().await, [PAID, "refunded 5.00 USD"]);
    }

    async fn an_owner_that_is_paused_while_it_sends_a_refund_does_not_double_it(rig) {
        let (_, payment) = rig.paid().await;
        rig.refund(payment, Some("5 USD")).await.unwrap();
        let (held, fence) = (rig.stand_in.hold_next_request(), rig.lease.hold().await.unwrap().unwrap());
        let mut owner = rig.cashier.clone();
        let successor = async {
            let _held = held.await;
            rig.expire_lease().await;
            rig.lease = Lease::new("shop.pay", rig.db.clone(), rig.clock.clock());
            rig.work_after(120).await;
            rig.work_after(120).await;
        };
        let (deposed, ()) = tokio::join!(owner.step(&fence), successor);
        assert!(deposed.is_err());
        rig.work_after(120).await;
        assert_eq!(rig.refunds_made(), ["5.00 USD"]);
        assert_eq!(rig.news().await, [PAID, "refunded 5.00 USD"]);
    }

    async fn equal_parts_both_arrive_and_never_exceed_the_payment(rig) {
        let (_, payment) = rig.paid().await;
        for _ in 0..2 {
            rig.refund(payment, Some("5 USD")).await.unwrap();
        }
        for amount in ["2.51 USD", "0 USD", "-1 USD", "1 EUR"] {
            let refusal = rig.refund(payment, Some(amount)).await;
            assert!(matches!(refusal, Err(RefundError::Amount { left }) if left == money("2.5 USD")));
        }
        rig.work_after(0).await;
        assert_eq!(rig.refunds_made(), ["5.00 USD"; 2]);
    }

    async fn a_refund_waits_out_an_outage(rig) {
        let (_, payment) = rig.paid().await;
        rig.refund(payment, None).await.unwrap();
        rig.stand_in.set_down(true);
        for _ in 0..5 {
            rig.work_after(300).await;
        }
        assert_eq!(rig.alerts(), ["PAY-STUCK"]);
        rig.stand_in.set_down(false);
        rig.work_after(300).await;
        assert_eq!(rig.news().await, [PAID, REFUNDED]);
    }
}

test_with! { [stripe, paypal]
    async fn a_pending_refund_is_polled_and_can_fail_after_all(rig) {
        let (url, payment) = rig.paid().await;
        rig.stand_in.delay_refunds();
        rig.refund(payment, None).await.unwrap();
        rig.work_after(0).await;
        rig.work_after(3_600).await;
        assert_eq!(rig.news().await, [PAID]);
        rig.stand_in.end_refunds(&url, true).await;
        rig.work_after(3_600).await;
        assert_eq!(rig.news().await, [PAID, REFUNDED]);

        rig.stand_in.take_webhooks();
        rig.stand_in.end_refunds(&url, false).await;
        rig.deliver().await;
        assert_eq!(rig.news().await, [PAID, REFUNDED, "not refunded 12.50 USD"]);
        assert_eq!(rig.refund(payment, None).await.unwrap().amount, money("12.50 USD"));
    }

    async fn a_refund_that_the_provider_refuses_fails_with_its_reason(rig) {
        let (url, payment) = rig.paid().await;
        rig.refund(payment, None).await.unwrap();
        rig.stand_in.refund_at_provider(&url, "1.00").await;
        rig.work_after(0).await;
        assert_eq!(rig.news().await[1..], ["refunded outside 1.00 USD", "not refunded 12.50 USD"]);
        assert!(rig.alerts().contains(&"PAY-REFUND-FAILED"));
        let Fact::RefundFailed(refund) = rig.last_fact().await else { panic!("no failure") };
        assert!(refund.failure.unwrap().to_lowercase().contains("refund"));
    }
}
