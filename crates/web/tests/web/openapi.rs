//! The document says what the declarations say.

use gangway_web::{Asset, Gate, Json, Route};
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
    let order = async || Json(Order { item: Item { name: "tea".to_owned() } });
    let route = Route::post("/v1/orders/{id}", Gate::SameOrigin, order).envelope();
    let route = route.summary("Change an order").body::<Item>().reply::<Order>();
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
