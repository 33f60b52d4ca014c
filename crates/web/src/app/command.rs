//! An app's subcommands.

use futures_util::FutureExt;
use futures_util::future::BoxFuture;

use crate::Context;

type Run<S> =
    Box<dyn FnOnce(clap::ArgMatches, S, Context) -> BoxFuture<'static, anyhow::Result<()>> + Send>;

/// A subcommand that gets its app's settings `S` and an open database. It takes `--env-file`.
pub struct Command<S> {
    pub(crate) definition: clap::Command,
    pub(crate) run: Run<S>,
    pub(crate) inspecting: &'static [&'static str],
}

impl<S: Send + 'static> Command<S> {
    /// `binary <name> …`, with the arguments and help text of `A`.
    pub fn new<A, F>(
        name: &'static str,
        run: impl FnOnce(A, S, Context) -> F + Send + 'static,
    ) -> Self
    where
        A: clap::Parser + Send,
        F: Future<Output = anyhow::Result<()>> + Send,
    {
        let run: Run<S> = Box::new(|matches, settings, context| {
            async move { run(A::from_arg_matches(&matches)?, settings, context).await }.boxed()
        });
        Self { definition: A::command().name(name), run, inspecting: &[] }
    }

    /// Names the subcommands that only inspect stored data. They fail if the database does not
    /// exist, while the others create it. Otherwise a mistyped path would report a healthy, empty
    /// database.
    #[must_use]
    pub fn inspecting(self, subcommands: &'static [&'static str]) -> Self {
        Self { inspecting: subcommands, ..self }
    }
}
