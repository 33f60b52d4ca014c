//! The tables of behaviours, invariants and limits name only modules and tests that exist.

use std::fs;
use std::path::Path;

fn read(path: &str) -> Option<String> {
    fs::read_to_string(Path::new(env!("CARGO_MANIFEST_DIR")).join("..").join(path)).ok()
}

/// The rows of the table in `page` that starts with `head`.
fn rows(page: &str, head: &str) -> Vec<String> {
    let page = read(&format!("../{page}")).unwrap();
    let lines = page.split_once(head).unwrap().1.lines().skip(2);
    let rows: Vec<_> = lines.take_while(|line| line.starts_with('|')).map(str::to_owned).collect();
    assert!(!rows.is_empty());
    rows
}

/// The cell that is `place` from the right, which counts from 1.
fn cell(row: &str, place: usize) -> &str {
    row.rsplit('|').nth(place).unwrap_or_else(|| panic!("a cell is missing: {row}"))
}

/// The parts of `cell` that are in backticks and name a Rust file.
fn paths(cell: &str) -> impl Iterator<Item = &str> {
    cell.split('`').skip(1).step_by(2).filter(|code| code.contains(".rs"))
}

fn is_test(path: &str) -> bool {
    let (file, name) = path.split_once("::").unwrap_or((path, ""));
    read(file).is_some_and(|source| source.contains(&format!("fn {name}(")))
}

#[test]
fn every_module_and_test_in_the_tables_exists() {
    let behaviours = rows("docs/build/apps.md", "| Behaviour | Module | Test |");
    let rows = [behaviours, rows("ARCHITECTURE.md", "| Invariant | Enforced in | Test |")].concat();
    let modules = rows.iter().flat_map(|row| paths(cell(row, 2))).filter(|it| read(it).is_none());
    let tests = rows.iter().flat_map(|row| paths(cell(row, 1))).filter(|it| !is_test(it));
    let missing: Vec<_> = modules.chain(tests).collect();
    assert_eq!(missing, [""; 0], "the table names these, which do not exist");
}

#[test]
fn every_limit_names_a_test_that_exists() {
    let mut limits = rows("docs/look-up/limits.md", "| Limit | Value | Setting | Past it | Test |");
    limits.retain(|row| !row.starts_with("| **"));
    limits.retain(|row| paths(cell(row, 1)).next().is_none() || !paths(cell(row, 1)).all(is_test));
    assert_eq!(limits, [""; 0], "these have no test");
}
