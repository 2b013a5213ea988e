//! Reads the ACM and DBLP folders of HeCo (Wang et al. 2021).

use std::fs;
use std::path::Path;

use sinew::index::{ByName, Ids, TypedIndex};
use sinew::io::{read_npy, read_npz};
use sinew::prelude::*;
use sinew::{Combine, Error, SparseMatrix};

/// What a folder holds.
pub struct Layout {
    /// For each type that papers link to: its name, the relation's name, and the file of (paper, node) pairs.
    links: &'static [(&'static str, &'static str, &'static str)],
    /// For each type with bags of words, their file.
    words: &'static [(&'static str, &'static str)],
    /// The type that has labels.
    target: &'static str,
}

/// Papers in three fields.
pub const ACM: Layout = Layout {
    links: &[("author", "by", "pa.txt"), ("subject", "on", "ps.txt")],
    words: &[("paper", "p_feat.npz")],
    target: "paper",
};

/// Authors in four fields.
pub const DBLP: Layout = Layout {
    links: &[
        ("author", "by", "pa.txt"),
        ("conference", "at", "pc.txt"),
        ("term", "uses", "pt.txt"),
    ],
    words: &[("paper", "p_feat.npz"), ("author", "a_feat.npz")],
    target: "author",
};

/// A typed graph with labels on one type.
pub struct Bibliography {
    /// With each relation in both directions.
    pub graph: TypedIndex,
    /// For some types, rows of length 1.
    pub words: ByName<SparseMatrix>,
    pub target: &'static str,
    pub classes: usize,
    /// The labels of each split, with 60 for each class in training; all other nodes have -1.
    pub train: Tensor,
    pub valid: Tensor,
    pub test: Tensor,
}

pub fn read(folder: &Path, layout: &Layout) -> Result<Bibliography> {
    let mut words = ByName::new();
    for &(name, file) in layout.words {
        let path = folder.join(file);
        words.insert(
            name,
            read_words(&path).map_err(|error| error.in_file(&path))?,
        );
    }
    let mut graph = TypedIndex::new();
    graph.add_node_type("paper", words.get("paper")?.num_rows())?;
    for &(name, relation, file) in layout.links {
        let path = folder.join(file);
        let (papers, others) = read_pairs(&path).map_err(|error| error.in_file(&path))?;
        graph.add_node_type(
            name,
            others.iter().max().map_or(0, |&last| last as usize + 1),
        )?;
        graph.add_relation(("paper", relation, name), papers, others)?;
    }

    let labels = read_npy(folder.join("labels.npy"))?.convert(DType::I64)?;
    let split = |name: &str| {
        let nodes = read_npy(folder.join(format!("{name}_60.npy")))?;
        (labels.zeros_like()? - 1)?.scatter(0, &nodes, &labels.gather(0, &nodes)?, Combine::Replace)
    };
    Ok(Bibliography {
        graph: graph.with_reverse_relations()?,
        words,
        target: layout.target,
        classes: labels.max(..)?.to_scalar::<i64>()?.max(0) as usize + 1,
        train: split("train")?,
        valid: split("val")?,
        test: split("test")?,
    })
}

fn read_pairs(path: &Path) -> Result<(Vec<u32>, Vec<u32>)> {
    let pair = |line: &str| {
        let (paper, other) = line.split_once('\t')?;
        Some((
            paper.parse::<u32>().ok()?,
            other.trim().parse::<u32>().ok()?,
        ))
    };
    let text = fs::read_to_string(path)?;
    let lines = text.lines().zip(1..);
    lines
        .map(|(line, number)| {
            pair(line).ok_or_else(|| Error::custom("expected two ids").at_line(number))
        })
        .collect()
}

/// A CSR matrix from SciPy's `save_npz`, with each row scaled to length 1.
fn read_words(path: &Path) -> Result<SparseMatrix> {
    let arrays = ByName::from(read_npz(path)?);
    let ids = |name| Ids::try_from(arrays.get(name)?)?.to_vec();
    let [num_rows, num_columns] = ids("shape")?[..] else {
        return Err(Error::custom("the archive holds no matrix"));
    };
    let starts = ids("indptr")?;
    let lengths = Vec::from_iter(starts.windows(2).map(|row| row[1].saturating_sub(row[0])));
    let rows = Topology::from_segments(&lengths)?;
    let counts = arrays.get("data")?.convert(DType::F32)?;
    let values = (&counts / rows.dst(&rows.sum(&counts.square()?)?.sqrt()?)?)?;
    SparseMatrix::from_entries(
        num_rows,
        num_columns,
        rows.index()?.dst(),
        ids("indices")?,
        &values,
    )
}
