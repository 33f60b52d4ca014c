//! Checks that every payload gets a verdict, that the JSON's formatting does not change the
//! verdict, and that what is stored can be read again. It also compares our JSON reader with
//! `serde_json`.

use std::sync::LazyLock;

use gangway_core::config::{Config, Env};
use serde_json::Value;

use crate::features::chat::Message;
use crate::features::op::{self, Op, Sent};
use crate::features::operators::Registration;
use crate::features::orders::amend::Replace;
use crate::features::orders::place::Order;
use crate::features::profiles::{Metadata, ProfileContent, Update};
use crate::features::releases::{Release, Treasury};
use crate::features::{self};
use crate::protocol::json::Document;
use crate::protocol::payload::Checked;
use crate::settings::{Rules, Settings};

/// 2026-11-01.
const SENT: Sent<'_> = Sent { signer: "morphit", time: 1_793_491_200_000 };

static RULES: LazyLock<Rules> =
    LazyLock::new(|| Settings::read(&mut Config::new(Env::new())).unwrap().rules);

/// Takes the bytes as an op's id, a space, and its payload.
pub fn payloads(bytes: &[u8]) {
    let mut parts = bytes.splitn(2, |&byte| byte == b' ');
    let (id, payload) = (parts.next().unwrap_or_default(), parts.next().unwrap_or_default());
    let respelt = str::from_utf8(payload).ok().and_then(respelt);
    let Some(handler) = str::from_utf8(id).ok().and_then(features::handler_of) else { return };

    let verdict = |payload| {
        (handler.read)(payload, SENT, &RULES).and_then(|_| can_be_kept(handler.id, payload))
    };
    let given = verdict(payload);
    // The size limit applies to the text as sent, so near the limit the formatting does matter.
    if let Some(respelt) = &respelt
        && respelt.len().max(payload.len()) <= 16_384
    {
        assert_eq!(verdict(respelt.as_bytes()), given);
    }
}

/// `text` in our compact form, if `serde_json` confirms that both mean the same.
fn respelt(text: &str) -> Option<String> {
    let reference = serde_json::from_str::<Value>(text).ok();
    let Some(ours) = Document::parse(text).map(|document| document.root().compact()) else {
        assert!(reference.is_none() || text.contains(r"\u0000"), "valid JSON was refused");
        return None;
    };
    assert_eq!(Document::parse(&ours).unwrap().root().compact(), ours);
    assert!(are_alike(&reference?, &serde_json::from_str(&ours).ok()?), "{ours}");
    Some(ours)
}

fn are_alike(left: &Value, right: &Value) -> bool {
    match (left, right) {
        (Value::Number(left), Value::Number(right)) => {
            // `serde_json` gives up the last digit of a float for speed.
            let (left, right) = (left.as_f64().unwrap(), right.as_f64().unwrap());
            (left - right).abs() <= left.abs() * 1e-14 + f64::MIN_POSITIVE
        }
        // Just above the largest float, `serde_json` rounds down and ECMAScript gives infinity.
        (Value::Number(left), Value::Null) => left.as_f64().unwrap().abs() > 1.797e308,
        (Value::Array(left), Value::Array(right)) => {
            left.len() == right.len() && left.iter().zip(right).all(|(a, b)| are_alike(a, b))
        }
        (Value::Object(left), Value::Object(right)) => {
            left.len() == right.len() && left.iter().all(|(key, it)| are_alike(it, &right[key]))
        }
        _ => left == right,
    }
}

fn read<T: Op>(payload: &[u8]) -> Checked<T> {
    op::read(payload, SENT, &RULES)
}

fn can_be_kept(id: &str, payload: &[u8]) -> Checked<()> {
    let is_json = |text: &str| assert!(Document::parse(text).is_some(), "{text}");
    match id {
        Order::ID => is_json(&read::<Order>(payload)?.listing.price_model),
        Replace::ID => is_json(&read::<Replace>(payload)?.0.price_model),
        Message::ID => is_json(&read::<Message>(payload)?.header),
        Update::ID => {
            let update = read::<Update>(payload)?;
            let kept = update.decide(ProfileContent::default(), [false; 2])?.metadata.to_json();
            assert_eq!(Metadata::from_json(&kept).unwrap().to_json(), kept);
        }
        Release::ID => {
            let release = read::<Release>(payload)?;
            [release.hash_manifest, release.endpoints].iter().for_each(|it| is_json(it));
            release.distribution.iter().for_each(|it| is_json(it));
            assert!(release.treasury.is_none_or(|kept| Treasury::from_json(&kept).is_some()));
        }
        Registration::ID => {
            if let Some(origin) = read::<Registration>(payload)?.origin {
                assert_eq!(
                    url::Url::parse(&origin).unwrap().origin().ascii_serialization(),
                    origin
                );
            }
        }
        _ => {}
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use proptest::collection::vec;
    use proptest::prelude::*;
    use proptest::sample::select;

    use super::*;

    /// A payload for each op, which passes every check when `?` is `{}`.
    const FORMS: [&str; 21] = [
        r#"morphit_order_v1 {"permlink":"a","side":"buy","asset":"BTC","fiat_currency":"EUR",
            "payment_methods":["cash"],"price_model":{"kind":"other","note":?}}"#,
        r#"morphit_chat_v1 {"recipient":"bob","ciphertext":"AAAA","header":{"self":?}}"#,
        r#"morphit_profile_v1 {"json_metadata":{"short_bio":?,"avatar_svg":?}}"#,
        r#"morphit_release_v1 {"version":"1.0.0","hash_manifest":{"a":?},"treasury":?}"#,
        r#"morphit_feedback_v1 {"subject":"bob","rating":5,"unknown":?}"#,
        r#"morphit_feedback_response_v1 {"feedback_trx_id":"ab","comment":"Thanks"}"#,
        r#"morphit_order_replace_v1 {"permlink":"a","side":"buy","asset":"BTC",
            "fiat_currency":"EUR","payment_methods":["cash"],"price_model":{"kind":"other","a":?}}"#,
        r#"morphit_order_cancel_v1 {"permlink":"a"}"#,
        r#"morphit_order_complete_v1 {"permlink":"a","counterparty":"bob"}"#,
        r#"morphit_fee_attest_v1 {"order_account":"bob","order_permlink":"a"}"#,
        r#"morphit_feature_bid_v1 {"order_permlink":"a","hours_requested":6}"#,
        r#"morphit_block_v1 {"blocked":"bob","action":"block"}"#,
        r#"morphit_stranger_fee_v1 {"recipient":"bob","amount_blurt":5}"#,
        r#"morphit_chat_identity_v1 {"chat_pub":"CQAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAA="}"#,
        r#"morphit_chat_read_v1 {"peer":"bob","last_read_at":"2026-10-01T00:00:00.000Z",
            "order_permlink":"a"}"#,
        r#"morphit_chat_folders_v1 {"v":1,"enc":"AAAA"}"#,
        r#"morphit_settings_v1 {"v":1,"enc":"AAAA"}"#,
        r#"morphit_operator_block_v1 {"v":1,"blocked":"bob","action":"block","reason":"Spam"}"#,
        r#"morphit_operator_register_v1 {"tag":"desk","display_name":"A desk",
            "contact_url":"https://desk.example/help","origin":"https://desk.example.com"}"#,
        r#"morphit_payment_method_addition_v1 {"v":1,"action":"add","key":"shells","name":"Shells",
            "description":"By hand","category":"in_person","url":"https://shells.example"}"#,
        r#"morphit_rpc_v1 {"v":1,"ts":"2026-10-01T00:00:00Z",
            "nodes":[{"onion":"http://node.onion","unknown":?}]}"#,
    ];

    fn json() -> impl Strategy<Value = String> {
        let string = r#""([a-c\[{:,é😀]|\\["\\n/]|\\u(0000|001f|00e9|d83d|d83d\\ude00)){0,4}""#;
        let number = r"-?(0|[1-9][0-9]{0,22})(\.[0-9]{1,20})?([eE][-+]?[0-9]{1,3})?";
        prop_oneof![string, number, "null|true|false"].prop_recursive(3, 12, 4, |inner| {
            let member = (r#" ?"[a-c]" ?:"#, inner.clone()).prop_map(|(key, value)| key + &value);
            prop_oneof![
                vec(inner, 0..4).prop_map(|items| format!("[{}]", items.join(" ,\n"))),
                vec(member, 0..4).prop_map(|members| format!("{{{}}}", members.join(","))),
            ]
        })
    }

    #[test]
    fn the_forms_reach_the_end_of_every_handler() {
        for handler in features::FEATURES.iter().flat_map(|feature| feature.ops) {
            assert!(FORMS.iter().any(|form| form.starts_with(handler.id)), "{}", handler.id);
        }
        for (id, payload) in FORMS.map(|form| form.split_once(' ').unwrap()) {
            let payload = payload.replace('?', "{}");
            (features::handler_of(id).unwrap().read)(payload.as_bytes(), SENT, &RULES).unwrap();
        }
    }

    proptest! {
        #[test]
        fn any_json_gets_one_verdict_however_it_is_spelt(form in select(&FORMS), json in json()) {
            payloads(form.replace('?', &json).as_bytes());
        }

        /// Of two equal keys, the second counts.
        #[test]
        fn any_field_of_any_op_can_hold_any_json(form in select(&FORMS), json in json()) {
            let form = form.replace('?', "{}");
            let fields: Value = serde_json::from_str(form.split_once(' ').unwrap().1).unwrap();
            for key in fields.as_object().unwrap().keys() {
                payloads(format!(r#"{},"{key}":{json}}}"#, &form[..form.len() - 1]).as_bytes());
            }
        }
    }
}
