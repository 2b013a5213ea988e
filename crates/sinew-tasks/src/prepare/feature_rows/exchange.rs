//! Fetching rows of features from the ranks that own their nodes.
//!
//! Rows are most of what a job sends, so they go as plain bytes, and are copied straight to their places.

use std::sync::{Mutex, PoisonError};

use sinew_collective::internal::exchange_bytes;
use sinew_index::Ids;
use sinew_storage::internal::{Array, error};
use sinew_storage::{DType, Result};
use sinew_table::internal::Owners;
use sinew_tensor::Tensor;
use sinew_tensor::internal::{from_array, to_array};

use super::cache::RowCache;
use crate::matrix::Matrix;

/// A rank sends about so many bytes at a time. More would fall out of the CPU's cache between its copies.
const BYTES_AT_ONCE: usize = 2 << 20;
/// With many ranks, fewer rows than this to each would be mostly latency.
const MIN_ROWS_AT_ONCE: usize = 64;
/// A guess, which only sizes the pieces.
const SPARSE_ROW_BYTES: usize = 256;

#[derive(Debug)]
pub struct RowExchange {
    pub own: Matrix,
    pub owners: Owners,
    /// The nodes of all ranks.
    pub count: usize,
    cache: Mutex<RowCache>,
}

impl RowExchange {
    pub fn new(own: Matrix, owners: &Owners, count: usize) -> Result<Self> {
        Ok(Self {
            cache: Mutex::new(RowCache::new(count, own.num_rows()?)),
            own,
            owners: owners.clone(),
            count,
        })
    }

    /// The rows of `nodes`. Meanwhile it serves the other ranks, which fetch theirs.
    pub fn fetch(&self, nodes: &Ids) -> Result<Matrix> {
        self.fill(Rows::like(&self.own, nodes.len())?, nodes)
    }

    /// As [`fetch`](Self::fetch) for dense rows, with the columns `more` after each.
    pub fn fetch_beside(&self, nodes: &Ids, more: &Tensor) -> Result<Matrix> {
        let more = to_array(more)?;
        let first = self.own.num_columns()?;
        let width = first + more.dims()[1];
        let mut array = Array::dirty(DType::F32, &[nodes.len(), width])?;
        let rows = array.data_mut::<f32>().chunks_mut(width);
        for (row, cells) in rows.zip(more.data::<f32>().chunks(width - first)) {
            row[first..].copy_from_slice(cells);
        }
        self.fill(Rows::Dense(array), nodes)
    }

    fn fill(&self, mut rows: Rows, nodes: &Ids) -> Result<Matrix> {
        let owners = &self.owners;
        let ranks = owners.ranks();
        let mut cache = self.cache.lock().unwrap_or_else(PoisonError::into_inner);
        // For each owner, the position and the id of each node that it must give.
        let mut wanted = vec![Vec::new(); ranks.size()];
        for (position, node) in nodes.iter().enumerate() {
            let owner = owners.owner(node);
            match (owner != ranks.rank())
                .then(|| cache.request(node))
                .flatten()
            {
                Some(row) => rows.set(position, row),
                None => wanted[owner].push((position, node)),
            }
        }
        let places = |wanted: &[(usize, usize)]| {
            Vec::from_iter(wanted.iter().map(|&(_, node)| owners.place(node) as u32))
        };
        let own = std::mem::take(&mut wanted[ranks.rank()]);
        self.for_each_row(&places(&own), |at, row| rows.set(own[at].0, row))?;

        // The longest list of all tells every rank how many rounds there are.
        let longest = wanted.iter().map(Vec::len).max().unwrap_or(0);
        let requests = wanted.iter().map(|wanted| (longest, places(wanted)));
        let requests = ranks.all_to_all(requests.collect())?;
        let longest = requests.iter().map(|request| request.0).max().unwrap_or(0);
        let step = (BYTES_AT_ONCE / rows.usual_bytes() / (ranks.size() - 1)).max(MIN_ROWS_AT_ONCE);
        let mut replies = vec![Vec::new(); ranks.size()];
        for round in 0..longest.div_ceil(step) {
            for (reply, (_, places)) in replies.iter_mut().zip(&requests) {
                reply.clear();
                let places = places.chunks(step).nth(round).unwrap_or_default();
                self.for_each_row(places, |_, row| write_row(reply, row))?;
            }
            let received =
                exchange_bytes(ranks, &Vec::from_iter(replies.iter().map(Vec::as_slice)))?;
            for (wanted, bytes) in wanted.iter().zip(&received) {
                let mut bytes = &bytes[..];
                for &(position, node) in wanted.chunks(step).nth(round).unwrap_or_default() {
                    let row = read_row(&mut bytes)
                        .ok_or_else(|| error!(Input, "the ranks are out of step"))?;
                    rows.set(position, row);
                    cache.offer(node, row);
                }
            }
        }
        rows.into_matrix()
    }

    /// Gives `visit` the position and the bytes of each of these rows of its own. Those of a sparse row are the column
    /// and the value of each entry.
    fn for_each_row(&self, places: &[u32], mut visit: impl FnMut(usize, &[u8])) -> Result<()> {
        if let Matrix::Dense(dense) = &self.own {
            let array = to_array(dense)?;
            let width = array.width();
            let cells = array.data::<f32>();
            for (at, &place) in places.iter().enumerate() {
                visit(
                    at,
                    bytemuck::cast_slice(&cells[place as usize * width..][..width]),
                );
            }
            return Ok(());
        }
        let mut rows = vec![Vec::new(); places.len()];
        let entries = self.own.gather(&places.into())?;
        entries
            .for_each_entry(|at, column, value| rows[at].push([column as u32, value.to_bits()]))?;
        for (at, row) in rows.iter().enumerate() {
            visit(at, bytemuck::cast_slice(row));
        }
        Ok(())
    }
}

fn write_row(message: &mut Vec<u8>, row: &[u8]) {
    message.extend((row.len() as u32).to_le_bytes());
    message.extend_from_slice(row);
}

fn read_row<'a>(message: &mut &'a [u8]) -> Option<&'a [u8]> {
    let (len, rest) = message.split_first_chunk()?;
    *message = rest;
    message.split_off(..u32::from_le_bytes(*len) as usize)
}

/// A matrix whose rows arrive in any order.
enum Rows {
    Dense(Array),
    Sparse {
        shape: [usize; 2],
        entries: Vec<(u32, u32, f32)>,
    },
}

impl Rows {
    fn like(matrix: &Matrix, count: usize) -> Result<Self> {
        let shape = [count, matrix.num_columns()?];
        Ok(match matrix {
            Matrix::Dense(_) => Self::Dense(Array::dirty(DType::F32, &shape)?),
            Matrix::Sparse(_) => Self::Sparse {
                shape,
                entries: Vec::new(),
            },
        })
    }

    fn usual_bytes(&self) -> usize {
        match self {
            Self::Dense(array) => array.dims()[1] * size_of::<f32>(),
            Self::Sparse { .. } => SPARSE_ROW_BYTES,
        }
    }

    fn set(&mut self, position: usize, row: &[u8]) {
        match self {
            Self::Dense(array) => {
                let start = position * array.dims()[1] * size_of::<f32>();
                let bytes: &mut [u8] = bytemuck::cast_slice_mut(array.data_mut::<f32>());
                bytes[start..][..row.len()].copy_from_slice(row);
            }
            Self::Sparse { entries, .. } => {
                for entry in row.chunks_exact(size_of::<[u32; 2]>()) {
                    let [column, value]: [u32; 2] = bytemuck::pod_read_unaligned(entry);
                    entries.push((position as u32, column, f32::from_bits(value)));
                }
            }
        }
    }

    fn into_matrix(self) -> Result<Matrix> {
        match self {
            Self::Dense(array) => Ok(Matrix::Dense(from_array(array))),
            Self::Sparse { shape, entries } => Matrix::from_entries(shape[0], shape[1], entries),
        }
    }
}
