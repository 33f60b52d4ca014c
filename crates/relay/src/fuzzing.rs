//! The fuzz target for what strangers send to the relay. Each key keeps its role, a name is judged
//! as it is created, and no proof holds unless it is the one that was issued.

use std::sync::LazyLock;

use base64::Engine;
use base64::prelude::{BASE64_STANDARD, BASE64_URL_SAFE_NO_PAD};
use gangway_core::config::{Config, Env};
use gangway_core::{Random, Timestamp};
use gangway_web::CookieKey;
use serde_json::{Value, json};

use crate::domain::encryption::{BrowserKeys, decode};
use crate::domain::limits::{Client, DAY};
use crate::domain::names::{self, HighValue, Policy, Series};
use crate::domain::proofs::{Challenge, Invite, Solution};
use crate::web::account::CreateRequest;

const NOW: Timestamp = Timestamp::constant(1_793_491_200, 0);
const CLIENT: Client = Client([1; 32]);

static KEY: LazyLock<CookieKey> = LazyLock::new(|| {
    let env = Env::new().with(CookieKey::SETTING.name, "a key that signs nothing but these proofs");
    CookieKey::read(&mut Config::new(env)).unwrap()
});

/// Takes the bytes as a request for an account, a name, a browser's key, and damage to a proof.
pub fn requests(bytes: &[u8]) {
    let text = String::from_utf8_lossy(bytes);
    check_application(bytes);
    check_name(&text);
    check_push_key(&text);
    if let [place, length, patch @ ..] = bytes {
        check_proofs(|issued| {
            let (start, rest) = issued.split_at(usize::from(*place) % issued.len());
            let end = rest.get(usize::from(length % 4)..).unwrap_or_default();
            [start, &String::from_utf8_lossy(patch), end].concat()
        });
    }
}

fn check_application(body: &[u8]) {
    let Ok(request) = serde_json::from_slice::<CreateRequest>(body) else { return };
    let Ok(application) = request.into_application() else { return };
    let sent: Value = serde_json::from_slice(body).unwrap_or_default();
    // Serde also reads a struct from a list of its fields, which has no names to compare.
    for (role, key) in ["owner", "active", "posting"].iter().zip(&application.keys) {
        let Some(authority) = sent["op"].get(role).filter(|it| it.is_object()) else { continue };
        assert!(authority["key_auths"][0][0] == *key && authority["account_auths"] == json!([]));
        let is_plain = authority["weight_threshold"] == 1 && authority["key_auths"][0][1] == 1;
        assert!(is_plain || !application.are_weights_one);
    }
}

fn check_name(typed: &str) {
    let tidy = names::tidy(typed);
    assert_eq!(names::tidy(&tidy), tidy);
    let Ok(name) = names::parse(&tidy) else { return };
    assert!(name.as_str() == tidy && !tidy.contains('.') && !tidy.contains("--"));

    let [strict, moderate, off] = [Policy::Strict, Policy::Moderate, Policy::Off]
        .map(|policy| HighValue { policy, short_length: 4 }.reason(&name));
    assert!(off.is_none() && (moderate.is_none() || moderate == strict));

    let series = Series { window: DAY, length: 2, min_prefix: 3 };
    let [first, second, third] = [1, 2, 3].map(|number| format!("{name}{number}"));
    assert_eq!(series.reason(&third, &[&first]), None);
    assert!(series.reason(&third, &[&first, &second]).is_some());
}

fn check_push_key(text: &str) {
    let Some(key) = decode::<65>(text) else { return };
    assert_eq!(decode(&BASE64_STANDARD.encode(key)), Some(key));
    assert_eq!(decode(&BASE64_URL_SAFE_NO_PAD.encode(key)), Some(key));
    if let Some(keys) = BrowserKeys::parse(text, "AAAAAAAAAAAAAAAAAAAAAA") {
        keys.encrypt(text.as_bytes()).unwrap();
    }
}

fn check_proofs(damage: impl Fn(&str) -> String) {
    let random = Random::seeded(1);
    let issued = Invite::issue(&KEY, CLIENT, NOW, &random).token;
    let sent = damage(&issued);
    assert_eq!(Invite::check(&sent, &KEY, CLIENT, NOW).is_ok(), sent == issued, "{sent}");

    // The only number below 1 solves it.
    let mut solved = json!(Challenge::new(&KEY, 1, NOW, &random));
    solved["number"] = 0.into();
    for field in ["algorithm", "challenge", "salt", "signature"] {
        let mut sent = solved.clone();
        sent[field] = damage(solved[field].as_str().unwrap()).into();
        let solution: Solution = serde_json::from_value(sent.clone()).unwrap();
        assert_eq!(solution.check(&KEY, false, NOW).is_ok(), sent == solved, "{sent}");
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    const AUTHORITY: &str = concat!(
        r#"\{"weight_threshold":[1112],"account_auths":\[(|||1)\],"#,
        r#""key_auths":\[\["BLT[a-z]",[1112]\]\]\}"#,
    );
    /// The browser's key in RFC 8291, a point that is not on the curve, and any other bytes.
    const PUSH_KEY: &str = "(BCVxsr7N[_/]eNgVRqvHtD0zTZsEc6[-+]VV-JvLexhqUzORcxaOzi6-\
        AYWXvTBHm4bjyPjs7Vd8pZGH6SRpkNtoIAi[wx]4|[-_+/A-Z]{86}A)=?";

    proptest! {
        #[test]
        fn each_key_keeps_its_role([owner, active, posting] in [AUTHORITY; 3]) {
            requests(format!(
                r#"{{"invite_token": "", "op": {{"new_account_name": "bob", "owner": {owner},
                "active": {active}, "posting": {posting}, "memo_key": "", "json_metadata": ""}}}}"#
            ).as_bytes());
        }

        #[test]
        fn a_name_is_judged_as_it_is_created(name in " ?[aB\u{212a}][-.a-c0-4]{1,16}") {
            requests(name.as_bytes());
        }

        #[test]
        fn a_push_key_is_the_same_in_either_alphabet(key in PUSH_KEY) {
            requests(key.as_bytes());
        }

        #[test]
        fn a_damaged_proof_never_holds(place: u8, length: u8, patch in "[-+.0-9aA]{0,2}") {
            requests(&[&[place, length], patch.as_bytes()].concat());
        }
    }
}
