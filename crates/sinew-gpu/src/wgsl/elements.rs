//! The code for functions of single elements, and for their places.

use sinew_kernel::{Binary, Dropout, Reduction, Unary, View};

use super::{Code, Shader};

impl Shader {
    /// `value`, rounded to an `f32` here whatever comes next.
    fn rounded(&mut self, value: impl std::fmt::Display) -> Code {
        self.name(format_args!("opaque({value})"))
    }

    pub(crate) fn unary(&mut self, function: Unary, x: &str) -> Code {
        use Unary::*;
        self.rounded(match function {
            Negate => format!("with_sign({x}, opaque(-1.0))"),
            Abs => format!("magnitude({x})"),
            Sign => format!("keep_nan({x}, f32({x} > 0.0) - f32({x} < 0.0))"),
            Relu => format!("keep_nan({x}, select({x}, 0.0, {x} <= 0.0))"),
            Not => format!("1.0 - {x}"),
            Sqrt => format!("square_root({x})"),
            Exp => format!("exponential({x})"),
            Expm1 => format!("expm1({x})"),
            Log => format!("logarithm({x})"),
            Log1p => format!("log1p({x})"),
            Sin => format!("turned_sine({x}, 0.0)"),
            Cos => format!("turned_sine({x}, 0.5)"),
            Tanh => format!("hyperbolic_tangent({x})"),
            Sigmoid => format!("sigmoid({x})"),
            Softplus => format!("softplus({x})"),
            Erf => format!("erf({x})"),
            Floor => format!("keep_whole({x}, floor({x}))"),
            Ceil => format!("keep_whole({x}, ceil({x}))"),
            Round => format!("keep_whole({x}, round({x}))"),
        })
    }

    pub(crate) fn binary(&mut self, function: Binary, a: &str, b: &str) -> Code {
        use Binary::*;
        let holds = |relation: &str| format!("are_ordered({a}, {b}) & ({a} {relation} {b})");
        self.rounded(match function {
            Add => format!("{a} + {b}"),
            // A compiler that saw `x - x` or `x / x` would forget NaN and infinity.
            Subtract => format!("{a} - opaque({b})"),
            Divide => format!("{a} / opaque({b})"),
            Multiply | And => format!("{a} * {b}"),
            DivideTruncating => format!("divide_truncating({a}, {b})"),
            Power => format!("power({a}, {b})"),
            Gate => format!("select({a}, 0.0, !is_nan({b}) & ({b} <= 0.0))"),
            Maximum | Or => format!("select({a}, {b}, is_nan({b}) | ({}))", holds("<")),
            Minimum => format!("select({a}, {b}, is_nan({b}) | ({}))", holds(">")),
            Equal => format!("f32({})", holds("==")),
            NotEqual => format!("f32(!({}))", holds("==")),
            Less => format!("f32({})", holds("<")),
            LessEqual => format!("f32({})", holds("<=")),
            Greater => format!("f32({})", holds(">")),
            GreaterEqual => format!("f32({})", holds(">=")),
        })
    }

    pub(crate) fn combine(&mut self, reduction: Reduction, a: &str, b: &str) -> Code {
        let function = match reduction {
            Reduction::Sum => Binary::Add,
            Reduction::Product => Binary::Multiply,
            Reduction::Max => Binary::Maximum,
            Reduction::Min => Binary::Minimum,
        };
        self.binary(function, a, b)
    }

    /// `a` where the `bool` `condition` is true, else `b`.
    pub(crate) fn select(&mut self, condition: &str, a: &str, b: &str) -> Code {
        self.name(format_args!("select({b}, {a}, {condition} != 0.0)"))
    }

    /// Dropout of `x`, which is at `column` in the row with `id`, among rows of `width`.
    pub(crate) fn dropout(
        &mut self,
        draw: Dropout,
        x: &str,
        [id, column]: [&str; 2],
        width: usize,
    ) -> Code {
        let width = self.size(width);
        let low = self.number(draw.key as usize);
        let high = self.number((draw.key >> 32) as usize);
        let threshold = self.number((draw.rate * f64::from(1 << 24)).round() as usize);
        let scale = self.float((1.0 / (1.0 - draw.rate)) as f32);
        let bits = format!("random_bits({id}, {width}, {column}, vec2({low}, {high}))");
        self.rounded(format_args!(
            "select(0.0, {x} * {scale}, {bits} >= {threshold})"
        ))
    }

    /// Where the element at `index` of `view` is in the original.
    pub(crate) fn strided(&mut self, view: &View, index: &str) -> Code {
        let mut place = self.number(view.offset);
        let mut rest = index.to_owned();
        let merged = view.merged();
        let mut axes = merged
            .axes
            .iter()
            .filter(|axis| axis.size > 1)
            .rev()
            .peekable();
        while let Some(axis) = axes.next() {
            let mut coordinate = rest.clone();
            if axes.peek().is_some() {
                [rest, coordinate] = self.split(&rest, axis.size);
            }
            // A negative stride wraps around, and so does the sum.
            let stride = self.number(axis.stride as usize);
            place = self.name(format_args!("{place} + {coordinate} * {stride}"));
        }
        place
    }
}
