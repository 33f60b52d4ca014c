//! A newcomer's three calls, and the limits on them.

use std::fs;
use std::time::Duration;

use gangway_core::testing::TestDatabase;
use gangway_devnet::key;
use gangway_graphene::{Asset, Authority, Digest, Operation, Role};
use reqwest::Method;
use serde_json::{Value, json};
use tempfile::TempDir;

use crate::site::{Site, answer, until};

const HOME: &str = "192.0.2.1";
const NEIGHBOUR: &str = "192.0.2.200";
const ELSEWHERE: &str = "198.51.100.1";
const INVITE: &str = "/relay/v1/account/invite";
const CREATE: &str = "/relay/v1/account/create";
const AVAILABILITY: &str = "/relay/v1/account/availability";

const GENEROUS: [(&str, &str); 4] = [
    ("RELAY_CREATE_RATE_PER_HOUR", "100"),
    ("RELAY_CREATE_RATE_PER_DAY", "100"),
    ("RELAY_CREATE_SPACING_MINUTES", "0"),
    ("RELAY_ALTCHA_TRIGGER_COUNT", "100"),
];

fn application(token: &Value, name: &str) -> Value {
    let public = |role| key(name, role).public_key();
    let authority = |role| json!({"weight_threshold": 1, "account_auths": [], "key_auths": [[public(role), 1]]});
    json!({"invite_token": token, "op": {
        "new_account_name": name, "owner": authority(Role::Owner), "active": authority(Role::Active),
        "posting": authority(Role::Posting), "memo_key": public(Role::Memo), "json_metadata": "",
    }})
}

/// The status, the code and the reason.
fn gist((status, body): (u16, Value)) -> String {
    let words = [body.get("code").or(body.get("status")), body.get("reason")].into_iter().flatten();
    words.fold(status.to_string(), |text, word| format!("{text} {}", word.as_str().unwrap()))
}

impl Site {
    async fn token(&self, client: &str) -> Value {
        let (_, mut invite) = self.post(client, INVITE, &json!({})).await;
        assert_eq!(invite["status"], "issued", "{invite}");
        invite["invite_token"].take()
    }

    pub(crate) async fn sign_up(&self, client: &str, name: &str) -> (u16, Value) {
        self.post(client, CREATE, &application(&self.token(client).await, name)).await
    }
}

#[tokio::test]
async fn an_account_is_made_once_and_its_limits_survive_a_restart() {
    let mut site =
        Site::started(TestDatabase::sqlite(), &[("RELAY_ALTCHA_TRIGGER_COUNT", "100")]).await;
    let asked = site.post(HOME, "/v1/account/availability", &json!({"name": " Newcomer "})).await;
    assert_eq!(asked, (200, json!({"name": "newcomer", "available": true})));

    let request = application(&site.token(HOME).await, "newcomer");
    let (first, twin) = tokio::join!(
        site.post(HOME, CREATE, &request),
        site.post(HOME, "/v1/account/create", &request)
    );
    assert_eq!(gist(first.clone()), "200 broadcast");
    assert_eq!(first, twin);
    until("the account", async || site.chain.devnet.account("newcomer").is_some()).await;

    site.restart(&[]).await.unwrap();
    for _ in 0..6 {
        assert_eq!(site.post(HOME, CREATE, &request).await, first);
    }
    site.restart(&[("RELAY_SIGNUP_ENABLED", "false")]).await.unwrap();
    assert_eq!(site.post(HOME, CREATE, &request).await, first);
    site.restart(&[("RELAY_SIGNUP_ENABLED", "true")]).await.unwrap();
    let (status, refusal) = site.sign_up(NEIGHBOUR, "second-one").await;
    assert_eq!(
        (status, &refusal["code"], &refusal["retry_after_minutes"]),
        (429, &json!("spacing_cooldown"), &json!(60))
    );
    site.skip(Duration::from_mins(61));
    assert_eq!(gist(site.sign_up(NEIGHBOUR, "second-one").await), "200 broadcast");
    assert_eq!(gist(site.sign_up(HOME, "third-one").await), "429 rate_limited_daily");
    site.settle().await;

    let all = site.chain.devnet.operations();
    let [Operation::AccountCreate(_), Operation::Transfer(_), _, _] =
        Vec::from_iter(all.iter().map(|it| &it.operation))[..]
    else {
        panic!("two creations with their funds, and no referral: {all:?}");
    };
    assert!(all[..2].iter().all(|it| first.1["trx_id"] == it.transaction.to_string()));
    let account = site.chain.devnet.account("newcomer").unwrap();
    assert_eq!(account.balance, Asset::blurt(2_000));
    assert_eq!(
        account.profile.authorities.posting,
        Authority::of_key(key("newcomer", Role::Posting).public_key())
    );

    assert_eq!(site.get("/v1/instance").await.1["relay_account"], "join");
    assert_eq!(site.get("/v1/health").await.1["relay"]["up"], true);
    let (_, health) = site.get("/relay/v1/health").await;
    let stats = &health["signup_stats"];
    assert_eq!(
        [&stats["successful_today"], &stats["current_hour_count"], &stats["peak_other_hours"]],
        [2, 1, 1]
    );
    assert_eq!(health["blurt_balance"], site.chain.devnet.balance("join").unwrap().to_string());
}

#[tokio::test]
async fn a_name_gets_the_first_reason_that_applies() {
    let settings =
        [("MARKET_FEE_RECIPIENT", "fee-taker"), ("RELAY_AVAILABILITY_RATE_PER_MIN", "14")];
    let site = Site::started(TestDatabase::sqlite(), &settings).await;
    for (name, reason) in [
        ("1-", "too_short"),
        ("a-name-of-17-long", "too_long"),
        ("1abc-", "must_start_with_letter"),
        ("a.bc-", "leading_trailing_dash"),
        ("ab--c.def", "dotted_not_allowed"),
        ("ab--c_d", "consecutive_dashes"),
        ("a_b--cd", "bad_chars"),
        ("josé", "bad_chars"),
        ("ADMIN", "reserved"),
        ("joiin", "reserved"),
        ("fee-takerr", "reserved"),
        ("alice", "already_registered"),
    ] {
        let (status, body) = site.post(HOME, AVAILABILITY, &json!({"name": name})).await;
        assert_eq!(
            (status, &body["available"], &body["reason"]),
            (200, &json!(false), &json!(reason)),
            "{name}"
        );
    }
    let in_the_funnel = site.get("/api/username-availability?username=fee-takerr").await;
    assert_eq!(in_the_funnel.1["reason"], "not_allowed");
    for body in [json!({"name": ""}), json!({"name": "newcomer", "more": 1})] {
        assert_eq!(gist(site.post(HOME, AVAILABILITY, &body).await), "400 malformed_request");
    }
    let question = json!({"name": "newcomer"});
    assert_eq!(gist(site.post(NEIGHBOUR, AVAILABILITY, &question).await), "429 rate_limited");
    assert_eq!(site.post(ELSEWHERE, AVAILABILITY, &question).await.0, 200);
}

#[tokio::test]
async fn a_refused_creation_costs_nothing_and_leaves_the_invite_good() {
    let site = Site::started(TestDatabase::sqlite(), &GENEROUS).await;
    let token = site.token(HOME).await;
    let owner_key = json!(key("newcomer", Role::Owner).public_key());
    for (pointer, value, expected) in [
        ("/op/posting/account_auths", json!([["bob", 1]]), "400 malformed_operation"),
        ("/op/json_metadata", json!("x".repeat(1_025)), "400 malformed_operation"),
        ("/op/active/weight_threshold", json!(2), "400 malformed_operation"),
        ("/op/memo_key", owner_key, "400 malformed_operation"),
        ("/op/active/key_auths/0/0", json!("BLT1"), "400 invalid_pubkey active"),
        ("/invite_token", json!("nonsense"), "400 invite_malformed"),
        (
            "/invite_token",
            json!(format!("9{}", token.as_str().unwrap())),
            "400 invite_bad_signature",
        ),
        ("/invite_token", site.token(ELSEWHERE).await, "400 invite_ip_mismatch"),
        ("/op/new_account_name", json!("new.comer"), "400 name_not_allowed dotted_not_allowed"),
        ("/op/new_account_name", json!("zora"), "400 name_high_value short_name"),
        ("/op/new_account_name", json!("a12-34"), "400 name_high_value all_numeric"),
        ("/op/new_account_name", json!("paypal"), "400 name_high_value dictionary_brand"),
        ("/op/new_account_name", json!("b1tc0in"), "400 name_high_value leet_brand"),
        ("/op/new_account_name", json!("w4llet"), "400 name_high_value common_dictionary"),
        ("/op/new_account_name", json!("zora-123"), "400 name_high_value numeric_suffix"),
        ("/op/new_account_name", json!("alice"), "409 already_registered"),
    ] {
        let mut request = application(&token, "newcomer");
        *request.pointer_mut(pointer).unwrap() = value;
        assert_eq!(gist(site.post(HOME, CREATE, &request).await), expected, "{pointer}");
    }
    assert_eq!(site.chain.devnet.operations(), []);

    assert_eq!(
        gist(site.post(HOME, CREATE, &application(&token, "farmer1")).await),
        "200 broadcast"
    );
    assert_eq!(
        gist(site.post(HOME, CREATE, &application(&token, "farmer2")).await),
        "410 invite_already_used"
    );
    assert_eq!(gist(site.sign_up(HOME, "farmer2").await), "200 broadcast");
    assert_eq!(
        gist(site.sign_up(HOME, "farmer33").await),
        "429 name_sequential_pattern sequential_numeric_suffix"
    );
    assert_eq!(
        gist(site.sign_up(HOME, "farmers").await),
        "429 name_sequential_pattern sequential_close_similarity"
    );

    let late = application(&site.token(HOME).await, "latecomer");
    site.skip(Duration::from_mins(10));
    assert_eq!(gist(site.post(HOME, CREATE, &late).await), "410 invite_expired");
}

#[tokio::test]
async fn a_third_invite_costs_work_that_counts_once() {
    let mut site =
        Site::started(TestDatabase::sqlite(), &[("RELAY_ALTCHA_MAXNUMBER", "500")]).await;
    site.token(HOME).await;
    site.token(NEIGHBOUR).await;
    let solve = async |site: &Site| {
        let (_, mut asked) = site.post(HOME, INVITE, &json!({})).await;
        assert_eq!(asked["status"], "altcha_required");
        let mut work = asked["challenge"].take();
        let max = work.as_object_mut().unwrap().remove("maxnumber").unwrap().as_u64().unwrap();
        let salt = work["salt"].as_str().unwrap().to_owned();
        let number =
            (0..max).find(|n| work["challenge"] == Digest::of(format!("{salt}{n}")).to_string());
        work["number"] = number.unwrap().into();
        json!({"altcha_solution": work})
    };
    let (solution, unused) = (solve(&site).await, solve(&site).await);
    for (field, value, code) in [
        ("algorithm", json!("MD5"), "altcha_malformed"),
        ("signature", json!("00"), "altcha_bad_signature"),
        ("number", json!(500), "altcha_bad_solution"),
    ] {
        let mut wrong = solution.clone();
        wrong["altcha_solution"][field] = value;
        let (status, body) = site.post(HOME, INVITE, &wrong).await;
        assert_eq!(
            (status, &body["code"], &body["challenge"]["maxnumber"]),
            (400, &json!(code), &json!(500))
        );
    }
    assert_eq!(gist(site.post(HOME, INVITE, &solution).await), "200 issued");
    site.restart(&[]).await.unwrap();
    assert_eq!(gist(site.post(HOME, INVITE, &solution).await), "400 altcha_replayed");
    site.skip(Duration::from_mins(5));
    assert_eq!(gist(site.post(HOME, INVITE, &unused).await), "400 altcha_expired");
    assert_eq!(gist(site.post(HOME, INVITE, &json!({})).await), "429 invite_rate_limited");
}

#[tokio::test]
async fn the_ceiling_the_stop_file_and_the_funds_end_sign_ups() {
    let folder = TempDir::new().unwrap();
    let settings =
        [("RELAY_SIGNUP_DAILY_CEILING", "1"), ("RELAY_DATA_DIR", folder.path().to_str().unwrap())];
    let site = Site::started(TestDatabase::sqlite(), &settings).await;
    let one = application(&site.token(HOME).await, "first-one");
    let other = application(&site.token(ELSEWHERE).await, "other-one");

    fs::write(folder.path().join("SIGNUPS_DISABLED"), "").unwrap();
    assert_eq!(gist(site.post(HOME, CREATE, &one).await), "503 signups_disabled");
    fs::remove_file(folder.path().join("SIGNUPS_DISABLED")).unwrap();

    let (one, other) =
        tokio::join!(site.post(HOME, CREATE, &one), site.post(ELSEWHERE, CREATE, &other));
    let mut both = [gist(one), gist(other)];
    both.sort();
    assert_eq!(both, ["200 broadcast", "503 daily_ceiling_reached"]);
    assert_eq!(
        site.post(HOME, INVITE, &json!({})).await.1["resets_at"],
        "2027-01-16T00:00:00.000Z"
    );

    site.settle().await;
    let nearly_all = Asset::blurt(site.chain.devnet.balance("join").unwrap().units - 50_000);
    site.chain.devnet.transfer("join", "bob", nearly_all, "").unwrap();
    site.skip(Duration::from_hours(24));
    let request = application(&site.token(HOME).await, "poor-timing");
    for _ in 0..5 {
        assert_eq!(gist(site.post(HOME, CREATE, &request).await), "503 relay_out_of_funds");
    }
    assert_eq!(gist(site.post(HOME, CREATE, &request).await), "429 rate_limited");
}

#[tokio::test]
async fn the_clients_own_host_and_listed_origins_may_sign_people_up() {
    let build = TempDir::new().unwrap();
    fs::write(build.path().join("index.html"), "the client").unwrap();
    let settings = [
        ("MARKET_WEB_DIR", build.path().to_str().unwrap()),
        ("MARKET_WEB_HOSTS", "morphit.localhost,hidden.onion"),
        ("RELAY_ALLOWED_ORIGINS", "https://Friend.example/"),
        ("RELAY_ALTCHA_TRIGGER_COUNT", "100"),
    ];
    let mut site = Site::started(TestDatabase::sqlite(), &settings).await;
    let of_client = site.running().public_origin().replace("localhost", "morphit.localhost");
    let on_its_host = |method, path| site.request(method, path).header("host", "morphit.localhost");
    for (origin, expected) in [
        (of_client.as_str(), "200 issued"),
        ("http://hidden.onion", "200 issued"),
        ("https://friend.example", "200 issued"),
        ("http://friend.example", "403 origin_not_allowed"),
        ("http://morphit.localhost:1", "403 origin_not_allowed"),
    ] {
        let request = on_its_host(Method::POST, INVITE).header("origin", origin).json(&json!({}));
        assert_eq!(gist(answer(request).await), expected, "{origin}");
        let preflight =
            on_its_host(Method::OPTIONS, CREATE).header("origin", origin).send().await.unwrap();
        assert_eq!(preflight.status(), 204);
        assert_eq!(
            preflight.headers().contains_key("access-control-allow-origin"),
            expected == "200 issued"
        );
    }
    for (request, expected) in [
        (on_its_host(Method::POST, "/v1/account/create").json(&json!({})), "403 origin_required"),
        (on_its_host(Method::POST, AVAILABILITY).body("{}"), "415 malformed_request"),
        (on_its_host(Method::GET, "/relay/v1/nothing"), "404 not_found"),
        (on_its_host(Method::GET, CREATE), "404 not_found"),
        (on_its_host(Method::GET, "/relay/v1/health"), "200 ok"),
        (on_its_host(Method::GET, "/v1/push/vapid-public-key"), "503 push_disabled"),
    ] {
        assert_eq!(gist(answer(request).await), expected);
    }
    assert_eq!(site.get("/relay/v2").await, (404, json!({"status": "not_found"})));

    let refusal = site.restart(&[("MARKET_RELAY_ACCOUNT", "bob")]).await.unwrap_err();
    assert!(refusal.to_string().starts_with("MARKET_RELAY_ACCOUNT: must be join"), "{refusal}");
    site.restart(&[("APPS", "join,relay"), ("RELAY_VERBOSE_HEALTH", "false")]).await.unwrap();
    let brief = json!({"status": "ok", "rpc_endpoints_healthy": 1, "rpc_endpoints_total": 1});
    assert_eq!(site.get("/v1/health").await, (200, brief));
}
