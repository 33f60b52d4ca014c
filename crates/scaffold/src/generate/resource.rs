//! `generate resource`: checks that a table and its console pages fit a project, and writes their
//! code.

use std::fs;
use std::path::Path;

use anyhow::{Context as _, Result, anyhow, bail, ensure};
use gangway_kernel::project::has_statement;
use walkdir::WalkDir;

use super::field::Field;
use crate::name::Name;

const FORM: &str = include_str!("../../forms/resource.rs.in");
const MAX_FIELDS: usize = 50;
/// How much of a statement fits on one line of the generated code.
const SQL_WIDTH: usize = 86;

/// The kernel's pages below `/admin`.
const KERNEL_PAGES: &str = "health ip-blocks ledger manifest outbox pay tenants users";

/// The names that the generated code imports or has from the prelude. A struct cannot take one.
const TYPES_IN_USE: &str = "Audience Box Cell Clone Copy Date DbError Default Drop Err Error Fields \
    FileId Frame From FromRow Icon Id Into Iterator Money None Ok Option Parts Path Permission \
    Query ReadTx Resource Response Result Role Screen Search Section Send Site Some State String \
    Sync Timestamp TypedForm Vec WriteTx";

#[derive(clap::Args)]
pub(crate) struct Arguments {
    /// What one row is called, such as class
    name: Name,
    /// NAME:TYPE, with `?` after it if it may be empty. The types are text, longtext, int, float,
    /// bool, time, date, money, file and picture
    #[arg(required = true, value_name = "FIELD")]
    fields: Vec<Field>,
    /// What several rows are called [default: by the rules of English]
    #[arg(long)]
    plural: Option<Name>,
}

pub(super) struct Resource {
    one: Name,
    /// It names the table, the module and the path.
    pub(super) many: Name,
    fields: Vec<Field>,
}

impl Resource {
    pub(super) fn new(Arguments { name, fields, plural }: Arguments) -> Result<Self> {
        let many = plural.map_or_else(|| plural_of(&name), Ok)?;
        ensure!(fields.len() <= MAX_FIELDS, "a resource has at most {MAX_FIELDS} fields");
        for (at, Field { name, .. }) in fields.iter().enumerate() {
            let is_first = fields[..at].iter().all(|earlier| earlier.name != *name);
            ensure!(is_first, "the field `{}` is given twice", name.module());
        }
        let is_free = KERNEL_PAGES.split(' ').all(|page| page != many.dashed());
        ensure!(is_free, "the kernel serves /admin/{}; choose another name", many.dashed());
        Ok(Self { one: name, many, fields })
    }

    /// Fails if its code would not build, or would not start, in the project at `root`.
    pub(super) fn check_against(&self, root: &Path) -> Result<()> {
        let read = |file| fs::read_to_string(root.join(file)).unwrap_or_default();
        let (path, table) = (self.many.fill("/admin/%name%"), self.many.fill("site_%module%"));
        // The new migration would apply it too, and it could then never be written.
        let last = files(root, "migrations").filter(|(file, _)| file.ends_with(".sql")).last();
        if let Some((file, _)) = last.filter(|(_, script)| !has_statement(script)) {
            bail!("{file} has no statement yet; write it or delete it first");
        }
        let mut made_by = None;
        for (file, script) in files(root, "migrations") {
            made_by = match leaves_table(&script, &table) {
                Some(is_there) => is_there.then_some(file),
                None => made_by,
            };
        }
        if let Some(file) = made_by {
            bail!("{file} has made the table {table} already");
        }
        let quoted = format!("\"{path}\"");
        let serves =
            |code: &str| ["get(", "post("].iter().any(|it| code.contains(&format!("{it}{quoted}")));
        if let Some((file, _)) = files(root, "src").find(|(_, code)| serves(code)) {
            bail!("{file} serves {path} already");
        }
        let mentions = |words: &str| files(root, "src").any(|(_, code)| code.contains(words));
        ensure!(
            mentions("mod resources;") && mentions("resources::ALL"),
            "this project mounts no resources yet. Run `gangway sync` and `gangway generate index`, \
             add `mod resources;` to src/main.rs, and add `crate::resources::ALL` beside \
             `pages::ALL` in src/app.rs"
        );
        ensure!(
            !self.has("FileId") || mentions("Files::new"),
            "a file needs `site.files`, which this project lacks. The rustdoc of \
             `gangway_kernel::files` shows how to add it"
        );
        ensure!(
            !self.has_pictures() || turns_on_pictures(&read("Cargo.toml"))?,
            "a picture needs `default = [\"pictures\"]` under [features] in Cargo.toml"
        );
        Ok(())
    }

    pub(super) fn migration(&self) -> String {
        let columns = self.fields.iter().map(|it| (it.name.module(), it.column_type()));
        let columns: Vec<_> =
            [("id".to_owned(), "TEXT PRIMARY KEY".to_owned())].into_iter().chain(columns).collect();
        let width = columns.iter().map(|(name, _)| name.len()).max().unwrap_or_default();
        let lines = columns.iter().map(|(name, kind)| format!("    {name:width$} {kind}"));
        let lines = lines.collect::<Vec<_>>().join(",\n");
        format!("CREATE TABLE site_{} (\n{lines}\n);\n", self.many.module())
    }

    /// Its module, before rustfmt.
    pub(super) fn code(&self) -> String {
        let each = |line: fn(&Field) -> String| self.fields.iter().map(line).collect::<String>();
        let if_files = |text: &str| if self.has("FileId") { text } else { "" }.to_owned();
        let used = |types: &[&'static str], always| {
            let used = types.iter().copied().filter(|it| self.has(it));
            used.chain([always]).collect::<Vec<_>>().join(", ")
        };
        let money = if self.has("Money") { "use gangway_kernel::pay::Money;\n" } else { "" };
        let cell = if self.has_pictures() { "Cell, " } else { "" };
        let title = self.fields.iter().find(|it| it.kind.word == "text" && !it.is_optional);
        let blanks = [
            ("%core imports%", used(&["Date", "Timestamp"], "Id")),
            ("%imports%", if_files("use gangway_kernel::files::{Audience, FileId};\n") + money),
            ("%resource imports%", format!("{cell}Resource, Search")),
            ("%test imports%", if_files("PICTURE, ") + "TestSite"),
            ("%Type%", self.type_name()),
            ("%one%", self.one.words()),
            ("%many%", self.many.words()),
            ("%kind%", self.one.module()),
            ("%row%", title.map_or("", |_| "let row = ").to_owned()),
            ("%row name%", title.map_or("\"\"".to_owned(), |it| it.name.fill("&row.%module%"))),
            ("%fields%", each(Field::declaration)),
            ("%upsert%", self.upsert()),
            ("%values%", each(|it| it.name.fill("        row.%module%,\n"))),
            ("%columns%", each(Field::column)),
            ("%samples%", each(Field::sample)),
            ("%takes files%", if_files(".files(&site.files)")),
            ("%old%", if_files("let old = ")),
            ("%create files%", self.replace_files("None", "new.%module%")),
            ("%edit files%", self.replace_files("old.%module%", "new.%module%")),
            ("%delete files%", self.replace_files("old.%module%", "None")),
        ];
        blanks.iter().fold(self.many.fill(FORM), |code, (blank, text)| code.replace(blank, text))
    }

    fn has(&self, rust_type: &str) -> bool {
        self.fields.iter().any(|field| field.kind.rust == rust_type)
    }

    fn has_pictures(&self) -> bool {
        self.fields.iter().any(|field| field.kind.word == "picture")
    }

    fn type_name(&self) -> String {
        let name = self.one.camel_case();
        if TYPES_IN_USE.split_whitespace().any(|it| it == name) { name + "Row" } else { name }
    }

    fn upsert(&self) -> String {
        let names: Vec<_> = self.fields.iter().map(|field| field.name.module()).collect();
        let places: Vec<_> = (2..names.len() + 2).map(|number| format!("${number}")).collect();
        let changes = names.iter().zip(&places).map(|(name, place)| format!("{name} = {place}"));
        let lines = [
            format!("INSERT INTO site_{} (id, {})", self.many.module(), names.join(", ")),
            format!("VALUES ($1, {})", places.join(", ")),
            "ON CONFLICT (id) DO UPDATE".to_owned(),
            format!("SET {}", changes.collect::<Vec<_>>().join(", ")),
        ];
        lines.map(|line| wrapped(&line)).join("\n         ")
    }

    fn replace_files(&self, old: &str, new: &str) -> String {
        let line = format!(
            "    site.files.replace(&mut tx, {old}, {new}, Audience::Anyone, None).await?;\n"
        );
        self.fields.iter().filter(|it| it.is_file()).map(|it| it.name.fill(&line)).collect()
    }
}

/// Breaks a line of SQL after its commas, since rustfmt does not break strings.
fn wrapped(line: &str) -> String {
    let mut lines = vec![String::new()];
    for item in line.split_inclusive(", ") {
        match lines
            .last_mut()
            .filter(|last| last.is_empty() || last.len() + item.len() <= SQL_WIDTH)
        {
            Some(last) => last.push_str(item),
            None => lines.push(item.to_owned()),
        }
    }
    lines.iter().map(|line| line.trim_end()).collect::<Vec<_>>().join("\n             ")
}

fn plural_of(name: &Name) -> Result<Name> {
    const IRREGULAR: [(&str, &str); 4] =
        [("child", "children"), ("man", "men"), ("person", "people"), ("woman", "women")];
    let name = name.dashed();
    let (start, last) = name.split_at(name.rfind('-').map_or(0, |dash| dash + 1));
    let ends = |endings: &[&str]| endings.iter().any(|ending| last.ends_with(ending));
    let last = match IRREGULAR.iter().find(|(one, _)| *one == last) {
        Some((_, many)) => (*many).to_owned(),
        None if ends(&["ss", "us", "x", "z", "ch", "sh"]) => format!("{last}es"),
        None if ends(&["s"]) => bail!(
            "`{name}` looks like a plural. Name one row, or say what several are called with --plural"
        ),
        None if ends(&["y"]) && !ends(&["ay", "ey", "oy", "uy"]) => {
            format!("{}ies", &last[..last.len() - 1])
        }
        None => format!("{last}s"),
    };
    let plural = format!("{start}{last}");
    plural.parse().map_err(|why| anyhow!("its plural is `{plural}`, but {why}. Give --plural"))
}

/// The path and the text of each file in a folder of the project, in order.
fn files(root: &Path, folder: &str) -> impl Iterator<Item = (String, String)> {
    WalkDir::new(root.join(folder)).sort_by_file_name().into_iter().flatten().filter_map(
        move |it| {
            let path = it.path().strip_prefix(root).ok()?.display().to_string();
            Some((path, fs::read_to_string(it.path()).ok()?))
        },
    )
}

/// Whether `table` exists after `script`, or `None` if the script neither makes nor removes it.
fn leaves_table(script: &str, table: &str) -> Option<bool> {
    let code = script.lines().filter_map(|line| line.split("--").next());
    let words = code.flat_map(|line| line.split(|it: char| !it.is_alphanumeric() && it != '_'));
    let words =
        words.map(str::to_lowercase).filter(|it| !["", "if", "not", "exists"].contains(&&**it));
    let words: Vec<_> = words.collect();
    words.windows(3).rev().find_map(|run| match [&*run[0], &*run[1], &*run[2]] {
        ["create", "table", name] | ["rename", "to", name] if name == table => Some(true),
        ["drop", "table", name] | [name, "rename", "to"] if name == table => Some(false),
        _ => None,
    })
}

fn turns_on_pictures(manifest: &str) -> Result<bool> {
    let manifest: toml_edit::DocumentMut = manifest.parse().context("cannot read Cargo.toml")?;
    let lists = [&["features", "default"][..], &["dependencies", "gangway-kernel", "features"]];
    let lists = lists.map(|keys| keys.iter().try_fold(manifest.as_item(), |it, key| it.get(key)));
    let mut features = lists.into_iter().filter_map(|list| list?.as_array()).flatten();
    Ok(features.any(|it| matches!(it.as_str(), Some("pictures" | "gangway-kernel/pictures"))))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn plurals_follow_the_rules_of_english() {
        let names = "class city day bus sales-person human menu-item".split(' ');
        let plurals: Vec<_> =
            names.map(|name| plural_of(&name.parse().unwrap()).unwrap().dashed()).collect();
        assert_eq!(plurals.join(" "), "classes cities days buses sales-people humans menu-items");
    }

    #[test]
    fn the_last_statement_about_a_table_decides_whether_it_exists() {
        for (script, expected) in [
            ("create table if not exists \"Site_A\"(id TEXT)", Some(true)),
            ("CREATE TABLE site_a (id TEXT);\nDROP TABLE site_a;", Some(false)),
            ("ALTER TABLE site_a RENAME TO site_b", Some(false)),
            ("ALTER TABLE site_b RENAME TO site_a", Some(true)),
            ("-- CREATE TABLE site_a (\nCREATE TABLE site_ab (id TEXT)", None),
        ] {
            assert_eq!(leaves_table(script, "site_a"), expected, "{script}");
        }
    }
}
