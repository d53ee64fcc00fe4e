//! Programs as trees of text, and the smaller trees that are still correct programs.
//!
//! Whatever keeps an operation defined is part of its own text, so any value may stand in for
//! another of its type, and any statement may go.

use crate::types::Type;

/// Some source text, in which `$0` to `$9` stand for the children.
#[derive(Clone, Debug)]
pub struct Node {
    pub role: Role,
    pub text: String,
    pub children: Vec<Node>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Role {
    /// Its children, a line each.
    Block,
    /// Part of a block, left out unless something later uses this name.
    Declaration(String),
    /// Part of a block that must stay, or a part of a statement that only the generator may write.
    Fixed,
    Statement,
    /// An expression without side effects.
    Value(Type),
}

impl Node {
    pub fn new(role: Role, text: impl Into<String>, children: impl Into<Vec<Node>>) -> Self {
        Self { role, text: text.into(), children: children.into() }
    }

    pub fn block(children: Vec<Node>) -> Self {
        Self::new(Role::Block, "", children)
    }

    pub fn render(&self) -> String {
        if self.role == Role::Block {
            return self.children.iter().rfold(String::new(), |later, child| match &child.role {
                Role::Declaration(name) if !mentions(&later, name) => later,
                _ => format!("{}\n{later}", child.render()),
            });
        }
        let mut parts = self.text.split('$');
        let start = parts.next().unwrap_or_default().to_owned();
        parts.fold(start, |text, part| {
            let child = &self.children[usize::from(part.as_bytes()[0] - b'0')];
            let mut inner = child.render();
            if child.role == Role::Block {
                let lines: String = inner.lines().flat_map(|line| ["    ", line, "\n"]).collect();
                inner = format!("{{\n{lines}}}");
            }
            text + &inner + &part[1..]
        })
    }

    /// The trees that are one step simpler, boldest first.
    pub fn simplifications(&self) -> Vec<Self> {
        let mut simpler = match self.role {
            Role::Block => self.shorter_blocks(),
            Role::Value(ty) => {
                let inner = self.children.iter().filter(|child| child.role == self.role).cloned();
                [Self::new(Role::Value(ty), ty.load("id"), [])].into_iter().chain(inner).collect()
            }
            _ => Vec::new(),
        };
        for (index, child) in self.children.iter().enumerate() {
            let replacements = child.simplifications().into_iter();
            simpler.extend(replacements.map(|child| self.splice(index, vec![child])));
        }
        simpler
    }

    /// The block without some of its statements, or with one replaced by a block inside it.
    fn shorter_blocks(&self) -> Vec<Self> {
        let is_statement = |&index: &usize| self.children[index].role == Role::Statement;
        let statements: Vec<usize> = (0..self.children.len()).filter(is_statement).collect();
        let sizes = (0..=statements.len().max(1).ilog2()).rev().map(|power| 1 << power);
        let without = |gone: &[usize]| {
            let kept = self.children.iter().enumerate().filter(|(index, _)| !gone.contains(index));
            Self::block(kept.map(|(_, child)| child.clone()).collect())
        };
        let mut blocks: Vec<_> =
            sizes.flat_map(|size| statements.chunks(size)).map(without).collect();
        for &index in &statements {
            for inner in &self.children[index].children {
                let jumps = || ["break", "continue"].iter().any(|j| mentions(&inner.render(), j));
                if inner.role == Role::Block && !jumps() {
                    blocks.push(self.splice(index, inner.children.clone()));
                }
            }
        }
        blocks
    }

    fn splice(&self, index: usize, replacement: Vec<Self>) -> Self {
        let children = [&self.children[..index], &replacement, &self.children[index + 1..]];
        Self::new(self.role.clone(), &self.text, children.concat())
    }
}

fn mentions(text: &str, name: &str) -> bool {
    text.split(|c: char| !c.is_ascii_alphanumeric() && c != '_').any(|word| word == name)
}
