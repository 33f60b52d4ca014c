//! Webhooks that are repeated, out of order or forged.

use futures_util::future::join_all;
use gangway_pay::WebhookError::{Forged, Later};
use gangway_standins::Webhook;

use crate::rig::{PAID, Rig, test_with};
use crate::shop::Mood;

/// The first webhook that a payment raises.
async fn pay(rig: &Rig) -> Webhook {
    rig.stand_in.pay(&rig.open().await.url).await;
    rig.stand_in.take_webhooks().remove(0)
}

test_with! { [stripe, paypal, btcpay]
    async fn twice_and_with_further_events_it_fulfils_once(rig) {
        let webhook = pay(rig).await;
        rig.receive(&webhook).await.unwrap();
        rig.receive(&webhook).await.unwrap();
        rig.deliver().await;
        rig.work_after(3_600).await;
        rig.assert_fulfilled_once().await;
    }

    async fn ten_at_once_fulfil_once(rig) {
        let webhook = pay(rig).await;
        for outcome in join_all([(); 10].map(|()| rig.receive(&webhook))).await {
            outcome.unwrap();
        }
        rig.assert_fulfilled_once().await;
    }

    async fn out_of_order_they_fulfil_once(rig) {
        let opened = rig.open().await;
        rig.stand_in.pay_slowly(&opened.url).await;
        rig.cashier.refresh(opened.id).await.unwrap();
        rig.stand_in.settle(&opened.url).await;
        let webhooks = rig.stand_in.take_webhooks();
        assert!(webhooks.len() > 1);
        for webhook in webhooks.iter().rev() {
            rig.receive(webhook).await.unwrap();
            assert_eq!(rig.news().await, ["pending", PAID]);
        }
    }

    async fn a_forged_one_does_nothing(rig) {
        let genuine = pay(rig).await;
        let text = String::from_utf8(genuine.body.clone()).unwrap();
        let mut forgeries = vec![
            Webhook { body: text.replacen("  ", " ", 1).into(), ..genuine.clone() },
            Webhook { body: b"\xff".into(), ..genuine.clone() },
            Webhook { headers: Default::default(), ..genuine.clone() },
        ];
        for name in genuine.headers.keys().filter(|name| name.as_str().contains("sig")) {
            for claim in ["", "sha256=", "t=1772366400,v1=", "t=1772366400,v1=00"] {
                forgeries.push(genuine.clone());
                forgeries.last_mut().unwrap().headers.insert(name, claim.parse().unwrap());
            }
        }
        for forgery in &forgeries {
            assert!(matches!(rig.receive(forgery).await, Err(Forged(_))), "{forgery:?}");
        }
        rig.assert_untouched().await;
        assert!(rig.stand_in.calls().iter().all(|call| call.method != "GET"));
    }

    async fn one_about_another_sites_checkout_is_taken_and_ignored(rig) {
        let webhook = pay(rig).await;
        let mut tx = rig.db.write().await.unwrap();
        tx.execute(gangway_core::sql!("UPDATE pay_checkouts SET app = 'other'")).await.unwrap();
        tx.commit().await.unwrap();
        rig.receive(&webhook).await.unwrap();
        assert_eq!(rig.news().await, crate::rig::NOTHING);
    }

    async fn an_unpaid_one_fulfils_nothing(rig) {
        let url = rig.open().await.url;
        rig.stand_in.pay_slowly(&url).await;
        rig.deliver().await;
        rig.work_after(3_600).await;
        assert_eq!(rig.news().await, ["pending"]);
        rig.stand_in.decline(&url).await;
        rig.deliver().await;
        assert_eq!(rig.news().await, ["pending", "closed"]);
    }

    async fn a_crash_before_the_commit_leaves_nothing_and_the_next_one_fulfils(rig) {
        let webhook = pay(rig).await;
        *rig.shop.mood.lock() = Mood::Hangs;
        tokio::select! {
            outcome = rig.receive(&webhook) => panic!("it went past the hook: {outcome:?}"),
            () = rig.shop.signal.notified() => {}
        }
        *rig.shop.mood.lock() = Mood::Works;
        rig.restart(&[]).await;
        rig.assert_untouched().await;

        rig.receive(&webhook).await.unwrap();
        rig.restart(&[]).await;
        rig.receive(&webhook).await.unwrap();
        rig.assert_fulfilled_once().await;
    }

    async fn one_that_cannot_be_judged_is_asked_for_again(rig) {
        let webhook = pay(rig).await;
        rig.stand_in.set_down(true);
        assert!(matches!(rig.receive(&webhook).await, Err(Later(_))));
        rig.assert_untouched().await;
        rig.stand_in.set_down(false);
        rig.receive(&webhook).await.unwrap();
        rig.assert_fulfilled_once().await;
    }

    async fn a_lost_one_is_made_good_by_asking(rig) {
        pay(rig).await;
        rig.work_after(5).await;
        rig.assert_fulfilled_once().await;
    }
}

test_with! { [stripe]
    async fn a_stale_one_is_refused(rig) {
        let webhook = pay(rig).await;
        let signed_at = rig.clock.now();
        for seconds in [301, -301] {
            rig.clock.set(signed_at + jiff::SignedDuration::from_secs(seconds));
            assert!(matches!(rig.receive(&webhook).await, Err(Forged(why)) if why.contains("time")));
        }
        rig.assert_untouched().await;
        rig.clock.set(signed_at + jiff::SignedDuration::from_secs(300));
        rig.receive(&webhook).await.unwrap();
        rig.assert_fulfilled_once().await;
    }
}

test_with! { [paypal]
    async fn a_certificate_from_elsewhere_is_refused_unasked(rig) {
        let mut webhook = pay(rig).await;
        let calls = rig.stand_in.calls().len();
        for url in [
            "https://api.paypal.com.example.test/cert",
            "https://api.paypal.com@example.test/cert",
            "https://example.test/https://api.paypal.com/",
            "http://api.paypal.com/cert",
            "",
        ] {
            webhook.headers.insert("paypal-cert-url", url.parse().unwrap());
            assert!(matches!(rig.receive(&webhook).await, Err(Forged(_))), "{url}");
        }
        assert_eq!(rig.stand_in.calls().len(), calls);
    }
}
