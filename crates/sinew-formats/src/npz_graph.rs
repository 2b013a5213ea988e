//! Graphs in NumPy archives: PyG's keys, or the CSR parts of an adjacency and a feature matrix.

pub mod write;

use std::path::Path;

use sinew_storage::internal::{Array, bail, ensure, error};
use sinew_storage::{DType, Result};
use sinew_table::internal::{
    ColumnExt, Dense, Draft, Notation, Sparse, TableExt, Values, check_implied,
};
use sinew_table::{DataColumn, Role, Table};

use crate::npy::{Npy, elements, positions};
use crate::sparse::CooMatrix;
use crate::split::SplitBuilder;

const MASKS: [&str; 3] = ["train_mask", "val_mask", "test_mask"];
const ANY: usize = usize::MAX;

/// The arrays that have not been used yet.
struct Archive(Vec<(String, Npy)>);

impl Archive {
    fn take(&mut self, name: &str) -> Option<Npy> {
        Some(
            self.0
                .remove(self.0.iter().position(|(key, _)| key == name)?)
                .1,
        )
    }

    fn numbers(&mut self, name: &str) -> Result<Option<Array>> {
        match self.take(name) {
            Some(Npy::Text(_)) => bail!(
                Format,
                "the array {name:?} holds text, where numbers are needed"
            ),
            Some(Npy::Numbers(array)) => Ok(Some(array)),
            None => Ok(None),
        }
    }

    fn positions(&mut self, name: &str, what: &str, bound: usize) -> Result<Option<Vec<u32>>> {
        let found = self
            .numbers(name)?
            .map(|array| positions(&array, what, bound))
            .transpose();
        found.map_err(|error| error.context(format_args!("array {name:?}")))
    }

    fn column(&mut self, key: &str, name: &str) -> Result<Option<DataColumn>> {
        self.take(key).map(|array| column(name, &array)).transpose()
    }

    /// The first of the matrices whose four parts begin with one of `prefixes`.
    fn csr(&mut self, prefixes: &[&str]) -> Result<Option<CooMatrix>> {
        let has = |prefix: &&&str| {
            self.0
                .iter()
                .any(|(key, _)| key.strip_prefix(**prefix) == Some("indptr"))
        };
        let Some(prefix) = prefixes.iter().find(has) else {
            return Ok(None);
        };
        let [shape, indptr, indices, data] = ["shape", "indptr", "indices", "data"].map(|part| {
            let name = format!("{prefix}{part}");
            self.numbers(&name)?
                .ok_or_else(|| error!(NotFound, "the array {name:?} is missing"))
        });
        let [rows, columns] = positions(&shape?, "size", ANY)?[..] else {
            bail!(
                Format,
                "the array \"{prefix}shape\" does not hold two sizes"
            );
        };
        let entries = CooMatrix::from_csr(
            [rows as usize, columns as usize],
            &indptr?,
            &indices?,
            &data?,
        );
        entries
            .map(Some)
            .map_err(|error| error.context(format_args!("arrays \"{prefix}*\"")))
    }
}

/// Text, numbers or a dense block, as the array's type and shape suggest.
fn column(name: &str, array: &Npy) -> Result<DataColumn> {
    let array = match array {
        Npy::Text(cells) => return Ok(DataColumn::from_texts(name, cells.iter())),
        Npy::Numbers(array) if array.width() != 1 => return dense(name, array),
        Npy::Numbers(array) => array,
    };
    Ok(match array.dtype() {
        DType::Bool => {
            let cells = elements(array, |value| if value == 0.0 { "false" } else { "true" });
            DataColumn::written(name, cells.into_iter().collect(), Notation::Boolean)
        }
        // Through text, so that an f32 of 0.1 stays 0.1.
        DType::F32 => DataColumn::from_numbers(
            name,
            elements(array, |value| {
                (value as f32).to_string().parse().unwrap_or(value)
            }),
        ),
        _ => DataColumn::from_numbers(name, elements(array, |value| value)),
    })
}

fn dense(name: &str, array: &Array) -> Result<DataColumn> {
    DataColumn::block(
        name,
        Values::Dense(Dense {
            width: array.width(),
            values: elements(array, |value| value as f32),
        }),
    )
}

pub fn read(path: &Path) -> Result<Draft> {
    let mut archive = Archive(crate::npz::read_arrays(path)?);
    let mut draft = read_structure(&mut archive)?;
    draft.declared = archive
        .positions("directed", "flag", 2)?
        .map(|flag| flag == [1]);

    for (table, keys) in [
        (&mut draft.nodes, &["x", "attr_matrix"][..]),
        (&mut draft.edges, &["edge_attr"]),
    ] {
        for key in keys {
            if let Some(features) = archive
                .numbers(key)?
                .filter(|features| features.width() > 0)
            {
                table.push(dense(key, &features)?.with_role(Role::Numeric))?;
            }
        }
    }
    if let Some(matrix) = archive.csr(&["attr_", "attr_matrix."])? {
        let [rows, width] = matrix.shape;
        let mut block = Sparse::from_triples(rows, width, matrix.triples().collect());
        if let Some(Npy::Text(names)) = archive.take("attr_names") {
            block.names = Some(names);
        }
        draft
            .nodes
            .push(DataColumn::block("attr", Values::Sparse(block))?.with_role(Role::Numeric))?;
    }
    archive
        .column("edge_weight", "weight")?
        .into_iter()
        .try_for_each(|weight| draft.edges.push(weight))?;

    let batch = archive.positions("batch", "graph", ANY)?;
    let mentioned = batch.as_ref().map_or(1, |batch| {
        batch.iter().max().map_or(0, |&last| last as usize + 1)
    });
    check_implied("graphs", mentioned, draft.nodes.num_rows())?;
    let graph_ids = archive
        .column("graph_names", "id")?
        .unwrap_or_else(|| DataColumn::numbered(0, mentioned));
    graph_ids.check_single()?;
    ensure!(
        graph_ids.num_rows() >= mentioned,
        Format,
        "\"graph_names\" does not name each of {mentioned} graphs"
    );
    let mut graphs = Table::of(graph_ids.with_role(Role::Id));
    let label = read_label(&mut archive)?;
    let is_of_graphs = label.as_ref().map_or(batch.is_some(), |label| {
        label.num_rows() == graphs.num_rows()
            && (batch.is_some() || label.num_rows() != draft.nodes.num_rows())
    });
    let labelled = if is_of_graphs {
        &mut graphs
    } else {
        &mut draft.nodes
    };
    let split = read_split(&mut archive, labelled.num_rows(), &mut draft.warnings)?;
    label
        .into_iter()
        .chain(split)
        .try_for_each(|column| labelled.push(column))?;

    for (key, array) in &archive.0 {
        let (table, name) = match key.split_once('.') {
            Some(("edge", name)) => (&mut draft.edges, name),
            Some(("graph", name)) => (&mut graphs, name),
            Some(("node", name)) => (&mut draft.nodes, name),
            _ if key.starts_with("edge_") => (&mut draft.edges, key.as_str()),
            _ => (&mut draft.nodes, key.as_str()),
        };
        if let Err(cause) = column(name, array).and_then(|column| table.push(column)) {
            draft.warnings.push(format!(
                "{}: left out the array {key:?}: {}",
                path.display(),
                cause.message()
            ));
        }
    }
    let graph_of = batch.unwrap_or_else(|| vec![0; draft.nodes.num_rows()]);
    ensure!(
        graph_of.len() == draft.nodes.num_rows(),
        Shape,
        "\"batch\" does not have an entry for each node"
    );
    draft.group(&graph_of, graphs)?;
    Ok(draft)
}

/// The edges, and the nodes with their ids.
fn read_structure(archive: &mut Archive) -> Result<Draft> {
    let names = archive.column("node_names", "id")?;
    let (nodes, src, dst, weights) = if let Some(edges) = archive.numbers("edge_index")? {
        let &[2, count] = edges.dims() else {
            bail!(
                Shape,
                "\"edge_index\" has the shape {:?}, not [2, edges]",
                edges.dims()
            )
        };
        let rows_of = |name: &str| match archive.0.iter().find(|(key, _)| key == name)? {
            (_, Npy::Numbers(array)) => array.dims().first().copied(),
            (_, Npy::Text(_)) => None,
        };
        let implied = names
            .as_ref()
            .map(DataColumn::num_rows)
            .or_else(|| rows_of("x"))
            .or_else(|| rows_of("batch"));
        let at_least = rows_of("y").unwrap_or(0);
        let given = archive
            .positions("num_nodes", "count", ANY)?
            .and_then(|count| Some(*count.first()? as usize))
            .or(implied);
        let mut src = positions(&edges, "node", given.unwrap_or(ANY))
            .map_err(|error| error.context("array \"edge_index\""))?;
        let nodes = given.unwrap_or_else(|| {
            src.iter()
                .map(|&node| node as usize + 1)
                .fold(at_least, usize::max)
        });
        let dst = src.split_off(count);
        (nodes, src, dst, None)
    } else {
        let layout = archive.column("format", "format")?;
        let is_by_columns =
            layout.is_some_and(|layout| layout.text(0).is_ok_and(|name| name == "csc"));
        let Some(CooMatrix {
            shape,
            rows,
            columns,
            values,
        }) = archive.csr(&["adj_", "adj_matrix.", ""])?
        else {
            let keys: Vec<_> = archive.0.iter().take(20).map(|(key, _)| key).collect();
            bail!(
                NotFound,
                "a graph needs \"edge_index\" or the parts of a CSR matrix, but the arrays are {keys:?}"
            );
        };
        ensure!(
            shape[0] == shape[1],
            Shape,
            "the matrix has the shape {shape:?}, so it is not the adjacency of a graph"
        );
        let (src, dst) = if is_by_columns {
            (columns, rows)
        } else {
            (rows, columns)
        };
        (
            shape[0],
            src,
            dst,
            Some(DataColumn::from_numbers("weight", values)),
        )
    };
    let stored = |array: &Npy| {
        if let Npy::Numbers(array) = array {
            array.len()
        } else {
            0
        }
    };
    check_implied(
        "nodes",
        nodes,
        archive
            .0
            .iter()
            .map(|(_, array)| stored(array))
            .sum::<usize>()
            + src.len(),
    )?;

    let mut table = Table::with_rows(nodes);
    let ids = match names {
        // Some published archives end each name with a line break.
        Some(names) => DataColumn::from_texts(
            "id",
            names
                .texts()?
                .map(|name| name.trim_end_matches('\n').to_owned()),
        ),
        None => DataColumn::numbered(0, nodes),
    };
    table.push(ids.with_role(Role::Id))?;
    let mut draft = Draft::new(table, src, dst);
    draft.edges.columns_mut().extend(weights);
    Ok(draft)
}

/// `y` or `labels`, by the names in `class_names` if there are any. With names, a negative class is no label.
fn read_label(archive: &mut Archive) -> Result<Option<DataColumn>> {
    let Some(array) = archive.take("y").or_else(|| archive.take("labels")) else {
        return Ok(None);
    };
    let label = column("label", &array)?;
    if label.is_block() {
        return Ok(Some(label));
    }
    let (Npy::Numbers(array), Some(Npy::Text(names))) = (&array, archive.take("class_names"))
    else {
        return Ok(Some(label.with_role(Role::Label)));
    };
    let name = |class: f64| {
        let is_named = class < names.len() as f64 && class.fract() == 0.0;
        ensure!(
            is_named,
            OutOfRange,
            "class {class} is out of range: there are {} class names",
            names.len()
        );
        Ok(if class < 0.0 {
            ""
        } else {
            names.get(class as usize)
        })
    };
    let cells = elements(array, name)
        .into_iter()
        .collect::<Result<Vec<_>>>()?;
    Ok(Some(
        DataColumn::from_texts("label", cells).with_role(Role::Label),
    ))
}

fn read_split(
    archive: &mut Archive,
    rows: usize,
    warnings: &mut Vec<String>,
) -> Result<Option<DataColumn>> {
    let mut split = SplitBuilder::new(rows);
    for (part, key) in MASKS.iter().enumerate() {
        let Some(mask) = archive.numbers(key)? else {
            continue;
        };
        let fits = mask.dims().first() == Some(&rows) && mask.width() > 0;
        ensure!(
            fits,
            Shape,
            "{key:?} has the shape {:?}, where {rows} rows are needed",
            mask.dims()
        );
        if mask.width() > 1 {
            warnings.push(format!(
                "{key:?} holds {} splits; the first is used",
                mask.width()
            ));
        }
        let chosen = elements(&mask, |value| value != 0.0)
            .into_iter()
            .step_by(mask.width())
            .enumerate();
        chosen
            .filter(|&(_, is_in)| is_in)
            .try_for_each(|(row, _)| split.assign(row, part))?;
    }
    Ok(split.into_column())
}
