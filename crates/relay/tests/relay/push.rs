//! Web push, to a stand-in for a push service on loopback.

use std::sync::Arc;
use std::time::Duration;

use aws_lc_rs::signature::{ECDSA_P256_SHA256_FIXED, UnparsedPublicKey};
use base64::Engine;
use base64::prelude::BASE64_URL_SAFE_NO_PAD as BASE64;
use ece::EcKeyComponents;
use gangway_core::testing::TestDatabase;
use gangway_core::{sql, test_on_both_databases};
use gangway_devnet::key;
use gangway_graphene::{Digest, Role};
use gangway_web::axum::body::Bytes;
use gangway_web::axum::http::{HeaderMap, StatusCode, Uri};
use gangway_web::axum::{self, Router};
use parking_lot::Mutex;
use serde_json::{Value, json};
use tokio::net::TcpListener;

use crate::site::{Site, TAG, until};

// The example of RFC 8291, section 5.
const BROWSER_PRIVATE: &str = "q1dXpw3UpT5VOmu_cf_v6ih07Aems3njxI-JWgLcM94";
const BROWSER_PUBLIC: &str =
    "BCVxsr7N_eNgVRqvHtD0zTZsEc6-VV-JvLexhqUzORcxaOzi6-AYWXvTBHm4bjyPjs7Vd8pZGH6SRpkNtoIAiw4";
const BROWSER_AUTH: &str = "BTBZMqHH6r4Tts7J_aSIgg";
const EXAMPLE: &str = "DGv6ra1nlYgDCS1FRnbzlwAAEABBBP4z9KsN6nGRTbVYI_c7VJSPQTBtkgcy27mlmlMoZIIgDll6e3vCYLocInmYWAmS6TlzAC8wEqKK6PBru3jl7A_yl95bQpu6cVPTpK4Mqgkf1CXztLVBSt2Ks3oZwbuwXPXLWyouBWLVWGNWQexSgSxsj_Qulcy4a-fN";

const PUSH_ON: [(&str, &str); 3] = [
    ("RELAY_VAPID_PRIVATE_KEY", "AQEBAQEBAQEBAQEBAQEBAQEBAQEBAQEBAQEBAQEBAQE="),
    ("RELAY_VAPID_SUBJECT", "help@example.org"),
    ("RELAY_PUSH_MAX_CONSECUTIVE_FAILURES", "2"),
];
const CLIENT: &str = "192.0.2.1";
const SUBSCRIBE: &str = "/relay/v1/push/subscribe";

fn bytes(text: &str) -> Vec<u8> {
    BASE64.decode(text).unwrap()
}

fn decrypt(sealed: &[u8]) -> Vec<u8> {
    let keys = EcKeyComponents::new(bytes(BROWSER_PRIVATE), bytes(BROWSER_PUBLIC));
    ece::decrypt(&keys, &bytes(BROWSER_AUTH), sealed).unwrap()
}

/// It answers with the status that ends the path, as in `/phone/201`.
struct PushService {
    origin: String,
    received: Arc<Mutex<Vec<(Uri, HeaderMap, Bytes)>>>,
}

impl PushService {
    async fn start() -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let service = Self {
            origin: format!("http://{}", listener.local_addr().unwrap()),
            received: Arc::default(),
        };
        let received = service.received.clone();
        let take = move |uri: Uri, headers, body| async move {
            let status: StatusCode = uri.path().rsplit('/').next().unwrap().parse().unwrap();
            received.lock().push((uri, headers, body));
            status
        };
        tokio::spawn(axum::serve(listener, Router::new().fallback(take)).into_future());
        service
    }

    fn messages(&self, path: &str) -> Vec<Value> {
        let received = self.received.lock();
        let to_path = received.iter().filter(|(uri, ..)| uri.path() == path);
        to_path.map(|(.., body)| serde_json::from_slice(&decrypt(body)).unwrap()).collect()
    }

    async fn nth(&self, path: &str, number: usize) -> Value {
        until("a push message", async || self.messages(path).len() > number).await;
        self.messages(path).swap_remove(number)
    }
}

impl Site {
    fn claim(&self, action: &str, account: &str, endpoint: &str) -> Value {
        let timestamp = self.chain.clock.now().as_second();
        let text = format!("morphit:push:{action}:{account}:{}:{timestamp}", Digest::of(endpoint));
        let signature = key(account, Role::Posting).sign(Digest::of(text));
        json!({"account": account, "signature": signature, "timestamp": timestamp})
    }

    fn subscription(&self, account: &str, endpoint: &str) -> Value {
        let mut request = self.claim("subscribe", account, endpoint);
        request["subscription"] =
            json!({"endpoint": endpoint, "keys": {"p256dh": BROWSER_PUBLIC, "auth": BROWSER_AUTH}});
        request["privacy_mode"] = "standard".into();
        request
    }

    async fn endpoints(&self) -> Vec<String> {
        let mut tx = self.running().context().db.read().await.unwrap();
        tx.all(sql!("SELECT endpoint FROM relay_subscriptions")).await.unwrap()
    }
}

test_on_both_databases! {
    async fn each_notice_is_pushed_once_encrypted_and_signed(store: TestDatabase) {
        let (mut site, service) = (Site::new(store, &PUSH_ON).await, PushService::start().await);
        site.may_push_to = |address| address.is_loopback();
        site.list("ann", "offer", TAG, 1);
        site.get_acquainted("ben", "ann", "offer");
        site.restart(&[]).await.unwrap();
        site.settle().await;
        for path in ["/gone/410", "/broken/400", "/quiet/201", "/phone/201"] {
            let mut request = site.subscription("ann", &format!("{}{path}", service.origin));
            request["locale"] = if path == "/phone/201" { "es-MX" } else { "de" }.into();
            request["muted_categories"] = if path == "/quiet/201" { json!(["order", "chat"]) } else { json!([]) };
            assert_eq!(site.post(CLIENT, SUBSCRIBE, &request).await.1["status"], "subscribed");
            site.skip(Duration::from_secs(1));
        }

        // These come from blocks that are not final. The stranger's message will be rejected.
        site.chain.devnet.stall_finality();
        site.write("cat", "ann", None);
        site.write("ben", "ann", Some("offer"));
        let about_order = service.nth("/phone/201", 0).await;
        assert_eq!(about_order["body"], "@ben te ha escrito sobre una orden.");
        assert_eq!(about_order["eventId"], "morphit-trade-offer");
        site.write("ben", "ann", None);
        service.nth("/phone/201", 1).await;
        site.review("ben", "ann", "offer");
        service.nth("/phone/201", 2).await;
        site.chain.devnet.resume_finality();
        site.settle().await;
        site.restart(&[]).await.unwrap();

        for (owner, blurt) in [("ann", 300), ("ben", 400), ("cat", 400), ("bob", 400)] {
            site.list(owner, "featured", TAG, 1);
            let bid = json!({"order_permlink": "featured", "hours_requested": 6});
            site.pay_for(owner, "feature_bid", &bid, "morphit-feature:featured", blurt);
        }
        service.nth("/phone/201", 3).await;
        let summary = |it: Value| format!("{} {}", it["category"].as_str().unwrap(), it["clickPath"].as_str().unwrap());
        let all = [
            "order /es/chat/ben?order=offer",
            "chat /es/chat/ben",
            "feedback /es/@ann#reviews-heading",
            "order /es/my/orders#order-featured",
        ];
        assert_eq!(Vec::from_iter(service.messages("/phone/201").into_iter().map(summary)), all);
        assert_eq!(Vec::from_iter(service.messages("/quiet/201").into_iter().map(summary)), [all[2]]);
        until("the failing subscriptions gone", async || site.endpoints().await.len() == 2).await;

        assert_eq!(decrypt(&bytes(EXAMPLE)), b"When I grow up, I want to be a watermelon");
        let headers = service.received.lock()[0].1.clone();
        assert_eq!([&headers["ttl"], &headers["content-encoding"]], ["14400", "aes128gcm"]);
        let vapid = headers["authorization"].to_str().unwrap().strip_prefix("vapid t=").unwrap();
        let (token, public) = vapid.split_once(", k=").unwrap();
        assert_eq!(site.get("/v1/push/vapid-public-key").await.1["vapid_public_key"], public);
        let (signed, signature) = token.rsplit_once('.').unwrap();
        UnparsedPublicKey::new(&ECDSA_P256_SHA256_FIXED, bytes(public)).verify(signed.as_bytes(), &bytes(signature)).unwrap();
        let claims: Value = serde_json::from_slice(&bytes(signed.split_once('.').unwrap().1)).unwrap();
        assert_eq!([&claims["aud"], &claims["sub"]], [service.origin.as_str(), "mailto:help@example.org"]);

        let endpoint = format!("{}/phone/201", service.origin);
        let mut request = site.claim("unsubscribe", "ann", &endpoint);
        request["endpoint"] = endpoint.into();
        assert_eq!(site.post(CLIENT, "/v1/push/unsubscribe", &request).await, (200, json!({"status": "unsubscribed"})));
        assert_eq!(site.endpoints().await, [format!("{}/quiet/201", service.origin)]);
    }
}

#[tokio::test]
async fn a_subscription_needs_a_signature_and_an_endpoint_that_is_public() {
    let (mut site, service) =
        (Site::new(TestDatabase::sqlite(), &PUSH_ON).await, PushService::start().await);
    site.may_push_to = |address| address.is_loopback();
    site.restart(&[]).await.unwrap();
    let endpoint = format!("{}/phone/201", service.origin);
    let invalid = |reason| (401, json!({"status": "signature_invalid", "reason": reason}));
    let bad_request = (400, json!({"status": "bad_request"}));
    for (pointer, value, expected) in [
        ("/signature", Value::Null, (401, json!({"status": "signature_required"}))),
        (
            "/timestamp",
            json!(site.chain.clock.now().as_second() - 301),
            invalid("timestamp_out_of_range"),
        ),
        ("/signature", json!("1f00"), invalid("malformed_signature")),
        ("/account", json!("nobody"), invalid("unknown_account")),
        ("/account", json!("ben"), invalid("signature_mismatch")),
        ("/subscription/keys/p256dh", json!(BASE64.encode([4; 65])), bad_request.clone()),
        ("/privacy_mode", json!("other"), bad_request.clone()),
    ] {
        let mut request = site.subscription("ann", &endpoint);
        *request.pointer_mut(pointer).unwrap() = value;
        assert_eq!(site.post(CLIENT, SUBSCRIBE, &request).await, expected, "{pointer}");
    }
    for number in 0..21 {
        let request = site.subscription("ann", &format!("{}/{number}/201", service.origin));
        let (status, _) = site.post(&format!("2001:db8:{number}::1"), SUBSCRIBE, &request).await;
        assert_eq!(status, 200);
    }
    assert_eq!(site.endpoints().await.len(), 20);

    // By the real rule, loopback is refused, and the stored endpoints are never called.
    site.may_push_to = gangway_core::urls::is_public_address;
    site.restart(&[("RELAY_PUSH_MAX_CONSECUTIVE_FAILURES", "1")]).await.unwrap();
    for endpoint in [endpoint.clone(), endpoint.replace("127.0.0.1", "localhost")] {
        assert_eq!(
            site.post(CLIENT, SUBSCRIBE, &site.subscription("ann", &endpoint)).await,
            bad_request
        );
    }
    site.list("ann", "offer", TAG, 1);
    site.write("ben", "ann", Some("offer"));
    until("the subscriptions ended", async || {
        site.chain.clock.advance(Duration::from_secs(2));
        site.endpoints().await.is_empty()
    })
    .await;
    assert_eq!(service.received.lock().len(), 0);
}
