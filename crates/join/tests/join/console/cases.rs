//! Resolving cases in the console.

use gangway_core::testing::TestDatabase;
use gangway_testkit::{Doorman, Operator};
use gangway_web::Role;

use super::{ORDERS, serve};
use crate::world::{World, blurt};

#[tokio::test]
async fn only_an_admin_who_has_just_proven_it_resolves_a_case() {
    let mut world = World::new(TestDatabase::sqlite()).await;
    let (carol, dave) = (world.order("carol").await, world.order("dave").await);
    world.pay(&carol, blurt(400));
    world.chain.transfer("bob", "join", blurt(300), "for dave").unwrap();
    world.chain.transfer("bob", "join", blurt(9), "oops").unwrap();
    world.finalize().await;
    let held = world.held().await;
    let [over, unmatched, stray] = [0, 1, 2].map(|it| format!("/admin/join/payments/{}", held[it]));
    let (mut staff, running, _node) = serve(&world).await;

    let page = staff.open(&over).await;
    page.assert_shows(&["400.000 BLURT Overpaid", "@alice", "@carol"]);
    page.assert_hides(&["Resolve"]);
    let mut admin = Operator::new(running.public_origin(), Role::SuperAdmin, "default");
    let [over, unmatched, stray] = [over, unmatched, stray].map(|it| it + "/resolve");
    let form = admin.open(&over).await;
    for role in [Role::Staff, Role::Admin] {
        let mut other = Operator::new(running.public_origin(), role, "default");
        assert_eq!(other.open(&over).await.status, 403);
        let refused = other.submit_with(&form, &over, &[("action", "accept")]).await;
        assert_eq!(
            (refused.status, refused.text().contains("Confirm that it is you")),
            (403, role == Role::Admin)
        );
    }

    let mistyped =
        admin.submit_with(&form, &stray, &[("action", "send_back"), ("to", "\"><b>")]).await;
    assert!(mistyped.status == 409 && mistyped.text().contains("The account cannot be read"));
    mistyped.assert_hides(&["<b>"]);
    let refunded =
        admin.submit_with(&form, &stray, &[("action", "send_back"), ("to", " @Bob ")]).await;
    refunded.assert_shows(&[
        "The refund is on its way.",
        "to @bob",
        "Refund ordered",
        Doorman::NAME_OF_USER,
    ]);

    let reference = dave.reference.to_string();
    let attach = |action| [("action", action), ("order", &*reference)];
    let question = admin.submit_with(&form, &unmatched, &attach("attach")).await;
    question.assert_shows(&["Attach it to @dave?", "300.000 BLURT from @bob", "Awaiting payment"]);
    admin.open(&unmatched).await.assert_shows(&["No matching order"]);
    let attached = admin.submit_with(&form, &unmatched, &attach("attach_confirmed")).await;
    attached.assert_shows(&["It pays the order", "300.000 BLURT Accepted", "@dave"]);
    admin
        .submit_with(&form, &over, &[("action", "accept")])
        .await
        .assert_shows(&["Accepted as 400.000 BLURT"]);
    let again = admin.submit_with(&form, &over, &[("action", "send_back"), ("to", "alice")]).await;
    assert!(again.status == 409 && again.text().contains("is consumed already"));
    let retried = admin.submit(&form, &format!("{ORDERS}/{}/retry", carol.reference)).await;
    retried.assert_shows(&["No step of the order has failed", "Payment accepted", "By operator@"]);

    let books = staff.open("/admin/join/books").await;
    books.assert_shows(&["BLURT 709.000 BLURT 700.000 BLURT 9.000 BLURT 0.000 BLURT"]);
    staff
        .open("/admin/join/books?from=2001-01-01&to=2001-01-31")
        .await
        .assert_shows(&["Nothing was received"]);
    staff.open("/admin/join/books?from=soon").await.assert_shows(&["A day is written as"]);
    let range = [("chain", "BLURT"), ("from", "1"), ("to", "999")];
    admin
        .submit_with(&form, "/admin/join/books/scan", &range)
        .await
        .assert_shows(&["The newest block"]);
}
