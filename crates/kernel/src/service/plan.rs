//! All of a process's settings: their list, and reading and checking them before any socket or
//! database opens.

use std::collections::HashSet;
use std::sync::Arc;

use gangway_core::Clock;
use gangway_core::brand::Brand;
use gangway_core::config::{Config, Env, Environment, Key, Source};
use gangway_core::db::DatabaseUrl;
use gangway_core::ledger::ArchiveFolder;
use gangway_core::log::Logging;
use gangway_core::store::documents::StoreKeys;
use gangway_web::host::HttpConfig;
use gangway_web::{App, Fatal, Parts};

use crate::apps::{AnyApp, Configured};
use crate::built_in::operations::{self, Operations};
use crate::built_in::workers::Trigger;
use crate::settings::{APPS, ORDER_STORE_FILE, common_keys, guard_environment};
use crate::storage::{DocumentsConfig, StorageConfig};
use crate::{Kernel, text};

/// A configuration with no fault in it.
pub(crate) struct Plan {
    pub(crate) storage: StorageConfig,
    pub(crate) http: HttpConfig,
    pub(crate) apps: Vec<Arc<dyn AnyApp>>,
    pub(crate) starts: Vec<Configured<Result<Parts, Fatal>>>,
    pub(crate) trigger: Trigger,
    pub(crate) operations: operations::Settings,
}

impl Kernel {
    /// Also warns of each key in the env files that is not a setting.
    pub(crate) fn plan(&self, env: Env) -> Result<Plan, Fatal> {
        let mut config = Config::new(env);
        let plan = self.read_plan(&mut config);
        let unknown = config.unknown_keys();
        let plan = config.finish(plan)?;
        unknown.iter().for_each(|key| tracing::warn!("{key}"));
        Ok(plan)
    }

    pub(crate) fn read_plan(&self, config: &mut Config) -> Option<Plan> {
        Logging::read(config, Clock::system());
        let http = HttpConfig::read(config);
        let storage = self.read_storage(config);
        let apps = self.chosen_apps(config);
        // Collected in two steps, so that one app's fault does not hide the next one's.
        let starts: Vec<_> = apps.iter().map(|app| app.clone().configure_start(config)).collect();
        let starts = starts.into_iter().collect::<Option<_>>()?;
        let storage = storage?;
        Some(Plan {
            http: http?.with_sites(&storage.brand.sites),
            storage,
            apps,
            starts,
            trigger: Trigger::read(config)?,
            operations: Operations.configure(config)?,
        })
    }

    pub(crate) fn read_storage(&self, config: &mut Config) -> Option<StorageConfig> {
        config.describe(&self.keys());
        config.describe(&[ORDER_STORE_FILE.key]);
        let environment = Environment::read(config);
        let brand = Arc::new(Brand::read(config));
        guard_environment(config, environment, &brand);
        let archive = ArchiveFolder::read(config);
        let url = DatabaseUrl::read(config);
        let documents =
            self.document_app().and_then(|app| DocumentsConfig::read(config, app, url.as_ref()));
        Some(StorageConfig { environment, brand, url: url?, documents, archive })
    }

    /// The name of the app that has a `DOCUMENT_STORE`, and the settings of that store.
    pub(crate) fn document_app(&self) -> Option<(&'static str, StoreKeys)> {
        self.apps.iter().find_map(|app| Some((app.name(), app.store_keys()?)))
    }

    /// The settings that every process reads, as this binary documents them.
    pub(crate) fn kernel_keys(&self) -> Vec<Key> {
        let mut keys = common_keys();
        keys.retain(|key| self.documents_node_names || *key != ORDER_STORE_FILE.key);
        if let Some(apps) = keys.iter_mut().find(|key| **key == APPS.key) {
            apps.source = Source::Optional(self.default_apps.unwrap_or_default());
        }
        keys
    }

    /// Every setting that is described: the kernel's, then each app's, whether it is on or off.
    pub fn keys(&self) -> Vec<Key> {
        let mut keys = self.kernel_keys();
        #[cfg(feature = "firestore")]
        keys.extend(gangway_firestore::FirestoreUrl::KEYS);
        for key in self.all_apps().iter().flat_map(|app| app.described_keys()) {
            if !keys.iter().any(|earlier| earlier.name == key.name) {
                keys.push(key);
            }
        }
        keys
    }

    /// A section with a table for the kernel's settings, and one for those that each app adds.
    pub fn settings_as_markdown(&self) -> String {
        let service = ("Service", "What every process reads", self.kernel_keys());
        let apps = self.all_apps();
        let of_apps = apps.iter().map(|app| (app.name(), app.about(), app.described_keys()));
        let (mut text, mut listed) = (String::new(), HashSet::new());
        for (name, about, mut keys) in [service].into_iter().chain(of_apps) {
            keys.retain(|key| listed.insert(key.name));
            let header = ["Key", "Default", "Meaning"].map(String::from);
            let rows = Vec::from_iter([header].into_iter().chain(keys.iter().map(row)));
            if !keys.is_empty() {
                let (initial, rest) = name.split_at(1);
                let (initial, table) = (initial.to_uppercase(), text::markdown(&rows));
                text += &format!("\n## {initial}{rest}\n\n{about}.\n\n{table}");
            }
        }
        text
    }

    /// The settings that are read with every app on, and that no one describes. `init` would
    /// leave them out, so a binary's tests should expect none.
    #[cfg(feature = "testing")]
    pub fn undescribed_keys(&self) -> Vec<String> {
        use gangway_core::config::{Config, Env};

        let all: Vec<_> = self.apps.iter().map(|app| app.name()).collect();
        let mut config = Config::new(Env::new().with("APPS", all.join(",")));
        self.read_plan(&mut config);
        config.undescribed_keys()
    }
}

fn row(Key { name, about, source, range, is_secret, .. }: &Key) -> [String; 3] {
    let default = match source {
        Source::Required => "Required".to_owned(),
        Source::Optional("") => String::new(),
        Source::Optional(default) => format!("`{default}`"),
        _ => "Made by `init`".to_owned(),
    };
    let secrecy = if *is_secret { "**Secret.** " } else { "" };
    let range = range.map(|range| format!(" From {range}.")).unwrap_or_default();
    [format!("`{name}`"), default, format!("{secrecy}{}{range}", about.replace('*', "\\*"))]
}
