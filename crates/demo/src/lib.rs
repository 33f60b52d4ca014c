//! What the demo adds to the real apps: settings that point them at devnets and stand-ins, a
//! button that pays from `alice`, and sample trades. No other app knows that it runs in a demo.

mod folder;
mod pay;
mod rails;
mod samples;
mod web_client;

pub use folder::Folder;
pub use pay::{Demo, PAY_SCRIPT};
pub use rails::Rails;
pub use samples::post_samples;
pub use web_client::WebClient;

/// The service's own account, on each chain.
const OPERATOR: &str = "join";
