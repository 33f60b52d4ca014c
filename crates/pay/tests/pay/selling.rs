//! Orders, their stock, and what their buyers are mailed.

use futures_util::future::join_all;
use gangway_core::mail::Email;
use gangway_core::outbox::Intent;
use gangway_core::testing::TestDatabase;
use gangway_core::{sql, test_on_both_databases};
use gangway_kernel::project::eventually;

use crate::studio::{BO, CLASS, MONTH, Studio, refund};

test_on_both_databases! {
    async fn a_buyer_gets_one_receipt_and_their_reminder_on_time(store: TestDatabase) {
        let studio = Studio::start(&store).await;
        studio.providers.stripe.set_webhook_copies(3);
        let (mut bo, _) = studio.booked("stripe").await;
        assert_eq!(bo.get("/book/paypal").await.text, "true, 1 left", "no one pays twice");
        let receipt = studio.site.mail_about(BO, "Receipt").await;
        assert!(receipt.html.contains("12.50 USD") && !receipt.html.contains("<b>"));
        let receipt = format!("Receipt for {CLASS}");
        assert_eq!(studio.subjects(BO).await, [&*receipt]);

        studio.site.advance(MONTH).await;
        let [file] = &studio.site.mail_about(BO, "Reminder").await.attachments[..] else { panic!() };
        assert_eq!((&*file.name, &*file.bytes), ("class.ics", &b"BEGIN:VCALENDAR"[..]));
        assert_eq!(studio.subjects(BO).await, [&*receipt, "Reminder"]);
        assert!(studio.subjects("payer@example.com").await.is_empty());
        let alerts = studio.site.context().alerts.recent();
        assert!(!alerts.iter().any(|it| it.code.starts_with("OUTBOX")), "{alerts:?}");
    }

    async fn a_second_payment_for_what_is_sold_once_delivers_nothing_and_is_reported(
        store: TestDatabase
    ) {
        let studio = Studio::start(&store).await;
        let invoice = studio.customer(BO).await.get("/book/btcpay").await.url.to_string();
        let (mut bo, _) = studio.booked("stripe").await;
        assert_eq!(bo.get("/has").await.text, "true, 1 left");

        studio.providers.btcpay.pay(&invoice).await;
        let alerts = &studio.site.context().alerts;
        eventually(async || alerts.recent().into_iter().find(|it| it.code == "PAY-MISMATCH")).await;
        assert_eq!(bo.get("/has").await.text, "true, 1 left");
        assert_eq!((studio.subjects(BO).await.len(), studio.scheduled().await), (1, 1));
    }

    async fn a_crowd_gets_no_more_seats_than_there_are(store: TestDatabase) {
        let studio = Studio::start(&store).await;
        let mut crowd = Vec::new();
        for number in 0..6 {
            crowd.push(studio.customer(&format!("c{number}@example.com")).await);
        }
        let pages = join_all(crowd.iter_mut().map(|it| it.get("/book/stripe"))).await;
        assert_eq!(pages.iter().filter(|it| it.status == 409 && it.shows("sold out")).count(), 4);
        assert_eq!(studio.providers.stripe.checkouts().len(), 2);

        let lucky = pages.iter().position(|page| page.status == 200).unwrap();
        for provider in ["stripe", "paypal"] {
            assert_eq!(crowd[lucky].get(&format!("/book/{provider}")).await.url, pages[lucky].url);
        }
        studio.site.advance(std::time::Duration::from_mins(31)).await;
        let is_free = async || (crowd[0].get("/has").await.text == "false, 2 left").then_some(());
        eventually(is_free).await;
    }
}

#[tokio::test]
async fn a_seat_is_held_by_no_checkout_that_failed_to_open_or_was_replaced_or_underpaid() {
    let store = TestDatabase::sqlite();
    let studio = Studio::start(&store).await;
    let mut bo = studio.customer(BO).await;
    let shows = async |text: &str| {
        let mut bo = studio.customer(BO).await;
        eventually(async || (bo.get("/has").await.text == text).then_some(())).await;
    };
    studio.providers.paypal.set_down(true);
    assert!(bo.get("/book/paypal").await.status.is_server_error());
    shows("false, 2 left").await;

    let first = bo.get("/book/stripe").await.url.to_string();
    let second = bo.get("/book/btcpay").await.url.to_string();
    shows("false, 1 left").await;
    assert!(!studio.providers.stripe.is_open(&first));

    studio.providers.btcpay.pay_amount(&second, "99.00").await;
    shows("false, 2 left").await;
    assert!(studio.subjects(BO).await.is_empty());
}

#[tokio::test]
async fn one_buyer_cannot_hold_the_stock_with_invoices_that_stay_payable() {
    let store = TestDatabase::sqlite();
    let studio = Studio::start(&store).await;
    let mut bo = studio.customer(BO).await;
    for provider in ["btcpay", "stripe"].repeat(5) {
        assert_eq!(bo.get(&format!("/ticket/{provider}")).await.status, 200);
    }
    let invoices = studio.providers.btcpay.checkouts().len();
    assert!(invoices <= 3, "{invoices} invoices hold a ticket each");
}

#[tokio::test]
async fn a_dispute_or_a_whole_refund_at_the_provider_takes_the_seat_back() {
    for is_dispute in [true, false] {
        let store = TestDatabase::sqlite();
        let studio = Studio::start(&store).await;
        let (mut bo, checkout) = studio.booked("stripe").await;
        if is_dispute {
            studio.providers.stripe.dispute(&checkout).await;
        } else {
            studio.providers.stripe.refund_at_provider(&checkout, "12.50").await;
        }
        eventually(async || (bo.get("/has").await.text == "false, 2 left").then_some(())).await;
        assert_eq!(studio.scheduled().await, 0);
        assert_eq!(studio.subjects(BO).await.len(), if is_dispute { 1 } else { 2 });
    }
}

#[tokio::test]
async fn a_sale_that_names_no_buyer_mails_the_address_that_the_provider_has() {
    let store = TestDatabase::sqlite();
    let studio = Studio::start(&store).await;
    let (mut guest, mut admin) = (studio.site.visitor(), studio.site.admin().await);
    for provider in ["stripe", "paypal"] {
        let address = format!("{provider}@example.com");
        let checkout = guest.get(&format!("/mug/{provider}")).await;
        guest.submit(checkout.url.as_str(), &[("choice", "pay"), ("email", &address)]).await;
        studio.site.mail_about(&address, "Receipt").await;
        refund(&mut admin, "Mug", "7").await;
        studio.site.mail_about(&address, "Refund").await;
        assert_eq!(studio.subjects(&address).await, ["Receipt for Mug", "Refund for Mug"]);
    }
}

#[tokio::test]
async fn erasing_a_user_leaves_no_mail_for_them_and_keeps_that_of_others() {
    let store = TestDatabase::sqlite();
    let studio = Studio::start(&store).await;
    studio.booked("stripe").await;
    let context = studio.site.context();
    let mut tx = context.db.write().await.unwrap();
    for address in ["Bo@Example.com", "cy@example.com"] {
        let email = Email::new(address.parse().unwrap(), "News").paragraph("Soon.");
        let intent = Intent::email(&email).unwrap().at(context.clock.after(MONTH));
        context.outbox.enqueue(&mut tx, intent).await.unwrap();
    }
    tx.commit().await.unwrap();

    let mut admin = studio.site.admin().await;
    let users = admin.get("/admin/users").await;
    let user = admin.click(&users, BO).await;
    let page = admin.get(&format!("{}/erase", user.url.path())).await;
    admin.press(page.form("Erase for good").fill("email", BO)).await;

    let query = sql!("SELECT recipient FROM core_outbox WHERE is_scheduled = 1");
    let left: Vec<String> = context.db.read().await.unwrap().all(query).await.unwrap();
    assert_eq!(left, ["cy@example.com"]);
    let refunded = refund(&mut admin, CLASS, "12.50").await;
    assert!(refunded.shows("A closed or erased account") && !refunded.text.contains(BO));
    eventually(async || admin.get(refunded.url.path()).await.shows("Refunded").then_some(())).await;
    assert_eq!(studio.subjects(BO).await.len(), 1);
    assert!(studio.subjects("payer@example.com").await.is_empty());
}
