//! The cost of the HTTP pipeline.

use anyhow::{Result, ensure};
use reqwest::header::CONTENT_ENCODING;

use crate::harness::join_devnet::JoinDevnet;
use crate::harness::request::Request;
use crate::harness::store::Store;
use crate::harness::wrk::{AgainstNginx, Rounds};
use crate::report::{self, Target};

const PAGE: &str = "/terms";

pub(crate) async fn measure() -> Result<()> {
    report::table("HTTP");
    let (network, store) = (JoinDevnet::new().await?, Store::sqlite()?);
    let service = network.setup("join", &store)?.pinned().serve().await?;
    let request = Request::get(PAGE).compressed();
    let reply = request.succeed(&service.client, service.address).await?;
    ensure!(reply.headers().contains_key(CONTENT_ENCODING), "{PAGE} is not compressed");

    let page = AgainstNginx::measure(&service, &[request], Rounds::LONG).await?;
    let work = format!("A precompressed page of {} bytes", page.bytes);
    report::row(&work, page.ours, page.theirs, page.ratio(), Target::AtLeast(0.9, "×"));
    Ok(())
}
