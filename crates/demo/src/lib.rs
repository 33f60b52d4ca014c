//! What the demo adds to the real apps: settings that point them at a devnet, a button that
//! pays from `alice`, and sample trades. No other app knows that it runs in a demo.

mod folder;
mod pay;
mod samples;

pub use folder::Folder;
pub use pay::{Demo, PAY_SCRIPT};
pub use samples::post_samples;
