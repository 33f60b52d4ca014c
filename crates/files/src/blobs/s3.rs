//! A bucket in an S3-compatible store. Each request's URL carries its signature.

use std::ops::Range;
use std::time::Duration;

use anyhow::{Context as _, Result, ensure};
use gangway_core::config::Secret;
use gangway_core::outbound::{Outbound, Reply, Request};
use rusty_s3::{Credentials, S3Action, UrlStyle};
use url::Url;

const SIGNATURE_LIFETIME: Duration = Duration::from_mins(15);
const PUT_TIMEOUT: Duration = Duration::from_mins(1);
const RETRIES: u32 = 2;

#[derive(Clone, Debug)]
pub(crate) struct Bucket {
    bucket: rusty_s3::Bucket,
    credentials: Credentials,
}

impl Bucket {
    /// The bucket's name is the URL's path or, if that is empty, the first label of its host.
    pub(super) fn new(url: &Url, region: String, id: String, secret: &Secret) -> Result<Self> {
        const RULE: &str = "must name one bucket, as https://s3.example.com/BUCKET does";
        let mut endpoint = url.join("/")?;
        let (style, name) = match url.path().trim_matches('/') {
            "" => {
                let (name, host) = url.domain().and_then(|it| it.split_once('.')).context(RULE)?;
                endpoint.set_host(Some(host))?;
                (UrlStyle::VirtualHost, name)
            }
            name => (UrlStyle::Path, name),
        };
        ensure!(!name.contains('/'), RULE);
        Ok(Self {
            bucket: rusty_s3::Bucket::new(endpoint, style, name.to_owned(), region)?,
            credentials: Credentials::new(id, secret.expose()),
        })
    }

    pub(super) async fn put(&self, outbound: &Outbound, name: &str, bytes: Vec<u8>) -> Result<()> {
        let url = self.bucket.put_object(Some(&self.credentials), name).sign(SIGNATURE_LIFETIME);
        let put = outbound.put(url.as_str(), "application/octet-stream", bytes);
        send(put.timeout(PUT_TIMEOUT)).await.map(drop)
    }

    pub(super) async fn read(
        &self,
        outbound: &Outbound,
        name: &str,
        range: Range<usize>,
    ) -> Result<Vec<u8>> {
        let url = self.bucket.get_object(Some(&self.credentials), name).sign(SIGNATURE_LIFETIME);
        let bytes = format!("bytes={}-{}", range.start, range.end - 1);
        let reply = send(outbound.get(url.as_str()).header("range", &bytes)).await?;
        ensure!(reply.body.len() == range.len(), "the bucket's {name} has another size");
        Ok(reply.body)
    }

    pub(super) async fn delete(&self, outbound: &Outbound, name: &str) -> Result<()> {
        let url = self.bucket.delete_object(Some(&self.credentials), name).sign(SIGNATURE_LIFETIME);
        send(outbound.delete(url.as_str())).await.map(drop)
    }
}

/// An error names only the response's code, since its message can quote the signed request.
async fn send(request: Request) -> Result<Reply> {
    let reply = request.retries(RETRIES).send().await.context("cannot reach the bucket")?;
    let code = || {
        let (_, rest) = str::from_utf8(&reply.body).ok()?.split_once("<Code>")?;
        Some(rest.split_once("</Code>")?.0)
    };
    ensure!(
        reply.is_success(),
        "the bucket responded {} {}",
        reply.status,
        code().unwrap_or_default()
    );
    Ok(reply)
}
