//! A k-d tree for exact searches by Euclidean distance.

use std::collections::BinaryHeap;
use std::ops::Range;

/// Scanning this many points costs about as much as descending further would.
const MAX_LEAF: usize = 16;

/// Finite coordinates, point by point.
pub(super) struct Points {
    pub coordinates: Vec<f64>,
    /// At least 1.
    pub dimensions: usize,
}

impl Points {
    pub fn len(&self) -> usize {
        self.coordinates.len() / self.dimensions
    }

    fn get(&self, id: u32) -> &[f64] {
        &self.coordinates[id as usize * self.dimensions..][..self.dimensions]
    }
}

/// Points are ranked by their squared distance, and then by their id.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Candidate {
    /// The bits of a float that is not negative have the float's order.
    distance_bits: u64,
    id: u32,
}

impl Candidate {
    fn new(gaps: impl Iterator<Item = f64>, id: u32) -> Self {
        let squared = gaps.fold(0.0, |sum, gap| sum + gap * gap);
        Self {
            distance_bits: f64::to_bits(squared),
            id,
        }
    }
}

/// A node of the tree: some points that are consecutive in the tree's order.
struct Cell {
    points: Range<usize>,
    /// With the lowest id, a search can skip a cell that only ties, so repeated points do not make it quadratic.
    min_id: u32,
    children: Option<[usize; 2]>,
}

/// A balanced tree over at least one point. The root is cell 0.
pub(super) struct KdTree<'a> {
    points: &'a Points,
    ids: Vec<u32>,
    cells: Vec<Cell>,
    /// For each cell and then each axis, the lowest and the highest coordinate.
    bounds: Vec<(f64, f64)>,
}

impl<'a> KdTree<'a> {
    pub fn new(points: &'a Points, ids: Vec<u32>) -> Self {
        let mut tree = Self {
            points,
            ids,
            cells: Vec::new(),
            bounds: Vec::new(),
        };
        tree.add_cell(0..tree.ids.len());
        tree
    }

    /// The points, in an order in which neighbours are mostly close together.
    pub fn ids(&self) -> &[u32] {
        &self.ids
    }

    /// Adds the cell of the points in `range`, halved at the median of its widest axis until the parts are leaves.
    fn add_cell(&mut self, range: Range<usize>) -> usize {
        let points = self.points;
        let cell = self.cells.len();
        let ids = &mut self.ids[range.clone()];
        let first = self.bounds.len();
        self.bounds.resize(
            first + points.dimensions,
            (f64::INFINITY, f64::NEG_INFINITY),
        );
        let bounds = &mut self.bounds[first..];
        for &id in &*ids {
            for ((low, high), &value) in bounds.iter_mut().zip(points.get(id)) {
                *low = low.min(value);
                *high = high.max(value);
            }
        }
        let min_id = ids.iter().copied().fold(u32::MAX, u32::min);
        self.cells.push(Cell {
            points: range.clone(),
            min_id,
            children: None,
        });
        if ids.len() <= MAX_LEAF {
            return cell;
        }

        let width = |axis: usize| bounds[axis].1 - bounds[axis].0;
        let axis = (0..points.dimensions)
            .max_by(|&a, &b| width(a).total_cmp(&width(b)))
            .unwrap_or(0);
        let half = ids.len() / 2;
        ids.select_nth_unstable_by(half, |&a, &b| {
            points.get(a)[axis]
                .total_cmp(&points.get(b)[axis])
                .then(a.cmp(&b))
        });
        let lower = self.add_cell(range.start..range.start + half);
        let upper = self.add_cell(range.start + half..range.end);
        self.cells[cell].children = Some([lower, upper]);
        cell
    }

    /// No point of `cell` ranks before this, as seen from `centre`.
    fn lower_bound(&self, cell: usize, centre: &[f64]) -> Candidate {
        let bounds = &self.bounds[cell * centre.len()..];
        let gaps = centre
            .iter()
            .zip(bounds)
            .map(|(x, (low, high))| (low - x).max(x - high).max(0.0));
        Candidate::new(gaps, self.cells[cell].min_id)
    }

    /// Calls `take` with each point of `cell`, other than `centre`, that ranks before `limit`. It may lower the limit.
    fn search(
        &self,
        cell: usize,
        centre: u32,
        limit: &mut Candidate,
        take: &mut impl FnMut(Candidate, &mut Candidate),
    ) {
        let position = self.points.get(centre);
        let Some(children) = self.cells[cell].children else {
            for &id in &self.ids[self.cells[cell].points.clone()] {
                let gaps = position.iter().zip(self.points.get(id)).map(|(a, b)| a - b);
                let candidate = Candidate::new(gaps, id);
                if id != centre && candidate < *limit {
                    take(candidate, limit);
                }
            }
            return;
        };
        // The nearer child goes first, since its points lower the limit the most.
        let mut children = children.map(|child| (self.lower_bound(child, position), child));
        children.sort_unstable();
        for (bound, child) in children {
            if bound < *limit {
                self.search(child, centre, limit, take);
            }
        }
    }

    /// Sets `found` to the `k` other points that are nearest to `centre`, the nearest first.
    pub fn nearest(&self, centre: u32, k: usize, found: &mut Vec<u32>) {
        found.clear();
        if k == 0 {
            return;
        }
        let mut best = BinaryHeap::with_capacity(k.min(self.ids.len()));
        let mut limit = Candidate {
            distance_bits: u64::MAX,
            id: 0,
        };
        self.search(0, centre, &mut limit, &mut |candidate, limit| {
            if best.len() == k {
                best.pop();
            }
            best.push(candidate);
            if let Some(&worst) = best.peek().filter(|_| best.len() == k) {
                *limit = worst;
            }
        });
        found.extend(best.into_sorted_vec().iter().map(|candidate| candidate.id));
    }

    /// Sets `found` to the other points that are less than `radius` from `centre`, by ascending id.
    pub fn within(&self, centre: u32, radius: f64, found: &mut Vec<u32>) {
        found.clear();
        // No id is below 0, so a point at exactly this distance does not rank before the limit.
        let mut limit = Candidate::new([radius].into_iter(), 0);
        self.search(0, centre, &mut limit, &mut |candidate, _| {
            found.push(candidate.id)
        });
        found.sort_unstable();
    }
}
