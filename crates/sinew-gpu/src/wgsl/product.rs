//! The kernel of every matrix product. A workgroup computes one tile of the result. It copies slabs of both sides
//! into its own memory, from where each thread multiplies a few rows by a few columns in registers.

use super::{Consumer, Element, GROUP, Kernel, Shader};

/// A workgroup is a square of threads with this side.
const SIDE: usize = 16;
/// The depth of a slab. Two slabs of the largest tile take 12 of the 16 KiB that every driver gives a workgroup.
const SLAB: usize = 16;

/// `batches` products of `[rows, depth]` by `[depth, columns]`.
#[derive(Clone, Copy)]
pub(crate) struct Product {
    pub(crate) batches: usize,
    pub(crate) rows: usize,
    pub(crate) columns: usize,
    pub(crate) depth: usize,
    /// The depth is cut into blocks of this much, and each block gives a result of its own.
    pub(crate) block: usize,
    /// For the left and the right side, whether neighbours in memory are neighbours in depth.
    pub(crate) runs_along_depth: [bool; 2],
    /// Whether the compiler is told the length of the inner loop. A card runs it much faster unrolled, while a software
    /// driver would take seconds to compile that.
    pub(crate) is_unrolled: bool,
}

/// One side of the product, as a workgroup sees it.
struct Side {
    /// Its slab in the workgroup's memory.
    slab: &'static str,
    /// Its rows, or for the right side its columns.
    len: usize,
    /// How many of them a thread has.
    per_thread: usize,
}

impl Side {
    fn tile(&self) -> usize {
        self.per_thread * SIDE
    }

    fn tiles(&self) -> usize {
        self.len.div_ceil(self.tile())
    }

    /// One word of padding spreads a slab's columns over the banks of the workgroup's memory.
    fn stride(&self) -> usize {
        self.tile() + 1
    }

    /// Fills the slab at depth `base` with the part of this side from `first` on, and with 0 past its ends. The
    /// threads read neighbouring elements.
    fn load(&self, shader: &mut Shader, along_depth: bool, first: &str, element: Element<2>) {
        let tile = self.tile();
        let len = shader.number(self.len);
        shader.line(format_args!(
            "for (var at = lane; at < {}u; at += {GROUP}u) {{",
            tile * SLAB
        ));
        let [across, down] = match along_depth {
            true => [format!("at / {SLAB}u"), format!("at % {SLAB}u")],
            false => [format!("at % {tile}u"), format!("at / {tile}u")],
        };
        let position = shader.name(format_args!("{first} + {across}"));
        let depth = shader.name(format_args!("base + {down}"));
        let value = shader.variable("0f");
        shader.line(format_args!("if ({position} < {len}) & ({depth} < end) {{"));
        let found = element(shader, [&position, &depth]);
        shader.line(format_args!("{value} = {found}; }}"));
        shader.line(format_args!(
            "{}[({down}) * {}u + {across}] = {value}; }}",
            self.slab,
            self.stride()
        ));
    }

    /// The elements at `level` of the slab for the thread that is at `place` along this side.
    fn registers(&self, shader: &mut Shader, place: &str) -> Vec<String> {
        let Self { slab, .. } = self;
        let stride = self.stride();
        let offsets = (0..self.tile()).step_by(SIDE);
        offsets
            .map(|offset| {
                shader.name(format_args!(
                    "{slab}[level * {stride}u + {place} + {offset}u]"
                ))
            })
            .collect()
    }
}

impl Product {
    pub(crate) fn blocks(&self) -> usize {
        self.depth.div_ceil(self.block).max(1)
    }

    /// A larger tile reads less for each multiplication, and a smaller one wastes less on a small matrix. The order of
    /// each sum is the same.
    fn sides(&self) -> [Side; 2] {
        let is_large = self.rows * self.columns * self.batches * self.blocks() >= 1 << 20;
        let rows = match self.rows {
            ..=32 => 1,
            128.. if is_large => 8,
            _ => 4,
        };
        let columns = if self.columns <= 32 { 1 } else { 4 };
        [("left", self.rows, rows), ("right", self.columns, columns)].map(
            |(slab, len, per_thread)| Side {
                slab,
                len,
                per_thread,
            },
        )
    }

    /// `left` gives the element at a batch, a row and a depth, and `right` that at a batch, a depth and a column.
    /// `finish` gets the result at a block, a batch, a row and a column.
    pub(crate) fn kernel(
        &self,
        left: Element<3>,
        right: Element<3>,
        finish: Consumer<4>,
    ) -> Kernel {
        let [rows, columns] = self.sides();
        let groups = self.blocks() * self.batches * rows.tiles() * columns.tiles();
        let mut shader = Shader::new(groups * GROUP);
        for side in [&rows, &columns] {
            let words = side.stride() * SLAB;
            shader.global(format_args!(
                "var<workgroup> {}: array<f32, {words}>;",
                side.slab
            ));
        }
        let count = shader.number(groups);
        shader.line(format_args!("if group >= {count} {{ return; }}"));
        let mut rest = "group".to_owned();
        let [column_tile, row_tile, batch] =
            [columns.tiles(), rows.tiles(), self.batches].map(|count| {
                let count = shader.number(count);
                let own = shader.name(format_args!("{rest} % {count}"));
                rest = shader.name(format_args!("{rest} / {count}"));
                own
            });
        let block = rest;
        let first_row = shader.name(format_args!("{row_tile} * {}u", rows.tile()));
        let first_column = shader.name(format_args!("{column_tile} * {}u", columns.tile()));
        let own_row = shader.name(format_args!("lane / {SIDE}u"));
        let own_column = shader.name(format_args!("lane % {SIDE}u"));
        let sums: Vec<_> = (0..rows.per_thread * columns.per_thread)
            .map(|_| shader.variable("0f"))
            .collect();

        let step = shader.number(self.block);
        let depth = shader.number(self.depth);
        shader.line(format_args!(
            "let end = min(({block} + 1u) * {step}, {depth});"
        ));
        shader.line(format_args!(
            "for (var base = {block} * {step}; base < end; base += {SLAB}u) {{"
        ));
        let [left_along, right_along] = self.runs_along_depth;
        rows.load(
            &mut shader,
            left_along,
            &first_row,
            &|shader, [row, depth]| left(shader, [&batch, row, depth]),
        );
        columns.load(&mut shader, right_along, &first_column, &|shader,
                                                                [
            column,
            depth,
        ]| {
            right(shader, [&batch, depth, column])
        });
        shader.line("workgroupBarrier();");
        let levels = match self.is_unrolled {
            true => format!("{SLAB}u"),
            false => shader.number(SLAB),
        };
        shader.line(format_args!(
            "for (var level = 0u; level < {levels}; level++) {{"
        ));
        let lefts = rows.registers(&mut shader, &own_row);
        let rights = columns.registers(&mut shader, &own_column);
        for (a, sums) in lefts.iter().zip(sums.chunks(rights.len())) {
            for (b, sum) in rights.iter().zip(sums) {
                shader.line(format_args!("{sum} = fma({a}, {b}, {sum});"));
            }
        }
        shader.line("}\nworkgroupBarrier();\n}");

        // A loop that cannot be unrolled, so that the code of `finish` is compiled once.
        let count = shader.number(sums.len());
        let sums = shader.variable(format_args!("array({})", sums.join(", ")));
        shader.line(format_args!(
            "for (var place = 0u; place < {count}; place++) {{"
        ));
        let across = columns.per_thread;
        let row = shader.name(format_args!(
            "{first_row} + {own_row} + place / {across}u * {SIDE}u"
        ));
        let column = shader.name(format_args!(
            "{first_column} + {own_column} + place % {across}u * {SIDE}u"
        ));
        let num_rows = shader.number(self.rows);
        let num_columns = shader.number(self.columns);
        shader.line(format_args!(
            "if ({row} < {num_rows}) & ({column} < {num_columns}) {{"
        ));
        let sum = shader.name(format_args!("{sums}[place]"));
        finish(&mut shader, [&block, &batch, &row, &column], &sum);
        shader.line("}}");
        shader.finish(groups)
    }
}
