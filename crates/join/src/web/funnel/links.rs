//! Where the last page sends a new account's owner.

use gangway_core::config::Config;
use gangway_core::urls;

const MAX_LINKS: usize = 12;

gangway_core::settings! {
    pub(crate) const KEYS;
    /// The sites that the last page links to, each as an address or as Name=address, or none.
    LAST_PAGE_SITES: Vec<Link> = "https://blurt.blog,BeBlurt=https://beblurt.com", with parse;
    /// The same for wallets.
    LAST_PAGE_WALLETS: Vec<Link> = "Blurt Wallet=https://blurtwallet.com", with parse;
}

pub(super) struct Links {
    pub sites: Vec<Link>,
    pub wallets: Vec<Link>,
}

impl Links {
    pub(super) fn read(config: &mut Config) -> Self {
        Self { sites: LAST_PAGE_SITES.read(config), wallets: LAST_PAGE_WALLETS.read(config) }
    }
}

pub(super) struct Link {
    pub label: String,
    pub url: String,
}

fn parse(text: &str) -> Result<Vec<Link>, String> {
    if text.eq_ignore_ascii_case("none") {
        return Ok(Vec::new());
    }
    let items = text.split(',').map(str::trim).filter(|item| !item.is_empty());
    let links = items.map(|item| parse_link(item).map_err(|why| format!("{item} {why}")));
    let links = links.collect::<Result<Vec<_>, _>>()?;
    if links.len() > MAX_LINKS {
        Err(format!("has more than {MAX_LINKS} links"))
    } else {
        Ok(links)
    }
}

/// People type their keys into these sites, so plain `http` is refused.
fn parse_link(item: &str) -> Result<Link, &'static str> {
    // An `=` in the address's own query does not end a name.
    let named = item.split_once('=').filter(|(name, _)| !name.contains("://"));
    let (name, address) = named.unwrap_or(("", item));
    if address.trim().contains(char::is_whitespace) {
        return Err("must be one address. Put commas between links");
    }
    let url = urls::parse_secure(address.trim())?;
    let label = Some(name.trim()).filter(|it| !it.is_empty()).or(url.host_str());
    Ok(Link { label: label.unwrap_or_default().to_owned(), url: url.into() })
}
