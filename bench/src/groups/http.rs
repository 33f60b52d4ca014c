//! The cost of the HTTP pipeline, and the extra cost of a signed-in request.

use std::path::Path;

use anyhow::{Result, ensure};
use reqwest::header::{ACCEPT_ENCODING, CONTENT_ENCODING, USER_AGENT};

use crate::harness::gate_site;
use crate::harness::join_devnet::JoinDevnet;
use crate::harness::nginx::Nginx;
use crate::harness::service::BROWSER;
use crate::harness::store::Store;
use crate::harness::wrk::{self, ENCODINGS, Load};
use crate::report::{self, Target};

const PAGE: &str = "/terms";

pub(crate) async fn measure(nginx: &Path) -> Result<()> {
    report::table("HTTP");
    precompressed_page(nginx).await?;
    signed_in_read().await
}

async fn precompressed_page(nginx: &Path) -> Result<()> {
    let (network, store) = (JoinDevnet::new().await?, Store::sqlite()?);
    let service = network.setup("join", &store)?.pinned().serve().await?;
    let request = service.client.get(service.url(PAGE)).header(USER_AGENT, BROWSER);
    let reply = request.header(ACCEPT_ENCODING, ENCODINGS).send().await?.error_for_status()?;
    let (headers, body) = (reply.headers().clone(), reply.bytes().await?);
    ensure!(headers.contains_key(CONTENT_ENCODING), "{PAGE} is not compressed");
    let nginx = Nginx::start(nginx, PAGE, &headers, &body).await?;

    let paths = &[PAGE.to_owned()];
    let load = |address, process| Load { address, process, paths, cookies: "" };
    let [ours, theirs] =
        wrk::compare(load(service.address, service.id), load(nginx.address, nginx.id)).await?;
    let work = format!("A precompressed page of {} bytes", body.len());
    report::row(
        &work,
        ours,
        theirs,
        ours.per_second / theirs.per_second,
        Target::AtLeast(0.9, "×"),
    );
    Ok(())
}

async fn signed_in_read() -> Result<()> {
    let store = Store::sqlite()?;
    let setup = gate_site::setup(&store)?.pinned();
    let service = setup.serve().await?;
    let cookies = &setup.sign_in(&service, "customer").await?;
    ensure!(service.open(gate_site::SIGNED_IN, "").await.is_err(), "the gate lets strangers in");

    let [gated, open] = [gate_site::SIGNED_IN, gate_site::OPEN].map(|path| [path.to_owned()]);
    let load = |paths| Load { address: service.address, process: service.id, paths, cookies };
    let [gated, open] = wrk::compare(load(&gated), load(&open)).await?;
    report::row(
        "A signed-in API read",
        gated,
        open,
        gated.per_second / open.per_second,
        Target::AtLeast(0.85, "×"),
    );
    Ok(())
}
