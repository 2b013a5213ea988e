//! Reductions over segments of any lengths: the edges of each node, or the rows of each key.
//!
//! A task is a short run of rows. A short segment is one task. A hub is cut into several, whose results are the
//! rows of a next level, until there too it is short.

use std::ops::Range;

use sinew_kernel::Reduction;
use sinew_storage::Result;
use sinew_storage::internal::{try_filled, try_with_capacity};

use super::reduce::{MAX_CHAIN, Partials};
use crate::driver::{Gpu, Word, Words};
use crate::wgsl::{Consumer, Element, Fold, Partial, Shader};

/// The first row, the row after the last, and the node.
type Task = [u32; 3];

/// Tasks in the order of their rows.
struct Tasks {
    starts: Vec<u32>,
    list: Words,
}

impl Tasks {
    fn new(gpu: &'static Gpu, tasks: &[Task]) -> Result<Self> {
        Ok(Self {
            starts: tasks.iter().map(|&[start, ..]| start).collect(),
            list: gpu.write(Word::Index, bytemuck::cast_slice(tasks))?,
        })
    }

    /// Folds the tasks that start in `rows`. `terms` gets a node, a column and a row, and `finish` gets the number of
    /// a task, its node and a column.
    fn fold(
        &self,
        gpu: &Gpu,
        (reductions, width): (&[Reduction], usize),
        rows: &Range<usize>,
        terms: Element<3, Vec<Partial>>,
        finish: Consumer<3, [Partial]>,
    ) -> Result<()> {
        let [first, end] = [rows.start, rows.end]
            .map(|row| self.starts.partition_point(|&start| (start as usize) < row));
        if first == end {
            return Ok(());
        }
        let list = self.list.slice(3 * first..3 * end);
        let field = |shader: &mut Shader, task: &str, field: usize| {
            shader.read(&list, format_args!("3u * {task} + {field}u"))
        };
        let fold = Fold {
            reductions,
            rows: end - first,
            width,
            lanes: 1,
        };
        gpu.launch(fold.kernel(
            &|shader, [task]| [0, 1].map(|number| field(shader, task, number)),
            &|shader, [task, column, row]| {
                let node = field(shader, task, 2);
                terms(shader, [&node, column, row])
            },
            &|shader, [task, column], results| {
                let node = field(shader, task, 2);
                let task = shader.offset(task, first);
                finish(shader, [&task, &node, column], results);
            },
        ))
    }
}

struct Level {
    /// The segments that one task finishes.
    whole: Tasks,
    /// The parts of the others.
    parts: Tasks,
}

/// The tasks of some segments. There is at least one level.
pub(crate) struct Schedule(Vec<Level>);

/// Every row, for [`SegmentFold::run`].
const ALL_ROWS: Range<usize> = 0..usize::MAX;

impl Schedule {
    fn new(gpu: &'static Gpu, mut segments: Vec<Task>) -> Result<Self> {
        let mut levels = Vec::new();
        while levels.is_empty() || !segments.is_empty() {
            let mut parts = Vec::new();
            let mut hubs = Vec::new();
            let is_hub = |&mut [start, end, _]: &mut Task| (end - start) as usize > MAX_CHAIN;
            for [start, end, node] in segments.extract_if(.., is_hub) {
                let first = parts.len() as u32;
                let part = |start: u32| [start, start + (end - start).min(MAX_CHAIN as u32), node];
                parts.extend((start..end).step_by(MAX_CHAIN).map(part));
                hubs.push([first, parts.len() as u32, node]);
            }
            levels.push(Level {
                whole: Tasks::new(gpu, &segments)?,
                parts: Tasks::new(gpu, &parts)?,
            });
            segments = hubs;
        }
        Ok(Self(levels))
    }

    /// A segment for each node, those without edges too.
    pub(crate) fn of_offsets(gpu: &'static Gpu, offsets: &[usize]) -> Result<Self> {
        let mut segments = try_with_capacity(offsets.len())?;
        let ends = offsets.windows(2).zip(0..);
        segments.extend(ends.map(|(ends, node)| [ends[0] as u32, ends[1] as u32, node]));
        Self::new(gpu, segments)
    }

    /// A segment for each key that occurs, which is below `bound`. Also returns the positions of the keys, sorted
    /// stably, which are what the segments' rows stand for.
    pub(super) fn of_keys(gpu: &'static Gpu, keys: &[u32], bound: usize) -> Result<(Self, Words)> {
        let order = sorted_positions(keys, bound)?;
        let key = |position: &u32| keys[*position as usize];
        let mut end = 0;
        let segments = order.chunk_by(|a, b| key(a) == key(b)).map(|run| {
            let start = end;
            end += run.len() as u32;
            [start, end, key(&run[0])]
        });
        let schedule = Self::new(gpu, segments.collect())?;
        Ok((
            schedule,
            gpu.write(Word::Index, bytemuck::cast_slice(&order))?,
        ))
    }

    /// The words that it keeps on the device.
    pub(crate) fn len(&self) -> usize {
        let len = |level: &Level| level.whole.list.len() + level.parts.list.len();
        self.0.iter().map(len).sum()
    }

    /// Reduces all rows at once. `term` gets a node, a column and a row, and `finish` a node and a column.
    pub(super) fn reduce(
        &self,
        gpu: &'static Gpu,
        (reduction, width): (Reduction, usize),
        term: Element<3>,
        finish: Consumer<2, Partial>,
    ) -> Result<()> {
        let fold = SegmentFold::new(gpu, self, vec![reduction], width)?;
        let finish: Consumer<2, [Partial]> = &|shader, at, results| finish(shader, at, &results[0]);
        let terms: Element<3, _> = &|shader, at| vec![Partial::new(term(shader, at), at[2])];
        fold.run(&ALL_ROWS, terms, finish)?;
        fold.finish_hubs(finish)
    }

    /// Runs `body` for each row and column. It gets the row's node, the column and the row.
    pub(super) fn for_each_row(&self, gpu: &Gpu, width: usize, body: Element<3, ()>) -> Result<()> {
        let no_terms: Element<3, _> = &|shader, at| {
            body(shader, at);
            Vec::new()
        };
        let Level { whole, parts } = &self.0[0];
        [whole, parts]
            .into_iter()
            .try_for_each(|tasks| tasks.fold(gpu, (&[], width), &ALL_ROWS, no_terms, &|_, _, _| {}))
    }
}

/// The positions of `keys`, which are below `bound`, sorted stably.
fn sorted_positions(keys: &[u32], bound: usize) -> Result<Vec<u32>> {
    let mut order = try_with_capacity(keys.len())?;
    order.extend(0..keys.len() as u32);
    // Counting takes time for every possible key, which a few rows of a large table do not repay.
    if bound / 4 > keys.len() {
        order.sort_by_key(|&position| keys[position as usize]);
        return Ok(order);
    }
    let mut next = try_filled(bound + 1, 0u32)?;
    keys.iter().for_each(|&key| next[key as usize + 1] += 1);
    (0..bound).for_each(|key| next[key + 1] += next[key]);
    for (&key, position) in keys.iter().zip(0..) {
        order[next[key as usize] as usize] = position;
        next[key as usize] += 1;
    }
    Ok(order)
}

/// Reductions of one width over a schedule, which are given their rows a range at a time.
pub(super) struct SegmentFold<'a> {
    gpu: &'static Gpu,
    levels: &'a [Level],
    reductions: Vec<Reduction>,
    width: usize,
    /// For each reduction, a row for each part of a hub.
    partials: Vec<Partials>,
}

impl<'a> SegmentFold<'a> {
    pub(super) fn new(
        gpu: &'static Gpu,
        schedule: &'a Schedule,
        reductions: Vec<Reduction>,
        width: usize,
    ) -> Result<Self> {
        Self::of_levels(gpu, &schedule.0, reductions, width)
    }

    fn of_levels(
        gpu: &'static Gpu,
        levels: &'a [Level],
        reductions: Vec<Reduction>,
        width: usize,
    ) -> Result<Self> {
        let len = levels[0].parts.starts.len() * width;
        let partials = reductions.iter().map(|&kind| Partials::new(gpu, kind, len));
        Ok(Self {
            partials: partials.collect::<Result<_>>()?,
            gpu,
            levels,
            reductions,
            width,
        })
    }

    /// Runs the tasks that start in `rows`, which read up to [`MAX_CHAIN`] rows further. `terms` gets a node, a column
    /// and a row. `finish` gets a node and a column, for all nodes but hubs.
    pub(super) fn run(
        &self,
        rows: &Range<usize>,
        terms: Element<3, Vec<Partial>>,
        finish: Consumer<2, [Partial]>,
    ) -> Result<()> {
        let Level { whole, parts } = &self.levels[0];
        let what = (&self.reductions[..], self.width);
        whole.fold(
            self.gpu,
            what,
            rows,
            terms,
            &|shader, [_, node, column], results| {
                finish(shader, [node, column], results);
            },
        )?;
        parts.fold(
            self.gpu,
            what,
            rows,
            terms,
            &|shader, [part, _, column], results| {
                let index = shader.join(part, self.width, column);
                for (partials, result) in self.partials.iter().zip(results) {
                    partials.write(shader, &index, result);
                }
            },
        )
    }

    /// Gives `finish` the hubs, once all rows have been run.
    pub(super) fn finish_hubs(&self, finish: Consumer<2, [Partial]>) -> Result<()> {
        if self.levels.len() == 1 {
            return Ok(());
        }
        let next = Self::of_levels(
            self.gpu,
            &self.levels[1..],
            self.reductions.clone(),
            self.width,
        )?;
        let terms: Element<3, _> = &|shader, [_, column, part]| {
            let index = shader.join(part, self.width, column);
            let read = |partials: &Partials| partials.read(shader, &index);
            self.partials.iter().map(read).collect()
        };
        next.run(&ALL_ROWS, terms, finish)?;
        next.finish_hubs(finish)
    }
}
