//! Opening a checkout once, whatever the provider does.

use futures_util::future::join_all;
use gangway_core::config::Environment;
use gangway_pay::{OpenError, Sale};
use gangway_web::Verdict;

use crate::rig::{NOTHING, TIME_TO_PAY, money, test_with};

test_with! { [stripe, paypal, btcpay]
    async fn a_reference_has_one_checkout(rig) {
        let opened = join_all([(); 5].map(|()| rig.open())).await;
        assert!(opened.iter().all(|it| *it == opened[0]));
        let calls = rig.stand_in.calls().len();
        assert_eq!(rig.open().await, opened[0]);
        assert_eq!(rig.stand_in.calls().len(), calls);

        let dearer = Sale { amount: money("13 USD"), ..rig.sale("order-1") };
        assert!(matches!(rig.pay.open(dearer).await, Err(OpenError::Conflict)));
        rig.assert_untouched().await;
    }

    async fn a_lost_reply_is_made_good_by_the_stored_request(rig) {
        rig.stand_in.lose_next_reply();
        assert!(matches!(rig.pay.open(rig.sale("order-1")).await, Err(OpenError::Unavailable(_))));
        rig.restart(&[]).await;

        let opened = rig.open().await;
        assert_eq!(rig.stand_in.checkouts(), [opened.url.as_str()]);
        assert!(rig.writes().iter().all(|call| call.body == rig.writes()[0].body));
        rig.stand_in.pay(&opened.url).await;
        rig.deliver().await;
        rig.assert_fulfilled_once().await;
    }

    async fn a_checkout_that_never_opened_can_be_retried_until_it_closes(rig) {
        rig.stand_in.set_down(true);
        for reference in ["order-1", "order-2"] {
            let outcome = rig.pay.open(rig.sale(reference)).await;
            assert!(matches!(outcome, Err(OpenError::Unavailable(_))));
        }
        assert_eq!(rig.alerts(), ["PAY-NOT-OPENED"]);
        rig.stand_in.set_down(false);
        rig.work_after(TIME_TO_PAY - 1).await;
        let url = rig.open().await.url;
        rig.stand_in.pay(&url).await;
        rig.deliver().await;

        rig.work_after(1).await;
        assert_eq!(rig.news().await, ["paid 12.50 USD", "closed"]);
        assert!(matches!(rig.pay.open(rig.sale("order-2")).await, Err(OpenError::Over)));
    }

    async fn a_provider_is_shown_as_down_until_it_answers_again(rig) {
        rig.stand_in.set_down(true);
        for _ in 0..5 {
            assert!(rig.pay.is_reachable(rig.provider));
            rig.pay.open(rig.sale("order-1")).await.unwrap_err();
        }
        assert!(!rig.pay.is_reachable(rig.provider));
        rig.stand_in.set_down(false);
        rig.pass(30);
        rig.pay.retry_unreachable().await;
        assert!(rig.pay.is_reachable(rig.provider));
    }

    async fn doctor_finds_a_wrong_key_and_does_not_print_it(rig) {
        assert_eq!(rig.pay.checks(Environment::Prod).await[0].verdict, Verdict::Pass);
        let settings = rig.stand_in.settings();
        let is_key = |key: &&str| key.ends_with("_KEY") || key.ends_with("CLIENT_SECRET");
        let key = settings.iter().map(|it| it.0).find(is_key).unwrap();
        rig.restart(&[(key, "sk_test_mistyped")]).await;
        let check = rig.pay.checks(Environment::Prod).await.remove(0);
        assert!(matches!(check.verdict, Verdict::Failure { .. }));
        assert!(check.finding.contains("our key was refused") && !check.finding.contains("mistyped"));
    }
}

test_with! { [stripe]
    async fn an_unfit_sale_is_refused_before_anything_is_stored_or_sent(rig) {
        let sale = || rig.sale("order-1");
        for (sale, why) in [
            (rig.sale(" "), "the reference"),
            (rig.sale(&"x".repeat(129)), "the reference"),
            (Sale { description: "two\nlines".into(), ..sale() }, "the description"),
            (Sale { description: "é".repeat(128), ..sale() }, "the description"),
            (Sale { return_url: format!("https://a.example/{:x<1983}", ""), ..sale() }, "URLs"),
            (Sale { amount: money("1000000 USD"), ..sale() }, "cannot charge 1000000.00 USD"),
            (Sale { return_url: "/thanks".into(), ..sale() }, "URLs must be absolute"),
            (Sale { cancel_url: "javascript:0".into(), ..sale() }, "URLs must be absolute"),
            (Sale { amount: money("0.49 USD"), ..sale() }, "Stripe cannot charge 0.49 USD"),
            (Sale { provider: gangway_pay::Provider::PayPal, ..sale() }, "PayPal is not set up"),
            (Sale { deadline: rig.clock.now(), ..sale() }, "is over"),
        ] {
            let error = rig.pay.open(sale).await.unwrap_err().to_string();
            assert!(error.contains(why), "{error}");
        }
        assert_eq!(rig.ledger().await, NOTHING);
        assert!(rig.stand_in.calls().is_empty());
    }
}
