//! Excel workbooks. A worksheet is rows of cells like a text file, with titles and a header to find.

use std::fs::File;
use std::io::BufReader;
use std::path::Path;

use calamine::{DataRef, Reader, SheetType, SheetVisible, Xlsx};
use sinew_storage::internal::{ensure, error};
use sinew_storage::{Error, Result};
use sinew_table::internal::{Notation, Texts, check_implied, check_num_tables};

use crate::limits::{Allowance, MAX_COLUMNS};
use crate::text::cells::RowSource;
use crate::text::layout::Layout;
use crate::text::purpose::Purpose;
use crate::text::sheet::{Heading, Sheet};
use crate::{ReadOptions, files, sheets};

type Workbook = Xlsx<BufReader<File>>;

/// Excel keeps 15 digits of a number. A longer one is written with an exponent, as Excel shows it, so that it cannot
/// pass for an exact id.
const MAX_PLAIN_NUMBER: f64 = 1e15;

pub fn open(path: &Path, purpose: &Purpose, options: &ReadOptions) -> Result<Sheet> {
    let mut workbook = open_workbook(path)?;
    let names = offered_sheets(&mut workbook, purpose.sheet(options).is_some())?;
    let name = sheets::choose(names, purpose, options, "workbook", "sheet")?;
    let allowance = Allowance::of_file(path.metadata()?.len());
    let worksheet = Worksheet::read(&mut workbook, &name, allowance)?;

    let heading = Heading::find(Layout::of_rows(&worksheet.rows), None, purpose, true)?;
    let first_line = heading.line + u64::from(heading.has_header());
    let mut rows = worksheet.rows;
    rows.retain(|&(_, line)| line >= first_line);
    let margin = heading.margin;
    let source = Listed {
        rest: rows.into_iter(),
        current: Texts::default(),
        width: margin + heading.names.len(),
    };
    let mut sheet = Sheet::new(
        path,
        Box::new(source),
        heading,
        options.notation().unwrap_or_default(),
    );
    for (notation, &has_fractions) in sheet
        .notations
        .iter_mut()
        .zip(worksheet.has_fractions.iter().skip(margin))
    {
        if has_fractions {
            *notation = Notation::Point;
        }
    }
    Ok(sheet)
}

fn damaged(cause: impl std::error::Error + Send + Sync + 'static) -> Error {
    let text: String = cause.to_string().chars().take(200).collect();
    error!(Format, "this is no readable Excel workbook: {text}").with_source(cause)
}

/// A workbook is a zip archive.
fn check_size(file: &File) -> Result<()> {
    let archive = zip::ZipArchive::new(file).map_err(damaged)?;
    let unpacked = archive.decompressed_size().unwrap_or(u128::MAX);
    Allowance::of_file(file.metadata()?.len()).spend(unpacked)
}

/// The visible worksheets with cells.
pub fn sheet_names(path: &Path) -> Result<Vec<String>> {
    offered_sheets(&mut open_workbook(path)?, false)
}

fn open_workbook(path: &Path) -> Result<Workbook> {
    let file = files::open_file(path)?;
    check_size(&file)?;
    Xlsx::new(BufReader::new(file)).map_err(damaged)
}

fn offered_sheets(workbook: &mut Workbook, hidden_too: bool) -> Result<Vec<String>> {
    check_num_tables(workbook.sheets_metadata().len())?;
    let mut names = Vec::new();
    for sheet in workbook.sheets_metadata().to_vec() {
        let is_offered = hidden_too || sheet.visible == SheetVisible::Visible;
        if is_offered && sheet.typ == SheetType::WorkSheet && has_cells(workbook, &sheet.name)? {
            names.push(sheet.name);
        }
    }
    Ok(names)
}

fn has_cells(workbook: &mut Workbook, name: &str) -> Result<bool> {
    let mut cells = workbook.worksheet_cells_reader(name).map_err(damaged)?;
    while let Some(cell) = cells.next_cell().map_err(damaged)? {
        if *cell.get_value() != DataRef::Empty {
            return Ok(true);
        }
    }
    Ok(false)
}

#[derive(Default)]
struct Worksheet {
    /// The rows with something in them, each with its number from 1.
    rows: Vec<(Texts, u64)>,
    /// For each column, whether a cell is a number with a fraction. Its text then has a point, whatever the locale.
    has_fractions: Vec<bool>,
}

impl Worksheet {
    /// Reads cell by cell. A range would take memory for every empty cell up to the farthest filled one.
    fn read(workbook: &mut Workbook, name: &str, mut allowance: Allowance) -> Result<Self> {
        let mut cells = workbook.worksheet_cells_reader(name).map_err(damaged)?;
        let mut sheet = Self::default();
        let mut filled = 0;
        let mut stored = 0;
        while let Some(cell) = cells.next_cell().map_err(damaged)? {
            let text = cell_text(cell.get_value());
            allowance.spend(text.len())?;
            if text.trim().is_empty() {
                continue;
            }
            let (row, column) = cell.get_position();
            let line = u64::from(row) + 1;
            let column = column as usize;
            if sheet.rows.last().is_none_or(|&(_, last)| last < line) {
                sheet.rows.push((Texts::default(), line));
            }
            let last = sheet.rows.len() - 1;
            let (texts, last_line) = &mut sheet.rows[last];
            ensure!(
                *last_line == line && texts.len() <= column,
                Format,
                "the cells of the worksheet are out of order"
            );
            ensure!(
                column < MAX_COLUMNS,
                Limit,
                "the worksheet has more than {MAX_COLUMNS} columns"
            );
            filled += 1;
            stored += column + 1 - texts.len();
            check_implied("cells", stored, filled)?;
            (texts.len()..column).for_each(|_| texts.push(""));
            texts.push(text.trim());
            if matches!(cell.get_value(), DataRef::Float(number) if number.fract() != 0.0) {
                sheet
                    .has_fractions
                    .resize(sheet.has_fractions.len().max(column + 1), false);
                sheet.has_fractions[column] = true;
            }
        }
        let width = sheet
            .rows
            .iter()
            .map(|(texts, _)| texts.len())
            .max()
            .unwrap_or(0);
        check_implied("cells", width.saturating_mul(sheet.rows.len()), filled)?;
        Ok(sheet)
    }
}

fn cell_text(value: &DataRef) -> String {
    match value {
        DataRef::Int(integer) => integer.to_string(),
        DataRef::Float(number) if number.abs() >= MAX_PLAIN_NUMBER => {
            format!("{number:.14e}").replace('e', "E+")
        }
        DataRef::Float(number) => number.to_string(),
        DataRef::Bool(value) => value.to_string(),
        DataRef::SharedString(text) => (*text).to_owned(),
        DataRef::String(text) | DataRef::DateTimeIso(text) | DataRef::DurationIso(text) => {
            text.clone()
        }
        // A time of day or a duration is its share of a day, as in Excel's own arithmetic.
        DataRef::DateTime(time) if time.is_duration() || time.as_f64() < 1.0 => {
            time.as_f64().to_string()
        }
        DataRef::DateTime(time) => match time.to_ymd_hms_milli() {
            (year, month, day, 0, 0, 0, 0) => format!("{year:04}-{month:02}-{day:02}"),
            (year, month, day, hour, minute, second, milli) => {
                format!(
                    "{year:04}-{month:02}-{day:02} {hour:02}:{minute:02}:{second:02}.{milli:03}"
                )
            }
        },
        DataRef::Error(error) => error.to_string(),
        DataRef::Empty => String::new(),
    }
}

struct Listed {
    rest: std::vec::IntoIter<(Texts, u64)>,
    current: Texts,
    /// A workbook stores no empty cells, so rows are filled up to this width.
    width: usize,
}

impl RowSource for Listed {
    fn next_row(&mut self) -> Result<Option<(&mut Texts, u64)>> {
        Ok(self.rest.next().map(|(cells, line)| {
            self.current = cells;
            (self.current.len()..self.width).for_each(|_| self.current.push(""));
            (&mut self.current, line)
        }))
    }
}
