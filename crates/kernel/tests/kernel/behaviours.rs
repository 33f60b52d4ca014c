//! The table in `docs/kernel.md` names only modules and tests that exist.

use std::fs;
use std::path::Path;

/// The parts of `cell` that are in backticks and name a Rust file.
fn paths(cell: &str) -> impl Iterator<Item = &str> {
    cell.split('`').skip(1).step_by(2).filter(|code| code.contains(".rs"))
}

#[test]
fn every_module_and_test_in_the_table_exists() {
    let crates = Path::new(env!("CARGO_MANIFEST_DIR")).parent().unwrap();
    let page = fs::read_to_string(crates.join("../docs/kernel.md")).unwrap();
    let (_, table) = page.split_once("| Behaviour | Module | Test |").unwrap();
    let (mut missing, mut tests) = (Vec::new(), 0);
    for row in table.lines().skip(2).take_while(|line| line.starts_with('|')) {
        let [_, test_cell, module_cell, _] = row.rsplitn(4, '|').collect::<Vec<_>>()[..] else {
            panic!("a row needs three cells: {row}");
        };
        missing.extend(paths(module_cell).filter(|module| !crates.join(module).is_file()));
        for test in paths(test_cell) {
            let (file, name) = test.split_once("::").unwrap_or((test, ""));
            let source = fs::read_to_string(crates.join(file)).unwrap_or_default();
            missing.extend((!source.contains(&format!("fn {name}("))).then_some(test));
            tests += 1;
        }
    }
    assert_eq!(missing, [""; 0], "the table names these, which do not exist");
    assert!(tests > 0);
}
