//! The list of every setting: the kernel's and each app's.

use std::collections::HashSet;

use gangway_core::config::{Key, Source};

use crate::settings::{APPS, ORDER_STORE_FILE, common_keys};
use crate::{Kernel, text};

impl Kernel {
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
