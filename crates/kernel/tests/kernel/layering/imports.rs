//! Finds which modules of a crate name which, by reading the paths in its source.

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::fs;
use std::path::Path;

use proc_macro2::{Delimiter, TokenStream, TokenTree};

type ModulePath = Vec<String>;

/// A parent module, one of its children, and another child that the first one uses.
type Edge = (ModulePath, String, String);

pub(super) struct Imports {
    crate_name: String,
    /// Each module that has a file, with the paths that it names, made absolute.
    modules: BTreeMap<ModulePath, Vec<Mention>>,
    /// Each with a file in which it is found.
    pub edges: BTreeMap<Edge, String>,
}

struct Mention {
    path: ModulePath,
    /// The name that it goes by in the module, if a `use` brought it in.
    imported_as: Option<String>,
}

impl Imports {
    pub(super) fn of(crate_name: &str) -> Self {
        let (modules, edges) = Default::default();
        let mut imports = Self { crate_name: crate_name.to_owned(), modules, edges };
        let source = Path::new(env!("CARGO_MANIFEST_DIR")).join(format!("../{crate_name}/src"));
        let root = ["lib.rs", "main.rs"].map(|name| source.join(name));
        imports.read(root.iter().find(|file| file.exists()).unwrap(), &source, Vec::new());

        for (module, mentions) in &imports.modules {
            for mention in mentions {
                let target = imports.home_of(&mention.path);
                let shared = module.iter().zip(&target).take_while(|(a, b)| a == b).count();
                if let (Some(user), Some(used)) = (module.get(shared), target.get(shared)) {
                    let edge = (module[..shared].to_vec(), user.clone(), used.clone());
                    imports.edges.entry(edge).or_insert(module.join("/") + ".rs");
                }
            }
        }
        imports
    }

    /// Reads a module and those that it declares, leaving out what only tests compile.
    fn read(&mut self, file: &Path, folder: &Path, module: ModulePath) {
        let tokens = without_tests(fs::read_to_string(file).unwrap().parse().unwrap());
        let children: Vec<_> = (tokens.windows(3))
            .filter(|it| it[0].to_string() == "mod" && it[2].to_string() == ";")
            .map(|it| it[1].to_string())
            .collect();
        let mut mentions = Vec::new();
        collect_paths(&tokens, &mut |path, imported_as| {
            let climbed = path.iter().take_while(|it| *it == "super").count();
            let path = match path[0].as_str() {
                "crate" => path[1..].to_vec(),
                "self" => [&module, &path[1..]].concat(),
                "super" => {
                    [&module[..module.len().saturating_sub(climbed)], &path[climbed..]].concat()
                }
                _ if children.contains(&path[0]) => [&module[..], &path].concat(),
                _ => return,
            };
            mentions.push(Mention { path, imported_as });
        });
        self.modules.insert(module.clone(), mentions);
        for child in children {
            let (file, folder) = (folder.join(format!("{child}.rs")), folder.join(&child));
            // A module whose `#[path]` leads out of the crate names nothing in it.
            if file.exists() {
                self.read(&file, &folder, [&module[..], &[child]].concat());
            }
        }
    }

    /// The module that defines what `path` names, through any re-exports.
    fn home_of(&self, path: &[String]) -> ModulePath {
        let depth = (0..=path.len()).rfind(|&it| self.modules.contains_key(&path[..it])).unwrap();
        let (module, rest) = path.split_at(depth);
        let is_its_import =
            |it: &&Mention| it.imported_as.is_some() && it.imported_as.as_ref() == rest.first();
        match self.modules[module].iter().find(is_its_import) {
            Some(import) => self.home_of(&[&import.path, &rest[1..]].concat()),
            None => module.to_vec(),
        }
    }

    /// For each folder that is part of a cycle, the shortest such cycle.
    pub(super) fn cycles(&self) -> Vec<String> {
        let folders: BTreeSet<_> =
            self.modules.keys().filter_map(|it| it.split_last()?.1.split_last()).collect();
        let cycle_through = |(folder, parent): (&String, &[String])| {
            let (mut queue, mut seen) =
                (VecDeque::from([(folder, String::new())]), BTreeSet::new());
            while let Some((from, story)) = queue.pop_front() {
                for ((_, _, to), file) in
                    self.edges.iter().filter(|(it, _)| it.0 == parent && it.1 == *from)
                {
                    let story = format!("{story} {file} uses `{to}`;");
                    if to == folder {
                        return Some(format!("{}:{story}", self.crate_name));
                    }
                    if seen.insert(to) {
                        queue.push_back((to, story));
                    }
                }
            }
            None
        };
        folders.into_iter().filter_map(cycle_through).collect()
    }
}

/// Drops each item that is under `#[cfg(test)]`, or `#[cfg(any(test, …))]`.
fn without_tests(tokens: TokenStream) -> Vec<TokenTree> {
    let mut is_skipping = false;
    let is_kept = |token: &TokenTree| {
        let (text, was_skipping) = (token.to_string().replace(' ', ""), is_skipping);
        is_skipping = match was_skipping {
            true => text != ";" && !text.starts_with('{'),
            false => text.starts_with("[cfg(test") || text.starts_with("[cfg(any(test"),
        };
        !was_skipping
    };
    tokens.into_iter().filter(is_kept).collect()
}

fn collect_paths(tokens: &[TokenTree], found: &mut dyn FnMut(ModulePath, Option<String>)) {
    let mut at = 0;
    while let Some(token) = tokens.get(at) {
        let is_import = at > 0 && matches!(&tokens[at - 1], TokenTree::Ident(it) if it == "use");
        at += match token {
            // Inside an inline module, `super` is the file's own module.
            TokenTree::Group(group) if at > 1 && tokens[at - 2].to_string() == "mod" => {
                collect_paths(&Vec::from_iter(group.stream()), &mut |mut path, _| {
                    if path[0] == "super" {
                        path.remove(0);
                    }
                    if !path.is_empty() {
                        found(path, None);
                    }
                });
                1
            }
            TokenTree::Group(group) => {
                collect_paths(&Vec::from_iter(group.stream()), found);
                1
            }
            TokenTree::Ident(_) if is_separator(&tokens[at + 1..]) => {
                follow_path(&tokens[at..], Vec::new(), is_import, found)
            }
            _ => 1,
        };
    }
}

/// Reports the path that `tokens` start with, or each one of a `{…}` list. Returns its length.
fn follow_path(
    tokens: &[TokenTree],
    mut path: ModulePath,
    is_import: bool,
    found: &mut dyn FnMut(ModulePath, Option<String>),
) -> usize {
    match tokens {
        [TokenTree::Ident(segment), rest @ ..] => {
            path.extend(Some(segment.to_string()).filter(|it| it != "self" || path.is_empty()));
            if is_separator(rest) {
                return 3 + follow_path(&rest[2..], path, is_import, found);
            }
            let name = match rest {
                [TokenTree::Ident(word), alias, ..] if word == "as" => alias.to_string(),
                _ => path[path.len() - 1].clone(),
            };
            found(path, is_import.then_some(name));
            1
        }
        [TokenTree::Group(list), ..] if list.delimiter() == Delimiter::Brace => {
            let items = Vec::from_iter(list.stream());
            for item in items.split(|it| it.to_string() == ",").filter(|it| !it.is_empty()) {
                follow_path(item, path.clone(), is_import, found);
            }
            1
        }
        _ => {
            found(path, None);
            0
        }
    }
}

fn is_separator(tokens: &[TokenTree]) -> bool {
    matches!(tokens, [TokenTree::Punct(a), TokenTree::Punct(b), ..] if [a.as_char(), b.as_char()] == [':'; 2])
}
