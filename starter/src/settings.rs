//! The site's own settings. `init` writes each one into new env files, with its comment.

use gangway_kernel::core::settings;

settings! {
    pub(crate) const KEYS;
    /// How many minutes a buyer has to pay.
    pub(crate) SITE_MINUTES_TO_PAY: u64 = 60, in 30..=1440;
}
