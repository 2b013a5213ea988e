//! The sparse matrices in which DGL saves edges.

use sinew_storage::Result;
use sinew_storage::internal::{bail, ensure};

use super::stream::{SavedTensor, Stream};

const GRAPH_MAGIC: u64 = 0xDD3C_5FFE_2004_6ABF;
const RELATION_MAGIC: u64 = 0xDD2E_60F0_F6B4_A127;
const COO_MAGIC: u64 = 0xDD61_FFD3_05DF_F127;
const CSR_MAGIC: u64 = 0xDD6C_D312_05DF_F127;

const COO: u64 = 1;
const CSR: u64 = 2;
const CSC: u64 = 4;
/// With this bit, a relation names a set of layouts. Without it, as before DGL 1.0, it numbers one from 1.
const IS_SET: u64 = 1 << 32;

/// Edges in the order of their ids, which is that of their features.
pub struct SavedEdges {
    /// The number of sources and of destinations.
    pub shape: [usize; 2],
    /// The source and the destination of each edge.
    pub ends: [Vec<u32>; 2],
}

impl SavedEdges {
    pub fn transposed(mut self) -> Self {
        self.shape.reverse();
        self.ends.reverse();
        self
    }
}

/// The graph whose nodes are the node types, and whose edges are the relations.
pub fn read_metagraph(stream: &mut Stream) -> Result<SavedEdges> {
    stream.expect_magic(GRAPH_MAGIC, "the graph of types")?;
    read_csr(stream)
}

/// The edges of one relation, which may be saved in several layouts, one after another.
pub fn read_relation(stream: &mut Stream) -> Result<SavedEdges> {
    stream.expect_magic(RELATION_MAGIC, "a relation")?;
    let layouts = match stream.word()? {
        number @ 1..=3 => 1 << (number - 1),
        set if set & !(COO | CSR | CSC) == IS_SET => set,
        _ => 0,
    };
    // The layouts that DGL may convert it to.
    stream.word()?;
    let mut edges: Option<SavedEdges> = None;
    for layout in [COO, CSR, CSC]
        .into_iter()
        .filter(|layout| layouts & layout != 0)
    {
        read_metagraph(stream)?;
        let copy = match layout {
            COO => read_coo(stream)?,
            CSR => read_csr(stream)?,
            _ => read_csr(stream)?.transposed(),
        };
        ensure!(
            edges.is_none_or(|earlier| earlier.ends == copy.ends),
            Format,
            "the file is damaged: two layouts of one relation have different edges"
        );
        edges = Some(copy);
    }
    match edges {
        Some(edges) => Ok(edges),
        None => bail!(
            Format,
            "the file is damaged: a relation is neither COO, CSR nor CSC"
        ),
    }
}

/// The rows and the columns, which are saved the other way round.
fn read_shape(stream: &mut Stream) -> Result<[usize; 2]> {
    let columns = stream.size()?;
    Ok([stream.size()?, columns])
}

fn read_coo(stream: &mut Stream) -> Result<SavedEdges> {
    stream.expect_magic(COO_MAGIC, "a COO matrix")?;
    let shape = read_shape(stream)?;
    let src = stream.tensor()?.ids("node", shape[0])?;
    let dst = stream.tensor()?.ids("node", shape[1])?;
    // Edge ids, which DGL leaves empty in this layout, and two flags for sortedness.
    stream.tensor()?;
    stream.take(2)?;
    ensure!(
        src.len() == dst.len(),
        Format,
        "the file is damaged: there are {} sources, but {} destinations",
        src.len(),
        dst.len()
    );
    Ok(SavedEdges {
        shape,
        ends: [src, dst],
    })
}

fn read_csr(stream: &mut Stream) -> Result<SavedEdges> {
    stream.expect_magic(CSR_MAGIC, "a CSR matrix")?;
    let shape = read_shape(stream)?;
    let edges = read_csr_arrays(stream, shape)?;
    // A flag for sortedness.
    stream.take(1)?;
    Ok(edges)
}

/// The offsets of the rows, the column of each entry, and the edge that each entry is.
pub fn read_csr_arrays(stream: &mut Stream, shape: [usize; 2]) -> Result<SavedEdges> {
    let offsets = stream.tensor()?.ids("offset", usize::MAX)?;
    let columns = stream.tensor()?.ids("node", shape[1])?;
    let count = columns.len();
    ensure!(
        offsets.len().checked_sub(1) == Some(shape[0])
            && offsets[0] == 0
            && offsets.is_sorted()
            && offsets[shape[0]] as usize == count,
        Format,
        "the file is damaged: the offsets do not divide {count} edges among {} nodes",
        shape[0]
    );
    let edge_ids = edge_ids(&stream.tensor()?, count)?;
    let mut ends = [vec![0; count], vec![0; count]];
    for (row, bounds) in (0..).zip(offsets.windows(2)) {
        for entry in bounds[0] as usize..bounds[1] as usize {
            let edge = edge_ids[entry] as usize;
            ends[0][edge] = row;
            ends[1][edge] = columns[entry];
        }
    }
    Ok(SavedEdges { shape, ends })
}

/// Each of `count` ids once. None are saved if the entries are in order.
fn edge_ids(saved: &SavedTensor, count: usize) -> Result<Vec<u32>> {
    if saved.bytes.is_empty() {
        return Ok((0..count as u32).collect());
    }
    let ids = saved.ids("edge", count)?;
    let mut seen = vec![false; count];
    ids.iter().for_each(|&id| seen[id as usize] = true);
    ensure!(
        ids.len() == count && !seen.contains(&false),
        Format,
        "the file is damaged: the edge ids do not name each of {count} edges once"
    );
    Ok(ids)
}
