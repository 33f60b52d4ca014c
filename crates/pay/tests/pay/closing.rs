//! A provider that keeps refusing is closed, says why, and reopens by itself.

use gangway_pay::{OpenError, Sale};

use crate::rig::{Rig, money, test_with};

const CLOSED: &str = "PAY-PROVIDER-CLOSED";
const WHY: &str = "Your account cannot take payments at present.";

async fn be_refused(rig: &Rig, times: usize) {
    for _ in 0..times {
        assert!(rig.pay.is_reachable(rig.provider));
        assert!(matches!(rig.pay.open(rig.sale("order-1")).await, Err(OpenError::Refused(_))));
    }
}

test_with! { [stripe, paypal, btcpay]
    async fn three_refusals_close_a_provider_until_it_opens_a_checkout_again(rig) {
        rig.stand_in.refuse_payments("account_invalid", WHY);
        be_refused(rig, 3).await;
        assert!(rig.alert("PAY-NOT-OPENED").contains(WHY));
        assert!(rig.alert(CLOSED).contains(WHY));
        let calls = rig.stand_in.calls().len();
        assert!(matches!(rig.pay.open(rig.sale("order-2")).await, Err(OpenError::Unavailable(_))));
        assert_eq!(rig.stand_in.calls().len(), calls);

        for _ in 0..3 {
            rig.watch_after(600).await;
            assert!(!rig.pay.is_reachable(rig.provider));
        }
        rig.stand_in.accept_payments();
        rig.watch_after(30).await;
        assert!(rig.pay.is_reachable(rig.provider));
        rig.pay.open(rig.sale("order-3")).await.unwrap();
        assert_eq!(rig.ledger().await, ["pay.opened"; 3]);
    }

    async fn refusals_with_a_success_between_them_close_nothing(rig) {
        for reference in ["order-2", "order-3"] {
            rig.stand_in.refuse_payments("account_invalid", WHY);
            be_refused(rig, 2).await;
            rig.stand_in.accept_payments();
            rig.pay.open(rig.sale(reference)).await.unwrap();
        }
        assert_eq!(rig.alerts(), ["PAY-NOT-OPENED"]);
    }

    async fn an_outage_that_closes_a_provider_is_named_in_the_alert(rig) {
        rig.open().await;
        rig.stand_in.set_down(true);
        for _ in 0..5 {
            rig.cashier.refresh(rig.open().await.id).await.unwrap_err();
        }
        rig.watch_after(0).await;
        assert!(rig.alert(CLOSED).contains("HTTP 503"));
    }

    async fn an_explanation_is_one_short_line_without_our_key(rig) {
        let settings = rig.stand_in.settings();
        let key = settings.iter().find(|it| it.0.ends_with("_KEY") || it.0.ends_with("CLIENT_SECRET"));
        let key = &key.unwrap().1;
        rig.stand_in.refuse_payments("no", &format!("Not\r\n\u{1b}with '{key}'. {}", "é".repeat(5_000)));
        be_refused(rig, 1).await;
        let alert = rig.alert("PAY-NOT-OPENED");
        assert!(alert.contains("Not with") && !alert.contains(key), "{alert}");
        assert!(alert.chars().count() < 500);
    }
}

test_with! { [stripe]
    async fn a_key_that_is_refused_closes_the_provider_too(rig) {
        rig.restart(&[("STRIPE_SECRET_KEY", "sk_test_revoked")]).await;
        for _ in 0..3 {
            rig.pay.open(rig.sale("order-1")).await.unwrap_err();
        }
        let alert = rig.alert(CLOSED);
        assert!(alert.contains("Invalid API Key") && !alert.contains("revoked"), "{alert}");
    }

    async fn one_price_that_is_too_small_does_not_keep_the_provider_closed(rig) {
        rig.stand_in.set_payout_currency("EUR");
        for _ in 0..3 {
            rig.pay.open(Sale { amount: money("0.50 USD"), ..rig.sale("cheap") }).await.unwrap_err();
        }
        assert!(rig.alert(CLOSED).contains("must convert to at least 0.50 EUR"));
        rig.watch_after(0).await;
        assert!(rig.pay.is_reachable(rig.provider));
        assert!(rig.stand_in.checkouts().iter().all(|trial| !rig.stand_in.is_open(trial)));
    }
}

test_with! { [paypal]
    async fn a_restricted_account_closes_at_the_first_refusal(rig) {
        rig.stand_in.refuse_payments("PAYEE_ACCOUNT_RESTRICTED", WHY);
        be_refused(rig, 1).await;
        assert!(!rig.pay.is_reachable(rig.provider));
    }

    async fn a_capture_that_the_sellers_account_fails_closes_the_provider(rig) {
        let opened = rig.open().await;
        rig.stand_in.pay(&opened.url).await;
        rig.stand_in.refuse_payments("PAYEE_ACCOUNT_RESTRICTED", WHY);
        rig.cashier.refresh(opened.id).await.unwrap();
        let alert = rig.alert(CLOSED);
        for part in ["PAYEE_ACCOUNT_RESTRICTED", WHY, "standin0debug"] {
            assert!(alert.contains(part), "{alert}");
        }
        rig.watch_after(30).await;
        assert!(!rig.pay.is_reachable(rig.provider));

        rig.stand_in.accept_payments();
        rig.watch_after(30).await;
        assert!(rig.pay.is_reachable(rig.provider));
        rig.watch_after(5).await;
        assert!(rig.pay.is_reachable(rig.provider));
    }

    async fn a_cause_that_only_a_capture_shows_closes_every_instance_for_fifteen_minutes(rig) {
        let opened = rig.open().await;
        rig.stand_in.pay_refused(&opened.url, "TRANSACTION_RECEIVING_LIMIT_EXCEEDED").await;
        rig.deliver().await;
        assert!(!rig.pay.is_reachable(rig.provider));
        rig.restart(&[]).await;
        for _ in 0..14 {
            rig.watch_after(60).await;
            assert!(!rig.pay.is_reachable(rig.provider));
        }
        rig.watch_after(60).await;
        assert!(rig.pay.is_reachable(rig.provider));
    }
}
