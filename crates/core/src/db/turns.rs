//! The queue of each tenant's writers in this process. They wait here, in order, and not on a
//! connection, so that one busy tenant cannot take every connection from the others.

use std::collections::HashMap;
use std::sync::Arc;

use tokio::sync::{Mutex, OwnedMutexGuard};
use tokio::time::timeout;

use super::{ACQUIRE_TIMEOUT, DbError};
use crate::Tenant;

/// A queue for each tenant's writers. Its clones share the queues.
#[derive(Clone, Debug, Default)]
pub struct Turns(Arc<parking_lot::Mutex<HashMap<Tenant, Arc<Mutex<()>>>>>);

impl Turns {
    /// Waits up to 10 s for the turn, which lasts until the guard is dropped.
    pub async fn wait(&self, tenant: &Tenant) -> Result<OwnedMutexGuard<()>, DbError> {
        let queue = {
            let mut queues = self.0.lock();
            queues.retain(|_, queue| Arc::strong_count(queue) > 1);
            queues.entry(tenant.clone()).or_default().clone()
        };
        let too_long = |_| DbError::Engine("timed out waiting for earlier writers".to_owned());
        timeout(ACQUIRE_TIMEOUT, queue.lock_owned()).await.map_err(too_long)
    }
}
