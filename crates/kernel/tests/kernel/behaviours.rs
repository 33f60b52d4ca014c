//! The table of invariants in `ARCHITECTURE.md` names only modules and tests that exist.

use std::fs;
use std::path::Path;

/// Reads a file by its path under `crates/`.
fn read(path: &str) -> Option<String> {
    fs::read_to_string(Path::new(env!("CARGO_MANIFEST_DIR")).join("..").join(path)).ok()
}

/// The Rust paths in the cell that is `column` from the right, counting from 1.
fn paths(row: &str, column: usize) -> impl Iterator<Item = &str> {
    let cell = row.rsplit('|').nth(column).unwrap_or_else(|| panic!("a cell is missing: {row}"));
    cell.split('`').skip(1).step_by(2).filter(|code| code.contains(".rs"))
}

fn is_test(path: &str) -> bool {
    let (file, name) = path.split_once("::").unwrap_or((path, ""));
    read(file).is_some_and(|source| source.contains(&format!("fn {name}(")))
}

#[test]
fn every_module_and_test_in_the_invariants_exists() {
    let page = read("../ARCHITECTURE.md").unwrap();
    let (_, table) = page.split_once("| Invariant | Enforced in | Test |").unwrap();
    let rows: Vec<_> = table.lines().skip(2).take_while(|line| line.starts_with('|')).collect();
    assert!(!rows.is_empty());

    let modules = rows.iter().flat_map(|row| paths(row, 2)).filter(|it| read(it).is_none());
    let tests = rows.iter().flat_map(|row| paths(row, 1)).filter(|it| !is_test(it));
    let missing: Vec<_> = modules.chain(tests).collect();
    assert_eq!(missing, [""; 0], "the table names these, which do not exist");
}
