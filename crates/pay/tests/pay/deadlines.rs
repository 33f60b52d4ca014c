//! When a checkout closes, and what becomes of money near that time.

use gangway_pay::OpenError;

use crate::rig::{NOTHING, PAID, TIME_TO_PAY, test_with};

test_with! { [stripe, paypal, btcpay]
    async fn an_unpaid_checkout_closes_at_its_deadline_once(rig) {
        rig.open().await;
        rig.work_after(TIME_TO_PAY - 1).await;
        assert_eq!(rig.news().await, NOTHING);
        rig.work_after(1).await;
        assert_eq!(rig.news().await, ["closed"]);
        rig.deliver().await;
        rig.work_after(86_400).await;
        assert_eq!(rig.ledger().await, ["pay.opened", "pay.closed"]);
        assert!(matches!(rig.pay.open(rig.sale("order-1")).await, Err(OpenError::Over)));
    }
}

test_with! { [stripe, btcpay]
    async fn a_payment_in_time_counts_however_late_it_is_seen(rig) {
        let url = rig.open().await.url;
        rig.pass(TIME_TO_PAY - 1);
        rig.stand_in.pay(&url).await;
        rig.work_after(86_400).await;
        rig.assert_fulfilled_once().await;
    }

    async fn a_payment_after_the_deadline_is_flagged(rig) {
        let url = rig.open().await.url;
        rig.pass(TIME_TO_PAY + 1);
        rig.stand_in.pay(&url).await;
        rig.work_after(0).await;
        assert_eq!(rig.news().await, ["late 12.50 USD"]);
    }

    async fn nothing_closes_until_the_provider_confirms_it(rig) {
        let url = rig.open().await.url;
        rig.stand_in.set_down(true);
        rig.work_after(TIME_TO_PAY).await;
        assert_eq!(rig.news().await, NOTHING);
        rig.stand_in.set_down(false);
        rig.work_after(5).await;
        assert_eq!(rig.news().await, ["closed"]);
        assert!(!rig.stand_in.is_open(&url));
    }

    async fn a_buyer_who_pays_before_the_close_is_still_heard(rig) {
        let url = rig.open().await.url;
        rig.close().await;
        rig.stand_in.pay(&url).await;
        rig.work_after(0).await;
        assert_eq!(rig.news().await, [PAID]);
    }
}

test_with! { [stripe, paypal]
    async fn a_withdrawn_checkout_closes_at_once(rig) {
        rig.open().await;
        rig.close().await;
        assert!(matches!(rig.pay.open(rig.sale("order-1")).await, Err(OpenError::Over)));
        rig.work_after(0).await;
        assert_eq!(rig.ledger().await, ["pay.opened", "pay.withdrawn", "pay.closed"]);
    }
}

test_with! { [paypal]
    async fn an_approval_is_not_captured_after_the_deadline(rig) {
        let opened = rig.open().await;
        rig.stand_in.pay(&opened.url).await;
        rig.pass(TIME_TO_PAY);
        rig.deliver().await;
        rig.cashier.refresh(opened.id).await.unwrap();
        rig.work_after(3_600).await;
        assert_eq!(rig.news().await, ["closed"]);
        assert!(!rig.stand_in.is_paid(&opened.url));
    }

    async fn nor_after_a_withdrawal(rig) {
        let url = rig.open().await.url;
        rig.close().await;
        rig.stand_in.pay(&url).await;
        rig.deliver().await;
        assert_eq!(rig.news().await, ["closed"]);
        assert!(!rig.stand_in.is_paid(&url));
    }

    async fn an_order_that_was_never_captured_closes_while_paypal_is_down(rig) {
        rig.open().await;
        rig.stand_in.set_down(true);
        rig.work_after(TIME_TO_PAY).await;
        assert_eq!(rig.news().await, ["closed"]);
    }
}

test_with! { [btcpay]
    async fn money_on_an_expired_invoice_is_reported_part_by_part(rig) {
        let url = rig.open().await.url;
        rig.stand_in.pay_amount(&url, "5.009").await;
        rig.deliver().await;
        assert_eq!(rig.news().await, NOTHING);
        rig.work_after(TIME_TO_PAY).await;
        rig.stand_in.pay_amount(&url, "7.491").await;
        rig.work_after(3_600).await;
        rig.deliver().await;
        assert_eq!(rig.news().await, ["short 5.00 USD", "late 7.50 USD"]);
    }

    async fn a_closed_invoice_is_still_watched(rig) {
        let url = rig.open().await.url;
        rig.work_after(TIME_TO_PAY).await;
        rig.work_after(20 * 3_600).await;
        rig.stand_in.pay(&url).await;
        rig.work_after(20 * 3_600).await;
        assert_eq!(rig.news().await, ["closed", "late 12.50 USD"]);
        rig.refund(rig.payment().await, None).await.unwrap();
        rig.work_after(0).await;
        assert_eq!(rig.refunds_made(), ["12.50 USD"]);
    }
}
