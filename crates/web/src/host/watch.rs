//! Ends a stream whose reader would no longer be let in. A gate is passed only once, and a stream
//! can stay open for days.

use std::sync::Arc;
use std::time::Duration;

use tokio_util::sync::CancellationToken;

use crate::{Authenticator, HostOwner, Principal};

const POLL: Duration = Duration::from_millis(500);

/// Cancels `stream` once the session of `reader` has ended, their role is lower, or `host` is no
/// longer served. It does so too if that cannot be checked. A client that reconnects meets the
/// gate.
pub(super) async fn end_with_access(
    stream: CancellationToken,
    authenticator: Arc<dyn Authenticator>,
    reader: Principal,
    host: String,
) {
    let has_access = async || {
        let current = authenticator.recheck(reader.clone()).await;
        matches!(current, Ok(Some(current)) if current.role >= reader.role)
            && !matches!(authenticator.owner_of(&host), HostOwner::Nobody)
    };
    while stream.run_until_cancelled(tokio::time::sleep(POLL)).await.is_some() {
        if !has_access().await {
            stream.cancel();
        }
    }
}
