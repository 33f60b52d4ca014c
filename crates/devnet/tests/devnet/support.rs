//! Talks to a node as a client does.

use gangway_devnet::{Node, Reply};

/// The body of a reply that came at once with status 200.
pub(crate) fn post(node: &Node, request: &[u8]) -> Vec<u8> {
    match node.handle(request) {
        Reply::Http { status: 200, body } => body,
        other => panic!("expected a JSON reply, got {other:?}"),
    }
}
