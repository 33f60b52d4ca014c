//! A field of a resource, as in `starts_at:time`, and what its type means in Rust and in SQL.

use std::str::FromStr;

use crate::name::Name;

/// The words that SQLite or PostgreSQL refuses as a column's name, unless each query quotes them.
const SQL_KEYWORDS: &str = "add all alter analyse analyze and any array as asc asymmetric \
    authorization autoincrement between binary both case cast check cmax cmin collate collation \
    column commit concurrently constraint create cross ctid current_catalog current_date \
    current_role current_schema current_time current_timestamp current_user default deferrable \
    delete desc distinct do drop else end escape except exists false fetch for foreign freeze from \
    full grant group having ilike in index initially inner insert intersect into is isnull join \
    lateral leading left like limit localtime localtimestamp natural not nothing notnull null \
    offset on only or order outer overlaps placing primary raise references returning right select \
    session_user set similar some symmetric system_user table tableoid tablesample then to \
    trailing transaction true union unique update user using values variadic verbose when where \
    window with xmax xmin";

/// A type that a field can have.
#[derive(Debug, PartialEq, Eq)]
pub(super) struct Kind {
    pub(super) word: &'static str,
    pub(super) rust: &'static str,
    sql: &'static str,
    /// Its `#[field(…)]`, if it needs one.
    option: Option<&'static str>,
    /// What the generated test types.
    sample: &'static str,
}

const fn kind(
    word: &'static str,
    rust: &'static str,
    sql: &'static str,
    sample: &'static str,
) -> Kind {
    Kind { word, rust, sql, option: None, sample }
}

const KINDS: [Kind; 10] = [
    kind("text", "String", "TEXT", "Example"),
    Kind { option: Some("long"), ..kind("longtext", "String", "TEXT", "An example.") },
    kind("int", "i64", "BIGINT", "12"),
    kind("float", "f64", "DOUBLE PRECISION", "1.5"),
    kind("bool", "bool", "BIGINT", ""),
    kind("time", "Timestamp", "BIGINT", "2100-03-01T18:00"),
    kind("date", "Date", "TEXT", "2100-03-01"),
    kind("money", "Money", "TEXT", "25"),
    kind("file", "FileId", "TEXT", ""),
    Kind { option: Some("picture"), ..kind("picture", "FileId", "TEXT", "") },
];

#[derive(Clone, Debug)]
pub(crate) struct Field {
    pub(super) name: Name,
    pub(super) kind: &'static Kind,
    pub(super) is_optional: bool,
}

impl FromStr for Field {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let types = KINDS.map(|kind| kind.word).join(", ");
        let (name, word) = text.split_once(':').ok_or_else(|| {
            format!("a field is NAME:TYPE, as in title:text. The types are {types}")
        })?;
        let (word, is_optional) = word.strip_suffix('?').map_or((word, false), |it| (it, true));
        let kind = KINDS.iter().find(|kind| kind.word == word);
        let kind = kind.ok_or_else(|| format!("`{word}` is not a type. The types are {types}"))?;
        let name: Name = name.parse()?;
        match &*name.module() {
            "id" => Err("every resource has an `id` already".to_owned()),
            "csrf_token" => Err("every form has a `csrf_token` already".to_owned()),
            name if SQL_KEYWORDS.split_whitespace().any(|keyword| keyword == name) => {
                Err(format!("`{name}` is a keyword in SQL; choose another name"))
            }
            _ if is_optional && kind.word == "bool" => {
                Err("a checkbox is never empty, so a bool takes no `?`".to_owned())
            }
            _ => Ok(Self { name, kind, is_optional }),
        }
    }
}

impl Field {
    pub(super) fn is_file(&self) -> bool {
        self.kind.rust == "FileId"
    }

    /// What follows its name in `CREATE TABLE`.
    pub(super) fn column_type(&self) -> String {
        format!("{}{}", self.kind.sql, if self.is_optional { "" } else { " NOT NULL" })
    }

    /// Its lines in the struct.
    pub(super) fn declaration(&self) -> String {
        let Kind { rust, option, .. } = self.kind;
        let rust = if self.is_optional { format!("Option<{rust}>") } else { (*rust).to_owned() };
        let option = option.map(|it| format!("    #[field({it})]\n")).unwrap_or_default();
        let note = if self.is_file() {
            "    /// Anyone who is given its address can read it.\n"
        } else {
            ""
        };
        format!("{note}{option}    pub {}: {rust},\n", self.name.module())
    }

    /// The call that adds it to the list.
    pub(super) fn column(&self) -> String {
        let (label, name) = (self.name.title(), self.name.module());
        let value = match self.kind.word {
            "text" | "longtext" => format!("row.{name}.clone()"),
            "picture" => format!("Cell::picture(row.{name})"),
            _ => format!("row.{name}"),
        };
        format!("\n        .column(\"{label}\", |row| {value})")
    }

    /// The call that fills it in, in the test.
    pub(super) fn sample(&self) -> String {
        let (name, sample) = (self.name.module(), self.kind.sample);
        match self.kind.word {
            "bool" => format!("\n            .tick(\"{name}\", true)"),
            _ if self.is_file() => format!("\n            .attach(\"{name}\", \"a.png\", PICTURE)"),
            _ => format!("\n            .fill(\"{name}\", \"{sample}\")"),
        }
    }
}
