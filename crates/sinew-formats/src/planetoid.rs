//! Planetoid's citation graphs: `ind.NAME.{y,allx,ally,tx,ty,graph,test.index}`.
//!
//! `allx` and `ally` describe the first nodes, and `tx` and `ty` those that `test.index` lists. The training nodes
//! are as many of the first as `y` has rows.

use std::io::Read;
use std::path::{Path, PathBuf};

use sinew_storage::Result;
use sinew_storage::internal::{Array, bail, ensure, out_of_range};
use sinew_table::internal::{
    ColumnExt, Draft, Sparse, TableExt, Values, check_implied, next_number,
};
use sinew_table::{DataColumn, Role, Table};

use crate::files::file_names;
use crate::npy::{Npy, NpyHeader, elements};
use crate::numeric::{for_each_row, required};
use crate::pickle::{Global, Pickle, unexpected};
use crate::sparse::CooMatrix;
use crate::split::{SplitBuilder, SplitPart};

const PARTS: [&str; 8] = ["x", "y", "allx", "ally", "tx", "ty", "graph", "test.index"];
const VALIDATION_NODES: usize = 500;

/// `ind.cora`, given the name of one of its files.
fn prefix_of(name: &str) -> Option<&str> {
    let name = name.strip_suffix(".gz").unwrap_or(name);
    PARTS
        .iter()
        .find_map(|part| name.strip_suffix(part)?.strip_suffix('.'))
        .filter(|prefix| prefix.starts_with("ind."))
}

/// The prefixes of the sets in a folder.
pub fn sets(folder: &Path) -> Vec<String> {
    let mut sets: Vec<_> = file_names(folder)
        .iter()
        .filter_map(|name| prefix_of(name))
        .map(str::to_owned)
        .collect();
    sets.sort();
    sets.dedup();
    sets
}

/// The prefix of a set, if `path` is that or one of the set's files.
pub fn prefix(path: &Path) -> Option<PathBuf> {
    let name = path.file_name()?.to_str()?;
    let prefix = path.with_file_name(prefix_of(name).unwrap_or(name));
    let has_files = || {
        PARTS
            .iter()
            .any(|part| required(prefix.with_added_extension(part)).is_ok())
    };
    (name.starts_with("ind.") && has_files()).then_some(prefix)
}

pub fn read(path: &Path) -> Result<Draft> {
    let prefix = match &sets(path)[..] {
        [] => prefix(path).unwrap_or_else(|| path.to_owned()),
        [only] => path.join(only),
        sets => bail!(
            Input,
            "the folder has the sets {}; name one, as in {}",
            sets.join(", "),
            path.join(&sets[0]).display()
        ),
    };
    let file = |part: &str| required(prefix.with_added_extension(part));
    let known = unpickle(&file("allx")?, matrix)?;
    let tested = unpickle(&file("tx")?, matrix)?;
    let known_labels = unpickle(&file("ally")?, classes)?;
    let test_labels = unpickle(&file("ty")?, classes)?;
    let training = unpickle(&file("y")?, classes)?.len();
    let mut test_nodes = Vec::new();
    for_each_row(&file("test.index")?, |[node]| {
        ensure!(
            node >= known.shape[0],
            Format,
            "the test node {node} is among the {} rows of allx",
            known.shape[0]
        );
        test_nodes.push(next_number(node)?);
        Ok(())
    })?;
    let [rows, width] = known.shape;
    let fits =
        known_labels.len() == rows && training <= rows && tested.shape == [test_nodes.len(), width];
    ensure!(
        fits && test_labels.len() == test_nodes.len(),
        Shape,
        "the set's files differ in their numbers of rows or features"
    );

    let (listed, src, dst) = unpickle(&file("graph")?, adjacency)?;
    let nodes = test_nodes
        .iter()
        .map(|&node| node as usize + 1)
        .fold(rows.max(listed), usize::max);
    check_implied("nodes", nodes, rows + src.len())?;
    if let Some(node) = src.iter().chain(&dst).find(|&&node| node as usize >= nodes) {
        return Err(out_of_range("node", node, nodes).in_file(file("graph")?));
    }

    let mut labels = known_labels;
    labels.resize(nodes, f64::NAN);
    let mut split = split_known(nodes, rows, training)?;
    for (&node, label) in test_nodes.iter().zip(test_labels) {
        labels[node as usize] = label;
        split.assign(node as usize, SplitPart::Test)?;
    }
    let moved = tested
        .triples()
        .map(|(row, feature, value)| (test_nodes[row as usize], feature, value));
    let features = Sparse::from_triples(nodes, width, known.triples().chain(moved).collect());
    let mut table = Table::new([
        DataColumn::numbered(0, nodes),
        DataColumn::block("x", Values::Sparse(features))?.with_role(Role::Numeric),
        DataColumn::from_numbers("label", labels).with_role(Role::Label),
    ])?;
    table.columns_mut().extend(split.into_column());
    let mut draft = Draft::new(table, src, dst);
    draft.declared = Some(false);
    Ok(draft)
}

/// The training and validation nodes, which are among the first `known`.
fn split_known(nodes: usize, known: usize, training: usize) -> Result<SplitBuilder> {
    let mut split = SplitBuilder::new(nodes);
    for node in 0..known.min(training + VALIDATION_NODES) {
        let part = if node < training {
            SplitPart::Train
        } else {
            SplitPart::Valid
        };
        split.assign(node, part)?;
    }
    Ok(split)
}

fn unpickle<T>(path: &Path, interpret: fn(&Pickle) -> Result<T>) -> Result<T> {
    let read = || {
        let mut bytes = Vec::new();
        crate::files::open_bytes(path)?.read_to_end(&mut bytes)?;
        interpret(&Pickle::parse(&bytes)?)
    };
    read().map_err(|error| error.in_file(path))
}

fn sizes(pickle: &Pickle, at: usize) -> Result<Vec<usize>> {
    pickle
        .items(at)?
        .iter()
        .map(|&size| pickle.int(size))
        .collect()
}

fn array(pickle: &Pickle, at: usize) -> Result<Array> {
    let (_, &[_, shape, dtype, is_fortran, bytes]) =
        pickle.instance(at, Global::Reconstruct, "an array")?
    else {
        return Err(unexpected("an array"));
    };
    let (&[code, ..], &[_, order, ..]) =
        pickle.instance(dtype, Global::DType, "an element type")?
    else {
        return Err(unexpected("an element type"));
    };
    let descr =
        String::from_utf8_lossy(&[pickle.bytes(order)?, pickle.bytes(code)?].concat()).into_owned();
    let layout = NpyHeader {
        descr: &descr,
        is_fortran: pickle.int(is_fortran)? != 0,
        dims: sizes(pickle, shape)?,
    };
    match layout.read(&mut pickle.bytes(bytes)?)? {
        Npy::Numbers(array) => Ok(array),
        _ => Err(unexpected("an array of numbers")),
    }
}

fn matrix(pickle: &Pickle) -> Result<CooMatrix> {
    let (_, state) = pickle.instance(pickle.root, Global::CsrMatrix, "a sparse matrix")?;
    let field = |name: &str| {
        let is_named =
            |[key, _]: &&[usize; 2]| pickle.bytes(*key).is_ok_and(|key| key == name.as_bytes());
        state
            .as_chunks()
            .0
            .iter()
            .find(is_named)
            .map(|&[_, value]| value)
            .ok_or_else(|| unexpected(name))
    };
    let [rows, columns] = sizes(pickle, field("_shape")?)?[..] else {
        return Err(unexpected("a shape"));
    };
    let [indptr, indices, data] =
        ["indptr", "indices", "data"].map(|name| array(pickle, field(name)?));
    CooMatrix::from_csr([rows, columns], &indptr?, &indices?, &data?)
}

/// The class of each one-hot row; NaN where it is all zeros.
fn classes(pickle: &Pickle) -> Result<Vec<f64>> {
    let one_hot = array(pickle, pickle.root)?;
    ensure!(
        one_hot.dims().len() == 2 && one_hot.width() > 0,
        Shape,
        "labels of the shape {:?} are not one-hot rows",
        one_hot.dims()
    );
    let class = |row: &[bool]| {
        row.iter()
            .position(|&is_set| is_set)
            .map_or(f64::NAN, |class| class as f64)
    };
    Ok(elements(&one_hot, |value| value != 0.0)
        .chunks(one_hot.width())
        .map(class)
        .collect())
}

/// The number of nodes with a list of neighbours, and the ends of all edges.
fn adjacency(pickle: &Pickle) -> Result<(usize, Vec<u32>, Vec<u32>)> {
    let lists = pickle.items(pickle.root)?.as_chunks().0;
    let mut src = Vec::new();
    let mut dst = Vec::new();
    for &[node, neighbours] in lists {
        for &neighbour in pickle.items(neighbours)? {
            src.push(next_number(pickle.int(node)?)?);
            dst.push(next_number(pickle.int(neighbour)?)?);
        }
        // A pickle can give one long list to every node.
        check_implied("edges", src.len(), pickle.len())?;
    }
    Ok((lists.len(), src, dst))
}

#[cfg(test)]
mod tests {
    #[test]
    fn the_500_nodes_after_the_training_nodes_are_the_validation_set() {
        let parts = super::split_known(700, 600, 20)
            .unwrap()
            .into_column()
            .unwrap();
        assert_eq!(
            [19, 20, 519, 520].map(|node| parts.text(node).unwrap()),
            ["train", "valid", "valid", ""]
        );
    }
}
