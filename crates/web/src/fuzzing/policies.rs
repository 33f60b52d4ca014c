//! No item of the operator's lists adds a directive, a header or a keyword, or allows every origin.

use gangway_core::config::{Config, Env};

use crate::host::POLICY_KEYS;
use crate::host::origins::Origin;
use crate::host::policy::Policy;

const DIRECTIVES: &str = "default-src connect-src img-src script-src style-src font-src frame-src \
    object-src base-uri form-action frame-ancestors";

/// Takes the bytes as the value of every list. A list that is refused counts as empty.
pub fn policies(bytes: &[u8]) {
    let text = String::from_utf8_lossy(bytes);
    let env: Env = POLICY_KEYS.iter().map(|key| (key.name, &text)).collect();
    let (policy, origin) = (Policy::read(&mut Config::new(env)), Origin::local(80));

    let mut unused = DIRECTIVES.split(' ');
    for directive in policy.content_security(&origin, &origin).split("; ") {
        let (name, sources) = directive.split_once(' ').unwrap();
        assert!(unused.any(|it| it == name), "{directive}");
        let is_allowed = |source| {
            ["'self'", "'none'", "data:"].contains(&source) || is_hash(source) || is_address(source)
        };
        assert!(sources.split(' ').all(is_allowed), "{directive}");
    }

    let permissions = policy.permissions();
    assert_eq!(permissions.split(',').count(), 3, "{permissions}");
    for feature in permissions.split(',') {
        let allowed = feature.split_once("=(").unwrap().1.strip_suffix(')').unwrap();
        let mut frames = allowed.split(' ').skip(1);
        assert!(frames.all(|frame| is_address(frame.trim_matches('"'))), "{feature}");
    }
}

fn is_hash(source: &str) -> bool {
    let hash = source.strip_prefix("'sha").and_then(|it| it.strip_suffix('\''));
    hash.is_some_and(|hash| is_plain(hash, "-+/="))
}

fn is_address(source: &str) -> bool {
    source.split_once("://").is_some_and(|(scheme, rest)| {
        ["http", "https", "ws", "wss"].contains(&scheme)
            && is_plain(rest.strip_prefix("*.").unwrap_or(rest), "-._:/~%@+")
    })
}

fn is_plain(text: &str, marks: &str) -> bool {
    !text.is_empty() && text.chars().all(|c| c.is_ascii_alphanumeric() || marks.contains(c))
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    const LIST: &str = "((camera=)?(https|WSS)://(\\*\\.)?a\\.example(:8443)?(/lib/)?,){0,2}\
        ((camera=)?https://(\\*|a[;'\" \n*]?\\.example)(/[a;' \n?]{0,2})?|'?sha256-A{43}=[';]?)?";

    proptest! {
        #[test]
        fn a_list_adds_only_sources(list in LIST) {
            policies(list.as_bytes());
        }
    }
}
