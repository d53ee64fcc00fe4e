//! No crate of the workspace has an import cycle, among its files or among sibling modules.
//!
//! A file depends on the files that define the items it imports or names in a path. A re-export is
//! followed, and is no dependency itself. Test code is skipped. Method calls are not resolved.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::{Path, PathBuf};

use syn::buffer::{Cursor, TokenBuffer};
use syn::visit::{self, Visit};
use syn::{Attribute, Expr, ExprLit, Item, ItemMod, Lit, Meta, UseTree, Visibility};

/// The segments of a path such as `crate::block::Rule`.
type Segments = Vec<String>;
/// The dependencies of each file or module.
type Graph<'a> = BTreeMap<&'a [String], BTreeSet<&'a [String]>>;

#[derive(Default)]
struct Module {
    /// Its own path, or for an inline module, that of the file that contains it.
    file: Segments,
    definitions: BTreeSet<String>,
    /// Each `use` path, with the name that it binds.
    imports: Vec<(String, Segments)>,
    /// The modules of the same crate that it imports with `*`.
    globs: Vec<Segments>,
    references: BTreeSet<Segments>,
}

impl Module {
    fn add_use_tree(&mut self, mut path: Segments, tree: &UseTree, is_reexport: bool) {
        let (name, alias) = match tree {
            UseTree::Path(tree) => {
                path.push(tree.ident.to_string());
                return self.add_use_tree(path, &tree.tree, is_reexport);
            }
            UseTree::Group(group) => {
                let trees = group.items.iter();
                return trees.for_each(|tree| self.add_use_tree(path.clone(), tree, is_reexport));
            }
            UseTree::Glob(_) if !path[path.len() - 1].starts_with(char::is_uppercase) => {
                return self.globs.push(path);
            }
            UseTree::Glob(_) => (None, None), // The variants of an enum.
            UseTree::Name(tree) => (Some(&tree.ident), None),
            UseTree::Rename(tree) => (Some(&tree.ident), Some(tree.rename.to_string())),
        };
        path.extend(name.filter(|&name| name != "self").map(ToString::to_string));
        if !is_reexport {
            self.references.insert(path.clone());
        }
        self.imports.push((alias.unwrap_or_else(|| path[path.len() - 1].clone()), path));
    }

    /// Adds the paths among the tokens of a macro or an attribute, which `syn` does not parse.
    fn add_token_paths(&mut self, mut cursor: Cursor) {
        let mut path = Segments::new();
        while let Some((_, mut next)) = cursor.token_tree() {
            if let Some((contents, ..)) = cursor.any_group() {
                self.add_token_paths(contents);
            } else if let Some((name, _)) = cursor.ident() {
                path.push(name.to_string());
                match skip_punctuation(next, "::").filter(|rest| rest.ident().is_some()) {
                    Some(rest) => next = rest,
                    None => _ = self.references.insert(std::mem::take(&mut path)),
                }
            }
            cursor = next;
        }
    }
}

fn skip_punctuation<'a>(cursor: Cursor<'a>, text: &str) -> Option<Cursor<'a>> {
    text.chars().try_fold(cursor, |cursor, expected| {
        cursor.punct().and_then(|(actual, rest)| (actual.as_char() == expected).then_some(rest))
    })
}

fn is_test_only(attributes: &[Attribute]) -> bool {
    attributes.iter().any(|attribute| {
        matches!(&attribute.meta, Meta::List(list)
            if list.path.is_ident("cfg") && list.tokens.to_string() == "test")
    })
}

impl Visit<'_> for Module {
    fn visit_item(&mut self, item: &Item) {
        let (attributes, name) = match item {
            Item::Const(item) => (&item.attrs, Some(&item.ident)),
            Item::Enum(item) => (&item.attrs, Some(&item.ident)),
            Item::Fn(item) => (&item.attrs, Some(&item.sig.ident)),
            Item::Impl(item) => (&item.attrs, None),
            Item::Macro(item) => (&item.attrs, item.ident.as_ref()),
            Item::Static(item) => (&item.attrs, Some(&item.ident)),
            Item::Struct(item) => (&item.attrs, Some(&item.ident)),
            Item::Trait(item) => (&item.attrs, Some(&item.ident)),
            Item::Type(item) => (&item.attrs, Some(&item.ident)),
            Item::Union(item) => (&item.attrs, Some(&item.ident)),
            Item::Use(item) => (&item.attrs, None),
            _ => return visit::visit_item(self, item),
        };
        if !is_test_only(attributes) {
            self.definitions.extend(name.map(ToString::to_string));
            visit::visit_item(self, item);
        }
    }

    fn visit_impl_item_fn(&mut self, method: &syn::ImplItemFn) {
        if !is_test_only(&method.attrs) {
            visit::visit_impl_item_fn(self, method);
        }
    }

    fn visit_item_use(&mut self, item: &syn::ItemUse) {
        self.add_use_tree(Segments::new(), &item.tree, !matches!(item.vis, Visibility::Inherited));
    }

    fn visit_path(&mut self, path: &syn::Path) {
        self.references
            .insert(path.segments.iter().map(|segment| segment.ident.to_string()).collect());
        visit::visit_path(self, path);
    }

    fn visit_macro(&mut self, invocation: &syn::Macro) {
        self.visit_path(&invocation.path);
        self.add_token_paths(TokenBuffer::new2(invocation.tokens.clone()).begin());
    }

    fn visit_meta_list(&mut self, list: &syn::MetaList) {
        self.add_token_paths(TokenBuffer::new2(list.tokens.clone()).begin());
    }
}

struct Crate<'a> {
    read_source: &'a dyn Fn(&Path) -> Option<String>,
    modules: BTreeMap<Segments, Module>,
}

impl<'a> Crate<'a> {
    fn load(root: &Path, read_source: &'a dyn Fn(&Path) -> Option<String>) -> Self {
        let mut this = Self { read_source, modules: BTreeMap::new() };
        this.add_file(&["crate".into()], &[root.into()], root.parent().unwrap());
        this
    }

    /// Adds module `path` from the first of `candidates` that exists.
    fn add_file(&mut self, path: &[String], candidates: &[PathBuf], directory: &Path) {
        let source = candidates.iter().find_map(|file| (self.read_source)(file));
        let source = source.unwrap_or_else(|| panic!("cannot read any of {candidates:?}"));
        self.add_module(path, path, &syn::parse_file(&source).unwrap().items, directory);
    }

    /// Adds module `path` and its submodules, whose files are in `directory`.
    fn add_module(&mut self, path: &[String], file: &[String], items: &[Item], directory: &Path) {
        let mut module = Module { file: file.into(), ..Module::default() };
        for item in items {
            match item {
                Item::Mod(child) if is_test_only(&child.attrs) => {}
                Item::Mod(child) => {
                    let path = [path, &[child.ident.to_string()]].concat();
                    let base = get_path_attribute(child).unwrap_or(child.ident.to_string());
                    let base = directory.join(base);
                    let candidates = [base.with_extension("rs"), base.join("mod.rs")];
                    match &child.content {
                        Some((_, items)) => self.add_module(&path, file, items, &base),
                        None => self.add_file(&path, &candidates, &base),
                    }
                }
                _ => module.visit_item(item),
            }
        }
        module.globs.retain(|glob| {
            matches!(glob[0].as_str(), "crate" | "self" | "super")
                || self.modules.contains_key(&[path, &glob[..1]].concat())
        });
        self.modules.insert(path.into(), module);
    }

    /// The files that define the item that `path` names in module `scope`.
    fn resolve_path(&self, scope: &[String], path: &[String]) -> Vec<&[String]> {
        let (mut files, mut visited) = (Vec::new(), BTreeSet::new());
        let mut pending = vec![(scope.to_vec(), path.to_vec(), false)];
        while let Some((scope, path, is_from_glob)) = pending.pop() {
            let [name, rest @ ..] = &path[..] else { continue };
            let target = match name.as_str() {
                "crate" => scope[..1].to_vec(),
                "self" => scope.clone(),
                "super" => scope[..scope.len() - 1].to_vec(),
                _ => [&scope, &path[..1]].concat(),
            };
            let is_module = self.modules.contains_key(&target);
            if is_module && !rest.is_empty() {
                pending.push((target, rest.to_vec(), is_from_glob));
            } else if visited.insert((scope.clone(), name.clone())) {
                let module = &self.modules[&scope];
                let import = module.imports.iter().find(|(binding, _)| binding == name);
                // A name that has no other possible origin is defined by a macro.
                let is_generated = !is_module && !is_from_glob && module.globs.is_empty();
                if module.definitions.contains(name) || import.is_none() && is_generated {
                    files.push(&module.file[..]);
                } else if let Some((_, import)) = import {
                    pending.push((scope, [import, rest].concat(), false));
                } else if !is_module {
                    let paths = module.globs.iter().map(|glob| [&glob[..], &path].concat());
                    pending.extend(paths.map(|path| (scope.clone(), path, true)));
                }
            }
        }
        files
    }

    /// Lists the cycles among files, or if there is none, those among sibling modules.
    fn find_cycles(&self) -> Vec<String> {
        let (mut files, mut siblings) = (Graph::new(), Graph::new());
        for (scope, Module { file: from, references, .. }) in &self.modules {
            let targets = references.iter().flat_map(|path| self.resolve_path(scope, path));
            for to in targets.filter(|to| to != from) {
                files.entry(from).or_default().insert(to);
                let depth = from.iter().zip(to).take_while(|(a, b)| a == b).count() + 1;
                let [from, to] = [from, to].map(|path| &path[..depth.min(path.len())]);
                siblings.entry(from).or_default().insert(to);
            }
        }
        let mut cycles = [files, siblings].into_iter().map(|graph| {
            let (mut finished, mut cycles) = (BTreeSet::new(), Vec::new());
            for &node in graph.keys() {
                search_cycles(&graph, &[node], &mut finished, &mut cycles);
            }
            cycles
        });
        cycles.find(|cycles| !cycles.is_empty()).unwrap_or_default()
    }
}

fn get_path_attribute(module: &ItemMod) -> Option<String> {
    let attribute = module.attrs.iter().find(|attribute| attribute.path().is_ident("path"))?;
    match &attribute.meta.require_name_value().ok()?.value {
        Expr::Lit(ExprLit { lit: Lit::Str(path), .. }) => Some(path.value()),
        _ => None,
    }
}

/// Continues a depth-first search from the top of `stack`, and adds a cycle for each back edge.
fn search_cycles<'a>(
    graph: &Graph<'a>,
    stack: &[&'a [String]],
    finished: &mut BTreeSet<&'a [String]>,
    cycles: &mut Vec<String>,
) {
    let (&node, ancestors) = stack.split_last().unwrap();
    if let Some(start) = ancestors.iter().position(|&ancestor| ancestor == node) {
        let names: Vec<_> = stack[start..].iter().map(|path| path.join("::")).collect();
        cycles.push(names.join(" -> "));
    } else if !finished.contains(node) {
        for &next in graph.get(node).into_iter().flatten() {
            search_cycles(graph, &[stack, &[next]].concat(), finished, cycles);
        }
        finished.insert(node);
    }
}

/// The root file of each library and binary in the workspace, relative to the working directory.
fn list_crate_roots() -> Vec<PathBuf> {
    let list_directory = |directory: PathBuf| {
        fs::read_dir(directory).into_iter().flatten().map(|entry| entry.unwrap().path())
    };
    let packages = ["tools", "examples"].into_iter().flat_map(|name| list_directory(name.into()));
    let mut roots = Vec::new();
    for package in packages.chain([PathBuf::new()]) {
        roots.extend(["src/lib.rs", "src/main.rs"].map(|file| package.join(file)));
        roots.extend(
            list_directory(package.join("src/bin")).flat_map(|bin| [bin.join("main.rs"), bin]),
        );
    }
    roots.retain(|root| root.is_file());
    roots
}

#[test]
fn no_crate_has_an_import_cycle() {
    let roots = list_crate_roots();
    assert!(roots.contains(&"src/lib.rs".into()), "the working directory is not the workspace");
    let mut lines = Vec::new();
    for root in roots {
        let cycles = Crate::load(&root, &|file| fs::read_to_string(file).ok()).find_cycles();
        lines.extend(cycles.iter().map(|cycle| format!("{}: {cycle}", root.display())));
    }
    assert!(lines.is_empty(), "import cycles:\n{}", lines.join("\n"));
}

/// The cycles of a crate in which `a::inner` imports `b`, and `b.rs` contains `b_source`.
fn find_planted_cycles(b_source: &str) -> Vec<String> {
    let sources = BTreeMap::from(
        [
            ("lib.rs", "mod a; mod b; pub use a::{Inner as Renamed, Leaf};"),
            ("a/mod.rs", "mod inner; mod leaf; pub use inner::*; pub use leaf::Leaf;"),
            ("a/inner.rs", "pub struct Inner(crate::b::B);"),
            ("a/leaf.rs", "pub struct Leaf;"),
            ("b.rs", b_source),
        ]
        .map(|(file, source)| (Path::new(file), source)),
    );
    let read_source = |file: &Path| sources.get(file).map(ToString::to_string);
    Crate::load(Path::new("lib.rs"), &read_source).find_cycles()
}

#[test]
fn a_cycle_through_a_reexport_is_found() {
    let expected = ["crate::a::inner -> crate::b -> crate::a::inner"];
    assert_eq!(find_planted_cycles("use crate::Renamed;"), expected);
    assert_eq!(find_planted_cycles("use crate::a; fn f() { dbg!(a::Inner::MAX); }"), expected);
}

#[test]
fn a_cycle_among_sibling_modules_is_found() {
    assert_eq!(find_planted_cycles("use crate::Leaf;"), ["crate::a -> crate::b -> crate::a"]);
}

#[test]
fn reexports_and_test_code_are_not_dependencies() {
    let source = "pub use crate::Renamed; #[cfg(test)] mod tests { use crate::Renamed; }";
    assert_eq!(find_planted_cycles(source), [""; 0]);
}
