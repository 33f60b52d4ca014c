//! The operator's side: finding a payment, refunding it, and cancelling what waits in the outbox.

use gangway_core::testing::TestDatabase;
use gangway_core::{sql, test_on_both_databases};
use gangway_kernel::project::{TestSite, eventually};
use gangway_web::Role;

use crate::studio::{BO, CLASS, MONTH, Studio, refund, story};

test_on_both_databases! {
    async fn a_refund_in_parts_is_made_once_and_names_its_operator(store: TestDatabase) {
        let studio = Studio::start(&store).await;
        let (mut bo, _) = studio.booked("stripe").await;
        let mut admin = studio.site.admin().await;
        let page = story(&mut admin, CLASS).await;
        let tabs = [admin.click(&page, "Refund").await, admin.click(&page, "Refund").await];
        admin.press(tabs[0].form("Refund").fill("amount", " $2,5 ")).await;
        let second = admin.press(tabs[1].form("Refund").fill("amount", "2.50 usd")).await;
        assert!(second.shows("Another refund was made"), "{}", second.words());
        assert!(studio.site.mail_about(BO, "Refund").await.html.contains("2.50 USD"));
        assert_eq!((&*bo.get("/has").await.text, studio.scheduled().await), ("true, 1 left", 1));

        for (amount, why) in [
            ("10.01", "10.00 USD of the payment is left"),
            ("0", "is left"),
            ("5 EUR", "USD"),
            ("1.0001", "decimals"),
            ("ten", "amount"),
        ] {
            let page = refund(&mut admin, CLASS, amount).await;
            assert!(page.shows(why) && page.url.path().contains("/refund/"), "{}", page.words());
        }
        refund(&mut admin, CLASS, "10").await;
        eventually(async || (bo.get("/has").await.text == "false, 2 left").then_some(())).await;
        assert_eq!((studio.scheduled().await, studio.subjects(BO).await.len()), (0, 3));
        let made: Vec<_> = studio.providers.stripe.refunds().into_iter().map(|it| it.amount).collect();
        assert_eq!(made, ["2.50 USD", "10.00 USD"]);

        let page = story(&mut admin, CLASS).await;
        assert!(page.shows("Paid 12.50 USD") && page.shows("Refund of 10.00 USD requested"));
        assert_eq!(page.words().matches(&format!("By {}", TestSite::ADMIN)).count(), 2);
        assert!(!page.text.contains("/refund/") && !page.text.contains("<b>"));
    }

    async fn payments_are_searched_and_paged(store: TestDatabase) {
        let studio = Studio::start(&store).await;
        studio.booked("paypal").await;
        let mut admin = studio.site.admin().await;
        for _ in 0..51 {
            admin.get("/mug/stripe").await;
        }
        let first = admin.get("/admin/pay?show=unpaid").await;
        assert!(first.text.find(r#"href="/admin/pay""#).unwrap() < first.text.find("/admin/ledger").unwrap());
        let next = first.text.split("after=").nth(1).unwrap().split('"').next().unwrap();
        let second = admin.get(&format!("/admin/pay?show=unpaid&after={next}")).await;
        assert_eq!([first, second].map(|page| page.words().matches("Mug").count()), [50, 1]);

        let query = sql!("SELECT checkout, provider_id FROM pay_payments");
        let mut tx = studio.site.context().db.read().await.unwrap();
        let (id, capture): (String, String) = tx.one(query).await.unwrap();
        drop(tx);
        let pasted = format!(" {}\u{a0}", id.to_lowercase());
        let found = ["üBUNG", "100%", "Bo@Example.com", "12.5", "12.50 usd", "12,50", "$12.5", &pasted, &capture];
        let missed = ["_", "2.50", "cy@example.com", "'\0--"];
        for (text, is_found) in found.map(|it| (it, true)).into_iter().chain(missed.map(|it| (it, false))) {
            let text: String = url::form_urlencoded::byte_serialize(text.as_bytes()).collect();
            let page = admin.get(&format!("/admin/pay?q={text}")).await;
            let seen = (page.status.as_u16(), page.text.contains(&format!("/admin/pay/{id}")));
            assert_eq!((seen, page.shows("Mug")), ((200, is_found), false), "{text}");
        }
    }
}

#[tokio::test]
async fn only_an_admin_refunds_and_only_the_buyer_gets_the_link_that_claims_it() {
    let store = TestDatabase::sqlite();
    let studio = Studio::start(&store).await;
    let (mut bo, _) = studio.booked("btcpay").await;
    let mut admin = studio.site.admin().await;
    let mut staff = studio.site.sign_in("staff@example.com", Role::Staff).await;
    let page = story(&mut admin, CLASS).await;
    let offer = admin.click(&page, "Refund").await;
    assert_eq!(bo.get("/admin/pay").await.status, 403);
    assert!(!story(&mut staff, CLASS).await.text.contains("/refund/"));
    assert_eq!(staff.get(offer.url.path()).await.status, 403);
    assert_eq!(staff.press(offer.form("Refund")).await.status, 403);

    admin.press(offer.form("Refund")).await;
    let link = studio.site.mail_about(BO, "Refund").await.link().unwrap();
    assert!(bo.get(&link).await.shows("Claim the refund"));
    assert!(!story(&mut admin, CLASS).await.text.contains(&link));
}

#[tokio::test]
async fn an_app_with_its_own_books_is_not_refunded_here_and_mails_no_one() {
    let store = TestDatabase::sqlite();
    let studio = Studio::start_with(&store, |cashier| {
        cashier.without_receipts().refunded_only_at(|it| format!("/own/{}", it.reference))
    })
    .await;
    let mut admin = studio.site.admin().await;
    let checkout = admin.get("/mug/stripe").await;
    admin.pay(&checkout).await;
    eventually(async || admin.get("/admin/pay").await.shows("Mug").then_some(())).await;
    let page = story(&mut admin, "Mug").await;
    assert!(page.text.contains("href=\"/own/") && !page.text.contains("/refund/"));

    let query = sql!("SELECT id FROM pay_payments");
    let id: String = studio.site.context().db.read().await.unwrap().one(query).await.unwrap();
    let path = format!("{}/refund/{id}", page.url.path());
    let token = page.form_with("csrf_token").value("csrf_token").unwrap().to_owned();
    let fields = [("amount", "7"), ("known_refunds", "0"), ("csrf_token", &token)];
    assert_eq!(admin.submit(&path, &fields).await.status, 409);
    assert!(studio.subjects("payer@example.com").await.is_empty());
}

#[tokio::test]
async fn the_outbox_shows_a_reminder_apart_and_cancels_it() {
    let store = TestDatabase::sqlite();
    let studio = Studio::start(&store).await;
    studio.booked("stripe").await;
    let mut admin = studio.site.admin().await;
    studio.subjects(BO).await;
    assert!(admin.get("/admin").await.shows("1 scheduled"));
    let due = admin.get("/admin/outbox").await;
    assert!(due.shows("Nothing is waiting"), "{}", due.words());
    let scheduled = admin.click(&due, "Scheduled (1)").await;
    assert!(scheduled.shows(BO) && !scheduled.shows("Retry"));

    assert!(admin.press(scheduled.form("Cancel")).await.shows("Nothing is scheduled"));
    assert!(admin.get("/admin/ledger").await.shows("outbox.cancelled"));
    studio.site.advance(MONTH).await;
    assert_eq!(studio.subjects(BO).await.len(), 1);
}
