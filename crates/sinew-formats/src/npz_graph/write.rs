//! Writing graphs under PyG's keys. A column without a key of its own becomes `node.NAME`, `edge.NAME` or `graph.NAME`.

use std::io::Write;

use sinew_storage::internal::Array;
use sinew_storage::{DType, Element, Result};
use sinew_table::internal::{ColumnExt, Interner, Sparse, TableExt, Values, check_implied};
use sinew_table::{ColumnKind, DataColumn, Role};

use crate::GraphData;
use crate::npy::Npy;
use crate::split::SplitPart;

#[derive(Default)]
struct ArchiveBuilder(Vec<(String, Npy)>);

impl ArchiveBuilder {
    fn add<T: Element>(&mut self, key: &str, values: &[T], dims: &[usize]) -> Result<()> {
        self.0.push((
            key.to_owned(),
            Npy::Numbers(Array::from_slice(values, dims)?),
        ));
        Ok(())
    }

    fn add_list<T: Element>(
        &mut self,
        key: &str,
        values: impl IntoIterator<Item = T>,
    ) -> Result<()> {
        let values: Vec<_> = values.into_iter().collect();
        self.add(key, &values, &[values.len()])
    }

    fn has(&self, key: &str) -> bool {
        self.0.iter().any(|(known, _)| known == key)
    }

    fn add_text(&mut self, key: &str, cells: impl Iterator<Item: AsRef<str>>) {
        self.0.push((key.to_owned(), Npy::Text(cells.collect())));
    }

    fn add_column(&mut self, key: &str, column: &DataColumn) -> Result<()> {
        if let Values::Dense(block) = column.values() {
            return self.add(key, &block.values, &[block.rows(), block.width]);
        }
        match column.plain_numbers() {
            Some(numbers) if numbers.iter().all(|x| x.fract() == 0.0 && x.abs() < 1e15) => {
                self.add_list(key, numbers.iter().map(|&number| number as i64))
            }
            Some(numbers) => self.add_list(key, numbers),
            None if column.is_boolean() && column.texts()?.all(|cell| !cell.is_empty()) => {
                self.add_list(key, column.texts()?.map(|cell| cell == "true"))
            }
            None => column.texts().map(|cells| self.add_text(key, cells)),
        }
    }

    /// Classes that are text are numbered, with -1 for no label.
    fn add_label(&mut self, label: &DataColumn) -> Result<()> {
        if label.plain_numbers().is_some() {
            return self.add_column("y", label);
        }
        let mut names = Interner::default();
        let number = |class: Option<std::borrow::Cow<str>>| {
            class.map_or(Ok(-1), |class| Ok(i64::from(names.intern(&class)?.0)))
        };
        self.add_list(
            "y",
            label.labels()?.map(number).collect::<Result<Vec<_>>>()?,
        )?;
        self.add_text("class_names", names.texts.iter());
        Ok(())
    }

    /// PyG expects a dense `x`, so sparse features are filled in, unless that is out of all proportion.
    fn add_sparse_features(
        &mut self,
        block: &Sparse,
        is_x_free: bool,
        warnings: &mut Vec<String>,
    ) -> Result<()> {
        if let Some(names) = &block.names {
            self.add_text("attr_names", names.iter());
        }
        if !is_x_free {
            return self.add_csr(block);
        }
        let cells = block.rows().saturating_mul(block.width);
        if check_implied("cells", cells, block.entries.len()).is_err() {
            warnings.push(format!(
                "the sparse features would fill {cells} cells, so they are the CSR parts attr_*, and there is no x"
            ));
            return self.add_csr(block);
        }
        let mut x = Array::zeros(DType::F32, &[block.rows(), block.width])?;
        let values = x.data_mut::<f32>();
        for row in 0..block.rows() {
            for &(feature, value) in block.row(row) {
                values[row * block.width + feature as usize] = value;
            }
        }
        self.0.push(("x".to_owned(), Npy::Numbers(x)));
        Ok(())
    }

    fn add_csr(&mut self, block: &Sparse) -> Result<()> {
        self.add_list("attr_shape", [block.rows() as i64, block.width as i64])?;
        self.add_list(
            "attr_indptr",
            block.starts.iter().map(|&start| start as i64),
        )?;
        self.add_list(
            "attr_indices",
            block.entries.iter().map(|entry| i64::from(entry.0)),
        )?;
        self.add_list("attr_data", block.entries.iter().map(|entry| entry.1))
    }
}

/// PyG's `edge_index`, which lists an undirected edge in both directions, and the edge of `data`
/// that each of its columns stands for.
fn edge_index(data: &GraphData) -> (Vec<i64>, Vec<u32>) {
    let [src, dst] = data.ends();
    let mut rows = Vec::new();
    let mut from = Vec::new();
    let mut to = Vec::new();
    for (edge, (&src, &dst)) in (0..).zip(src.iter().zip(dst)) {
        let directions = if data.is_directed() || src == dst {
            1
        } else {
            2
        };
        for (src, dst) in [(src, dst), (dst, src)].into_iter().take(directions) {
            rows.push(edge);
            from.push(i64::from(src));
            to.push(i64::from(dst));
        }
    }
    from.append(&mut to);
    (from, rows)
}

pub fn write(out: &mut dyn Write, data: &GraphData, warnings: &mut Vec<String>) -> Result<()> {
    let (edge_index, rows) = edge_index(data);
    let mut arrays = ArchiveBuilder::default();
    arrays.add("edge_index", &edge_index, &[2, rows.len()])?;
    arrays.add("num_nodes", &[data.num_nodes() as i64], &[])?;
    arrays.add("directed", &[data.is_directed()], &[])?;
    arrays.add_text("node_names", data.node_ids().texts()?);
    let is_of_graphs =
        data.num_graphs() != 1 || data.graphs().by_role(Role::Label).next().is_some();
    if is_of_graphs {
        let sizes = (0..data.num_graphs())
            .map(|graph| Ok(data.graph_nodes(graph)?.len()))
            .collect::<Result<Vec<_>>>()?;
        arrays.add_list(
            "batch",
            (0i64..)
                .zip(sizes)
                .flat_map(|(graph, size)| std::iter::repeat_n(graph, size)),
        )?;
        arrays.add_text("graph_names", data.graph_ids().texts()?);
    }

    let mut features = data.nodes().by_role(Role::Numeric);
    let has_dense_features = features.any(|column| column.kind() == ColumnKind::Dense);
    let mut has_sparse_features = false;
    for (level, table) in [
        ("node", data.nodes()),
        ("edge", &data.edges().take(&rows)?),
        ("graph", data.graphs()),
    ] {
        let is_labelled = level == if is_of_graphs { "graph" } else { "node" };
        for column in table.columns() {
            match (column.role(), column.values(), level) {
                (Some(Role::Id), ..) => {}
                (_, Values::Sparse(block), "node") if !has_sparse_features => {
                    has_sparse_features = true;
                    let is_x_free = !has_dense_features && column.role() == Some(Role::Numeric);
                    arrays.add_sparse_features(block, is_x_free, warnings)?
                }
                (_, Values::Sparse(_), _) => warnings.push(format!(
                    "left out the sparse {level} column {:?}",
                    column.name()
                )),
                (Some(Role::Numeric), Values::Dense(_), "node") if !arrays.has("x") => {
                    arrays.add_column("x", column)?
                }
                (Some(Role::Numeric), Values::Dense(_), "edge") if !arrays.has("edge_attr") => {
                    arrays.add_column("edge_attr", column)?
                }
                (Some(Role::Weight), _, "edge") => {
                    arrays.add_list("edge_weight", column.numbers()?)?
                }
                (Some(Role::Label), ..) if is_labelled && !arrays.has("y") => {
                    arrays.add_label(column)?
                }
                (Some(Role::Split), ..) if is_labelled && !arrays.has("train_mask") => {
                    for part in SplitPart::ALL {
                        let mask = column
                            .texts()?
                            .map(|cell| SplitPart::from_word(&cell) == Some(part));
                        arrays.add_list(part.mask_name(), mask)?;
                    }
                }
                _ => arrays.add_column(&format!("{level}.{}", column.name()), column)?,
            }
        }
    }
    crate::npz::write_arrays(out, &arrays.0)
}
