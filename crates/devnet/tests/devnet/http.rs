//! Nodes on loopback ports.

use gangway_devnet::{Node, Outage, Server};
use reqwest::{Client, Method};
use serde_json::{Value, json};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;

use crate::support::*;

async fn serve(node: &Node) -> (Server, Client) {
    let client = Client::builder().no_proxy().pool_max_idle_per_host(0).build().unwrap();
    (Server::bind(node.clone(), 0).await.unwrap(), client)
}

#[tokio::test]
async fn it_hangs_up_after_one_reply_without_saying_so() {
    let server = Server::bind(devnet().node(), 0).await.unwrap();
    let mut stream = TcpStream::connect(server.url().trim_start_matches("http://")).await.unwrap();
    let request =
        "POST / HTTP/1.1\r\nHost: node\r\nConnection: keep-alive\r\nContent-Length: 2\r\n\r\n{}";
    stream.write_all(request.repeat(2).as_bytes()).await.unwrap();
    let mut replies = String::new();
    stream.read_to_string(&mut replies).await.unwrap();
    assert_eq!(replies.matches("HTTP/1.1 200 OK").count(), 1, "{replies}");
    assert!(!replies.to_lowercase().contains("connection:"), "{replies}");
}

#[tokio::test]
async fn a_page_from_any_origin_may_call() {
    let (server, client) = serve(&devnet().node()).await;
    let preflight = client.request(Method::OPTIONS, server.url()).send().await.unwrap();
    let call = request("condenser_api.get_hardfork_version", json!([]));
    let reply = client.post(server.url()).json(&call).send().await.unwrap();

    assert_eq!(preflight.headers()["access-control-allow-headers"], "*");
    assert_eq!(reply.headers()["access-control-allow-origin"], "*");
    assert_eq!(reply.json::<Value>().await.unwrap()["result"], "0.6.0");
}

#[tokio::test]
async fn only_a_post_of_at_most_one_mebibyte_reaches_the_node() {
    let node = devnet().node();
    let (server, client) = serve(&node).await;
    let status_for = async |bytes| {
        client.post(server.url()).body(vec![b' '; bytes]).send().await.unwrap().status()
    };

    assert_eq!(client.get(server.url()).send().await.unwrap().status(), 405);
    assert_eq!(status_for((1 << 20) + 1).await, 413);
    assert_eq!(node.requests(), 0);
    assert_eq!(status_for(1 << 20).await, 200);
}

#[tokio::test]
async fn a_node_that_is_down_closes_the_connection() {
    let node = devnet().node();
    let (server, client) = serve(&node).await;
    node.fail(Outage::Down);

    assert!(client.post(server.url()).body("{}").send().await.unwrap_err().is_request());
    assert_eq!(node.requests(), 1);
}

#[tokio::test]
async fn a_synchronous_broadcast_answers_once_a_block_holds_it() {
    let devnet = devnet();
    let (server, client) = serve(&devnet.node()).await;
    let signed = payment(&devnet, "");
    let mut call = broadcast_request(&signed);
    call["method"] = "condenser_api.broadcast_transaction_synchronous".into();

    let reply = tokio::spawn(client.post(server.url()).json(&call).send());
    while devnet.pending().is_empty() && !reply.is_finished() {
        tokio::task::yield_now().await;
    }
    let block = tick(&devnet);

    let reply: Value = reply.await.unwrap().unwrap().json().await.unwrap();
    let expected = json!({"id": signed.id(), "block_num": block, "trx_num": 0, "expired": false});
    assert_eq!(reply["result"], expected);
}
