//! What the demo adds to the real apps: settings that point them at a devnet, and a button that
//! pays from `alice`. No other app knows that it runs in a demo.

mod folder;
mod pay;

pub use folder::Folder;
pub use pay::{Demo, PAY_SCRIPT};
