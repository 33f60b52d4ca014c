//! Cards, PayPal and Lightning, against stand-ins whose webhooks misbehave.

use futures_util::future::join_all;
use gangway_core::test_on_both_databases;
use gangway_core::testing::TestDatabase;
use gangway_join::{Availability, Rail, RefundOrder, RefundState, Review, Status};
use gangway_pay::{Decline, WebhookError};
use gangway_standins::Webhook;

use crate::world::{HOSTED, Newcomer, Record, World, blurt, refusal};

async fn deliver(world: &World, rail: Rail, webhook: &Webhook) -> Result<(), WebhookError> {
    world.join().cashier().receive(rail.provider().unwrap(), &webhook.headers, &webhook.body).await
}

async fn deliver_all(world: &World, rail: Rail) {
    for webhook in world.provider(rail).take_webhooks() {
        deliver(world, rail, &webhook).await.unwrap();
    }
}

/// An order, and the provider's page for it.
async fn checkout(world: &World, name: &str, rail: Rail) -> (Newcomer, String) {
    let (newcomer, payment) =
        world.order_by(&format!("{name}-{}", rail.as_str().to_lowercase()), rail).await;
    (newcomer, payment.checkout_url.unwrap())
}

test_on_both_databases! {
    async fn webhooks_twice_ten_at_once_and_out_of_order_make_one_account(store: TestDatabase) {
        let mut world = World::with_every_rail(store, &[]).await;
        for rail in HOSTED {
            let (carol, page) = checkout(&world, "carol", rail).await;
            world.provider(rail).pay(&page).await;
            let mut webhooks = world.provider(rail).take_webhooks();
            let last = webhooks.last().unwrap();
            let outcomes = join_all((0..10).map(|_| deliver(&world, rail, last))).await;
            assert!(outcomes.iter().any(Result::is_ok), "{outcomes:?}");
            assert_eq!(world.view(&carol).await.status, Status::Settled, "{rail}");
            webhooks.extend(world.provider(rail).take_webhooks());
            for webhook in webhooks.iter().rev().chain(&webhooks) {
                deliver(&world, rail, webhook).await.unwrap();
            }
            world.assert_completes(&carol, blurt(200)).await;
        }
        assert_eq!(world.payments().await, ["completing consumed"; 3]);
        world.assert_books_balance().await;
    }

    async fn a_webhook_that_is_forged_stale_or_unpaid_makes_no_account(store: TestDatabase) {
        let mut world = World::with_every_rail(store, &[]).await;
        for rail in HOSTED {
            let (carol, page) = checkout(&world, "carol", rail).await;
            world.provider(rail).pay_slowly(&page).await;
            let webhooks = world.provider(rail).take_webhooks();
            let mut forged = webhooks.last().unwrap().clone();
            forged.body = String::from_utf8(forged.body).unwrap().replacen('{', r#"{"paid":true,"#, 1).into_bytes();
            assert!(matches!(deliver(&world, rail, &forged).await, Err(WebhookError::Forged(_))), "{rail}");
            assert_eq!(world.view(&carol).await.status, Status::AwaitingPayment);
            for webhook in &webhooks {
                deliver(&world, rail, webhook).await.unwrap();
            }
            assert_eq!(world.view(&carol).await.status, Status::PaymentObserved, "{rail}");
            world.wait(6).await;
            if rail == Rail::CARD {
                assert!(matches!(deliver(&world, rail, &webhooks[0]).await, Err(WebhookError::Forged(_))));
            }
            world.provider(rail).decline(&page).await;
            deliver_all(&world, rail).await;
        }
        world.assert_books_balance().await;
        for name in ["carol-card", "carol-paypal", "carol-lightning"] {
            assert_eq!((world.record(name), world.availability(name).await), (Record::default(), Availability::Available));
        }
    }

    async fn a_crash_before_or_after_the_webhook_makes_one_account(store: TestDatabase) {
        let mut world = World::with_every_rail(store, &[]).await;
        for rail in HOSTED {
            let (carol, page) = checkout(&world, "carol", rail).await;
            let (dave, daves_page) = checkout(&world, "dave", rail).await;
            world.provider(rail).pay(&page).await;
            let webhooks = world.provider(rail).take_webhooks();
            deliver(&world, rail, webhooks.last().unwrap()).await.unwrap();
            // His webhook is lost with the process, and hers comes again.
            world.provider(rail).pay(&daves_page).await;
            world.crash().await;
            deliver(&world, rail, webhooks.last().unwrap()).await.unwrap();
            world.wait(2).await;
            world.assert_completes(&carol, blurt(200)).await;
            world.assert_completes(&dave, blurt(200)).await;
            world.provider(rail).take_webhooks();
        }
        world.assert_books_balance().await;
    }

    async fn a_payment_that_is_not_the_obligation_is_held(store: TestDatabase) {
        let mut world = World::with_every_rail(store, &[]).await;
        let stripe = Rail::CARD;
        let (short, page) = checkout(&world, "short", stripe).await;
        world.provider(stripe).pay_amount(&page, "0.59").await;
        let (over, page) = checkout(&world, "over", stripe).await;
        world.provider(stripe).pay_amount(&page, "0.61").await;
        let (other, page) = checkout(&world, "other", stripe).await;
        world.provider(stripe).switch_currency(&page, "EUR").await;
        world.provider(stripe).pay(&page).await;
        deliver_all(&world, stripe).await;
        for (newcomer, review) in [(short, Review::Underpaid), (over, Review::Overpaid), (other, Review::WrongAsset)] {
            assert_eq!(world.view(&newcomer).await.review, Some(review));
        }

        let (late, page) = checkout(&world, "late", Rail::LIGHTNING).await;
        world.wait(32).await;
        world.provider(Rail::LIGHTNING).pay(&page).await;
        deliver_all(&world, Rail::LIGHTNING).await;
        assert_eq!(world.view(&late).await.status, Status::PaymentRecorded);
        let books = world.assert_books_balance().await;
        assert!(books.takings.iter().all(|it| it.received == it.held) && books.flows.went_out() == blurt(0));
    }

    async fn the_default_floor_suits_a_euro_account_and_buys_more_blurt(store: TestDatabase) {
        let mut world = World::with_every_rail(store, &[("STRIPE_MINIMUM_CHARGE", ""), ("PRICE_BLURT", "0.001")]).await;
        world.provider(Rail::CARD).set_payout_currency("EUR");
        let (carol, payment) = world.order_by("carol", Rail::CARD).await;
        assert_eq!((&*payment.amount.to_string(), payment.starting_balance), ("1.00 USD", blurt(900)));
        world.follow(&payment).await;
        deliver_all(&world, Rail::CARD).await;
        world.assert_completes(&carol, blurt(900)).await;
    }

    async fn a_buyer_whom_paypal_declines_is_told_and_can_pay_another_way(store: TestDatabase) {
        let mut world = World::with_every_rail(store, &[]).await;
        let (carol, page) = checkout(&world, "carol", Rail::PAYPAL).await;
        world.provider(Rail::PAYPAL).pay_refused(&page, "INSTRUMENT_DECLINED").await;
        world.wait(2).await;
        let payment = world.view(&carol).await.payment.unwrap();
        assert_eq!((payment.decline, payment.checkout_url), (Some(Decline::Buyer), Some(page)));
        assert!(world.offer(Rail::PAYPAL).await.is_available);

        let by_card = world.choose(&carol, Rail::CARD).await;
        assert_eq!(by_card.decline, None);
        world.follow(&by_card).await;
        deliver_all(&world, Rail::CARD).await;
        world.assert_completes(&carol, blurt(200)).await;
        let calls = world.provider(Rail::PAYPAL).calls();
        assert_eq!(calls.iter().filter(|it| it.path.ends_with("/capture")).count(), 1);
    }

    async fn a_quote_for_a_transfer_shows_nothing_of_the_rail_before_it(store: TestDatabase) {
        let mut world = World::with_every_rail(store, &[]).await;
        let carol = world.order("carol").await;
        world.pay(&carol, blurt(50));
        world.finalize().await;
        let assert_quoted_as_stored = async |world: &World, rail| {
            let quoted = world.orders().choose_rail(&carol.token, rail).await.unwrap();
            assert_eq!(quoted, world.view(&carol).await);
        };
        assert_quoted_as_stored(&world, Rail::HIVE).await;

        let page = world.choose(&carol, Rail::PAYPAL).await.checkout_url.unwrap();
        world.provider(Rail::PAYPAL).pay_refused(&page, "INSTRUMENT_DECLINED").await;
        world.wait(2).await;
        assert_eq!(world.view(&carol).await.payment.unwrap().decline, Some(Decline::Buyer));
        assert_quoted_as_stored(&world, Rail::STEEM).await;
    }

    async fn a_restricted_paypal_account_closes_that_rail_alone(store: TestDatabase) {
        let world = World::with_every_rail(store, &[]).await;
        let (carol, page) = checkout(&world, "carol", Rail::PAYPAL).await;
        world.provider(Rail::PAYPAL).pay(&page).await;
        world.provider(Rail::PAYPAL).refuse_payments("PAYEE_ACCOUNT_RESTRICTED", "It is restricted.");
        deliver_all(&world, Rail::PAYPAL).await;
        assert_eq!(world.view(&carol).await.payment.unwrap().decline, Some(Decline::Seller));
        assert!(world.offer(Rail::PAYPAL).await.trouble.unwrap().contains("It is restricted."));
        assert!(world.has_alerted("PAY-PROVIDER-CLOSED") && world.offer(Rail::CARD).await.is_available);
    }

    async fn a_closed_provider_sets_nothing_aside(store: TestDatabase) {
        let world = World::with_every_rail(store, &[("REVERSIBLE_RAILS_DAILY_CAP", "1500")]).await;
        world.provider(Rail::CARD).refuse_payments("account_invalid", "It cannot make charges.");
        for number in 0..6 {
            let buyer = world.open(&format!("carol{number}")).await.unwrap();
            world.orders().choose_rail(&buyer.token, Rail::CARD).await.unwrap_err();
        }
        assert_eq!(world.offer(Rail::PAYPAL).await.trouble, None);
    }

    async fn a_refund_goes_through_the_provider_once(store: TestDatabase) {
        let mut world = World::with_every_rail(store, &[]).await;
        for rail in HOSTED {
            let (carol, page) = checkout(&world, "carol", rail).await;
            world.provider(rail).pay(&page).await;
            world.chain.create_account("bob", &carol.name).unwrap();
            world.wait(1).await;
            world.run_until_idle().await;
            let order = carol.reference.to_string();
            assert_eq!(world.admin().refund(&order, RefundOrder::ThroughProvider).await.unwrap(), RefundState::Pending);
            assert!(refusal(world.admin().refund(&order, RefundOrder::ThroughProvider).await).contains("holds no payment"));
            world.crash().await;
            world.wait(2).await;

            let made: Vec<_> = world.provider(rail).refunds().into_iter().map(|it| it.amount).collect();
            assert_eq!(made, ["0.60 USD"], "{rail}");
            let view = world.view(&carol).await;
            let state = if rail == Rail::LIGHTNING { RefundState::Pending } else { RefundState::Done };
            assert_eq!((view.refunds[0].status, view.can_rename), (state, false));
            assert_eq!(view.refunds[0].claim_url.is_some(), rail == Rail::LIGHTNING);
        }
        let books = world.assert_books_balance().await;
        assert!(books.takings.iter().all(|it| it.received == it.refunded), "{books:?}");
    }

    async fn a_refund_that_the_provider_fails_leaves_the_payment_held(store: TestDatabase) {
        let mut world = World::with_every_rail(store, &[]).await;
        let (carol, page) = checkout(&world, "carol", Rail::CARD).await;
        world.provider(Rail::CARD).pay_amount(&page, "0.55").await;
        world.provider(Rail::CARD).delay_refunds();
        world.wait(1).await;
        world.admin().refund(&carol.reference.to_string(), RefundOrder::ThroughProvider).await.unwrap();
        world.wait(1).await;
        assert_eq!(world.payments().await, ["part refunded"]);
        world.provider(Rail::CARD).end_refunds(&page, false).await;
        world.assert_books_balance().await;
        assert_eq!(world.payments().await, ["part held"]);
        assert!(world.has_alerted("JOIN-INCIDENT"));
    }

    async fn so_does_one_that_was_made_at_the_provider(store: TestDatabase) {
        let world = World::with_every_rail(store, &[]).await;
        let (carol, page) = checkout(&world, "carol", Rail::CARD).await;
        world.provider(Rail::CARD).pay_amount(&page, "0.55").await;
        world.provider(Rail::CARD).delay_refunds();
        world.provider(Rail::CARD).refund_at_provider(&page, "0.55").await;
        deliver_all(&world, Rail::CARD).await;
        assert_eq!(world.payments().await, ["part refunded"]);
        world.provider(Rail::CARD).end_refunds(&page, false).await;
        deliver_all(&world, Rail::CARD).await;
        assert_eq!(world.payments().await, ["part held"]);
        assert!(world.has_alerted("PAY-REFUND-FAILED"));
        world.admin().refund(&carol.reference.to_string(), RefundOrder::ThroughProvider).await.unwrap();
    }

    async fn a_disputed_payment_that_bought_nothing_ends_as_the_dispute_does(store: TestDatabase) {
        let mut world = World::with_every_rail(store, &[]).await;
        let (carol, page) = checkout(&world, "carol", Rail::CARD).await;
        world.provider(Rail::CARD).pay_amount(&page, "0.55").await;
        deliver_all(&world, Rail::CARD).await;
        let (admin, order) = (world.admin(), carol.reference.to_string());
        assert!(refusal(admin.refund(&order, RefundOrder::ChargedBack).await).contains("not disputed"));
        world.provider(Rail::CARD).dispute(&page).await;
        deliver_all(&world, Rail::CARD).await;
        assert!(refusal(admin.refund(&order, RefundOrder::ThroughProvider).await).contains("charged back"));
        assert_eq!(admin.refund(&order, RefundOrder::ChargedBack).await.unwrap(), RefundState::Done);
        assert_eq!(world.assert_books_balance().await.takings[0].refunded.to_string(), "0.55 USD");
        assert!(world.provider(Rail::CARD).refunds().is_empty());
    }

    async fn a_dispute_or_a_refund_at_the_provider_is_recorded_and_alerts(store: TestDatabase) {
        let mut world = World::with_every_rail(store, &[]).await;
        let (carol, page) = checkout(&world, "carol", Rail::CARD).await;
        world.provider(Rail::CARD).pay(&page).await;
        deliver_all(&world, Rail::CARD).await;
        world.assert_completes(&carol, blurt(200)).await;
        world.provider(Rail::CARD).dispute(&page).await;

        let (dave, page) = checkout(&world, "dave", Rail::CARD).await;
        world.provider(Rail::CARD).pay_amount(&page, "0.55").await;
        world.provider(Rail::CARD).refund_at_provider(&page, "0.05").await;
        deliver_all(&world, Rail::CARD).await;
        assert!(refusal(world.admin().accept(&dave.reference.to_string(), None).await).contains("partly refunded"));
        world.provider(Rail::CARD).refund_at_provider(&page, "0.50").await;
        deliver_all(&world, Rail::CARD).await;

        assert_eq!(world.count(&carol, "payment.disputed").await, 1);
        assert_eq!(world.count(&dave, "payment.refunded_at_provider").await, 2);
        assert!(world.has_alerted("PAY-DISPUTED") && world.has_alerted("PAY-REFUNDED-OUTSIDE"));
        let card = world.assert_books_balance().await.takings[0];
        assert_eq!([card.consumed, card.refunded, card.taken_back].map(|it| it.to_string()), ["0.60 USD", "0.55 USD", "0.60 USD"]);
    }
}
