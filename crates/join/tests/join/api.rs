//! The bodies, codes and cookies that clients rely on.

use std::time::Duration;

use gangway_core::db::Access;
use gangway_core::sql;
use gangway_devnet::Outage;
use gangway_graphene::{Digest, Role};
use serde_json::{Value, json};

use crate::site::{Site, Visitor, intent};
use crate::world::{blurt, secret};

fn refusal(status: u16, code: &str) -> (u16, Value) {
    (status, json!({"error": code}))
}

#[tokio::test]
async fn a_name_gets_a_verdict_with_its_reason() {
    let site = Site::start().await;
    let mut visitor = site.visitor();
    let order = visitor.order("carol").await;
    for (query, verdict) in [
        ("username=dave", json!({"status": "available"})),
        ("username=alice", json!({"status": "taken"})),
        ("username=carol", json!({"status": "reserved", "retryAt": order["expiresAt"]})),
        ("username=abcdefghijklmnopq", json!({"status": "invalid", "reason": "too_long"})),
        ("username=%22%5D%2C%00", json!({"status": "invalid", "reason": "bad_character"})),
        ("", json!({"status": "invalid", "reason": "too_short"})),
    ] {
        assert_eq!(
            visitor.get(&format!("/api/username-availability?{query}")).await,
            (200, verdict)
        );
    }
}

#[tokio::test]
async fn an_order_is_opened_bound_read_and_abandoned() {
    let site = Site::start().await;
    let mut visitor = site.visitor();
    let offer = json!({"blurt": {
        "available": true, "startingBalance": "200.000 BLURT", "price": "300.000 BLURT",
    }});
    assert_eq!(visitor.get("/api/payment/capability").await, (200, offer));

    let (_, opened) = visitor.post("/api/orders", intent("carol")).await;
    assert_eq!(opened["order"]["payment"], Value::Null);
    let (reference, token) = (&opened["order"]["reference"], &visitor.cookies["join-order"]);
    let attributes =
        "Path=/; Max-Age=2593800; Expires=Sun, 14 Feb 2027 08:30:00 GMT; HttpOnly; SameSite=Lax";
    assert_eq!(visitor.last_set[0], format!("join-order={token}; {attributes}"));
    assert!(visitor.last_set[1].ends_with("HttpOnly; SameSite=Lax"));

    let bound = json!({"order": {
        "reference": reference, "kind": "account", "gift": null, "username": "carol",
        "createdAt": "2027-01-15T08:00:00Z", "expiresAt": "2027-01-15T08:30:00Z",
        "status": "awaiting_payment", "review": null, "finalizing": false,
        "payment": {
            "rail": "BLURT", "to": "join", "amount": "300.000 BLURT", "memo": reference,
            "fee": "100.000 BLURT", "startingBalance": "200.000 BLURT",
            "received": "0.000 BLURT", "remaining": "300.000 BLURT", "checkoutUrl": null,
        },
        "detection": {
            "headBlock": 1, "lastIrreversibleBlock": 1, "blockIntervalSeconds": 3,
            "chain": "BLURT", "foundBlock": null, "transactionId": null,
        },
        "provisioning": null, "canRename": false, "refunds": [], "renamed": false,
        "payments": [], "dust": [], "moreDust": false, "request": null, "arriving": false,
        "checking": false, "withdrawal": null, "nameTaken": false, "canRenew": false,
        "otherOrders": [], "referrer": null,
    }});
    assert_eq!(
        visitor.post("/api/orders/current/rail", json!({"rail": "BLURT"})).await,
        (200, bound.clone())
    );
    assert_eq!(
        visitor.get("/api/orders/current").await.1["order"]["payment"],
        bound["order"]["payment"]
    );

    let release = json!({"status": "pending", "retryAt": "2027-01-15T08:30:00Z"});
    let abandoned = visitor.post("/api/orders/current/abandon", json!({})).await;
    assert_eq!(abandoned, (200, json!({"order": null, "release": release})));
    assert!(visitor.cookies.is_empty());
}

#[tokio::test]
async fn absent_forged_and_expired_cookies_look_alike() {
    let site = Site::start().await;
    let mut owner = site.visitor();
    owner.post("/api/orders", intent("carol")).await;
    site.cluster.clock.advance(Duration::from_mins(30));
    for cookie in
        [None, Some("junk".into()), Some("0".repeat(64)), owner.cookies.remove("join-order")]
    {
        let mut visitor = site.visitor();
        visitor.cookies.extend(cookie.map(|value| ("join-order".to_owned(), value)));
        let no_order = refusal(404, "order_not_found");
        assert_eq!(
            visitor.post("/api/orders/current/rail", json!({"rail": "BLURT"})).await,
            no_order
        );
        assert_eq!(visitor.post("/api/orders/current/abandon", json!({})).await, no_order);
        assert_eq!(visitor.get("/api/orders/current").await, (200, json!({"order": null})));
        assert!(visitor.cookies.is_empty());
    }
}

#[tokio::test]
async fn bad_requests_get_stable_codes() {
    let site = Site::start().await;
    site.visitor().order("carol").await;
    let mut visitor = site.visitor();
    let edited = |pointer: &str, value: Value| {
        let mut body = intent("dave");
        *body.pointer_mut(pointer).unwrap() = value;
        body
    };
    let no_point = "BLT1111111111111111111111111111111114T1Anm";
    for (body, status, code) in [
        (edited("/username", json!("Dave")), 400, "invalid_username"),
        (edited("/username", json!("alice")), 409, "username_taken"),
        (edited("/username", json!("carol")), 409, "username_reserved"),
        (edited("/username", json!(7)), 400, "invalid_body"),
        (edited("/username", json!("a".repeat(5_000))), 413, "body_too_large"),
        (edited("/keys/owner", json!(no_point)), 400, "invalid_keys"),
        (edited("/keys/memo", json!(secret("dave", Role::Memo).to_wif())), 400, "invalid_keys"),
    ] {
        assert_eq!(visitor.post("/api/orders", body).await, refusal(status, code));
    }
    let foreign = visitor.request("POST", "/api/orders").header("origin", "http://localhost:1");
    assert_eq!(
        visitor.send(foreign.json(&intent("dave"))).await,
        refusal(403, "origin_not_allowed")
    );

    visitor.post("/api/orders", intent("dave")).await;
    let rail = "/api/orders/current/rail";
    assert_eq!(visitor.post(rail, json!({"rail": "DOGE"})).await, refusal(400, "unsupported_rail"));
    site.cluster.nodes[0].fail(Outage::BadGateway);
    site.cluster.produce();
    assert_eq!(
        visitor.post(rail, json!({"rail": "BLURT"})).await,
        refusal(503, "rail_unavailable")
    );
    assert_eq!(
        visitor.post("/api/orders", intent("erin")).await,
        refusal(503, "chain_unavailable")
    );
    assert_eq!(visitor.get("/api/payment/capability").await.1["blurt"]["available"], false);
}

/// Opens an order, and returns the referrer and campaign that it froze.
async fn attribution(visitor: &mut Visitor<'_>, name: &str) -> (String, Option<String>) {
    visitor.post("/api/orders", intent(name)).await;
    let db = visitor.site.store.open_as(Access::Guest, &[gangway_join::MIGRATIONS]).await;
    let query = sql!("SELECT referrer, campaign FROM join_orders WHERE username = $1", name);
    db.read().await.unwrap().one(query).await.unwrap()
}

#[tokio::test]
async fn the_first_referrer_who_exists_wins_for_a_day() {
    let site = Site::start().await;
    let mut visitor = site.visitor();
    for link in ["/?r=nobody&cid=lost", "/?r=%40Alice&cid=spring", "/", "/?r=bob&cid=other"] {
        assert_eq!(visitor.get(link).await.0, 200);
    }
    assert_eq!(attribution(&mut visitor, "carol").await, ("alice".into(), Some("spring".into())));

    site.cluster.clock.advance(Duration::from_hours(24));
    assert_eq!(attribution(&mut visitor, "dave").await, ("join".into(), Some("onboarding".into())));
    visitor.get("/?r=bob&cid=twenty-one-characters").await;
    assert_eq!(attribution(&mut visitor, "erin").await, ("bob".into(), None));

    visitor.cookies.get_mut("join-referral").unwrap().insert(0, 'A');
    assert_eq!(attribution(&mut visitor, "frank").await.0, "join");
}

#[tokio::test]
async fn a_referral_outlives_a_node_that_is_down_and_can_come_in_the_body() {
    let site = Site::start().await;
    let (mut visitor, mut mistaken) = (site.visitor(), site.visitor());
    site.cluster.nodes[0].fail(Outage::BadGateway);
    assert_eq!(visitor.get("/?r=alice&cid=spring").await.0, 200);
    mistaken.get("/?r=nobody").await;
    site.cluster.nodes[0].recover();
    site.cluster.clock.advance(Duration::from_mins(5));
    site.cluster.produce();
    assert_eq!(attribution(&mut visitor, "carol").await, ("alice".into(), Some("spring".into())));
    mistaken.get("/?r=bob").await;
    assert_eq!(attribution(&mut mistaken, "dave").await, ("bob".into(), None));

    for (name, referrer, shown) in
        [("erin", "@Bob", json!("bob")), ("frank", "nobody", json!(null))]
    {
        let mut order = intent(name);
        order["referral"] = json!({"referrer": referrer});
        assert_eq!(site.visitor().post("/api/orders", order).await.1["order"]["referrer"], shown);
    }
}

#[tokio::test]
async fn a_browser_holds_several_orders_and_a_reference_alone_opens_none() {
    let site = Site::start().await;
    let mut visitor = site.visitor();
    let carols = format!("?order={}", visitor.order("carol").await["reference"].as_str().unwrap());
    // A cookie that an earlier release set is enough.
    visitor.cookies.remove("join-orders");
    visitor.get("/payment").await;
    visitor.order("dave").await;
    let name = async |visitor: &mut Visitor<'_>, query: &str| {
        visitor.get(&format!("/api/orders/current{query}")).await.1["order"]["username"].take()
    };
    assert_eq!(name(&mut visitor, &carols).await, "carol");
    assert_eq!(name(&mut site.visitor(), &carols).await, Value::Null);
    assert_eq!(name(&mut visitor, "?order=junk").await, Value::Null);

    visitor.post(&format!("/api/orders/current/abandon{carols}"), json!({})).await;
    assert_eq!(name(&mut visitor, &carols).await, Value::Null);
    assert_eq!(name(&mut visitor, "").await, "dave");
}

#[tokio::test]
async fn a_refund_takes_a_proof_for_that_payment_and_a_word_on_its_sender() {
    let site = Site::start().await;
    let mut visitor = site.visitor();
    let memo = visitor.order("carol").await["reference"].take();
    site.cluster.devnet.transfer("alice", "join", blurt(900), memo.as_str().unwrap()).unwrap();
    let payment = loop {
        site.cluster.produce();
        let mut current = visitor.get("/api/orders/current").await.1;
        if let Some(id) = current.pointer_mut("/order/payments/0/id") {
            break id.take().as_str().unwrap().to_owned();
        }
    };
    let origin = visitor.origin().to_owned();
    let mut ask = async |label: &str, signed_for: &str, is_no_exchange| {
        let name = json!({"username": "carol"});
        let (_, reply) = visitor.post("/api/orders/resume/challenge", name).await;
        let challenge = reply["challenge"].as_str().unwrap();
        let digest = Digest::of(format!("gangway-join-{label}\n{origin}\n{challenge}{signed_for}"));
        let request = json!({
            "username": "carol", "challenge": challenge, "payment": payment,
            "signature": secret("carol", Role::Owner).sign(digest), "senderIsNoExchange": is_no_exchange,
        });
        visitor.post("/api/orders/current/refund", request).await
    };
    let this = format!("\n{payment}");
    assert_eq!(ask("resume", "", true).await, refusal(403, "invalid_proof"));
    assert_eq!(ask("refund", "\nBLURT:1:0:0", true).await, refusal(403, "invalid_proof"));
    assert_eq!(ask("refund", &this, false).await, refusal(400, "sender_not_confirmed"));
    assert_eq!(ask("refund", &this, true).await.1["order"]["payments"][0]["outcome"], "refunded");
    assert_eq!(ask("refund", &this, true).await, refusal(409, "not_offered"));
}

#[tokio::test]
async fn only_a_fresh_challenge_signed_for_this_site_resumes_an_order() {
    let site = Site::start().await;
    let order = site.visitor().order("carol").await;
    let mut visitor = site.visitor();
    let ours = visitor.origin().to_owned();
    let prove = async |challenge_for: &str, origin: &str, role| {
        let request = json!({"username": challenge_for});
        let (_, reply) = site.visitor().post("/api/orders/resume/challenge", request).await;
        let challenge = reply["challenge"].as_str().unwrap();
        let digest = Digest::of(format!("gangway-join-resume\n{origin}\n{challenge}"));
        json!({"username": "carol", "challenge": challenge, "signature": secret("carol", role).sign(digest)})
    };
    let stale = prove("carol", &ours, Role::Owner).await;
    site.cluster.clock.advance(Duration::from_mins(5));
    let good = prove("carol", &ours, Role::Owner).await;
    for bad in [
        stale,
        prove("carol", &ours, Role::Posting).await,
        prove("carol", "https://example.org", Role::Owner).await,
        prove("dave", &ours, Role::Owner).await,
    ] {
        assert_eq!(visitor.post("/api/orders/resume", bad).await, refusal(403, "invalid_proof"));
    }
    assert_eq!(visitor.post("/api/orders/resume", good.clone()).await.0, 200);
    assert_eq!(
        visitor.get("/api/orders/current").await.1["order"]["reference"],
        order["reference"]
    );
    assert_eq!(visitor.post("/api/orders/resume", good).await, refusal(403, "invalid_proof"));
}

#[tokio::test]
async fn a_client_may_call_600_times_a_minute() {
    let site = Site::with(&[("RATE_LIMITS", "on")]).await;
    let request = site.visitor().request("GET", "/api/orders/current");
    for call in 1..=601 {
        let status = request.try_clone().unwrap().send().await.unwrap().status();
        assert_eq!(status, if call <= 600 { 200 } else { 429 }, "call {call}");
    }
}

#[tokio::test]
async fn a_client_may_try_120_codes_a_minute_on_all_routes_together() {
    let site = Site::with(&[("RATE_LIMITS", "on")]).await;
    let (mut visitor, mut redemption) = (site.visitor(), intent("carol"));
    redemption["code"] = json!("0".repeat(20));
    let routes = [
        ("/api/invitations/check", json!({"code": redemption["code"]}), "invitation_unknown"),
        ("/api/invitations/redeem", redemption, "invitation_unknown"),
        ("/api/gifts/resume", json!({"secret": "0"}), "order_not_found"),
    ];
    for (call, (path, guess, code)) in (1..=123).zip(routes.iter().cycle()) {
        let expected = if call <= 120 { refusal(404, code) } else { refusal(429, "capacity") };
        assert_eq!(visitor.post(path, guess.clone()).await, expected, "call {call}");
    }
    assert_eq!(visitor.get("/api/orders/current").await.0, 200);
}
