//! The one source of chance.

use std::fmt;
use std::sync::Arc;

use parking_lot::Mutex;
use rand::rngs::{ChaCha20Rng, SysRng};
use rand::{Rng, RngExt, SeedableRng};

/// A cryptographic generator. Its clones draw from one stream.
#[derive(Clone)]
pub struct Random(Arc<Mutex<ChaCha20Rng>>);

impl Random {
    /// A stream keyed by the operating system, fit for tokens and keys.
    ///
    /// # Panics
    /// If the operating system has no randomness to give.
    pub fn system() -> Self {
        let rng = ChaCha20Rng::try_from_rng(&mut SysRng).expect("the system gives randomness");
        Self(Arc::new(Mutex::new(rng)))
    }

    /// A stream that `seed` replays. For tests only: whoever knows the seed knows every token.
    pub fn seeded(seed: u64) -> Self {
        Self(Arc::new(Mutex::new(ChaCha20Rng::seed_from_u64(seed))))
    }

    /// The next `N` bytes.
    pub fn bytes<const N: usize>(&self) -> [u8; N] {
        let mut bytes = [0; N];
        self.0.lock().fill_bytes(&mut bytes);
        bytes
    }

    /// A uniform number below `bound`, or 0 if `bound` is 0.
    pub fn below(&self, bound: u64) -> u64 {
        self.0.lock().random_range(0..bound.max(1))
    }
}

impl fmt::Debug for Random {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Random").finish_non_exhaustive()
    }
}
