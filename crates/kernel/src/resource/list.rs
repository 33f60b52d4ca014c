//! A table's rows in the console: newest first, a page at a time, with a search.
//!
//! The search runs here and not in SQL, because SQLite knows the case of English letters only, and
//! because people look for a time or a price as they see it. Like `LIKE '%…%'`, it may read every
//! row. It holds one batch at a time.

use askama::Template;
use gangway_core::db::{FromRow, Sql};
use gangway_core::{Id, TimeZone};
use gangway_web::console::{Frame, Icon, Pager, Screen};
use gangway_web::{Context, Error};
use serde::Deserialize;
use unicode_normalization::UnicodeNormalization;
use unicode_normalization::char::is_combining_mark;

use super::cell::Content;
use super::{Cell, Record, Resource};

const PAGE_SIZE: u32 = 50;
const SEARCH_BATCH: u32 = 500;

/// A list's query string: what to look for, and where the page starts.
#[derive(Clone, Debug, Default, Deserialize)]
pub struct Search {
    #[serde(default)]
    q: String,
    after: Option<Id>,
}

type Read<'a, T> = Box<dyn Fn(&Record<T>) -> Cell + Send + Sync + 'a>;

/// The columns of a list, from [`Resource::list`]. The first links to each row's form.
#[must_use]
pub struct List<'a, T> {
    resource: Resource,
    columns: Vec<(&'static str, Read<'a, T>)>,
}

#[derive(Template)]
#[template(path = "resource/list.html")]
struct View<'a> {
    resource: Resource,
    zone: &'a TimeZone,
    query: &'a str,
    /// Each column's label, and whether it holds numbers.
    headings: Vec<(&'static str, bool)>,
    rows: Vec<(Id, Vec<Cell>)>,
    pager: Pager,
}

impl<'a, T> List<'a, T> {
    pub(super) fn new(resource: Resource) -> Self {
        Self { resource, columns: Vec::new() }
    }

    /// Adds a column that shows what `read` gives for each row.
    pub fn column<C: Into<Cell>>(
        mut self,
        label: &'static str,
        read: impl Fn(&Record<T>) -> C + Send + Sync + 'a,
    ) -> Self {
        self.columns.push((label, Box::new(move |row| read(row).into())));
        self
    }

    /// A page of the 50 newest rows that `search` asks for. A row is found if its columns or its id
    /// hold each word, whatever the case and the accents.
    ///
    /// `rows(before, count)` must select the `count` rows with the highest ids below `before`,
    /// highest first.
    ///
    /// # Errors
    /// If the query fails, or a row does not fit `T`.
    pub async fn show(
        self,
        context: &Context,
        frame: &Frame,
        search: Search,
        rows: impl Fn(Id, u32) -> Sql,
    ) -> Result<Screen, Error>
    where
        T: FromRow,
    {
        let (query, resource, zone) = (search.q.trim(), self.resource, &context.brand.time_zone);
        let words: Vec<_> = query.split_whitespace().map(folded).collect();
        let count = if words.is_empty() { PAGE_SIZE + 1 } else { SEARCH_BATCH };
        let mut before = Some(search.after.unwrap_or(Id::from_bytes([u8::MAX; 16])));
        let mut found = Vec::new();
        while let Some(id) = before.filter(|_| found.len() <= PAGE_SIZE as usize) {
            let batch: Vec<Record<T>> = context.db.read().await?.all(rows(id, count)).await?;
            before = batch.last().filter(|_| batch.len() >= count as usize).map(|last| last.id);
            let batch = batch.iter().map(|row| (row.id, self.cells(row)));
            found.extend(batch.filter(|(id, cells)| holds(&words, *id, cells, zone)));
        }
        let pager = frame.paginate(&mut found, PAGE_SIZE, |(id, _)| *id);
        let has_numbers =
            |at: usize| found.iter().any(|(_, cells)| at > 0 && cells[at].is_number());
        let headings = self.columns.iter().enumerate();
        let headings = headings.map(|(at, (label, _))| (*label, has_numbers(at))).collect();
        let view = View { resource, zone, query, headings, rows: found, pager };
        let (label, path) = (format!("New {}", resource.one), format!("{}/new", resource.path));
        Ok(frame.page(resource.title(), &view).action(label, Icon::Plus, path))
    }

    fn cells(&self, row: &Record<T>) -> Vec<Cell> {
        self.columns.iter().map(|(_, read)| read(row)).collect()
    }
}

fn holds(words: &[String], id: Id, cells: &[Cell], zone: &TimeZone) -> bool {
    let texts: Vec<_> = cells.iter().map(|cell| folded(&cell.searched(zone))).collect();
    let is_held = |word: &String| texts.iter().any(|text| text.contains(word));
    words.iter().all(|word| is_held(word) || word.parse() == Ok(id))
}

/// `text` in lower case, with no accents.
fn folded(text: &str) -> String {
    if text.is_ascii() {
        return text.to_ascii_lowercase();
    }
    // Upper case comes first, since it makes one letter of ß and ss, and of Greek's two sigmas.
    let letters = text.nfkd().filter(|it| !is_combining_mark(*it)).flat_map(char::to_uppercase);
    letters.flat_map(char::to_lowercase).collect()
}
