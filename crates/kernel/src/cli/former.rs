//! What `init --from` and `doctor` make of the settings of a program that an app replaces.

use std::path::PathBuf;

use anyhow::{Result, ensure};
use gangway_core::config::Env;
use gangway_web::{Check, FormerSetting};

use crate::settings::APPS;
use crate::{Kernel, text};

/// Our settings for the env files of another program.
#[derive(Default)]
pub(super) struct Translation {
    settings: Vec<(&'static str, String)>,
    /// The apps that take that program's place.
    apps: Vec<&'static str>,
    left_out: Vec<[String; 3]>,
}

impl Kernel {
    /// Where several files set a key, the first one that gives it a value wins.
    pub(super) fn translate(&self, files: &[PathBuf]) -> Result<Translation> {
        let mut former = Env::new();
        for file in files {
            for (key, value) in Env::read_file(file)?.iter() {
                if former.get(key).is_none() {
                    former = former.with(key, value);
                }
            }
        }
        let mut translation = Translation::default();
        for app in &self.apps {
            let settings = app.former_settings(&former);
            let is_needed = settings.iter().any(|setting| setting.remark.is_none());
            translation.apps.extend(is_needed.then(|| app.name()));
            for FormerSetting { name, replacements, remark, .. } in settings {
                translation.settings.extend(replacements);
                translation
                    .left_out
                    .extend(remark.map(|why| [String::new(), name, why.to_owned()]));
            }
        }
        ensure!(
            files.is_empty() || !translation.apps.is_empty(),
            "--from names no settings of a program that this one replaces"
        );
        Ok(translation)
    }

    /// A line of `doctor` for each such setting in `env`, whether or not its app is on.
    pub(super) fn examine_former_settings(&self, env: &Env) -> Vec<Check> {
        let check = |FormerSetting { name, replacements, remark, .. }| {
            let ours = text::list(replacements.iter().map(|(key, _)| *key));
            let is_done =
                |(key, value): &(&str, String)| value.is_empty() || env.get(key).is_some();
            match remark {
                Some(remark) => Check::warn(name, format!("It is ignored. {remark}"), "Remove it."),
                None if replacements.iter().all(is_done) => {
                    Check::pass(name, format!("It is ignored, and {ours} takes its place."))
                }
                None => {
                    let remedy =
                        format!("Set {ours}. `init --from FILE` does that for a whole file.");
                    Check::warn(name, "It is ignored.", remedy)
                }
            }
        };
        self.apps.iter().flat_map(|app| app.former_settings(env)).map(check).collect()
    }
}

impl Translation {
    /// Fills the gaps in `env`. A value that it already has stays.
    pub(super) fn laid_under(&self, mut env: Env) -> Env {
        let apps = (APPS.key.name, self.apps.join(","));
        for (key, value) in self.settings.iter().chain([&apps]) {
            if env.get(key).is_none() {
                env = env.with(*key, value);
            }
        }
        env
    }

    /// What to tell the operator.
    pub(super) fn report(&self) -> String {
        if self.left_out.is_empty() {
            return String::new();
        }
        format!("Not carried over:\n{}\n", text::plain(&self.left_out))
    }
}
