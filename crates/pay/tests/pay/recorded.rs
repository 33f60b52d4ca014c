//! Holds our requests, and the stand-ins' replies and events, against the providers' own schemas.
//! Each test also spoils something that passed, to show that its check can fail.

mod spec;

use std::collections::BTreeSet;
use std::time::Duration;

use gangway_core::brand::Brand;
use gangway_core::config::{Config, Env, Environment};
use gangway_core::mail::{MailSettings, Sms};
use gangway_core::outbound::Outbound;
use gangway_core::outbox::{Delivery, Handler};
use gangway_core::testing::TestDatabase;
use gangway_core::{Id, Random, Tenant};
use gangway_pay::Provider;
use gangway_standins::{Call, Exchange};
use gangway_web::axum::http::{HeaderMap, Method, StatusCode, Uri};
use gangway_web::axum::{self, Json, Router};
use serde_json::{Value, json};
use spec::Spec;
use tokio::net::TcpListener;

use crate::rig::{self, Rig, TIME_TO_PAY};

/// Makes every kind of request that we send to `provider`. Returns the exchanges and the events.
async fn traffic(provider: Provider) -> (Vec<Exchange>, Vec<Value>) {
    let mut rig = Rig::new(TestDatabase::sqlite(), provider).await;
    let mut events = Vec::new();
    if provider != Provider::BtcPay {
        let seller = format!("{}_SELLER_ACCOUNT", provider.as_str().to_uppercase());
        rig.restart(&[("PAY_COMMISSION_BASIS_POINTS", "250"), (&seller, "SELLER2345678")]).await;
    }
    rig.pay.checks(Environment::Prod).await;

    rig.stand_in.refuse_payments("PAYEE_ACCOUNT_RESTRICTED", "The merchant account is restricted.");
    rig.pay.open(rig.sale("unpaid")).await.unwrap_err();
    rig.stand_in.accept_payments();
    rig.watch_after(30).await;
    rig.pay.open(rig.sale("unpaid")).await.unwrap();

    let opened = rig.open().await;
    if provider == Provider::PayPal {
        rig.stand_in.pay_refused(&opened.url, "INSTRUMENT_DECLINED").await;
        rig.cashier.refresh(opened.id).await.unwrap();
    }
    rig.stand_in.pay_slowly(&opened.url).await;
    rig.cashier.refresh(opened.id).await.unwrap();
    rig.stand_in.settle(&opened.url).await;
    rig.cashier.refresh(opened.id).await.unwrap();
    let payment = rig.payment().await;
    rig.refund(payment, Some("5 USD")).await.unwrap();
    rig.work_after(0).await;
    rig.refund(payment, Some("1 USD")).await.unwrap();
    rig.stand_in.lose_next_reply();
    rig.work_after(0).await;
    rig.stand_in.dispute(&opened.url).await;
    for webhook in rig.stand_in.take_webhooks() {
        rig.receive(&webhook).await.unwrap();
        events.push(serde_json::from_slice(&webhook.body).unwrap());
    }
    if provider == Provider::BtcPay {
        rig.stand_in.set_version([2, 1, 2]);
        rig.stand_in.pay_amount(&rig.pay.open(rig.sale("short")).await.unwrap().url, "5").await;
    }
    rig.work_after(TIME_TO_PAY).await;
    (rig.stand_in.exchanges(), events)
}

/// Checks one exchange, and returns the name of its operation.
fn assert_conforms(spec: &Spec, Exchange { call, status, reply, .. }: &Exchange) -> String {
    let Call { method, path, body, .. } = call;
    spec.check_request(call).unwrap_or_else(|why| panic!("{method} {path} {body}: {why}"));
    let checked = spec.check_reply(call, *status, reply);
    checked.unwrap_or_else(|why| panic!("{method} {path} got {status} {reply}: {why}"));
    spec.operation(call).unwrap()["operationId"].as_str().unwrap().to_owned()
}

/// Asserts that the request is refused after each replacement in its body.
fn assert_refused(spec: &Spec, call: &Call, mistakes: &[(&str, &str)]) {
    for (right, wrong) in mistakes {
        let spoilt = Call { body: call.body.replace(right, wrong), ..call.clone() };
        assert!(spec.check_request(&spoilt).is_err(), "{wrong} passed");
    }
}

fn last_success<'a>(exchanges: &'a [Exchange], path_end: &str) -> &'a Exchange {
    let is_it = |it: &&Exchange| it.call.method == "POST" && it.call.path.ends_with(path_end);
    exchanges.iter().filter(is_it).rfind(|it| it.status < 300).unwrap()
}

#[tokio::test]
async fn paypal() {
    let specs = ["paypal-orders-v2", "paypal-payments-v2", "paypal-webhooks-v1"].map(Spec::read);
    let (exchanges, _) = traffic(Provider::PayPal).await;
    // Signing in is plain OAuth, which the documents leave out. Events are checked as part of the
    // requests that verify them.
    let described = exchanges.iter().filter(|it| it.call.path != "/v1/oauth2/token");
    let operations = described.map(|exchange| {
        let spec = specs.iter().find(|spec| spec.operation(&exchange.call).is_some());
        assert_conforms(spec.expect(&exchange.call.path), exchange)
    });
    assert_eq!(
        Vec::from_iter(operations.collect::<BTreeSet<_>>()),
        [
            "captures.refund",
            "orders.capture",
            "orders.create",
            "orders.get",
            "verify-webhook-signature.post"
        ]
    );

    let Exchange { call, status, reply, .. } = last_success(&exchanges, "/orders");
    let mistakes = [("user_action", "useraction"), ("\"12.50\"", "12.50"), ("CAPTURE", "SALE")];
    assert_refused(&specs[0], call, &mistakes);
    let mut spoilt = reply.clone();
    spoilt["status"] = "OPEN".into();
    assert!(specs[0].check_reply(call, *status, &spoilt).is_err());
}

#[tokio::test]
async fn btcpay() {
    let mut spec = Spec::read("btcpay-greenfield-v1");
    // The server has these, and the document leaves them out: the routes under a store, an
    // invoice's payment methods, and the member that servers before 2.4.1 need.
    let (schemas, paths) = ("/components/schemas", "/paths/~1api~1v1~1");
    let methods = spec
        .0
        .pointer(&format!("{schemas}/InvoiceDataList/items/allOf/0/properties/paymentMethods"));
    let methods = methods.unwrap().clone();
    for rest in ["", "/refund"] {
        let path = format!("{paths}invoices~1{{invoiceId}}{}", rest.replace('/', "~1"));
        let operations = spec.0.pointer(&path).unwrap().clone();
        spec.0["paths"][format!("/api/v1/stores/{{storeId}}/invoices/{{id}}{rest}")] = operations;
    }
    spec.0["paths"]["/api/v1/stores/{storeId}/invoices/{id}/payment-methods"] = json!({"get": {
        "operationId": "Invoices_GetInvoicePaymentMethods",
        "responses": {"200": {"content": {"application/json": {"schema": methods}}}},
    }});
    let schemas = spec.0.pointer_mut(schemas).unwrap();
    schemas["InvoiceData"]["allOf"][1]["properties"]["paymentMethods"] = methods;
    schemas["RefundInvoiceRequest"]["properties"]["payoutMethodId"] = json!({"type": "string"});

    let (exchanges, events) = traffic(Provider::BtcPay).await;
    let operations: BTreeSet<_> = exchanges.iter().map(|it| assert_conforms(&spec, it)).collect();
    assert_eq!(operations.len(), 8, "{operations:?}");
    assert_eq!(events.len(), 2);
    for event in &events {
        spec.check_as(&format!("Webhook{}Event", event["type"].as_str().unwrap()), event).unwrap();
    }

    let Exchange { call, status, reply, .. } = last_success(&exchanges, "/invoices");
    let mistakes =
        [("redirectURL", "redirectUrl"), ("\"12.50\"", "12.50"), ("MediumSpeed", "Slow")];
    assert_refused(&spec, call, &mistakes);
    let mut spoilt = reply.clone();
    spoilt["amountPaid"] = "0".into();
    assert!(spec.check_reply(call, *status, &spoilt).is_err());
}

/// Checks each of Stripe's objects within `value` against the sample of its kind.
fn check_stripe(
    samples: &Value,
    value: &Value,
    kinds: &mut BTreeSet<String>,
) -> Result<(), String> {
    let mut value = value.clone();
    let kind = value["object"].as_str().map(str::to_owned);
    let parts: Vec<&mut Value> = match &mut value {
        Value::Array(items) => items.iter_mut().collect(),
        Value::Object(members) => members.values_mut().collect(),
        _ => return Ok(()),
    };
    for part in parts {
        check_stripe(samples, part, kinds)?;
        // An expanded object stands where the sample has its id.
        if part["object"].is_string() {
            *part = part["id"].clone();
        }
    }
    let Some(kind) = kind.filter(|kind| kind != "list") else { return Ok(()) };
    let mut schema = spec::schema_of_sample(samples.get(&kind).ok_or(format!("no {kind}"))?);
    match &*kind {
        "event" => schema["properties"]["data"] = json!({"required": ["object"]}),
        // The sample leaves it out, since it has not failed.
        "refund" => schema["properties"]["failure_reason"] = json!({}),
        _ => {}
    }
    kinds.insert(kind);
    spec::validate(schema, &value)
}

/// Stripe's samples say nothing of requests. The `stripe_sdk` tests hold those against its SDK.
#[tokio::test]
async fn stripe() {
    let samples = &gangway_testkit::json("provider-specs/stripe-fixtures.json")["resources"];
    let (exchanges, events) = traffic(Provider::Stripe).await;
    let mut kinds = BTreeSet::new();
    for object in exchanges.iter().map(|it| &it.reply).chain(&events) {
        check_stripe(samples, object, &mut kinds).unwrap_or_else(|why| panic!("{object}: {why}"));
    }
    assert_eq!(kinds, samples.as_object().unwrap().keys().cloned().collect());

    for (member, wrong) in [("total", json!(1_250)), ("created", json!("today"))] {
        let mut spoilt = events[0].clone();
        spoilt["data"]["object"][member] = wrong;
        assert!(check_stripe(samples, &spoilt, &mut kinds).is_err(), "{member} passed");
    }
}

#[tokio::test]
async fn twilio() {
    let spec = Spec::read("twilio-messages");
    let (sender, mut calls) = tokio::sync::mpsc::unbounded_channel();
    let take = async move |method: Method, uri: Uri, headers: HeaderMap, body: String| {
        let (path, query) = (uri.path().to_owned(), uri.query().unwrap_or_default().to_owned());
        sender.send(Call { method, path, query, headers, body }).unwrap();
        (StatusCode::CREATED, Json(json!({"status": "queued"})))
    };
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let url = format!("http://{}", listener.local_addr().unwrap());
    tokio::spawn(axum::serve(listener, Router::new().fallback(take)).into_future());

    let clock = rig::clock().clock();
    let delivery = Delivery {
        id: Id::generate(&clock, &Random::seeded(1)),
        tenant: Tenant::default(),
        channel: String::new(),
        payload: json!(Sms::code("+442079460000".parse().unwrap(), "123456")).to_string(),
        attempt: 1,
        expires_at: clock.after(Duration::from_mins(10)),
    };
    for from in ["+15005550006".to_owned(), format!("MG{:032}", 1)] {
        let env = Env::new()
            .with("TWILIO_URL", &url)
            .with("TWILIO_ACCOUNT_SID", format!("AC{:032}", 1))
            .with("TWILIO_AUTH_TOKEN", "token")
            .with("TWILIO_FROM", from);
        let settings = MailSettings::read(&mut Config::new(env));
        let twilio = settings.twilio(&Brand::named("Shop"), &Outbound::new().unwrap(), &clock);
        twilio.unwrap().deliver(&delivery).await.unwrap();

        let call = calls.recv().await.unwrap();
        spec.check_request(&call).unwrap();
        assert_refused(&spec, &call, &[("To=", "Recipient="), ("Period=600", "Period=soon")]);
    }
}
