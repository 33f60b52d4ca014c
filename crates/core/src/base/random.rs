//! The one source of randomness.

use std::fmt;
use std::sync::Arc;

use parking_lot::Mutex;
use rand::rngs::{ChaCha20Rng, SysRng};
use rand::{Rng, RngExt, SeedableRng};

/// A cryptographic generator. Its clones draw from one stream.
#[derive(Clone)]
pub struct Random {
    stream: Arc<Mutex<ChaCha20Rng>>,
    /// The newest id that was generated from it. The next id must be greater.
    pub(crate) last_id: Arc<Mutex<u128>>,
}

impl Random {
    /// A stream keyed by the operating system, fit for tokens and keys.
    ///
    /// # Panics
    /// If the operating system cannot provide randomness.
    pub fn system() -> Self {
        let rng = ChaCha20Rng::try_from_rng(&mut SysRng).expect("the system gives randomness");
        Self::new(rng)
    }

    /// A stream that `seed` replays. For tests only: whoever knows the seed knows every token.
    pub fn seeded(seed: u64) -> Self {
        Self::new(ChaCha20Rng::seed_from_u64(seed))
    }

    fn new(rng: ChaCha20Rng) -> Self {
        Self { stream: Arc::new(Mutex::new(rng)), last_id: Arc::default() }
    }

    /// The next `N` bytes.
    pub fn bytes<const N: usize>(&self) -> [u8; N] {
        let mut bytes = [0; N];
        self.stream.lock().fill_bytes(&mut bytes);
        bytes
    }

    /// A uniform number below `bound`, or 0 if `bound` is 0.
    pub fn below(&self, bound: u64) -> u64 {
        self.stream.lock().random_range(0..bound.max(1))
    }
}

impl fmt::Debug for Random {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Random").finish_non_exhaustive()
    }
}
