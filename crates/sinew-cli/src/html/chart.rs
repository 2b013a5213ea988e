//! Lines and dots on axes, as SVG.

use std::ops::Range;

use plotters::coord::types::RangedCoordf64;
use plotters::prelude::{
    Cartesian2d, ChartBuilder, ChartContext, Circle, Color, DashedLineSeries, DrawingAreaErrorKind,
    IntoDrawingArea, IntoFont, LineSeries, RGBColor, SVGBackend,
};
use sinew::{Error, ErrorKind, Result};

use crate::text::number::brief;

pub type Colour = RGBColor;
type Point = (f64, f64);
type Canvas<'a, 'b> = ChartContext<'a, SVGBackend<'b>, Cartesian2d<RangedCoordf64, RangedCoordf64>>;
type Drawn = Result<(), DrawingAreaErrorKind<std::io::Error>>;

pub const BLUE: Colour = RGBColor(0x1f, 0x66, 0xb8);
pub const ORANGE: Colour = RGBColor(0xe6, 0x8a, 0x00);
pub const GREY: Colour = RGBColor(0xb4, 0xbb, 0xc4);
const GRID: Colour = RGBColor(0xea, 0xed, 0xf1);
const INK: Colour = RGBColor(0x5b, 0x66, 0x73);

/// The colours of classes.
pub const PALETTE: [Colour; 9] = [
    BLUE,
    ORANGE,
    RGBColor(0x00, 0x9e, 0x73),
    RGBColor(0xcc, 0x33, 0x44),
    RGBColor(0x88, 0x55, 0xcc),
    RGBColor(0x56, 0xc1, 0xe9),
    RGBColor(0xee, 0x88, 0xbb),
    RGBColor(0x80, 0x55, 0x33),
    RGBColor(0xaa, 0xbb, 0x22),
];

pub fn css(RGBColor(red, green, blue): Colour) -> String {
    format!("#{red:02x}{green:02x}{blue:02x}")
}

/// From nearly white at 0 to dark blue at 1.
pub fn shade(share: f64) -> Colour {
    let mix = |light: f64, dark: f64| (light + (dark - light) * share).round() as u8;
    RGBColor(mix(244.0, 16.0), mix(247.0, 78.0), mix(251.0, 158.0))
}

/// A dashed line to read the chart by.
enum Guide {
    Epoch(usize),
    Zero,
    /// Between two points of a chart whose axes both run from 0 to 1.
    Shares([Point; 2]),
}

#[derive(Default)]
pub struct Chart {
    axes: Option<[&'static str; 2]>,
    guide: Option<Guide>,
    lines: Vec<(Vec<Point>, Colour)>,
    dots: Vec<(Point, Colour)>,
}

impl Chart {
    pub fn by_epoch(y: &'static str, marked: usize) -> Self {
        Self {
            axes: Some(["epoch", y]),
            guide: Some(Guide::Epoch(marked)),
            ..Self::default()
        }
    }

    pub fn around_zero(x: &'static str, y: &'static str) -> Self {
        Self {
            axes: Some([x, y]),
            guide: Some(Guide::Zero),
            ..Self::default()
        }
    }

    pub fn of_shares(x: &'static str, y: &'static str, guide: [Point; 2]) -> Self {
        Self {
            axes: Some([x, y]),
            guide: Some(Guide::Shares(guide)),
            ..Self::default()
        }
    }

    pub fn without_axes() -> Self {
        Self::default()
    }

    pub fn line(mut self, mut points: Vec<Point>, colour: Colour) -> Self {
        points.retain(is_drawable);
        match points[..] {
            [only] => self.dots.push((only, colour)),
            _ => self.lines.push((points, colour)),
        }
        self
    }

    pub fn dots(mut self, dots: Vec<(Point, Colour)>) -> Self {
        self.dots
            .extend(dots.into_iter().filter(|dot| is_drawable(&dot.0)));
        self
    }

    pub fn svg(&self) -> Result<String> {
        let mut svg = String::new();
        self.draw(&mut svg).map_err(|cause| {
            Error::caused_by(ErrorKind::Io, cause).context("cannot draw a chart")
        })?;
        Ok(svg)
    }

    /// The ranges of the two axes.
    fn extent(&self) -> [Range<f64>; 2] {
        if let Some(Guide::Shares(_)) = self.guide {
            return [(); 2].map(|()| span([0.0, 1.0].into_iter()));
        }
        let points = || {
            let of_lines = self.lines.iter().flat_map(|line| &line.0);
            of_lines.chain(self.dots.iter().map(|dot| &dot.0))
        };
        let zero = matches!(self.guide, Some(Guide::Zero)).then_some(0.0);
        [
            span(points().map(|point| point.0)),
            span(points().map(|point| point.1).chain(zero)),
        ]
    }

    fn draw(&self, svg: &mut String) -> Drawn {
        // Plotters rounds to whole units, so draw large and let the page scale it down.
        let area = SVGBackend::with_string(svg, (1200, 800)).into_drawing_area();
        let mut frame = ChartBuilder::on(&area);
        frame.margin(24);
        if self.axes.is_some() {
            frame.x_label_area_size(110).y_label_area_size(170);
        }
        let [x, y] = self.extent();
        let mut canvas = frame.build_cartesian_2d(x, y)?;
        self.draw_axes(&mut canvas)?;
        self.draw_guide(&mut canvas)?;
        for (points, colour) in &self.lines {
            canvas.draw_series(LineSeries::new(
                points.iter().copied(),
                colour.stroke_width(6),
            ))?;
        }
        // Many large dots would hide each other.
        let radius = if self.dots.len() > 300 { 7 } else { 13 };
        let dot =
            |(at, colour): &(Point, Colour)| Circle::new(*at, radius, colour.mix(0.75).filled());
        canvas.draw_series(self.dots.iter().map(dot))?;
        area.present()
    }

    fn draw_axes(&self, canvas: &mut Canvas) -> Drawn {
        let Some([across, up]) = self.axes else {
            return Ok(());
        };
        // The tick at 0 is a sum of steps, and so may be off by a rounding.
        let tick = |value: &f64| brief(if value.abs() < 1e-12 { 0.0 } else { *value });
        let counts_epochs = matches!(self.guide, Some(Guide::Epoch(_)));
        let x_tick = |value: &f64| {
            if counts_epochs && value.fract() != 0.0 {
                String::new()
            } else {
                tick(value)
            }
        };
        let mut mesh = canvas.configure_mesh();
        mesh.x_desc(across).x_labels(6).x_label_formatter(&x_tick);
        mesh.y_desc(up).y_labels(6).y_label_formatter(&tick);
        mesh.max_light_lines(0)
            .bold_line_style(GRID.stroke_width(3))
            .axis_style(GREY.stroke_width(3));
        mesh.set_all_tick_mark_size(10)
            .label_style(("sans-serif", 48).into_font().color(&INK))
            .draw()
    }

    fn draw_guide(&self, canvas: &mut Canvas) -> Drawn {
        let x = canvas.x_range();
        let y = canvas.y_range();
        let ends = match self.guide {
            None => return Ok(()),
            Some(Guide::Epoch(epoch)) => [(epoch as f64, y.start), (epoch as f64, y.end)],
            Some(Guide::Zero) => [(x.start, 0.0), (x.end, 0.0)],
            Some(Guide::Shares(ends)) => ends,
        };
        canvas.draw_series(DashedLineSeries::new(ends, 14, 12, INK.stroke_width(3)))?;
        Ok(())
    }
}

/// Whether a point is finite, and small enough that the distance between two cannot overflow.
fn is_drawable(point: &Point) -> bool {
    point.0.abs() < 1e300 && point.1.abs() < 1e300
}

/// A range with a margin around the values. It is never empty, even if they are all the same.
fn span(values: impl Iterator<Item = f64>) -> Range<f64> {
    let ends = values
        .map(|value| (value, value))
        .reduce(|a, b| (a.0.min(b.0), a.1.max(b.1)));
    let (min, max) = ends.unwrap_or((0.0, 1.0));
    let size = min.abs().max(max.abs());
    let margin = if max - min > 1e-6 * size.max(1e-6) {
        0.04 * (max - min)
    } else {
        0.05 * size.max(1.0)
    };
    min - margin..max + margin
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn flat_single_empty_and_diverged_curves_are_drawn() {
        let curves = [
            vec![],
            vec![0.0],
            vec![1.0, 1.0],
            vec![1.0, f64::NAN, f64::INFINITY, 1e299],
            vec![1e-320, 0.0],
        ];
        for values in curves {
            let points = (1..).map(f64::from).zip(values).collect();
            let svg = Chart::by_epoch("loss", 1).line(points, BLUE).svg().unwrap();
            assert!(svg.contains("epoch") && !svg.contains("NaN"));
        }
    }
}
