//! The document says what the declarations say.

use gangway_core::config::Env;
use gangway_core::testing::CapturedLog;
use gangway_core::{ManualClock, Timestamp};
use gangway_web::{Asset, Error, Gate, IntoResponse, Json, Path, Route, StatusCode, TypedJson};
use serde::Serialize;
use serde_json::{Value, json};
use utoipa::ToSchema;

use crate::site::Site;

static STYLE: Asset = Asset::new("a.css", b"");

#[derive(Serialize, ToSchema)]
struct Order {
    item: Item,
}

#[derive(Serialize, ToSchema)]
struct Item {
    name: String,
}

#[tokio::test]
async fn each_route_is_described_with_its_gate_and_schemas() {
    let order = async || TypedJson(Order { item: Item { name: "tea".to_owned() } });
    let route = Route::post("/v1/orders/{id}", Gate::SameOrigin, order).envelope();
    let route = route.summary("Change an order").body::<Item>();
    let site = Site::start([route, Route::asset(&STYLE)]).await;
    let document: Value =
        serde_json::from_slice(&site.get("/openapi.json", &[]).await.body).unwrap();

    assert_eq!(document["paths"].as_object().unwrap().len(), 1);
    let post = &document["paths"]["/v1/orders/{id}"]["post"];
    assert_eq!(post["summary"], "Change an order");
    assert_eq!(post["security"], json!([{"origin": []}]));
    assert_eq!(post["parameters"][0]["in"], "path");
    let schema = |part: &Value| part["content"]["application/json"]["schema"].clone();
    assert_eq!(schema(&post["requestBody"])["additionalProperties"], false);
    let data = &schema(&post["responses"]["2XX"])["properties"]["data"];
    let item = document.pointer(&data["properties"]["item"]["$ref"].as_str().unwrap()[1..]);
    assert_eq!(item.unwrap()["required"], json!(["name"]));
}

fn tea() -> Item {
    Item { name: "tea".to_owned() }
}

async fn find(Path(name): Path<String>) -> Result<(StatusCode, TypedJson<Item>), Error> {
    let item = Some(tea()).filter(|item| item.name == name).ok_or_else(Error::not_found)?;
    Ok((StatusCode::ACCEPTED, TypedJson(item)))
}

async fn reply_schema(site: &Site, path: &str) -> Value {
    let document: Value =
        serde_json::from_slice(&site.get("/openapi.json", &[]).await.body).unwrap();
    document["paths"][path]["get"]["responses"]["2XX"]["content"]["application/json"]["schema"]
        .clone()
}

#[tokio::test]
async fn a_typed_handler_gives_its_schema_and_keeps_its_status_and_errors() {
    let site = Site::start([Route::get("/items/{name}", Gate::Open, find)]).await;

    assert_eq!(reply_schema(&site, "/items/{name}").await["required"], json!(["name"]));
    assert_eq!(site.get("/items/tea", &[]).await.text(), r#"202 {"name":"tea"}"#);
    site.get("/items/rum", &[]).await.assert_error(404, "not_found");
}

#[tokio::test]
async fn a_declared_schema_that_contradicts_the_handler_stops_the_start() {
    let route = || Route::get("/items/{name}", Gate::Open, find);

    let refusal = Site::with(&[], [route().reply::<Order>()]).await.err().unwrap();

    assert!(refusal.to_string().contains("/items/{name} has two different reply schemas"));
    assert!(Site::with(&[], [route().reply::<Item>()]).await.is_ok());
}

#[tokio::test]
async fn a_handler_whose_type_names_no_schema_has_only_the_one_declared() {
    #[derive(Serialize)]
    struct Undescribed {}
    async fn opaque() -> impl IntoResponse {
        Json(tea())
    }
    let site = Site::start([
        Route::get("/undescribed", Gate::Open, async || Json(Undescribed {})),
        Route::get("/declared", Gate::Open, opaque).reply::<Item>(),
    ])
    .await;

    assert_eq!(reply_schema(&site, "/undescribed").await, json!({}));
    assert_eq!(reply_schema(&site, "/declared").await["required"], json!(["name"]));
}

#[tokio::test]
async fn two_types_under_one_name_are_reported() {
    #[derive(Serialize, ToSchema)]
    #[schema(as = Item)]
    struct Other(u8);
    #[derive(Serialize, ToSchema)]
    struct Shelf {
        item: Other,
    }
    let log = CapturedLog::start(Env::new(), ManualClock::new(Timestamp::UNIX_EPOCH).clock());
    let order = |path| Route::get(path, Gate::Open, async || TypedJson(Order { item: tea() }));
    let shelf = Route::get("/shelf", Gate::Open, async || TypedJson(Shelf { item: Other(1) }));

    let site = Site::start([order("/first"), order("/second"), shelf]).await;
    site.get("/openapi.json", &[]).await;

    let [warning] = &log.lines()[..] else { panic!("{:?}", log.lines()) };
    assert!(warning.contains("the same name") && warning.contains("/shelf"), "{warning}");
}
