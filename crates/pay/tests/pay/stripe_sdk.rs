//! Stripe's own SDK makes the signatures that we check, and reads what our stand-in says.

use gangway_core::testing::TestDatabase;
use gangway_pay::{Provider, WebhookError};
use gangway_standins::Webhook;
use serde_json::{Value, json};
use tokio::process::Command;

use crate::rig::{PAID, Rig};

const PYTHON: &str = "GANGWAY_TEST_STRIPE_PYTHON";

async fn sdk(task: &str) -> (Rig, Webhook, Value) {
    let Some(python) = std::env::var_os(PYTHON) else {
        panic!("set {PYTHON} to a Python that has `stripe`, or pass `--skip stripe_sdk`");
    };
    let rig = Rig::new(TestDatabase::sqlite(), Provider::Stripe).await;
    rig.stand_in.pay(&rig.open().await.url).await;
    let webhook = rig.stand_in.take_webhooks().remove(0);
    let job = json!({
        "task": task,
        "settings": rig.stand_in.settings().into_iter().collect::<Value>(),
        "request": rig.writes()[0].fields(),
        "body": str::from_utf8(&webhook.body).unwrap(),
        "header": webhook.headers["stripe-signature"].to_str().unwrap(),
        "time": rig.clock.now().as_second(),
    });
    let mut command = Command::new(python);
    command.args(["-c", include_str!("stripe_sdk.py"), &job.to_string()]).env("no_proxy", "*");
    let output = command.output().await.unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    (rig, webhook, serde_json::from_slice(&output.stdout).unwrap())
}

#[tokio::test]
async fn its_signatures_hold_under_our_secret_alone() {
    let (rig, mut webhook, headers) = sdk("sign").await;
    let [ours, other] = [0, 1].map(|at| headers[at].as_str().unwrap());
    let mut signed = async |header: &str| {
        webhook.headers.insert("stripe-signature", header.parse().unwrap());
        rig.receive(&webhook).await
    };
    assert!(matches!(signed(other).await, Err(WebhookError::Forged(_))));
    rig.assert_untouched().await;
    signed(ours).await.unwrap();
    // While a secret is being replaced, there is a signature for each.
    signed(&format!("{other},{}", ours.split_once(',').unwrap().1)).await.unwrap();
    rig.assert_fulfilled_once().await;
}

#[tokio::test]
async fn it_accepts_the_stand_ins_replies_and_webhooks() {
    let (rig, _, seen) = sdk("judge").await;
    assert_eq!(seen, json!(["paid", 1250, "succeeded", "expired"]));
    rig.deliver().await;
    assert_eq!(rig.news().await, [PAID, "refunded outside 2.50 USD"]);
}
