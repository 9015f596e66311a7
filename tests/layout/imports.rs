//! Which module of a crate names which, read from its source.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use syn::visit::{self, Visit};
use syn::{ItemMod, UseTree};

pub(crate) type ModulePath = Vec<String>;

#[derive(Default)]
pub(crate) struct Crate {
    /// In the order of their declarations.
    pub(crate) modules: Vec<ModulePath>,
    /// Each path that a module names, from the crate's root.
    named: Vec<(ModulePath, ModulePath)>,
    /// What each `use` makes a name stand for.
    aliases: BTreeMap<ModulePath, ModulePath>,
    /// The module at hand, and the folder of the crate's root.
    module: ModulePath,
    folder: PathBuf,
}

impl Crate {
    pub(crate) fn read(root: &Path) -> Self {
        let mut source = Self {
            folder: root.parent().unwrap().to_owned(),
            ..Self::default()
        };
        source.read_file(root);
        source
    }

    /// Pairs of a module and the module that defines something which it names.
    pub(crate) fn imports(&self) -> impl Iterator<Item = (ModulePath, ModulePath)> {
        let named = self.named.iter();
        named.map(|(from, path)| (from.clone(), self.home_of(path.clone())))
    }

    fn home_of(&self, mut path: ModulePath) -> ModulePath {
        let is_module = |length: &usize| self.modules.iter().any(|own| own[..] == path[..*length]);
        let depth = (1..=path.len()).take_while(is_module).count();
        path.truncate(depth + 1);
        match self.aliases.get(&path).filter(|_| path.len() > depth) {
            Some(target) if target[..] != path[..] && !target.starts_with(&path) => {
                self.home_of(target.clone())
            }
            _ => path[..depth].to_vec(),
        }
    }

    fn read_file(&mut self, path: &Path) {
        let text = std::fs::read_to_string(path).unwrap();
        self.visit_file(&syn::parse_file(&text).unwrap());
    }

    /// Notes a path as it is written in the module at hand, and returns it from the crate's root.
    fn name(&mut self, written: impl IntoIterator<Item = String>) -> ModulePath {
        let mut path = self.module.clone();
        for segment in written {
            match segment.as_str() {
                "crate" => path.clear(),
                "super" => _ = path.pop(),
                "self" => {}
                _ => path.push(segment),
            }
        }
        self.named.push((self.module.clone(), path.clone()));
        path
    }

    fn import(&mut self, mut written: Vec<String>, tree: &UseTree) {
        let (last, alias) = match tree {
            UseTree::Path(path) => {
                written.push(path.ident.to_string());
                return self.import(written, &path.tree);
            }
            UseTree::Group(group) => {
                return group
                    .items
                    .iter()
                    .for_each(|item| self.import(written.clone(), item));
            }
            UseTree::Glob(_) => return drop(self.name(written)),
            UseTree::Name(name) => (&name.ident, &name.ident),
            UseTree::Rename(rename) => (&rename.ident, &rename.rename),
        };
        written.push(last.to_string());
        let target = self.name(written);
        let alias = [&self.module[..], &[alias.to_string()]].concat();
        self.aliases.insert(alias, target);
    }
}

impl Visit<'_> for Crate {
    fn visit_item_mod(&mut self, module: &ItemMod) {
        self.module.push(module.ident.to_string());
        self.modules.push(self.module.clone());
        // A file that is named with `#[path]` belongs to another crate.
        let is_borrowed = module.attrs.iter().any(|own| own.path().is_ident("path"));
        if module.content.is_some() || is_borrowed {
            visit::visit_item_mod(self, module);
        } else {
            let stem = self.folder.join(self.module.join("/"));
            let files = [stem.with_extension("rs"), stem.join("mod.rs")];
            self.read_file(files.iter().find(|file| file.exists()).unwrap());
        }
        self.module.pop();
    }

    fn visit_use_tree(&mut self, tree: &UseTree) {
        self.import(Vec::new(), tree);
    }

    fn visit_path(&mut self, path: &syn::Path) {
        if path.segments.len() > 1 {
            self.name(
                path.segments
                    .iter()
                    .map(|segment| segment.ident.to_string()),
            );
        }
        visit::visit_path(self, path);
    }

    /// `pub(in path)` imports nothing.
    fn visit_visibility(&mut self, _: &syn::Visibility) {}
}
