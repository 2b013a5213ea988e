//! The code for the elements of one row.

use foldhash::HashMap;
use sinew_kernel::{Opcode, Operation, Read, Slot};

use super::{Pass, Place};
use crate::wgsl::{Code, Shader};

/// A row of a pass, with the code that a shader already has for it.
#[derive(Clone)]
pub(super) struct Row<'a> {
    pass: &'a Pass<'a>,
    position: Code,
    /// By value and column.
    elements: HashMap<(Slot, Code), Code>,
    /// What each map gives for this row.
    mapped: HashMap<usize, Code>,
}

impl<'a> Row<'a> {
    pub(super) fn new(pass: &'a Pass<'a>, position: &str) -> Self {
        Self {
            pass,
            position: position.to_owned(),
            elements: HashMap::default(),
            mapped: HashMap::default(),
        }
    }

    fn through(&mut self, shader: &mut Shader, map: Option<usize>) -> Code {
        let Some(map) = map else {
            return self.position.clone();
        };
        let read = || shader.read(&self.pass.maps[map], &self.position);
        self.mapped.entry(map).or_insert_with(read).clone()
    }

    /// The id of the edge that this row is.
    pub(super) fn id(&mut self, shader: &mut Shader) -> Code {
        self.through(shader, self.pass.program.ids)
    }

    /// Where this row's `column` of `slot` is in its place.
    pub(super) fn index_in(
        &self,
        shader: &mut Shader,
        place: &Place,
        slot: Slot,
        column: &str,
    ) -> Code {
        let first = if place.is_whole {
            0
        } else {
            self.pass.chunk.start
        };
        let row = shader.offset(&self.position, first.wrapping_neg());
        shader.join(&row, self.pass.width(slot), column)
    }

    /// The element of `slot` at `column`.
    pub(super) fn at(&mut self, shader: &mut Shader, slot: Slot, column: &str) -> Code {
        let key = (slot, column.to_owned());
        if let Some(known) = self.elements.get(&key) {
            return known.clone();
        }
        let element = match &self.pass.places[slot] {
            Some(place) => {
                let index = self.index_in(shader, place, slot, column);
                shader.read(&place.words, index)
            }
            None => self.compute(shader, slot, column),
        };
        self.elements.insert(key, element.clone());
        element
    }

    fn load(&mut self, shader: &mut Shader, read: Read, width: usize, column: &str) -> Code {
        let row = self.through(shader, read.map);
        let index = shader.join(&row, width, column);
        shader.load(&self.pass.inputs[read.input], index)
    }

    /// As [`Row::at`], from its operands even if `slot` has a place.
    pub(super) fn compute(&mut self, shader: &mut Shader, slot: Slot, column: &str) -> Code {
        let pass = self.pass;
        let width = pass.width(slot);
        let (operation, operands) = match &pass.program.instructions[slot].opcode {
            &Opcode::Load(read, _) => return self.load(shader, read, width, column),
            &Opcode::Constant(input) => return shader.load(&pass.inputs[input], column),
            &Opcode::Scalar(input) => return shader.load(&pass.inputs[input], "0u"),
            &Opcode::IsArgmax(read) => {
                let winner = self.load(shader, read, width, column);
                let id = self.id(shader);
                return shader.name(format_args!("f32({winner} == {id})"));
            }
            Opcode::Apply(operation, operands) => (operation, operands),
        };
        let mut operand =
            |shader: &mut Shader, position: usize| self.at(shader, operands[position], column);
        match *operation {
            Operation::Copy => operand(shader, 0),
            Operation::Unary(function) => {
                let x = operand(shader, 0);
                shader.unary(function, &x)
            }
            Operation::Binary(function) => {
                let [a, b] = [0, 1].map(|position| operand(shader, position));
                shader.binary(function, &a, &b)
            }
            Operation::Select => {
                let [condition, a, b] = [0, 1, 2].map(|position| operand(shader, position));
                shader.select(&condition, &a, &b)
            }
            Operation::Dropout(draw) => {
                let x = operand(shader, 0);
                let id = self.id(shader);
                shader.dropout(pass.arguments.draws[draw], &x, [&id, column], width)
            }
            Operation::Repeat(times) if times == width => self.at(shader, operands[0], "0u"),
            Operation::Repeat(times) => {
                let [column, _] = shader.split(column, times);
                self.at(shader, operands[0], &column)
            }
            Operation::View(ref view) => {
                let column = shader.strided(view, column);
                self.at(shader, operands[0], &column)
            }
            Operation::Concat { groups } => self.concat(shader, operands, groups, width, column),
            Operation::Reduce(_)
            | Operation::FirstExtreme(_)
            | Operation::Product { .. }
            | Operation::RowProduct { .. } => {
                unreachable!("a program is cut at {}", operation.label())
            }
        }
    }

    fn concat(
        &self,
        shader: &mut Shader,
        parts: &[Slot],
        groups: usize,
        width: usize,
        column: &str,
    ) -> Code {
        let [group, within] = shader.split(column, width / groups);
        let element = shader.variable("0f");
        let mut start = 0usize;
        for &part in parts {
            let run = self.pass.width(part) / groups;
            // Before the part's start, this wraps around to a huge number.
            let own = shader.offset(&within, start.wrapping_neg());
            let len = shader.size(run);
            shader.line(format_args!("if {own} < {len} {{"));
            let column = shader.join(&group, run, &own);
            // The names that this branch makes end with it.
            let value = self.clone().at(shader, part, &column);
            shader.line(format_args!("{element} = {value}; }}"));
            start += run;
        }
        element
    }
}
