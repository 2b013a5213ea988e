//! Turns a plan into a kernel program and its arguments.

use sinew_index::internal::End;
use sinew_kernel::{Arguments, Dropout, Instruction, Opcode, Program, Read, RowMap, Sink, Slot};
use sinew_storage::internal::Array;
use sinew_storage::{DType, Result};
use smallvec::SmallVec;

use super::expr::{Evaluation, Expr, Formula};
use super::order::{MapKind, Order, RowList};
use super::pass::{Goal, Job};
use super::plan::{Plan, Planned};
use crate::backend;

/// A program with an instruction for each value of a plan, and what it will be run on.
pub(super) struct ProgramBuilder<'a> {
    pub(super) program: Program,
    order: Option<&'a Order<'a>>,
    rows: usize,
    inputs: Vec<Array>,
    maps: SmallVec<[(Option<MapKind>, RowList); 4]>,
    draws: SmallVec<[Dropout; 2]>,
    /// For each job, the number of its sink.
    job_sinks: SmallVec<[usize; 4]>,
}

impl<'a> ProgramBuilder<'a> {
    /// The instructions of `plan`, for edges in `order` or else plain rows. `fetch` gives the rows of nodes.
    pub(super) fn new(
        plan: &Plan,
        order: Option<&'a Order>,
        fetch: impl Fn(&Expr) -> Result<Array>,
    ) -> Result<Self> {
        let domain = &plan.values[0].expr.domain;
        let mut builder = Self {
            program: Program {
                float: domain.float,
                ids: None,
                instructions: Vec::with_capacity(plan.values.len()),
                sinks: SmallVec::new(),
            },
            order,
            rows: domain.rows,
            inputs: Vec::with_capacity(4),
            maps: SmallVec::new(),
            draws: SmallVec::new(),
            job_sinks: SmallVec::new(),
        };
        builder.program.ids = builder.map(MapKind::Ids)?;
        for value in &plan.values {
            let opcode = builder.opcode(value, &fetch)?;
            builder.program.instructions.push(Instruction {
                opcode,
                width: value.expr.width,
            });
        }
        Ok(builder)
    }

    fn opcode(
        &mut self,
        value: &Planned,
        fetch: impl Fn(&Expr) -> Result<Array>,
    ) -> Result<Opcode> {
        let dtype = value.expr.dtype;
        let formula = match &value.state {
            Evaluation::Pending(formula) => formula,
            Evaluation::Stored(array, by) => {
                return Ok(Opcode::Load(self.read_stored(array, *by)?, dtype));
            }
        };
        Ok(match &**formula {
            Formula::Constant(row) => {
                let input = self.input(backend::convert(row.clone(), self.program.float)?);
                if row.len() == 1 {
                    Opcode::Scalar(input)
                } else {
                    Opcode::Constant(input)
                }
            }
            Formula::AtEnd(end, nodes) => {
                Opcode::Load(self.read(fetch(nodes)?, MapKind::Nodes(*end))?, dtype)
            }
            Formula::IsArgmax(end, ids) => {
                Opcode::IsArgmax(self.read(ids.clone(), MapKind::Nodes(*end))?)
            }
            Formula::Lookup { table, keys } => {
                let map = Some(self.map_of_keys(keys)?);
                Opcode::Load(
                    Read {
                        input: self.input(table.clone()),
                        map,
                    },
                    dtype,
                )
            }
            Formula::Apply(operation, _) => {
                let Self { inputs, draws, .. } = self;
                let matrix = |matrix: &Array| {
                    inputs.push(matrix.clone());
                    inputs.len() - 1
                };
                let draw = |draw: &Dropout| {
                    draws.push(*draw);
                    draws.len() - 1
                };
                Opcode::Apply(operation.numbered(matrix, draw), value.operands.clone())
            }
        })
    }

    fn input(&mut self, array: Array) -> usize {
        self.inputs.push(array);
        self.inputs.len() - 1
    }

    fn read(&mut self, array: Array, kind: MapKind) -> Result<Read> {
        Ok(Read {
            input: self.input(array),
            map: self.map(kind)?,
        })
    }

    fn read_stored(&mut self, array: &Array, by: Option<End>) -> Result<Read> {
        if let (Some(order), None) = (self.order, by)
            && let Some(sorted) = order.sorted_weights(array)?
        {
            return Ok(Read {
                input: self.input(sorted),
                map: None,
            });
        }
        self.read(array.clone(), by.map_or(MapKind::Ids, MapKind::StoredBy))
    }

    /// The number of a map, unless it would send each position to itself.
    fn map(&mut self, kind: MapKind) -> Result<Option<usize>> {
        if let Some(known) = self.maps.iter().position(|(own, _)| *own == Some(kind)) {
            return Ok(Some(known));
        }
        let Some(rows) = self
            .order
            .map(|order| order.rows(kind))
            .transpose()?
            .flatten()
        else {
            return Ok(None);
        };
        self.maps.push((Some(kind), rows));
        Ok(Some(self.maps.len() - 1))
    }

    fn map_of_keys(&mut self, keys: &Array) -> Result<usize> {
        let keys = self
            .order
            .map_or_else(|| Ok(keys.clone()), |order| order.sorted_keys(keys))?;
        self.maps.push((None, RowList::Keys(keys)));
        Ok(self.maps.len() - 1)
    }

    fn sink(&mut self, sink: Sink) -> usize {
        let sinks = &mut self.program.sinks;
        sinks
            .iter()
            .position(|&known| known == sink)
            .unwrap_or_else(|| {
                sinks.push(sink);
                sinks.len() - 1
            })
    }

    /// Adds a sink that stores `value`, and returns its number.
    pub(super) fn add_store(&mut self, value: Slot, dtype: DType) -> usize {
        self.sink(Sink::Store(value, dtype))
    }

    /// Adds a sink for each of `jobs`, whose operands are the roots of `plan`.
    pub(super) fn add_sinks(&mut self, plan: &Plan, jobs: &[Job]) -> Result<()> {
        let mut roots = &plan.roots[..];
        for job in jobs {
            let value = roots[0];
            let sink = match job.goal {
                Goal::Store => Sink::Store(value, job.operands[0].dtype),
                Goal::Total => Sink::Total(value),
                Goal::Outer { left, right, heads } => Sink::Outer {
                    a: value,
                    b: roots[1],
                    left,
                    right,
                    heads,
                },
                Goal::SumByKey { ref keys, count } => Sink::SumByKey {
                    value,
                    map: self.map_of_keys(keys)?,
                    keys: count,
                },
                Goal::Segments(reduction) => Sink::Segments(value, reduction),
                Goal::Argmax(reduction) => Sink::Argmax(value, reduction),
                Goal::Softmax => Sink::Softmax(value),
            };
            let number = self.sink(sink);
            self.job_sinks.push(number);
            roots = &roots[job.operands.len()..];
        }
        Ok(())
    }

    /// Runs the program on the device of its inputs. Returns the result of each sink, and the sink of each job.
    pub(super) fn run(self) -> Result<(Vec<Array>, SmallVec<[usize; 4]>)> {
        let device = backend::device_of(&self.inputs)?;
        let mut residents = Vec::new();
        let mut resident_segments = None;
        if !device.is_cpu() {
            for (kind, rows) in &self.maps {
                residents.push(match self.order.zip(*kind) {
                    Some((order, kind)) => order.resident_rows(device, kind, rows)?,
                    None => rows.upload(device)?,
                });
            }
            resident_segments = self
                .order
                .map(|order| order.resident_segments(device))
                .transpose()?
                .flatten();
        }
        let mut maps = SmallVec::<[RowMap; 4]>::new();
        for (number, (_, list)) in self.maps.iter().enumerate() {
            maps.push(RowMap {
                rows: list.as_slice(),
                resident: residents.get(number),
                ascends: list.ascends(),
            });
        }
        let arguments = Arguments {
            rows: self.rows,
            inputs: &self.inputs,
            maps: &maps,
            draws: &self.draws,
            segments: self.order.and_then(Order::segments),
            resident_segments: resident_segments.as_ref(),
        };
        let results = backend::run(device, &self.program, &arguments)?;
        drop(maps);
        Ok((results, self.job_sinks))
    }
}
