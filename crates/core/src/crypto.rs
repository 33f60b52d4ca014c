//! The symmetric cryptography that apps need, with its parameters already chosen.

mod passwords;
mod sealer;

pub use passwords::{PasswordError, Passwords};
pub use sealer::Sealer;
