//! Bracketed trees, as in the Penn Treebank: `(3 (2 a) (4 (3 lovely) (2 film)))`.

use std::path::{Path, PathBuf};

use sinew_storage::Result;
use sinew_storage::internal::{bail, ensure, error};
use sinew_table::internal::{ColumnExt, Draft, Notation, Origin, TableExt, Texts, next_number};
use sinew_table::{DataColumn, Role, Table};

use crate::files::file_names;
use crate::split::SplitPart;
use crate::text::head;
use crate::text::lines::{Lines, excerpt};

/// The files of trees in a folder that are named after a part of the split, such as `dev.txt`, in
/// the order of the parts.
pub fn split_files(folder: &Path) -> Vec<(SplitPart, PathBuf)> {
    let mut files = Vec::new();
    for name in file_names(folder) {
        let path = folder.join(&name);
        if let Some(part) = name.split('.').next().and_then(SplitPart::from_word)
            && head(&path).starts_with('(')
        {
            files.push((part, path));
        }
    }
    files.sort_by_key(|&(part, _)| part as u8);
    files
}

pub fn read(path: &Path) -> Result<Draft> {
    let mut parser = TreeParser::default();
    let mut split = None;
    let mut lines = Origin::new(path);
    if path.is_dir() {
        let files = split_files(path);
        ensure!(
            !files.is_empty(),
            NotFound,
            "the folder has no train, dev or test file of bracketed trees"
        );
        if let Some([(_, a), (_, b)]) = files.windows(2).find(|pair| pair[0].0 == pair[1].0) {
            bail!(
                Format,
                "{} and {} are the same part of the split; keep one",
                a.display(),
                b.display()
            );
        }
        let split = split.insert(Texts::default());
        for (part, file) in files {
            parser.read(&file, &mut Origin::default())?;
            (split.len()..parser.roots.len()).for_each(|_| split.push(part.name()));
        }
    } else {
        parser.read(path, &mut lines)?;
    }

    let TreeParser {
        labels,
        words,
        graph_of,
        parents,
        children,
        roots,
        ..
    } = parser;
    let mut graphs = Table::of(DataColumn::numbered(1, roots.len()));
    let root_labels =
        DataColumn::from_texts("label", roots.iter().map(|&root| labels.get(root as usize)));
    graphs.push(root_labels.with_role(Role::Label).with_origin(lines))?;
    graphs.columns_mut().extend(split.map(|split| {
        DataColumn::written("split", split, Notation::Unknown).with_role(Role::Split)
    }));
    let nodes = Table::new([
        DataColumn::numbered(0, graph_of.len()),
        DataColumn::written("label", labels, Notation::Unknown).with_role(Role::Label),
        DataColumn::written("word", words, Notation::Unknown).with_role(Role::Categorical),
    ])?;
    let mut draft = Draft::new(nodes, parents, children);
    draft.declared = Some(true);
    draft.trees = true;
    draft.group(&graph_of, graphs)?;
    Ok(draft)
}

/// Collects the nodes of trees, in the order in which their brackets open.
#[derive(Default)]
struct TreeParser {
    labels: Texts,
    words: Texts,
    graph_of: Vec<u32>,
    parents: Vec<u32>,
    children: Vec<u32>,
    roots: Vec<u32>,
    /// The nodes whose brackets are open, outermost first.
    open: Vec<u32>,
    /// The words since the last opening bracket. The next bracket decides what they mean.
    pending: Option<Texts>,
}

impl TreeParser {
    /// Adds the trees of a file, and the first line of each to `lines`.
    fn read(&mut self, path: &Path, lines: &mut Origin) -> Result<()> {
        let mut first_line = 0;
        Lines::for_each(path, |mut rest, number| {
            // Only ASCII spaces set tokens apart: a word may hold a no-break space.
            while let Some(first) = rest.bytes().next() {
                let ends_word =
                    |byte: u8| byte.is_ascii_whitespace() || byte == b'(' || byte == b')';
                let len = rest
                    .bytes()
                    .position(ends_word)
                    .unwrap_or(rest.len())
                    .max(1);
                match first {
                    b'(' => {
                        if self.open.is_empty() {
                            first_line = number;
                            lines.push(number);
                        }
                        self.open_bracket()?;
                    }
                    b')' => self.close_bracket()?,
                    _ => self.word(&rest[..len])?,
                }
                rest = rest[len..].trim_ascii_start();
            }
            Ok(())
        })?;
        match self.open.len() {
            0 => Ok(()),
            count => Err(error!(
                Format,
                "the tree that starts here lacks {count} closing brackets"
            )
            .in_file(path)
            .at_line(first_line)),
        }
    }

    fn add_node(&mut self) -> Result<u32> {
        let node = next_number(self.graph_of.len())?;
        match self.open.last() {
            Some(&parent) => {
                self.parents.push(parent);
                self.children.push(node);
            }
            None => self.roots.push(node),
        }
        self.graph_of.push(self.roots.len() as u32 - 1);
        Ok(node)
    }

    fn add_leaf(&mut self, word: &str) -> Result<()> {
        self.add_node()?;
        self.labels.push("");
        self.words.push(word);
        Ok(())
    }

    /// The first pending word is the label. One more, with nothing else in the brackets, is the node's own word;
    /// any others are leaves below it.
    fn flush_words(&mut self, is_closing: bool) -> Result<()> {
        let Some(pending) = self.pending.take() else {
            return Ok(());
        };
        let is_leaf = is_closing && pending.len() == 2;
        self.labels.push(pending.get(0));
        self.words.push(if is_leaf { pending.get(1) } else { "" });
        pending
            .iter()
            .skip(if is_leaf { 2 } else { 1 })
            .try_for_each(|word| self.add_leaf(word))
    }

    fn open_bracket(&mut self) -> Result<()> {
        self.flush_words(false)?;
        let node = self.add_node()?;
        self.open.push(node);
        self.pending = Some(Texts::default());
        Ok(())
    }

    fn close_bracket(&mut self) -> Result<()> {
        self.flush_words(true)?;
        ensure!(
            self.open.pop().is_some(),
            Format,
            "a closing bracket has no opening one"
        );
        Ok(())
    }

    fn word(&mut self, word: &str) -> Result<()> {
        ensure!(
            !self.open.is_empty(),
            Format,
            "{:?} stands outside any brackets",
            excerpt(word)
        );
        match &mut self.pending {
            Some(pending) => pending.push(word),
            None => self.add_leaf(word)?,
        }
        Ok(())
    }
}
