//! A capture that PayPal refuses is tried again only after the buyer has been back to PayPal.

use gangway_pay::Decline;

use crate::rig::{NOTHING, Rig, TIME_TO_PAY, test_with};

const DECLINED: &str = "INSTRUMENT_DECLINED";

fn captures(rig: &Rig) -> usize {
    rig.writes().iter().filter(|call| call.path.ends_with("/capture")).count()
}

async fn decline(rig: &Rig) -> Option<Decline> {
    rig.pay.checkouts(&mut rig.db.read().await.unwrap(), "order-1").await.unwrap()[0].decline
}

test_with! { [paypal]
    async fn neither_a_poll_nor_a_webhook_repeats_a_refused_capture(rig) {
        let opened = rig.open().await;
        let issues = [DECLINED, "REDIRECT_PAYER_FOR_ALTERNATE_FUNDING", "PAYER_ACTION_REQUIRED"];
        for (earlier, issue) in issues.into_iter().enumerate() {
            rig.stand_in.pay_refused(&opened.url, issue).await;
            rig.cashier.refresh(opened.id).await.unwrap();
            rig.deliver().await;
            rig.restart(&[]).await;
            rig.work_after(60).await;
            assert_eq!((captures(rig), decline(rig).await), (earlier + 1, Some(Decline::Buyer)), "{issue}");
        }
        assert_eq!(rig.alerts(), NOTHING);
        assert!(rig.pay.is_reachable(rig.provider));

        rig.stand_in.pay(&opened.url).await;
        rig.cashier.refresh(opened.id).await.unwrap();
        assert_eq!((captures(rig), decline(rig).await), (4, None));
        assert_eq!(rig.news().await, ["paid 12.50 USD"]);
    }

    async fn the_return_that_a_webhook_overtook_is_no_new_approval(rig) {
        let opened = rig.open().await;
        rig.stand_in.pay_refused(&opened.url, DECLINED).await;
        rig.deliver().await;
        rig.cashier.refresh(opened.id).await.unwrap();
        assert_eq!(captures(rig), 1);

        rig.stand_in.pay(&opened.url).await;
        rig.cashier.refresh(opened.id).await.unwrap();
        assert!(rig.stand_in.is_paid(&opened.url));
    }

    async fn a_buyer_who_closed_the_tab_can_pay_later(rig) {
        let opened = rig.open().await;
        rig.stand_in.pay_refused(&opened.url, DECLINED).await;
        rig.work_after(5).await;
        rig.pass(60);
        rig.stand_in.pay(&opened.url).await;
        rig.cashier.refresh(opened.id).await.unwrap();
        assert!(rig.stand_in.is_paid(&opened.url));
    }

    async fn a_declined_checkout_closes_at_its_deadline(rig) {
        let opened = rig.open().await;
        rig.stand_in.pay_refused(&opened.url, DECLINED).await;
        rig.work_after(5).await;
        rig.work_after(TIME_TO_PAY).await;
        rig.stand_in.pay(&opened.url).await;
        rig.cashier.refresh(opened.id).await.unwrap();
        assert_eq!((rig.news().await, captures(rig)), (vec!["closed".to_owned()], 1));
    }

    async fn an_order_with_no_attempts_left_closes(rig) {
        let opened = rig.open().await;
        rig.stand_in.pay_refused(&opened.url, "MAX_NUMBER_OF_PAYMENT_ATTEMPTS_EXCEEDED").await;
        rig.deliver().await;
        assert_eq!(rig.news().await, ["closed"]);
    }

    async fn an_unknown_cause_is_reported_and_not_repeated(rig) {
        let opened = rig.open().await;
        rig.stand_in.pay_refused(&opened.url, "SOMETHING_NEW").await;
        rig.work_after(5).await;
        rig.work_after(60).await;
        assert_eq!((captures(rig), decline(rig).await), (1, Some(Decline::Seller)));
        assert!(rig.alert("PAY-NOT-CAPTURED").contains("SOMETHING_NEW"));
        assert!(rig.pay.is_reachable(rig.provider));
    }
}
