//! The kernel of every reduction: each result has one owner, which combines its terms in a fixed order.

use sinew_kernel::Reduction;

use super::{Code, Consumer, Element, GROUP, Kernel, Shader};

/// The position of an extreme of no terms. The library has it too.
const NOWHERE: &str = "0xffffffffu";

/// A term, or the reduction of some.
pub(crate) struct Partial {
    pub(crate) value: Code,
    /// For an extreme, which term attains it. The lowest position wins a tie.
    pub(crate) position: Code,
}

impl Partial {
    pub(crate) fn new(value: Code, position: &str) -> Self {
        Self {
            value,
            position: position.to_owned(),
        }
    }

    /// Whether this extreme had any terms.
    pub(crate) fn exists(&self) -> Code {
        format!("({} != {NOWHERE})", self.position)
    }

    fn start(shader: &mut Shader, reduction: Reduction) -> Self {
        let identity = if reduction == Reduction::Product {
            "1f"
        } else {
            "0f"
        };
        Self {
            value: shader.variable(identity),
            position: shader.variable(NOWHERE),
        }
    }

    fn absorb(&self, shader: &mut Shader, reduction: Reduction, term: &Self) {
        let Self { value, position } = self;
        let new = &term.value;
        if !reduction.is_extreme() {
            let combined = shader.combine(reduction, value, new);
            return shader.line(format_args!("{value} = {combined};"));
        }
        let relation = if reduction == Reduction::Max {
            ">"
        } else {
            "<"
        };
        let at = &term.position;
        shader.line(format_args!(
            "if wins({new}, {at}, {value}, {position}, {new} {relation} {value}) \
             {{ {value} = {new}; {position} = {at}; }}"
        ));
    }
}

/// Reductions of terms that have the same coordinates, with one result each for every row and column.
pub(crate) struct Fold<'a> {
    pub(crate) reductions: &'a [Reduction],
    pub(crate) rows: usize,
    pub(crate) width: usize,
    /// How many threads share one result, taking its terms in turns. It is a power of two.
    pub(crate) lanes: usize,
}

impl Fold<'_> {
    /// `span` gives the start and the end of a row's terms, which must be few: some drivers cut long loops short.
    /// `terms` gives those at a row, a column and a position in the span. `finish` gets the results.
    pub(crate) fn kernel(
        &self,
        span: Element<1, [Code; 2]>,
        terms: Element<3, Vec<Partial>>,
        finish: Consumer<2, [Partial]>,
    ) -> Kernel {
        let lanes = self.lanes;
        let results = self.rows * self.width;
        let per_group = GROUP / lanes;
        let mut shader = Shader::new(results * lanes);
        let count = shader.number(results);
        // A thread without a result may not leave, since the others wait for it.
        let item = shader.name(format_args!("group * {per_group}u + lane / {lanes}u"));
        let has_result = shader.name(format_args!("{item} < {count}"));
        let item = shader.name(format_args!("select(0u, {item}, {has_result})"));
        let [row, column] = shader.split(&item, self.width);
        let [start, end] = span(&mut shader, [&row]);
        let end = shader.name(format_args!("select(0u, {end}, {has_result})"));
        let reductions = self.reductions.iter();
        let own: Vec<_> = reductions
            .map(|&kind| Partial::start(&mut shader, kind))
            .collect();

        shader.line(format_args!(
            "for (var at = {start} + lane % {lanes}u; at < {end}; at += {lanes}u) {{"
        ));
        let terms = terms(&mut shader, [&row, &column, "at"]);
        self.absorb(&mut shader, &own, &terms);
        shader.line("}");

        if lanes > 1 {
            self.collect_lanes(&mut shader, &own);
        }
        shader.line(format_args!("if {has_result} && lane % {lanes}u == 0u {{"));
        finish(&mut shader, [&row, &column], &own);
        shader.line("}");
        shader.finish(results.div_ceil(per_group))
    }

    fn absorb(&self, shader: &mut Shader, own: &[Partial], terms: &[Partial]) {
        for ((own, term), &reduction) in own.iter().zip(terms).zip(self.reductions) {
            own.absorb(shader, reduction, term);
        }
    }

    /// The first thread of each result takes in what the others found, through the workgroup's memory.
    fn collect_lanes(&self, shader: &mut Shader, own: &[Partial]) {
        let lanes = self.lanes;
        let mut others = Vec::new();
        for (number, Partial { value, position }) in own.iter().enumerate() {
            shader.global(format_args!(
                "var<workgroup> values{number}: array<f32, {GROUP}>;"
            ));
            shader.global(format_args!(
                "var<workgroup> positions{number}: array<u32, {GROUP}>;"
            ));
            shader.line(format_args!("values{number}[lane] = {value};"));
            if self.reductions[number].is_extreme() {
                shader.line(format_args!("positions{number}[lane] = {position};"));
            }
            others.push(Partial {
                value: format!("values{number}[lane + other]"),
                position: format!("positions{number}[lane + other]"),
            });
        }
        shader.line("workgroupBarrier();");
        shader.line(format_args!("if lane % {lanes}u == 0u {{"));
        shader.line(format_args!(
            "for (var other = 1u; other < {lanes}u; other++) {{"
        ));
        self.absorb(shader, own, &others);
        shader.line("}}");
    }
}
