//! Imports run one way: in every folder of every crate, and from stage to stage in `dissect`.

mod imports;

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use imports::{Crate, ModulePath};

const ROOTS: [&str; 6] = [
    "capture/src/lib.rs",
    "dissect/src/lib.rs",
    "reports/src/lib.rs",
    "workload/src/lib.rs",
    "src/lib.rs",
    "src/main.rs",
];

fn read(root: &str) -> Crate {
    Crate::read(&Path::new(env!("CARGO_MANIFEST_DIR")).join(root))
}

/// For each module, the modules of the same folder that it or its children import.
fn sibling_imports(source: &Crate) -> BTreeMap<ModulePath, BTreeSet<ModulePath>> {
    let mut siblings = BTreeMap::<_, BTreeSet<_>>::new();
    for (from, to) in source.imports() {
        if let Some(depth) = from.iter().zip(&to).position(|(own, other)| own != other) {
            let imported = siblings.entry(from[..=depth].to_vec()).or_default();
            imported.insert(to[..=depth].to_vec());
        }
    }
    siblings
}

/// The imports that are left once every module outside a cycle has been taken away.
fn cycles(source: &Crate) -> Vec<String> {
    let mut left = sibling_imports(source);
    loop {
        let importers: BTreeSet<_> = left.keys().cloned().collect();
        let imported: BTreeSet<_> = left.values().flatten().cloned().collect();
        left.retain(|from, to| {
            to.retain(|to| importers.contains(to));
            imported.contains(from) && !to.is_empty()
        });
        if left.len() == importers.len() {
            break;
        }
    }
    let line = |(from, to): (&ModulePath, &BTreeSet<ModulePath>)| {
        let names: Vec<_> = to.iter().filter_map(|to| to.last().cloned()).collect();
        format!("{} imports {}", from.join("::"), names.join(", "))
    };
    left.iter().map(line).collect()
}

#[test]
fn no_modules_import_each_other() {
    let in_crate = |root| {
        cycles(&read(root))
            .into_iter()
            .map(move |line| format!("{root}: {line}"))
    };
    let found: Vec<_> = ROOTS.into_iter().flat_map(in_crate).collect();
    assert!(found.is_empty(), "\n{}", found.join("\n"));
}

#[test]
fn a_stage_of_dissect_imports_only_earlier_stages() {
    let source = read("dissect/src/lib.rs");
    let stages: Vec<_> = source
        .modules
        .iter()
        .filter(|path| path.len() == 1)
        .collect();
    let place = |stage: &ModulePath| stages.iter().position(|own| *own == stage);
    let siblings = sibling_imports(&source);
    for stage in &stages[1..] {
        for imported in &siblings[*stage] {
            assert!(
                place(imported) < place(stage),
                "{stage:?} imports {imported:?}"
            );
        }
    }
    assert!(!siblings.contains_key(stages[0]));
}

#[test]
fn a_cycle_is_found_through_a_re_export() {
    let folder = tempfile::tempdir().unwrap();
    for (name, text) in [
        ("lib.rs", "mod a; mod b; mod c; pub use a::A;"),
        ("a.rs", "use crate::{b, c::C}; pub struct A;"),
        ("b.rs", "fn f(_: super::A) {}"),
        ("c.rs", "pub struct C;"),
    ] {
        std::fs::write(folder.path().join(name), text).unwrap();
    }
    let source = Crate::read(&folder.path().join("lib.rs"));
    assert_eq!(cycles(&source), ["a imports b", "b imports a"]);
}
