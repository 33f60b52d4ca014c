//! A place comes from a trusted proxy, from a GeoIP file, or not at all.

use gangway_accounts::Accounts;
use gangway_core::config::{Config, Env};
use gangway_core::testing::TestDatabase;
use gangway_web::App;
use serde_json::{Value, json};

use super::Office;

/// The data section's encoding, for values of fewer than 29 items or bytes.
fn encode(value: &Value) -> Vec<u8> {
    let size = |length: usize| u8::try_from(length).ok().filter(|it| *it < 29).unwrap();
    match value {
        Value::String(text) => [&[0x40 | size(text.len())], text.as_bytes()].concat(),
        Value::Number(number) => [&[0x68][..], &number.as_f64().unwrap().to_be_bytes()].concat(),
        Value::Array(items) => {
            [size(items.len()), 4].into_iter().chain(items.iter().flat_map(encode)).collect()
        }
        Value::Object(map) => {
            let pairs = map.iter().flat_map(|(key, value)| [encode(&json!(key)), encode(value)]);
            [0xe0 | size(map.len())].into_iter().chain(pairs.flatten()).collect()
        }
        _ => panic!("{value} has no encoding here"),
    }
}

/// A MaxMind DB file of one node: 128.0.0.0/1 is in Lyon, and nothing else is known.
fn geoip_file() -> Vec<u8> {
    let lyon = json!({
        "country": {"iso_code": "FR"},
        "subdivisions": [{"names": {"en": "Rhône"}}],
        "city": {"names": {"en": "Lyon"}},
        "location": {"latitude": 45.7485, "longitude": 4.8467},
    });
    let mut file =
        [&[0, 0, 1, 0, 0, 17][..], &[0; 16], &encode(&lyon), b"\xab\xcd\xefMaxMind.com\xe9"]
            .concat();
    for (key, value) in [
        ("binary_format_major_version", vec![0xa1, 2]),
        ("binary_format_minor_version", vec![0xa0]),
        ("build_epoch", vec![1, 2, 1]),
        ("database_type", encode(&json!("Test-City"))),
        ("description", encode(&json!({"en": "Test"}))),
        ("ip_version", vec![0xa1, 4]),
        ("languages", encode(&json!(["en"]))),
        ("node_count", vec![0xc1, 1]),
        ("record_size", vec![0xa1, 24]),
    ] {
        file.extend([encode(&json!(key)), value].concat());
    }
    file
}

/// The source, and the place that a sign-in with each set of headers was given.
async fn places(
    change: impl FnOnce(Env) -> Env,
    requests: &[&[(&str, &str)]],
) -> (Value, Vec<Value>) {
    let (mut office, mut places) =
        (Office::open_with(TestDatabase::sqlite(), change).await, Vec::new());
    for (number, headers) in requests.iter().enumerate() {
        let email = format!("{number}@example.com");
        let id = office.site.customer(&email).await.id().await;
        office.sign_in(&email, headers).await;
        office.follow().await;
        places.push(
            office.root.get(&format!("/v1/admin/users/{id}")).await.ok()["places"][0]["place"]
                .clone(),
        );
    }
    (office.root.get("/v1/admin/geo").await.ok()["source"].take(), places)
}

fn lyon() -> Value {
    json!({"country": "FR", "region": "Rhône", "city": "Lyon", "latitude": 45.7, "longitude": 4.8})
}

#[tokio::test]
async fn a_proxys_headers_count_only_where_they_are_sound_and_it_is_trusted() {
    let whole = [
        ("x-country", "fr"),
        ("x-region", "Rhône"),
        ("x-city", "Lyon"),
        ("x-latitude", "45.7485"),
        ("x-longitude", "4.8467"),
    ];
    let long = "x".repeat(81);
    let unsound =
        [("x-country", "FR"), ("x-city", &long), ("x-latitude", "NaN"), ("x-longitude", "4")];
    let found =
        places(|env| env, &[&whole, &unsound, &[("x-country", "XX")], &[("x-country", "France")]])
            .await;
    let france =
        json!({"country": "FR", "region": null, "city": null, "latitude": null, "longitude": null});
    assert_eq!(found, (json!("proxy"), vec![lyon(), france, Value::Null, Value::Null]));

    let elsewhere = places(|env| env.with("TRUSTED_PROXIES", "192.0.2.1"), &[&whole]).await;
    assert_eq!(elsewhere.1, [Value::Null]);
    let off = places(|env| env.with("ACCOUNTS_PLACE_HEADERS", ""), &[&whole]).await;
    assert_eq!(off, (json!("off"), vec![Value::Null]));
}

#[tokio::test]
async fn users_are_counted_by_device_type_city_and_region_also_after_an_upgrade() {
    let mut office = Office::open(TestDatabase::sqlite()).await;
    for (name, agent, city) in [
        (
            "bo",
            "Mozilla/5.0 (iPhone; CPU iPhone OS 18_0 like Mac OS X) Mobile/15E148 Safari/604.1",
            "Lyon",
        ),
        ("cy", "Mozilla/5.0 (Linux; Android 15; SM-X910) Chrome/140.0 Safari/537.36", "Bron"),
    ] {
        let (email, mut browser) = (format!("{name}@example.com"), office.site.browser());
        office.site.customer(&email).await;
        browser.agent = agent;
        let token = browser.csrf_token().await;
        let request = browser.request("POST", "/v1/auth/sign-in").header("x-csrf-token", token);
        let request = request.header("x-country", "FR").header("x-region", "Rhone");
        let login = json!({"login": email, "password": crate::site::PASSWORD});
        browser.send(request.header("x-city", city).json(&login)).await.ok();
    }
    office.follow().await;
    let stats = office.root.get("/v1/admin/stats").await.ok();
    assert_eq!(stats["by_device_type"], json!({"desktop": 1, "phone": 1, "tablet": 1}));
    assert_eq!(stats["by_region"], json!({"Rhone, FR": 2}));
    assert_eq!(stats["by_city"], json!({"Bron, Rhone, FR": 1, "Lyon, Rhone, FR": 1}));

    office.age_tally().await;
    office.follow().await;
    let mut again = office.root.get("/v1/admin/stats").await.ok();
    again["through_entry"] = stats["through_entry"].clone();
    assert_eq!(again, stats);
}

#[tokio::test]
async fn a_geoip_file_names_the_place_of_the_clients_address() {
    let file = tempfile::NamedTempFile::new().unwrap();
    let settings = |env: Env| {
        env.with("ACCOUNTS_PLACE_HEADERS", "")
            .with("ACCOUNTS_GEOIP_FILE", file.path().to_str().unwrap())
    };
    let mut config = Config::new(settings(crate::site::env(&TestDatabase::sqlite())));
    let read = Accounts::new().configure(&mut config).map(drop);
    let faults = config.finish(read).unwrap_err().to_string();
    assert!(
        faults.contains("ACCOUNTS_GEOIP_FILE") && faults.contains("MaxMind DB file"),
        "{faults}"
    );

    std::fs::write(&file, geoip_file()).unwrap();
    let from = |address| [("x-forwarded-for", address)];
    let found =
        places(settings, &[&from("203.0.113.9"), &from("10.0.0.1"), &from("2001:db8::1")]).await;
    assert_eq!(found, (json!("file"), vec![lyon(), Value::Null, Value::Null]));
}
