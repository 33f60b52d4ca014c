//! Switching from Morphit's indexer and relay: its env files, and comparing two instances.

use std::fs;

use gangway_core::config::Env;
use gangway_core::testing::TestDatabase;
use gangway_devnet::key;
use gangway_graphene::Role;
use serde_json::Value;
use tempfile::TempDir;
use tokio::process::Command;

use crate::support::{
    Port, Process, Site, client, eventually, gangway, list_an_order, now, outcome,
};

fn indexer_env(site: &Site) -> String {
    format!(
        "MORPHIT_INDEXER_DATABASE_URL=postgresql://morphit:hunter2@localhost/morphit
         MORPHIT_INDEXER_CHAIN_ID={}
         MORPHIT_INDEXER_RPC_ENDPOINTS=
         MORPHIT_INDEXER_LOCAL_RPC_ENDPOINTS={}
         MORPHIT_INDEXER_START_BLOCK=1
         MORPHIT_INDEXER_PUBLIC_ORIGIN=https://market.example.org/
         MORPHIT_INDEXER_OFFICIAL_ACCOUNT_NAME=alice
         MORPHIT_INDEXER_OPERATOR_ACCOUNT_NAME=
         MORPHIT_INDEXER_FEE_RECIPIENT=no-such-name
         MORPHIT_INDEXER_BTC_FEE_ADDRESS=
         MORPHIT_INDEXER_BTC_EXPLORER_URLS=
         MORPHIT_INDEXER_XMR_EXPLORER_URLS=
         MORPHIT_INDEXER_PRICE_FEED_ENABLED=false
         MORPHIT_INDEXER_FX_FEED_ENABLED=false
         MORPHIT_INDEXER_OPERATOR_MATRIX_ROOM=\"#market:example.org\"
         MORPHIT_INDEXER_DB_POOL_MAX=10
         MORPHIT_INDEXER_LOW_BALANCE_MAX_BATCH=7
         MORPHIT_INSTANCE_TAGLINE=First file\n",
        site.devnet.chain_id(),
        site.node_urls(),
    )
}

const CONFIG_ENV: &str = "\u{feff}export MORPHIT_INSTANCE_NAME=\"Ann's market\"\r
    MORPHIT_INSTANCE_TAGLINE=Second file\r
    MORPHIT_INDEXER_OPERATOR_ACCOUNT_NAME=bob # who moderates\r
    MORPHIT_FRONTEND_USDT_SPL_CHAT_LINK_URL=https://scan.example/tx/{txid}\r\n";

/// Each of `doctor`'s lines about `subject`, as one text.
fn said(report: &Value, subject: &str) -> String {
    let lines = report.as_array().unwrap().iter().filter(|line| line["check"] == subject);
    lines.map(|it| format!("{} {} {}", it["result"], it["finding"], it["remedy"])).collect()
}

async fn doctor(site: &Site, command: &mut Command) -> Value {
    site.keep_head_fresh();
    let port = Port::reserve();
    let report = command.env("PORT", port.address().port().to_string()).output().await.unwrap();
    serde_json::from_slice(&report.stdout).unwrap()
}

#[tokio::test]
async fn init_translates_morphits_env_files_and_doctor_names_what_is_wrong() {
    let (site, folder) = (Site::new(TestDatabase::sqlite()).await, TempDir::new().unwrap());
    fs::write(folder.path().join("indexer.env"), indexer_env(&site)).unwrap();
    fs::write(folder.path().join("config.env"), CONFIG_ENV).unwrap();
    let run = |line: &str| {
        let mut command = gangway(&Vec::from_iter(line.split(' ')));
        command.current_dir(&folder);
        command
    };
    let init = "init --env-file ours.env --from indexer.env --from config.env --database";
    let printed = outcome(run(init).arg(site.store.url())).await.unwrap();
    assert!(
        printed.contains("MORPHIT_INDEXER_DB_POOL_MAX") && !printed.contains("hunter2"),
        "{printed}"
    );

    let ours = Env::read_file(&folder.path().join("ours.env")).unwrap();
    for (key, value) in [
        ("APPS", Some("market")),
        ("BLURT_RPC_NODES", Some(&site.node_urls())),
        ("PUBLIC_ORIGIN", Some("https://market.example.org")),
        ("MARKET_OFFICIAL_ACCOUNT", Some("alice")),
        ("MARKET_OPERATOR_ACCOUNT", Some("bob")),
        ("MARKET_RELAY_ACCOUNT", None),
        ("MARKET_EXTERNAL_FEE_METHODS", Some("xmr")),
        ("MARKET_XMR_EXPLORER_URLS", Some("none")),
        ("MARKET_INSTANCE_NAME", Some("Ann's market")),
        ("MARKET_INSTANCE_TAGLINE", Some("First file")),
        ("MARKET_OPERATOR_MATRIX_ROOM", Some("#market:example.org")),
        ("MARKET_USDT_SPL_CHAT_LINK_URL", Some("https://scan.example/tx/{txid}")),
    ] {
        assert_eq!(ours.get(key), value, "{key}");
    }
    let hidden = "MORPHIT_INDEXER_RPC_ENDPOINTS=\nMORPHIT_INDEXER_VERBOSE_HEALTH=true\n\
                  MORPHIT_LOG_FORMAT=pretty";
    fs::write(folder.path().join("hidden.env"), hidden).unwrap();
    let printed = outcome(&mut run("init --env-file tor.env --from hidden.env")).await.unwrap();
    assert!(printed.contains("List your nodes in BLURT_RPC_NODES"), "{printed}");
    let tor = Env::read_file(&folder.path().join("tor.env")).unwrap();
    let carried = ["MARKET_VERBOSE_HEALTH", "LOG_FORMAT"].map(|key| tor.get(key));
    assert_eq!(carried, [Some("true"), Some("text")]);

    let complaint =
        outcome(&mut run("init --env-file other.env --from ours.env")).await.unwrap_err();
    assert!(complaint.contains("--from names no settings"), "{complaint}");

    let mut command = run("doctor --json --env-file ours.env");
    command.env("MORPHIT_INSTANCE_NAME", "Old").env("MORPHIT_INDEXER_RELAY_ACCOUNT", "nobody");
    let report = doctor(&site, &mut command).await;
    for (subject, words) in [
        ("settings", "Valid for market"),
        ("MARKET_OPERATOR_ACCOUNT", "bob exists"),
        ("MARKET_FEE_RECIPIENT", "no account no-such-name, so no one can pay"),
        ("MORPHIT_INSTANCE_NAME", "MARKET_INSTANCE_NAME takes its place"),
        ("MORPHIT_INDEXER_RELAY_ACCOUNT", "Set MARKET_RELAY_ACCOUNT"),
        ("MORPHIT_INDEXER_RELAY_ACCOUNT", "no account nobody"),
    ] {
        assert!(said(&report, subject).contains(words), "{subject}: {report:#}");
    }

    // Given Morphit's own file, it fails on our settings, and still names each of them.
    let report = doctor(&site, &mut run("doctor --json --env-file config.env")).await;
    let advice = said(&report, "MORPHIT_FRONTEND_USDT_SPL_CHAT_LINK_URL");
    assert!(
        advice.contains("Set MARKET_USDT_SPL_CHAT_LINK_URL") && !advice.contains("Unknown"),
        "{advice}"
    );
}

const RELAY_ENV: &str = "MORPHIT_RELAY_ACCOUNT=join
    MORPHIT_RELAY_ACTIVE_KEY_FILE=/etc/morphit/active.key
    MORPHIT_RELAY_DATABASE_URL=postgresql://morphit:hunter2@localhost/morphit
    MORPHIT_RELAY_LISTEN_PORT=8080
    MORPHIT_RELAY_PUBLIC_ORIGIN=https://relay.example.org
    MORPHIT_RELAY_ALLOWED_ORIGINS=https://market.example.org
    MORPHIT_RELAY_SIGNUP_DAILY_CEILING=20
    MORPHIT_RELAY_INVITE_HMAC_SECRET=hunter2\n";

#[tokio::test]
async fn the_relays_env_file_gives_a_host_that_only_sponsors() {
    let (site, folder) = (Site::new(TestDatabase::sqlite()).await, TempDir::new().unwrap());
    let indexer = indexer_env(&site).replace("no-such-name", "bob");
    fs::write(folder.path().join("indexer.env"), indexer).unwrap();
    fs::write(folder.path().join("relay.env"), RELAY_ENV).unwrap();
    let mut init = gangway(&["init", "--env-file", "ours.env", "--database", site.store.url()]);
    init.args(["--from", "indexer.env", "--from", "relay.env"]).current_dir(&folder);
    let printed = outcome(&mut init).await.unwrap();
    assert!(printed.contains("ACCOUNT_CREATE_KEY") && !printed.contains("hunter2"), "{printed}");

    let file = folder.path().join("ours.env");
    let ours = Env::read_file(&file).unwrap();
    for (key, value) in [
        ("APPS", Some("join,market,relay")),
        ("BLURT_PROVISIONING_ACCOUNT", Some("join")),
        ("ACTIVATED_PAYMENT_RAILS", Some("none")),
        ("RELAY_SIGNUP_DAILY_CEILING", Some("20")),
        ("RELAY_LOW_BALANCE_MAX_BATCH", Some("7")),
        ("RELAY_REWARDS_DAILY_BUDGET", None),
        ("PORT", None),
    ] {
        assert_eq!(ours.get(key), value, "{key}");
    }
    let mut command = gangway(&["doctor", "--json", "--env-file", file.to_str().unwrap()]);
    command.env("ACCOUNT_CREATE_KEY", key("join", Role::Active).to_wif());
    let report = doctor(&site, command.env("MORPHIT_RELAY_CREATE_RATE_PER_DAY", "3")).await;
    for (subject, words) in [
        ("start-up", "are valid"),
        ("relay: sign-ups", "Up to 20"),
        ("MARKET_RELAY_ACCOUNT", "join exists"),
        ("MORPHIT_RELAY_CREATE_RATE_PER_DAY", "Set RELAY_CREATE_RATE_PER_DAY"),
    ] {
        assert!(said(&report, subject).contains(words), "{subject}: {report:#}");
    }

    fs::write(folder.path().join("SIGNUPS_DISABLED"), "").unwrap();
    for (data, words) in [(folder.path(), "exists"), (&file, "cannot be looked for")] {
        let report = doctor(&site, command.env("RELAY_DATA_DIR", data)).await;
        assert!(said(&report, "relay: sign-ups").contains(words), "{report:#}");
    }
}

#[tokio::test]
async fn compare_walks_every_page_and_names_each_difference() {
    let site = Site::brisk(TestDatabase::sqlite()).await;
    for number in 0..120 {
        list_an_order(&site.devnet, &format!("order-{number}"));
        site.devnet.produce_block(now());
    }
    site.devnet.finalize(now());
    let mut instances = Vec::new();
    for settings in [
        [].as_slice(),
        &[],
        &[("MARKET_FEE_BASE_BLURT", "9999999"), ("MARKET_INSTANCE_NAME", "Dear")],
    ] {
        let (store, port) = (TestDatabase::sqlite(), Port::reserve());
        let mut command = site.with_market("serve");
        command.envs(port.settings()).env("APPS", "market").env("DATABASE_URL", store.url());
        let process = Process::listening(
            command.env("MARKET_FEE_BASE_BLURT", "0.001").envs(settings.iter().copied()),
        )
        .await;
        let book = format!("{}/v1/orderbook", port.origin());
        eventually("the book", async || {
            crate::support::client().get(&book).send().await.ok()?.error_for_status().ok()
        })
        .await;
        instances.push((port, process, store));
    }
    let compare = async |other: usize| {
        let origins = [0, other].map(|at| instances[at].0.origin());
        outcome(site.with_market("market compare").args(origins)).await
    };
    let agreed = compare(1).await.unwrap();
    assert!(agreed.contains("All 16 paths agree"), "{agreed}");
    let report = compare(2).await.unwrap_err();
    for line in [
        ".name: theirs null, ours \"Dear\"",
        "/order-0]: only theirs",
        "/order-0].fee_status: theirs \"verified\"",
        "paths differ",
    ] {
        assert!(report.contains(line), "{line}: {report}");
    }
}

#[tokio::test]
async fn a_prepared_op_is_checked_first_and_applies_once_it_is_signed() {
    let site = Site::brisk(TestDatabase::sqlite()).await;
    let market = |line: &str| {
        let mut command = site.with_market(line);
        command.env("MARKET_OPERATOR_ACCOUNT", "alice").env("MARKET_RELAY_ACCOUNT", "bob");
        command.env("MARKET_INSTANCE_ORIGIN", "https://market.example.org");
        command
    };
    site.keep_head_fresh();
    let _process = Process::listening(&mut market("serve")).await;
    let prepare = async |line| outcome(&mut market(&format!("market prepare {line} --json"))).await;
    for (line, reason) in [
        ("register --tag morphit --name Shop", "tag_reserved"),
        ("add-payment-method paypal --name PayPal --category online", "key_reserved"),
        ("remove-payment-method twint", "no_prior_addition"),
    ] {
        let refusal = prepare(line).await.unwrap_err();
        assert!(refusal.contains(reason), "{refusal}");
    }
    for (line, path, expected) in [
        ("register --tag shop --name Shop", "instances", r#""operator_account":"bob""#),
        (
            "add-payment-method twint --name Twint --category online",
            "instance/payment-methods",
            "@instance:twint",
        ),
    ] {
        let operation = serde_json::from_str(&prepare(line).await.unwrap()).unwrap();
        site.devnet.push(site.devnet.sign(vec![operation])).unwrap();
        eventually(path, async || {
            site.devnet.produce_block(now());
            let response = client().get(format!("{}/v1/{path}", site.origin())).send().await;
            response.ok()?.text().await.ok()?.contains(expected).then_some(())
        })
        .await;
    }
}
