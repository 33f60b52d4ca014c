//! Which names are given away. Each rule's code is the `reason` that Morphit's client knows.

use std::time::Duration;

use gangway_graphene::AccountName;

const RESERVED: &str = "morphit morphit-fee morphit-fees morphit-relay morphit-ops morphit-admin
    morphit-support morphit-team morphit-help morphit-official morphit-indexer morphit-treasury
    morphit-bot morphit-io morphitio morphits morph-it morphlt morph1t m0rphit m0rph1t morfit
    morphitt morpit mophit rnorphit agorise agorise-team agorise-support agorise-admin agorize
    ag0rise agorlse agor1se kencode admin administrator root null undefined";

const BRANDS: &str = "adidas alibaba amazon apple binance bitcoin bitfinex bitstamp blurt bybit
    cardano cashapp coinbase discord disney dogecoin ebay ethereum facebook github google hive
    instagram kraken kucoin ledger linkedin litecoin localbitcoins localmonero mastercard metamask
    microsoft monero netflix nike nvidia openai paxful paypal reddit revolut ripple samsung signal
    solana spotify steem steemit stripe telegram tesla tether tiktok trezor twitter uniswap venmo
    visa whatsapp youtube zcash zelle";

const COMMON_WORDS: &str = "account airdrop bank banking blockchain bonus broker business buyer
    capital cash casino coins community contact credit crypto dollar escrow euros exchange finance
    games gold helpdesk invest love market media moderator money music news official online
    payment payments privacy profit rewards security seller service shop silver staff store
    support system token trade trader trading treasury verified wallet witness world";

fn is_listed(list: &str, name: &str) -> bool {
    list.split_ascii_whitespace().any(|word| word == name)
}

/// A name as people type it, in the form in which it is judged.
pub(crate) fn tidy(name: &str) -> String {
    name.trim().to_lowercase()
}

/// Parses a [tidy] name. The rules are narrower than the chain's.
pub(crate) fn parse(name: &str) -> Result<AccountName, &'static str> {
    let is_bad = |c: char| !matches!(c, 'a'..='z' | '0'..='9' | '-');
    let first_bad = name.find(is_bad).unwrap_or(usize::MAX);
    Err(match name.encode_utf16().count() {
        ..3 => "too_short",
        17.. => "too_long",
        _ if !name.starts_with(|c: char| c.is_ascii_lowercase()) => "must_start_with_letter",
        _ if name.ends_with('-') => "leading_trailing_dash",
        _ if name.contains('.') => "dotted_not_allowed",
        _ if name.find("--").is_some_and(|at| at < first_bad) => "consecutive_dashes",
        _ if is_listed(RESERVED, name) => "reserved",
        _ => return name.parse().map_err(|_| "bad_chars"),
    })
}

/// Which of the names that squatters want are refused.
#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::EnumString)]
#[strum(ascii_case_insensitive)]
pub(crate) enum Policy {
    Strict,
    /// Only the numeric ones.
    Moderate,
    Off,
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct HighValue {
    pub policy: Policy,
    /// A name of this length or less is short.
    pub short_length: usize,
}

impl HighValue {
    /// The first kind that `name` is of, if the policy refuses that kind.
    pub(crate) fn reason(self, name: &AccountName) -> Option<&'static str> {
        let name = name.as_str();
        let read_as_letters: String = name.chars().map(letter_for).collect();
        let is_numeric = name.bytes().skip(1).all(|byte| byte.is_ascii_digit() || byte == b'-');
        let (reason, is_about_numbers) = match name.len() {
            length if length <= self.short_length => ("short_name", false),
            _ if is_numeric => ("all_numeric", true),
            _ if is_listed(BRANDS, name) => ("dictionary_brand", false),
            _ if is_listed(BRANDS, &read_as_letters) => ("leet_brand", false),
            _ if is_listed(COMMON_WORDS, &read_as_letters) => ("common_dictionary", false),
            _ if is_short_with_three_digits(name) => ("numeric_suffix", true),
            _ => return None,
        };
        match self.policy {
            Policy::Strict => Some(reason),
            Policy::Moderate => is_about_numbers.then_some(reason),
            Policy::Off => None,
        }
    }
}

fn letter_for(c: char) -> char {
    "013457".chars().zip("oieast".chars()).find(|(digit, _)| *digit == c).map_or(c, |it| it.1)
}

/// Whether it is one to four characters, an optional dash, and exactly three digits.
fn is_short_with_three_digits(name: &str) -> bool {
    let stem = without_digits(name);
    name.len() - stem.len() == 3 && stem.strip_suffix('-').unwrap_or(stem).len() <= 4
}

fn without_digits(name: &str) -> &str {
    name.trim_end_matches(|c: char| c.is_ascii_digit())
}

/// Finds a client that makes `name1`, `name2`, `name3`.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Series {
    pub window: Duration,
    /// How many earlier names make a series.
    pub length: usize,
    pub min_prefix: usize,
}

impl Series {
    /// How `name` continues the client's `earlier` names of the window, if it does.
    pub(crate) fn reason(self, name: &str, earlier: &[&str]) -> Option<&'static str> {
        fn before_digits(name: &str) -> Option<&str> {
            Some(without_digits(name)).filter(|stem| stem.len() < name.len())
        }
        fn before_letter(name: &str) -> Option<&str> {
            name.strip_suffix(|c: char| c.is_ascii_lowercase())
        }
        let continues = |prefix: Option<&str>, is_alike: &dyn Fn(&str, &str) -> bool| {
            prefix.filter(|prefix| prefix.len() >= self.min_prefix).is_some_and(|prefix| {
                earlier.iter().filter(|other| is_alike(other, prefix)).count() >= self.length
            })
        };
        let most = name.get(..name.len().saturating_sub(3).max(self.min_prefix));
        if continues(before_digits(name), &|other, stem| before_digits(other) == Some(stem)) {
            Some("sequential_numeric_suffix")
        } else if continues(before_letter(name), &|other, stem| before_letter(other) == Some(stem))
        {
            Some("sequential_alpha_suffix")
        } else {
            continues(most, &|other, stem| other.starts_with(stem))
                .then_some("sequential_close_similarity")
        }
    }
}
