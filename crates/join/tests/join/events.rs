//! The operator's webhook and the notices of sales.

use gangway_core::testing::TestDatabase;
use gangway_core::{sql, test_on_both_databases};
use gangway_web::axum::http::{HeaderMap, StatusCode};
use gangway_web::axum::{Router, routing, serve as serve_router};
use hmac::{Hmac, KeyInit, Mac};
use serde_json::Value;
use sha2::Sha256;
use tokio::net::TcpListener;
use tokio::sync::mpsc;

use crate::console::serve;
use crate::world::{World, back_to, blurt};

const SECRET: &str = "a secret of at least thirty-two characters";

async fn queued(world: &World, channel: &str) -> Vec<Value> {
    let query = sql!("SELECT payload FROM core_outbox WHERE channel = $1", channel);
    let payloads: Vec<String> = world.process.db.read().await.unwrap().all(query).await.unwrap();
    payloads.iter().map(|it| serde_json::from_str(it).unwrap()).collect()
}

test_on_both_databases! {
    async fn each_event_is_posted_once_with_a_signature(store: TestDatabase) {
        let (posted, mut posts) = mpsc::unbounded_channel();
        let receive = move |headers: HeaderMap, body: String| {
            posted.send((headers["gangway-signature"].to_str().unwrap().to_owned(), body)).unwrap();
            async { StatusCode::NO_CONTENT }
        };
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let url = format!("http://{}/events", listener.local_addr().unwrap());
        let receiver = Router::new().route("/events", routing::post(receive));
        tokio::spawn(async { serve_router(listener, receiver).await });
        let settings = [("ORDER_WEBHOOK_URL", &*url), ("ORDER_WEBHOOK_SECRET", SECRET)];
        let mut world = World::with(store, Default::default(), &settings).await;
        let (carol, dave) = (world.order("carol").await, world.order("dave").await);
        world.pay(&carol, blurt(300));
        world.pay(&dave, blurt(900));
        world.chain.transfer("bob", "join", gangway_graphene::Asset::blurt(1), "dust").unwrap();
        world.finalize().await;
        world.admin().refund(&dave.reference.to_string(), back_to("alice")).await.unwrap();
        world.run_until_idle().await;
        let count = queued(&world, "join.webhook").await.len();

        let _served = serve(&world).await;
        let mut told = Vec::new();
        while told.len() < count {
            let (signature, body) = posts.recv().await.unwrap();
            let (time, claim) = signature.strip_prefix("t=").unwrap().split_once(",v1=").unwrap();
            let mut mac = Hmac::<Sha256>::new_from_slice(SECRET.as_bytes()).unwrap();
            mac.update(format!("{time}.{body}").as_bytes());
            mac.verify_slice(&const_hex::decode(claim).unwrap()).unwrap();
            let event: Value = serde_json::from_str(&body).unwrap();
            assert!(event["id"].is_string() && event["payment"].get("memo").is_none());
            told.push(format!("{} {}", event["order"]["username"], event["type"]).replace('"', ""));
        }
        told.sort();
        assert_eq!(told, [
            "carol order.completed", "carol order.paid",
            "dave order.in_review", "dave payment.held", "dave payment.refunded",
        ]);
    }
}

#[tokio::test]
async fn a_sale_is_mailed_only_where_that_is_asked_for() {
    let asked = [("SALE_NOTICE_EMAIL", "shop@example.org"), ("SMTP_URL", "smtp://127.0.0.1:1")];
    for (settings, count) in [(&asked[..], 1), (&[], 0)] {
        let mut world = World::with(TestDatabase::sqlite(), Default::default(), settings).await;
        world.paid_order("carol").await;
        world.run_until_idle().await;
        let mails = queued(&world, "email").await;
        assert_eq!((mails.len(), queued(&world, "join.webhook").await.len()), (count, 0));
        for mail in mails.iter().map(Value::to_string) {
            assert!(
                mail.contains("Sold: @carol") && mail.contains("300.000 BLURT by BLURT"),
                "{mail}"
            );
        }
    }
}
