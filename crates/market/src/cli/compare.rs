//! `market compare`: asks two running indexers the same questions, and lists where they differ.
//!
//! It walks the whole order book, and then what both say about the traders in it. The chain moves
//! meanwhile, so a path that differs is asked once more before it is reported.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use anyhow::{Context as _, Result, bail, ensure};
use gangway_core::urls;
use gangway_web::Context;
use serde_json::{Value, json};
use url::Url;

use crate::protocol::text::is_account;
use crate::settings::Settings;

const SHARED_PATHS: [&str; 6] = [
    "/v1/instance",
    "/v1/instance/payment-methods",
    "/v1/release",
    "/v1/operators",
    "/v1/stats",
    "/v1/orderbook/featured",
];
const PATHS_OF_A_TRADER: [&str; 8] = [
    "/v1/profiles/{}",
    "/v1/orders/{}?limit=100",
    "/v1/accounts/{}/feedback?limit=100",
    "/v1/accounts/{}/feedback-given?limit=100",
    "/v1/conversations/{}",
    "/v1/chat-identity/{}",
    "/v1/blocks/{}",
    "/v1/settings/{}",
];
const ORDER_BOOK: &str = "/v1/orderbook?limit=100";

/// These depend on the moment of asking, or on when an indexer synced.
const NOT_COMPARED: [&str; 6] =
    ["generated_at", "indexed_block", "next_cursor", "id", "registered_at", "reputation_score"];
/// The fields that tell the items of a list apart.
const IDENTITY: [&str; 8] =
    ["account", "permlink", "source_trx_id", "peer", "blocked", "key", "order_permlink", "order"];

const MAX_BLOCKS_APART: u64 = 30;
const MAX_PAGES: usize = 10_000;
const MAX_REPLY_BYTES: usize = 32 << 20;
const MAX_WAITS: usize = 3;
const LINES_PER_PATH: usize = 20;

#[derive(clap::Args)]
pub(crate) struct Arguments {
    /// The other indexer, such as http://127.0.0.1:8081
    #[arg(value_parser = urls::parse_http)]
    theirs: Url,
    /// This instance, while it runs
    #[arg(value_parser = urls::parse_http, default_value = "http://localhost:4000")]
    ours: Url,
    /// How many traders to compare, from the top of the order book
    #[arg(long, value_name = "N", default_value_t = 20)]
    traders: usize,
}

pub(super) async fn run(
    arguments: Arguments,
    settings: &Settings,
    context: &Context,
) -> Result<()> {
    let [theirs, ours] =
        [&arguments.theirs, &arguments.ours].map(|url| Indexer { base: urls::base(url), context });
    let (their_block, our_block) = tokio::try_join!(theirs.indexed_block(), ours.indexed_block())?;
    ensure!(
        their_block.abs_diff(our_block) <= MAX_BLOCKS_APART,
        "they are at block {their_block} and we are at {our_block}. Wait until both have caught up"
    );

    let mut comparison = Comparison { theirs, ours, paths: 0, differing: 0 };
    let book = comparison.of(ORDER_BOOK).await?;
    let blocks = format!("/v1/operator-blocks/by-operator/{}", settings.rules.operator_account);
    let mut paths: Vec<_> = SHARED_PATHS.map(str::to_owned).into_iter().chain([blocks]).collect();
    let mut seen = BTreeSet::new();
    let owners =
        book["items"].as_array().into_iter().flatten().filter_map(|it| it["account"].as_str());
    for trader in
        owners.filter(|name| is_account(name) && seen.insert(*name)).take(arguments.traders)
    {
        paths.extend(PATHS_OF_A_TRADER.map(|path| path.replace("{}", trader)));
    }
    for path in paths {
        comparison.of(&path).await?;
    }

    let Comparison { paths, differing, .. } = comparison;
    ensure!(differing == 0, "{differing} of {paths} paths differ, at about block {our_block}");
    println!("All {paths} paths agree, at about block {our_block}.");
    Ok(())
}

struct Comparison<'a> {
    theirs: Indexer<'a>,
    ours: Indexer<'a>,
    paths: usize,
    differing: usize,
}

impl Comparison<'_> {
    /// Prints the differences at `path`, and returns the other indexer's answer.
    async fn of(&mut self, path: &str) -> Result<Value> {
        let ask = async || tokio::try_join!(self.theirs.all_pages(path), self.ours.all_pages(path));
        let (mut theirs, mut ours) = ask().await?;
        let mut found = differences("", &theirs, &ours);
        if !found.is_empty() {
            (theirs, ours) = ask().await?;
            found = differences("", &theirs, &ours);
        }
        self.paths += 1;
        if !found.is_empty() {
            self.differing += 1;
            println!("{path}");
            found.iter().take(LINES_PER_PATH).for_each(|line| println!("  {line}"));
            if found.len() > LINES_PER_PATH {
                println!("  and {} more", found.len() - LINES_PER_PATH);
            }
        }
        Ok(theirs)
    }
}

struct Indexer<'a> {
    base: String,
    context: &'a Context,
}

impl Indexer<'_> {
    async fn indexed_block(&self) -> Result<u64> {
        let block = self.get("/v1/health").await?["indexed_block"].as_u64();
        block.with_context(|| format!("{}/v1/health is not an indexer's", self.base))
    }

    /// The first page, with the items of every later page added to it.
    async fn all_pages(&self, path: &str) -> Result<Value> {
        let mut whole = self.get(path).await?;
        let mut cursor = whole["next_cursor"].clone();
        for _ in 0..MAX_PAGES {
            let Value::String(after) = cursor else { return Ok(whole) };
            let query = serde_urlencoded::to_string([("cursor", after)])?;
            let page = self.get(&format!("{path}&{query}")).await?;
            let (Some(items), Some(more)) =
                (whole["items"].as_array_mut(), page["items"].as_array())
            else {
                bail!("{} fails on a later page of {path}: {page}", self.base);
            };
            items.extend_from_slice(more);
            cursor = page["next_cursor"].clone();
        }
        bail!("{}{path} has over {MAX_PAGES} pages", self.base)
    }

    /// The body, or only the status of an error. It waits when it meets a rate limit.
    async fn get(&self, path: &str) -> Result<Value> {
        let url = format!("{}{path}", self.base);
        for _ in 0..=MAX_WAITS {
            let request = self.context.outbound.get(&url).max_reply_bytes(MAX_REPLY_BYTES);
            let reply = request.send().await.with_context(|| format!("cannot ask {url}"))?;
            match reply.status {
                200 => {
                    return serde_json::from_slice(&reply.body)
                        .context(format!("{url} is not JSON"));
                }
                429 => {
                    let (asked, most) =
                        (reply.retry_after(self.context.clock.now()), Duration::from_mins(1));
                    tokio::time::sleep(asked.unwrap_or(most).min(most)).await;
                }
                status => return Ok(json!({ "http_status": status })),
            }
        }
        bail!("{url} keeps answering 429")
    }
}

/// One line for each place under `at` where the two differ.
fn differences(at: &str, theirs: &Value, ours: &Value) -> Vec<String> {
    let (Some(their_parts), Some(our_parts)) = (parts(theirs), parts(ours)) else {
        let is_same = theirs == ours || theirs.as_f64().is_some_and(|it| Some(it) == ours.as_f64());
        let line = || format!("{at}: theirs {}, ours {}", brief(theirs), brief(ours));
        return (!is_same).then(line).into_iter().collect();
    };
    let names: BTreeSet<_> = their_parts.keys().chain(our_parts.keys()).collect();
    let compare = |name: &String| match (their_parts.get(name), our_parts.get(name)) {
        (Some(theirs), Some(ours)) => differences(&format!("{at}{name}"), theirs, ours),
        (Some(theirs), None) => vec![format!("{at}{name}: only theirs, {}", brief(theirs))],
        (None, ours) => {
            ours.map(|it| format!("{at}{name}: only ours, {}", brief(it))).into_iter().collect()
        }
    };
    names.into_iter().flat_map(compare).collect()
}

/// The members of an object or the items of a list, by name. An item is named by its identity if it
/// has one, so that one missing order does not make all later ones differ.
fn parts(value: &Value) -> Option<BTreeMap<String, &Value>> {
    if let Value::Object(members) = value {
        let compared = members.iter().filter(|(name, _)| !NOT_COMPARED.contains(&name.as_str()));
        return Some(
            compared.map(|(name, member)| (format!(".{}", name.escape_debug()), member)).collect(),
        );
    }
    let (mut items, mut repeats) = (BTreeMap::new(), BTreeMap::<String, usize>::new());
    for item in value.as_array()? {
        let fields =
            IDENTITY.iter().map(|field| item[field].as_str().or(item[field]["permlink"].as_str()));
        let identity = fields.flatten().collect::<Vec<_>>().join("/").escape_debug().to_string();
        let earlier = repeats.entry(identity.clone()).or_default();
        let number =
            if identity.is_empty() || *earlier > 0 { format!("#{earlier}") } else { String::new() };
        *earlier += 1;
        items.insert(format!("[{identity}{number}]"), item);
    }
    Some(items)
}

/// The start of `value` as JSON, with no character that a terminal would act on.
fn brief(value: &Value) -> String {
    value.to_string().chars().filter(|c| !c.is_control()).take(80).collect()
}
