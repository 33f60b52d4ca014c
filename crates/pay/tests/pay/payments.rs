//! What is found out about a payment, and what is flagged.

use gangway_pay::Sale;

use crate::rig::{NOTHING, PAID, TIME_TO_PAY, test_with};
use crate::shop::Mood;

test_with! { [stripe, paypal, btcpay]
    async fn money_that_differs_from_the_checkout_is_flagged(rig) {
        for (reference, amount) in [("short", "12.49"), ("over", "12.51"), ("currency", "12.50")] {
            let url = rig.pay.open(rig.sale(reference)).await.unwrap().url;
            if reference == "currency" {
                rig.stand_in.switch_currency(&url, "EUR").await;
            }
            rig.stand_in.pay_amount(&url, amount).await;
            rig.deliver().await;
        }
        rig.work_after(TIME_TO_PAY).await;
        let mut news = rig.news().await;
        news.sort();
        assert_eq!(news, ["currency 12.50 EUR", "over 12.51 USD", "short 12.49 USD"]);
        assert_eq!(rig.alerts(), ["PAY-MISMATCH"; 3]);
    }
}

test_with! { [stripe]
    async fn test_money_under_a_live_key_is_flagged(rig) {
        rig.restart(&[("STRIPE_SECRET_KEY", "sk_live_standin")]).await;
        rig.paid().await;
        assert_eq!(rig.news().await, ["mode 12.50 USD"]);
    }

    async fn a_fact_that_the_app_refuses_comes_again_and_holds_up_no_other(rig) {
        *rig.shop.mood.lock() = Mood::FailsOn("0");
        for reference in 0..10 {
            let sale = Sale { reference: reference.to_string(), ..rig.sale("") };
            rig.stand_in.pay(&rig.pay.open(sale).await.unwrap().url).await;
        }
        for _ in 0..5 {
            assert_eq!(rig.alerts(), NOTHING);
            rig.work_after(300).await;
            assert_eq!(rig.news().await, [PAID; 9]);
        }
        assert_eq!(rig.alerts(), ["PAY-STUCK"]);
        *rig.shop.mood.lock() = Mood::Works;
        rig.work_after(300).await;
        assert_eq!(rig.news().await, [PAID; 10]);
        assert_eq!(rig.outbox().await.len(), 10);
    }

    async fn a_dispute_and_a_refund_are_found_without_a_webhook(rig) {
        let (url, _) = rig.paid().await;
        rig.stand_in.refund_at_provider(&url, "2.50").await;
        rig.stand_in.dispute(&url).await;
        rig.work_after(600).await;
        assert_eq!(rig.news().await, [PAID, "refunded outside 2.50 USD", "disputed 12.50 USD"]);
    }

    async fn a_payment_is_asked_about_ever_more_rarely_and_then_no_more(rig) {
        rig.paid().await;
        for _ in 0..20 {
            rig.work_after(10 * 86_400).await;
        }
        let calls = rig.stand_in.calls().len();
        rig.work_after(1_000 * 86_400).await;
        assert_eq!(rig.stand_in.calls().len(), calls);
        assert!(calls < 10, "{calls}");
    }
}

test_with! { [stripe, paypal]
    async fn a_dispute_is_recorded_and_alerted_once(rig) {
        let (url, payment) = rig.paid().await;
        for _ in 0..2 {
            rig.stand_in.dispute(&url).await;
            rig.deliver().await;
        }
        assert_eq!(rig.news().await, [PAID, "disputed 12.50 USD"]);
        assert_eq!(rig.ledger().await, ["pay.opened", "pay.paid", "pay.disputed"]);
        assert_eq!(rig.alerts(), ["PAY-DISPUTED"]);
        assert!(matches!(rig.refund(payment, None).await, Err(gangway_pay::RefundError::Disputed)));
    }

    async fn each_refund_at_the_provider_is_recorded_and_alerted(rig) {
        let (url, payment) = rig.paid().await;
        for _ in 0..2 {
            rig.stand_in.refund_at_provider(&url, "2.00").await;
            rig.deliver().await;
            rig.pass(1_000);
        }
        rig.work_after(3_600).await;
        assert_eq!(rig.news().await[1..], ["refunded outside 2.00 USD"; 2]);
        assert_eq!(rig.alerts(), ["PAY-REFUNDED-OUTSIDE"; 2]);
        assert_eq!(rig.refund(payment, None).await.unwrap().amount.to_string(), "8.50 USD");
    }
}

test_with! { [paypal]
    async fn return_webhook_and_worker_capture_once_between_them(rig) {
        let opened = rig.open().await;
        rig.stand_in.pay(&opened.url).await;
        let (cashier, webhook) = (rig.cashier.clone(), rig.stand_in.take_webhooks().remove(0));
        let (returned, received, ()) = tokio::join!(
            cashier.refresh(opened.id),
            cashier.receive(rig.provider, &webhook.headers, &webhook.body),
            rig.work_after(5),
        );
        returned.and(received.map_err(Into::into)).unwrap();
        rig.assert_fulfilled_once().await;
        let (writes, key) = (rig.writes(), format!("{}-capture", opened.id));
        assert!(writes[1..].iter().all(|call| call.header("paypal-request-id") == Some(&key)));
    }

    async fn a_capture_whose_reply_is_lost_at_the_deadline_still_counts(rig) {
        let opened = rig.open().await;
        rig.pass(TIME_TO_PAY - 1);
        rig.stand_in.pay(&opened.url).await;
        rig.stand_in.lose_next_reply();
        rig.cashier.refresh(opened.id).await.unwrap_err();
        rig.restart(&[]).await;
        rig.work_after(3_600).await;
        rig.assert_fulfilled_once().await;
    }

    async fn the_token_is_kept_and_renewed(rig) {
        rig.paid().await;
        let sign_ins = |calls: Vec<gangway_standins::Call>| {
            calls.iter().filter(|call| call.path.contains("oauth2")).count()
        };
        assert_eq!(sign_ins(rig.stand_in.calls()), 1);
        rig.work_after(9 * 3_600).await;
        assert_eq!(sign_ins(rig.stand_in.calls()), 2);
    }
}
