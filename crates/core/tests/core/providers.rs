//! What Plunk and Twilio are sent, and what their answers mean.

use std::sync::Arc;
use std::time::Duration;

use gangway_core::brand::Brand;
use gangway_core::config::{Config, Env};
use gangway_core::mail::{Email, MailSettings, Mailer, Sms, Twilio};
use gangway_core::outbound::Outbound;
use gangway_core::outbox::{Delivery, Handler, Undelivered};
use gangway_core::{Id, Random, Tenant};
use serde_json::{Value, json};
use tokio::net::TcpListener;

use crate::provider::Provider;

const SID: &str = "AC00000000000000000000000000000001";

fn settings(env: &[(&str, &str)]) -> Result<MailSettings, String> {
    let mut config = Config::new(env.iter().copied().collect::<Env>());
    let settings = MailSettings::read(&mut config);
    config.finish(Some(settings)).map_err(|faults| faults.to_string())
}

fn plunk(url: &str) -> Mailer {
    mailer(&[("PLUNK_URL", url), ("PLUNK_API_KEY", "sk_1")])
}

pub(crate) fn mailer(provider: &[(&str, &str)]) -> Mailer {
    let env = [provider, &[("MAIL_FROM", "hi@shop.example")]].concat();
    let (brand, outbound) = (Arc::new(Brand::named("Shop")), Outbound::new().unwrap());
    let (clock, random) = (crate::clock().clock(), Random::seeded(1));
    settings(&env).unwrap().mailer(&brand, &outbound, &clock, &random).unwrap()
}

fn twilio(url: &str) -> Twilio {
    let env = [
        ("TWILIO_URL", url),
        ("TWILIO_ACCOUNT_SID", SID),
        ("TWILIO_AUTH_TOKEN", "t"),
        ("TWILIO_FROM", "+1 500 555 0006"),
    ];
    let (brand, outbound) = (Brand::named("Shop"), Outbound::new().unwrap());
    settings(&env).unwrap().twilio(&brand, &outbound, &crate::clock().clock()).unwrap()
}

fn delivery(payload: Value) -> Delivery {
    let clock = crate::clock().clock();
    Delivery {
        id: Id::generate(&clock, &Random::seeded(1)),
        tenant: Tenant::default(),
        channel: String::new(),
        payload: payload.to_string(),
        attempt: 2,
        expires_at: clock.after(Duration::from_mins(10)),
    }
}

pub(crate) fn email(text: &str) -> Delivery {
    delivery(json!(Email::new("bo@example.com".parse().unwrap(), text).paragraph(text)))
}

fn code() -> Delivery {
    delivery(json!(Sms::code("+44 (0)20 7946-0000".parse().unwrap(), "123456")))
}

fn kind(result: Result<(), Undelivered>) -> &'static str {
    match result {
        Ok(()) => "sent",
        Err(Undelivered::Later(_)) => "later",
        Err(Undelivered::Unavailable(_)) => "unavailable",
        Err(_) => "refused",
    }
}

fn reused(original: Value) -> (u16, Value) {
    let details = json!({ "originalStatusCode": original });
    (409, json!({ "error": { "code": "IDEMPOTENCY_KEY_REUSED", "details": details } }))
}

#[tokio::test]
async fn plunk_gets_one_recipient_a_key_and_no_template() {
    let provider = Provider::start([(200, json!({ "success": true, "data": {} }))]).await;
    plunk(&provider.url).deliver(&email("Hi {{{email}}}")).await.unwrap();
    let call = &provider.calls()[0];
    assert_eq!(call.path, "/v1/send");
    assert_eq!(call.headers["authorization"], "Bearer sk_1");
    assert!(
        call.headers["idempotency-key"]
            .as_bytes()
            .starts_with(email("a").id.to_string().as_bytes())
    );
    let body: Value = serde_json::from_str(&call.body).unwrap();
    assert_eq!(
        [&body["to"], &body["from"], &body["name"]],
        ["bo@example.com", "hi@shop.example", "Shop"]
    );
    assert!(!call.body.contains("{{") && body.get("data").is_none(), "{}", call.body);
}

#[tokio::test]
async fn plunks_answers_are_sorted_into_sent_later_and_refused() {
    for (reply, expected) in [
        ((200, json!({ "success": true, "emails": [] })), "sent"),
        ((200, json!("a proxy's page")), "later"),
        (reused(json!(200)), "sent"),
        (reused(Value::Null), "later"),
        ((401, Value::Null), "unavailable"),
        ((429, Value::Null), "unavailable"),
        ((503, Value::Null), "unavailable"),
        ((422, Value::Null), "refused"),
    ] {
        let provider = Provider::start([reply.clone()]).await;
        assert_eq!(kind(plunk(&provider.url).deliver(&email("Hi")).await), expected, "{reply:?}");
        assert_eq!(provider.calls().len(), 1);
    }
}

#[tokio::test]
async fn a_key_that_plunk_spent_on_a_failure_is_replaced() {
    let provider = Provider::start([reused(json!(500)), (200, json!({ "success": true }))]).await;
    plunk(&provider.url).deliver(&email("Hi")).await.unwrap();
    let calls = provider.calls();
    assert_ne!(calls[0].headers["idempotency-key"], calls[1].headers["idempotency-key"]);
}

#[tokio::test]
async fn a_replaced_key_is_asked_about_again_so_a_lost_reply_sends_no_second_mail() {
    let replies = [reused(json!(500)), (504, Value::Null), reused(json!(500)), reused(json!(200))];
    let provider = Provider::start(replies).await;
    let plunk = plunk(&provider.url);
    assert_eq!(kind(plunk.deliver(&email("Hi")).await), "unavailable");
    assert_eq!(kind(plunk.deliver(&Delivery { attempt: 3, ..email("Hi") }).await), "sent");
    let calls = provider.calls();
    assert_eq!(calls[1].headers["idempotency-key"], calls[3].headers["idempotency-key"]);
}

#[tokio::test]
async fn plunks_explanation_is_passed_on_as_one_short_line_without_the_recipient() {
    let message = format!("Cannot send to bo@example.com:\nverify shop.example{}", "!".repeat(999));
    for body in [json!({ "error": { "message": message } }), json!({ "message": message })] {
        let provider = Provider::start([(403, body)]).await;
        let Err(Undelivered::Later(why)) = plunk(&provider.url).deliver(&email("Hi")).await else {
            panic!("the mail should wait for the operator");
        };
        let start = "Plunk answered 403: Cannot send to recipient: verify shop.example!";
        assert!(why.starts_with(start) && why.len() < 400, "{why}");
    }
}

#[tokio::test]
async fn twilio_gets_a_form_that_expires_with_the_code() {
    let replies = [(201, json!({ "status": "queued" })), (400, json!({ "code": 21211 }))];
    let provider = Provider::start(replies).await;
    let twilio = twilio(&provider.url);
    twilio.deliver(&code()).await.unwrap();
    let call = &provider.calls()[0];
    assert_eq!(call.path, format!("/2010-04-01/Accounts/{SID}/Messages.json"));
    assert_eq!(
        call.headers["authorization"],
        "Basic QUMwMDAwMDAwMDAwMDAwMDAwMDAwMDAwMDAwMDAwMDAwMTp0"
    );
    assert_eq!(
        call.body,
        "To=%2B442079460000&From=%2B15005550006\
         &Body=123456+is+your+Shop+code.+Do+not+share+it.&ValidityPeriod=600"
    );
    let refused = Undelivered::Refused("Twilio answered 400, code 21211".into());
    assert_eq!(twilio.deliver(&code()).await, Err(refused));
    assert_eq!(kind(twilio.deliver(&code()).await), "later");
}

#[tokio::test]
async fn a_text_that_twilio_may_have_billed_is_not_repeated() {
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let twilio = twilio(&format!("http://{}", listener.local_addr().unwrap()));
    tokio::spawn(async move { listener.accept().await.unwrap().0.readable().await });
    assert_eq!(kind(twilio.deliver(&code()).await), "refused");
}

#[test]
fn a_half_set_provider_is_refused_by_key_and_without_its_secret() {
    let from = ("MAIL_FROM", "hi@shop.example");
    for (env, fault) in [
        (&[("SMTP_URL", "smtp://localhost")][..], "MAIL_FROM: is required"),
        (&[from, ("SMTP_URL", "mail.example:587/hunter2")], "SMTP_URL: must be smtp://"),
        (&[from, ("SMTP_URL", "smtp://me:hunter2@localhost?tls=maybe")], "SMTP_URL: takes only"),
        (&[from, ("SMTP_URL", "smtp://localhost"), ("PLUNK_API_KEY", "k")], "SMTP_URL: cannot"),
        (&[from, ("PLUNK_API_KEY", "k"), ("PLUNK_URL", "http://plunk.example")], "PLUNK_URL: must"),
        (
            &[("TWILIO_ACCOUNT_SID", SID)],
            "TWILIO_AUTH_TOKEN: is required; TWILIO_FROM: is required",
        ),
    ] {
        let faults = settings(env).err().unwrap();
        assert!(faults.starts_with(fault) && !faults.contains("hunter2"), "{faults}");
    }
}
