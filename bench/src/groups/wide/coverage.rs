//! Compares the scripts with the routes and commands that the binary itself lists.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::{Context, Result};
use clap::ValueEnum;
use serde_json::Value;

use super::Site;
use super::script::{Action, Step};
use crate::harness::service::Setup;
use crate::report;

const ASSETS: &str = "/assets/";

#[derive(Default)]
pub(super) struct Coverage {
    /// Each route's method and path, on the sites that have run.
    routes: BTreeSet<(String, String)>,
    /// Those of the site that ran last.
    assets: Vec<String>,
    commands: Vec<String>,
}

impl Coverage {
    pub(super) async fn learn(&mut self, setup: &Setup) -> Result<()> {
        let manifest: Value = serde_json::from_str(&setup.run("manifest --json").await?)?;
        self.assets.clear();
        for route in manifest["routes"].as_array().context("the manifest has no routes")? {
            let [method, path] = ["method", "path"].map(|it| route[it].as_str().map(str::to_owned));
            let (method, path) = method.zip(path).context("a route has no method or path")?;
            if path.starts_with(ASSETS) {
                self.assets.push(path);
            } else {
                self.routes.insert((method, path));
            }
        }
        if self.commands.is_empty() {
            self.commands = commands(setup).await?;
        }
        Ok(())
    }

    pub(super) fn assets(&self) -> Vec<String> {
        self.assets.clone()
    }

    /// Prints what the scripts skip, and returns a complaint for each thing that they do not name.
    pub(super) fn report(&self) -> Vec<String> {
        let (mut timed, mut skipped) = (BTreeSet::new(), BTreeMap::<_, Vec<_>>::new());
        for step in Site::value_variants().iter().flat_map(|site| site.script()) {
            match (self.subject_of(step), step.clause("skip")) {
                (Some(name), Some(reason)) => skipped.entry(reason).or_default().push(name),
                (name, _) => timed.extend(name),
            }
        }
        let routes = self.routes.iter().map(|(method, path)| format!("{method} {path}"));
        let all = Vec::from_iter(routes.chain(self.commands.iter().cloned()));
        let title =
            format!("Not timed: {} of {} routes and commands", all.len() - timed.len(), all.len());
        report::head(&title, &["Why", "What"]);
        for (reason, names) in &skipped {
            println!("| {reason} | `{}` |", names.join("`, `"));
        }
        let named = BTreeSet::from_iter(timed.iter().chain(skipped.values().flatten()));
        let left_out = all.iter().filter(|name| !named.contains(name));
        left_out.map(|name| format!("No script times or skips `{name}`")).collect()
    }

    /// The route or the command that `step` reaches.
    fn subject_of(&self, step: &Step) -> Option<String> {
        if step.action == Action::Run {
            let line = format!("{} ", step.text);
            return self.commands.iter().find(|it| line.starts_with(&format!("{it} "))).cloned();
        }
        let (method, path) = step.request()?;
        let segments = Vec::from_iter(path.split('?').next()?.split('/'));
        let fits = |pattern: &str| {
            pattern.split('/').count() == segments.len()
                && pattern.split('/').zip(&segments).all(|(a, b)| a == *b || a.starts_with('{'))
        };
        let routes = self.routes.iter().filter(|route| route.0 == method && fits(&route.1));
        let (_, pattern) = routes.min_by_key(|(_, pattern)| pattern.matches('{').count())?;
        Some(format!("{method} {pattern}"))
    }
}

/// Every command that has no subcommands, as `--help` lists them.
async fn commands(setup: &Setup) -> Result<Vec<String>> {
    let (mut found, mut to_ask) = (Vec::new(), vec![String::new()]);
    while let Some(command) = to_ask.pop() {
        let help = setup.run(format!("{command} --help").trim_start()).await?;
        let Some((_, list)) = help.split_once("\nCommands:\n") else {
            found.push(command);
            continue;
        };
        let entries = list.lines().take_while(|line| !line.is_empty());
        let names = entries.filter_map(|line| line.strip_prefix("  ")?.split(' ').next());
        let names = names.filter(|name| !["", "help"].contains(name));
        to_ask.extend(names.map(|name| format!("{command} {name}").trim_start().to_owned()));
    }
    Ok(found)
}
