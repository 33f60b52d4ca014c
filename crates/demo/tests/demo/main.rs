//! The pay route, on a real kernel and two devnets.

use gangway_core::config::Env;
use gangway_demo::{Demo, Folder, PAY_SCRIPT};
use gangway_devnet::{Devnet, Genesis};
use gangway_graphene::{Asset, ChainTime, Network};
use gangway_kernel::{Kernel, Launch, Running};
use serde_json::{Value, json};
use tokio::net::TcpListener;

const NOW: ChainTime = ChainTime::from_unix(1_800_000_000);

struct Site {
    devnet: Devnet,
    hive: Devnet,
    running: Running,
    _folder: Folder,
}

impl Site {
    async fn start() -> Self {
        let (devnet, folder) =
            (Devnet::start(Genesis::default(), NOW), Folder::open(None).unwrap());
        let env = Env::new().with("ORDER_STORE_FILE", folder.path().join("test.db").display());
        let launch = Launch::new(env).listener(TcpListener::bind("127.0.0.1:0").await.unwrap());
        let hive = Devnet::start(Genesis::of(Network::Hive), NOW);
        let demo = Demo::new(vec![devnet.clone(), hive.clone()]);
        let running = Kernel::new().app(demo).start(launch).await.unwrap();
        Self { devnet, hive, running, _folder: folder }
    }

    async fn pay_from(&self, origin: &str, payment: Value) -> (u16, Value) {
        let request = client().post(format!("http://{}/demo/pay", self.running.address()));
        let reply = request.header("Origin", origin).json(&payment).send().await.unwrap();
        (reply.status().as_u16(), reply.json().await.unwrap())
    }

    async fn pay(&self, payment: Value) -> (u16, Value) {
        self.pay_from(self.running.public_origin(), payment).await
    }
}

fn client() -> reqwest::Client {
    reqwest::Client::builder().no_proxy().build().unwrap()
}

fn payment(to: &str, amount: &str) -> Value {
    json!({"to": to, "amount": amount, "memo": "order-1"})
}

#[tokio::test]
async fn alice_pays_what_the_page_asks() {
    let site = Site::start().await;
    let (status, receipt) = site.pay(payment("join", "1.500 BLURT")).await;
    let block = site.devnet.produce_block(NOW);

    assert_eq!(status, 200);
    let id = receipt["transactionId"].as_str().unwrap().parse().unwrap();
    assert_eq!(site.devnet.find(id), Some(block.number()));
    assert_eq!(site.devnet.balance("join"), Some(Asset::blurt(1_000_001_500)));
}

#[tokio::test]
async fn the_asset_picks_the_chain() {
    let site = Site::start().await;

    assert_eq!(site.pay(payment("join", "1.000 HIVE")).await.0, 200);
    assert_eq!(site.pay(payment("join", "1.000 HBD")).await.0, 200);
    assert_eq!(site.pay(payment("join", "1.000 STEEM")).await.0, 422);
    assert_eq!((site.hive.pending().len(), site.devnet.pending().len()), (2, 0));
}

#[tokio::test]
async fn nothing_is_paid_for_another_site_or_a_bad_request() {
    let site = Site::start().await;

    assert_eq!(site.pay_from("http://example.org", payment("join", "1.000 BLURT")).await.0, 403);
    assert_eq!(site.pay(payment("join", "1 BLURT")).await.0, 400);
    assert_eq!(site.pay(payment("join", &"1".repeat(5_000))).await.0, 413);
    assert_eq!(
        site.pay(payment("nobody", "1.000 BLURT")).await,
        (422, json!({"error": "transfer_refused", "reason": "there is no account nobody"}))
    );
    assert_eq!(site.devnet.pending(), []);
}

#[tokio::test]
async fn the_script_is_served_at_the_url_that_a_page_is_given() {
    let site = Site::start().await;
    let url = format!("http://{}{}", site.running.address(), PAY_SCRIPT.url());
    let reply = client().get(url).send().await.unwrap();

    assert_eq!(reply.status(), 200);
    assert_eq!(reply.headers()["content-type"], "text/javascript; charset=utf-8");
}
