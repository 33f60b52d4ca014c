//! Serves Morphit's web client from the folder that the operator gives.
//!
//! The client compares its own files with the hashes in a release, so on mainnet they are served
//! byte for byte. It needs inline scripts, `eval` and a service worker, so it gets hosts of its
//! own, which show nothing else but the API.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use gangway_chain::NodeUrl;
use gangway_graphene::ChainId;
use gangway_web::axum::http::header::{CONTENT_SECURITY_POLICY, CONTENT_TYPE};
use gangway_web::axum::http::{HeaderMap, HeaderValue, Uri};
use gangway_web::{DiskFile, Error, Fatal, IntoResponse, Response, State};

use crate::features::Wiring;
use crate::protocol::http::{self, cache_control};
use crate::settings::serving::MARKET_WEB_DIR;

const SHELL: &str = "index.html";
/// These belong to the API and to Morphit's other services. A page would be a wrong answer there.
const NOT_FILES: [&str; 4] = ["v1", "rss", "relay", "mcp"];

pub(super) fn serve(wiring: &mut Wiring<'_>) -> Result<(), Fatal> {
    let settings = &wiring.market.settings;
    let Some(web) = settings.serving.web_client.clone() else { return Ok(()) };
    if !web.folder.join(SHELL).is_file() {
        let why = format!("cannot find {SHELL} in {}", web.folder.display());
        return Err(Fatal::config(format!(
            "{MARKET_WEB_DIR}: {why}. Name the client's build folder"
        )));
    }
    let other_chain = Some(settings.pool.chain_id()).filter(|id| *id != ChainId::MAINNET);
    let policy = security_policy(other_chain.is_none()).try_into().map_err(Fatal::startup)?;
    let routes = ["/", "/{*path}"].map(|path| {
        let route = http::get(path, file).media_type("*/*").summary("Morphit's web client");
        route.only_on_isolated_hosts()
    });
    wiring.add(Arc::new(Client { folder: web.folder, other_chain, policy }), routes);
    Ok(())
}

struct Client {
    folder: PathBuf,
    /// The chain's id, unless it is mainnet's.
    other_chain: Option<ChainId>,
    policy: HeaderValue,
}

/// The client asks public nodes for the newest release. On any other chain it may call only us.
fn security_policy(is_mainnet: bool) -> String {
    let nodes = NodeUrl::public_blurt_nodes().into_iter().filter(|_| is_mainnet);
    let nodes: String = nodes.map(|node| format!(" {node}")).collect();
    format!(
        "default-src 'self'; script-src 'self' 'unsafe-inline' 'unsafe-eval' 'wasm-unsafe-eval'; \
         style-src 'self' 'unsafe-inline'; img-src 'self' data: blob:; worker-src 'self' blob:; \
         connect-src 'self'{nodes}; frame-src 'none'; frame-ancestors 'none'; object-src 'none'; \
         base-uri 'self'; form-action 'self'"
    )
}

async fn file(
    State(client): State<Arc<Client>>,
    uri: Uri,
    request: HeaderMap,
) -> Result<Response, Error> {
    let name = DiskFile::name_in(uri.path()).ok_or_else(Error::not_found)?;
    if NOT_FILES.iter().any(|other| name.starts_with(other)) {
        return Err(Error::not_found());
    }
    let (file, is_exact) = client.find(&name).await.ok_or_else(Error::not_found)?;
    // A file that is missing now may come with the next release, so the shell is never kept for it.
    let cache = match is_exact && name.starts_with("_app/immutable") {
        true => cache_control("public, max-age=31536000, immutable"),
        false => cache_control("no-cache"),
    };
    let content = match client.other_chain.filter(|_| file.content_type().contains("javascript")) {
        // The client signs for mainnet's id, which is one string in one script.
        Some(id) => {
            let script = tokio::fs::read_to_string(file.path()).await.map_err(Error::internal)?;
            let script = script.replace(&ChainId::MAINNET.to_string(), &id.to_string());
            ([(CONTENT_TYPE, file.content_type())], script).into_response()
        }
        None => file.respond(&request).await?,
    };
    Ok((cache, [(CONTENT_SECURITY_POLICY, client.policy.clone())], content).into_response())
}

impl Client {
    /// The file to serve for `name`, and whether it is the file of that very name.
    async fn find(&self, name: &Path) -> Option<(DiskFile, bool)> {
        let exact = self.folder.join(name);
        let page = name.file_name().map(|_| exact.with_added_extension("html"));
        let others = page.into_iter().chain([exact.join(SHELL), self.folder.join(SHELL)]);
        for path in [exact.clone()].into_iter().chain(others) {
            let is_exact = path == exact;
            if let Some(file) = DiskFile::at(path).await {
                return Some((file, is_exact));
            }
        }
        None
    }
}
