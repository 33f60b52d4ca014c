//! Two apps that sell, as `serve` runs them.

use std::time::Duration;

use gangway_core::config::{Config, Env, Key};
use gangway_core::db::Migrations;
use gangway_core::testing::TestDatabase;
use gangway_core::{async_trait, test_on_both_databases};
use gangway_kernel::{Kernel, Launch, Running};
use gangway_pay::{Cashier, Catalogue, Pay, Product, Settings};
use gangway_standins::{StandIns, Webhook};
use gangway_web::{App, Context, Fatal, Gate, Parts};
use reqwest::{Client, RequestBuilder};
use serde_json::{Value, json};
use tokio::net::TcpListener;

use crate::rig::{self, NOTHING, PAID, money};
use crate::shop::{MIGRATIONS, Shop};

const NAMES: [&str; 2] = ["mugs", "hats"];

struct Stall<const N: usize>(Shop);

#[async_trait]
impl<const N: usize> App for Stall<N> {
    const NAME: &'static str = NAMES[N];
    type Settings = (Settings, String);

    fn keys(&self) -> Vec<Key> {
        gangway_pay::KEYS.to_vec()
    }

    fn configure(&self, config: &mut Config) -> Option<Self::Settings> {
        Some((Settings::read(config), config.required("PUBLIC_ORIGIN")?))
    }

    fn migrations(&self) -> Vec<Migrations> {
        MIGRATIONS.to_vec()
    }

    async fn start(&self, settings: Self::Settings, context: Context) -> Result<Parts, Fatal> {
        let (pay, origin) = (Pay::new(Self::NAME, settings.0, (&context).into()), settings.1);
        let product = Product { id: "red".into(), name: "<Red>".into(), price: money("6.25 USD") };
        let catalogue = Catalogue {
            products: vec![product],
            gate: Gate::SameOrigin,
            return_url: format!("{origin}/thanks"),
            cancel_url: format!("{origin}/cart"),
            time_to_pay: Duration::from_mins(10),
        };
        catalogue.mount(&pay, Cashier::new(pay.clone(), self.0.clone()).mount(Parts::new()))
    }
}

/// Its clock stands, so no poll ever comes due.
struct Site {
    running: Running,
    origin: String,
    providers: StandIns,
    shops: [Shop; 2],
    client: Client,
}

impl Site {
    async fn start(store: &TestDatabase) -> Self {
        let clock = rig::clock().clock();
        let providers = StandIns::start(clock.clone()).await.unwrap();
        let shops = NAMES.map(|name| Shop { name, ..Shop::default() });
        let env = providers.env(Env::new()).with("DATABASE_URL", store.url());
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let kernel =
            Kernel::new().app(Stall::<0>(shops[0].clone())).app(Stall::<1>(shops[1].clone()));
        let running = kernel.start(Launch::new(env).clock(clock).listener(listener)).await.unwrap();
        let client = Client::builder().no_proxy().redirect(reqwest::redirect::Policy::none());
        let origin = running.public_origin().to_owned();
        Self { running, origin, providers, shops, client: client.build().unwrap() }
    }

    async fn get(&self, path: &str) -> Value {
        send(self.client.get(format!("{}{path}", self.origin))).await.1
    }

    fn order(&self, app: &str, wish: Value) -> RequestBuilder {
        let request = self.client.post(format!("{}/v1/pay/{app}/checkouts", self.origin));
        request.header("origin", &self.origin).json(&wish)
    }

    /// The id and the page of a checkout for two of the product.
    async fn buy(&self, app: &str, provider: &str) -> [String; 2] {
        let wish = json!({"product": "red", "quantity": 2, "provider": provider});
        let (status, reply) = send(self.order(app, wish)).await;
        assert_eq!((status, &reply["data"]["amount"]), (200, &json!("12.50 USD")), "{reply}");
        ["id", "url"].map(|field| reply["data"][field].as_str().unwrap().to_owned())
    }

    async fn news(&self, shop: usize) -> Vec<String> {
        self.shops[shop].news(&self.running.context().db).await
    }
}

async fn send(request: RequestBuilder) -> (u16, Value) {
    let reply = request.send().await.unwrap();
    (reply.status().as_u16(), reply.json().await.unwrap())
}

async fn redirect(request: RequestBuilder) -> String {
    request.send().await.unwrap().headers()["location"].to_str().unwrap().to_owned()
}

test_on_both_databases! {
    async fn a_buyer_pays_on_the_providers_page_and_comes_back(store: TestDatabase) {
        let site = Site::start(&store).await;
        for provider in ["stripe", "paypal", "btcpay"] {
            let [id, url] = site.buy("mugs", provider).await;
            let page = site.client.get(&url).send().await.unwrap().text().await.unwrap();
            assert!(page.contains("Demo stand-in, no real money") && page.contains("12.50 USD"));
            assert!(page.contains("Red") && !page.contains("<Red>"));
            let path = format!("/v1/pay/checkouts/{id}");
            redirect(site.client.get(format!("{}{path}/return", site.origin))).await;
            assert_eq!(site.get(&path).await["data"]["state"], "open");

            let back = redirect(site.client.post(&url).form(&[("choice", "pay")])).await;
            assert_eq!(redirect(site.client.get(back)).await, format!("{}/thanks", site.origin));
            assert_eq!(site.get(&path).await["data"]["state"], "paid");
        }
        assert_eq!(site.news(0).await, [PAID; 3]);
        let purchase = site.shops[0].committed.lock()[0].checkout.purchase.clone().unwrap();
        assert_eq!((&*purchase.product, purchase.quantity), ("red", 2));
        site.running.shutdown().await;
    }

    async fn a_webhook_reaches_the_app_whose_checkout_it_is(store: TestDatabase) {
        let site = Site::start(&store).await;
        site.providers.send_webhooks_to(&site.origin);
        for (provider, stand_in) in ["stripe", "paypal", "btcpay"].iter().zip(site.providers.each()) {
            stand_in.set_webhook_copies(2);
            site.buy("mugs", provider).await;
            stand_in.pay(&site.buy("hats", provider).await[1]).await;
        }
        assert_eq!(site.news(0).await, NOTHING);
        assert_eq!(site.news(1).await, [PAID; 3]);
        let follow_up = site.shops[1].signal.notified();
        tokio::time::timeout(Duration::from_mins(1), follow_up).await.unwrap();
        site.running.shutdown().await;
    }

    async fn a_webhooks_status_says_whether_to_send_it_again(store: TestDatabase) {
        let site = Site::start(&store).await;
        let mut fulfilled = Vec::new();
        for (provider, stand_in) in ["stripe", "paypal", "btcpay"].iter().zip(site.providers.each()) {
            stand_in.pay(&site.buy("mugs", provider).await[1]).await;
            let genuine = stand_in.take_webhooks().remove(0);
            let forged = Webhook { body: b"{}".into(), ..genuine.clone() };
            assert_eq!(stand_in.deliver(&forged, &site.origin).await, Some(400));
            let url = format!("{}/v1/pay/webhooks/{provider}", site.origin);
            let oversized = site.client.post(url).header("content-length", 256 * 1024 + 1);
            assert_eq!(send(oversized.headers(genuine.headers.clone())).await.0, 413);
            stand_in.set_down(true);
            assert_eq!(stand_in.deliver(&genuine, &site.origin).await, Some(503));
            assert_eq!(site.news(0).await, fulfilled);

            stand_in.set_down(false);
            assert_eq!(stand_in.deliver(&genuine, &site.origin).await, Some(200));
            fulfilled.push(PAID);
        }
        assert_eq!(site.news(0).await, fulfilled);
        site.running.shutdown().await;
    }

    async fn the_caller_names_a_product_and_never_a_price(store: TestDatabase) {
        let site = Site::start(&store).await;
        assert_eq!(site.get("/v1/pay/mugs/products").await["data"]["products"][0]["price"], "6.25 USD");
        for (field, value, refusal) in [
            ("amount", json!("0.50 USD"), (400, "unknown_field")),
            ("product", json!("blue"), (404, "unknown_product")),
            ("provider", json!("cash"), (400, "invalid_body")),
            ("quantity", json!(0), (400, "invalid_quantity")),
            ("quantity", json!(u32::MAX), (400, "invalid_quantity")),
            ("quantity", json!(1_001), (400, "invalid_quantity")),
        ] {
            let mut wish = json!({"product": "red", "provider": "stripe"});
            wish[field] = value;
            let (status, reply) = send(site.order("mugs", wish)).await;
            assert_eq!((status, reply["error"]["code"].as_str().unwrap()), refusal);
        }
        assert!(site.providers.stripe.calls().is_empty());

        let again = async |quantity| {
            let wish = json!({"product": "red", "provider": "stripe", "quantity": quantity});
            send(site.order("mugs", wish).header("idempotency-key", "0123456789abcdef")).await.1
        };
        assert_eq!(again(1).await["data"], again(1).await["data"]);
        assert_eq!(again(2).await["error"]["code"], "operation_id_reused");
        assert_eq!(site.providers.stripe.checkouts().len(), 1);

        let document = site.get("/openapi.json").await;
        assert_eq!(document["paths"]["/v1/pay/webhooks/paypal"]["post"]["x-gate"], "signed");
        let providers = &document["components"]["schemas"]["Provider"]["enum"];
        assert_eq!(*providers, json!(["stripe", "paypal", "btcpay"]));
        site.running.shutdown().await;
    }
}

#[tokio::test]
async fn a_provider_that_refuses_shows_in_the_checkout_the_health_and_the_catalogue() {
    let store = TestDatabase::sqlite();
    let site = Site::start(&store).await;
    let [id, url] = site.buy("mugs", "paypal").await;
    site.providers.paypal.refuse_payments("PAYEE_ACCOUNT_RESTRICTED", "It is restricted.");
    let back = redirect(site.client.post(&url).form(&[("choice", "pay")])).await;
    redirect(site.client.get(back)).await;

    assert_eq!(site.get(&format!("/v1/pay/checkouts/{id}")).await["data"]["decline"], "seller");
    let offered = site.get("/v1/pay/mugs/products").await;
    assert_eq!(offered["data"]["providers"], json!(["stripe", "btcpay"]));
    assert_eq!(site.get("/health").await["parts"]["pay"], "degraded");
    site.running.shutdown().await;
}

#[tokio::test]
async fn a_client_may_ask_for_sixty_checkouts_a_minute() {
    let store = TestDatabase::sqlite();
    let site = Site::start(&store).await;
    for wish in 1..=61 {
        let (status, _) = send(site.order("mugs", json!({}))).await;
        assert_eq!(status, if wish <= 60 { 400 } else { 429 }, "wish {wish}");
    }
    site.running.shutdown().await;
}
