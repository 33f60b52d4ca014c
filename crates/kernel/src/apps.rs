//! [`App`] as a trait object, so that apps of different types fit in one list.

use std::any::Any;
use std::sync::Arc;

use futures_util::FutureExt;
use futures_util::future::BoxFuture;
use gangway_core::Tenant;
use gangway_core::config::{Config, Env, Key};
use gangway_core::db::{Access, DatabaseUrl, Migrations};
use gangway_core::store::documents::StoreKeys;
use gangway_web::{App, Check, Context, Fatal, FormerSetting, Parts, host};

/// Work whose settings have been read. It runs once the databases are open.
pub(crate) type Configured<T> = Box<dyn FnOnce(Context) -> BoxFuture<'static, T> + Send>;

/// [`App`], with its settings type hidden.
pub(crate) trait AnyApp: Any + Send + Sync {
    fn name(&self) -> &'static str;
    fn about(&self) -> &'static str;
    fn described_keys(&self) -> Vec<Key>;
    fn former_settings(&self, env: &Env) -> Vec<FormerSetting>;
    fn own_file(&self, shared: &DatabaseUrl) -> Option<DatabaseUrl>;
    fn store_keys(&self) -> Option<StoreKeys>;
    fn tenant(&self) -> Tenant;
    fn serves_tenants(&self) -> bool;
    fn schema(&self) -> Vec<Migrations>;
    fn command_definitions(&self) -> Vec<clap::Command>;
    fn configure_start(
        self: Arc<Self>,
        config: &mut Config,
    ) -> Option<Configured<Result<Parts, Fatal>>>;
    fn configure_check(self: Arc<Self>, config: &mut Config) -> Option<Configured<Vec<Check>>>;
    fn configure_command(
        &self,
        name: &str,
        arguments: clap::ArgMatches,
        config: &mut Config,
    ) -> Option<(Access, Configured<anyhow::Result<()>>)>;
}

impl<A: App> AnyApp for A {
    fn name(&self) -> &'static str {
        A::NAME
    }

    fn about(&self) -> &'static str {
        A::ABOUT
    }

    fn described_keys(&self) -> Vec<Key> {
        self.keys()
    }

    fn former_settings(&self, env: &Env) -> Vec<FormerSetting> {
        App::former_settings(self, env)
    }

    fn own_file(&self, shared: &DatabaseUrl) -> Option<DatabaseUrl> {
        shared.file_for(A::NAME).filter(|_| A::OWN_SQLITE_FILE)
    }

    fn store_keys(&self) -> Option<StoreKeys> {
        A::DOCUMENT_STORE
    }

    fn tenant(&self) -> Tenant {
        if A::OWN_SQLITE_FILE { Tenant::of_app(A::NAME) } else { Tenant::default() }
    }

    fn serves_tenants(&self) -> bool {
        A::SERVES_TENANTS
    }

    fn schema(&self) -> Vec<Migrations> {
        self.migrations()
    }

    fn command_definitions(&self) -> Vec<clap::Command> {
        self.commands().iter().map(host::definition).cloned().collect()
    }

    fn configure_start(
        self: Arc<Self>,
        config: &mut Config,
    ) -> Option<Configured<Result<Parts, Fatal>>> {
        let settings = self.configure(config)?;
        Some(Box::new(|context| async move { self.start(settings, context).await }.boxed()))
    }

    fn configure_check(self: Arc<Self>, config: &mut Config) -> Option<Configured<Vec<Check>>> {
        let settings = self.configure(config)?;
        Some(Box::new(|context| async move { self.check(settings, context).await }.boxed()))
    }

    fn configure_command(
        &self,
        name: &str,
        arguments: clap::ArgMatches,
        config: &mut Config,
    ) -> Option<(Access, Configured<anyhow::Result<()>>)> {
        let mut commands = self.commands().into_iter();
        let command = commands.find(|command| host::definition(command).get_name() == name)?;
        let settings = self.configure(config)?;
        let access = host::access(&command, &arguments);
        Some((access, Box::new(|context| host::run(command, arguments, settings, context))))
    }
}
