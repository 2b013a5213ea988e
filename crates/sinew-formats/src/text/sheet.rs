//! A table of text cells, from a text file or a worksheet, read row by row.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use sinew_storage::internal::error;
use sinew_storage::{Remedy, Result};
use sinew_table::internal::{
    ColumnExt, Notation, Origin, TableExt, Texts, check_implied, excerpt, is_number, next_number,
};
use sinew_table::{DataColumn, Table};

use super::cells::{Comments, RowSource, Rows, Separator, is_tag};
use super::header::{FirstRow, Top, unclear_header};
use super::layout::{Layout, Row, leading_comments};
use super::lines::Lines;
use super::purpose::Purpose;
use crate::{ReadOptions, files};

/// The top of a table: what stands above its first row of data.
pub struct Heading {
    /// The name of each column, or its position from 1.
    pub names: Vec<String>,
    /// What the first row was found to be.
    pub first_row: FirstRow,
    /// The line of the header, or else of the first row.
    pub line: u64,
    /// The first rows of data.
    pub sample: Vec<Row>,
    /// The header as written, if it is one of the rows.
    header: Option<Texts>,
    /// The number of empty columns to the left of the table.
    pub margin: usize,
    /// The rows above the table that were skipped.
    titles: Vec<Row>,
}

impl Heading {
    /// Finds the titles and the header among the first rows. `comment` is the line above them, split into cells.
    pub fn find(
        mut layout: Layout,
        comment: Option<(Row, bool)>,
        purpose: &Purpose,
        is_spreadsheet: bool,
    ) -> Result<Self> {
        let verdict = |rows: &[Row]| match purpose.header {
            Some(true) => FirstRow::Header,
            Some(false) => FirstRow::Data,
            None => purpose.look_at(rows, is_spreadsheet),
        };
        // Without a header or numbers below it, a title cannot be told from a row that lacks cells.
        let starts_table = |&at: &usize| {
            let rows = &layout.rows[at..];
            verdict(rows) != FirstRow::Data || rows.first().is_some_and(|row| row.has_number())
        };
        let titles = Some(layout.titles()).filter(starts_table).unwrap_or(0);
        let margin = layout.drop_margin(titles);
        let mut sample = layout.rows.split_off(titles);
        let mut heading = Self {
            names: Vec::new(),
            first_row: verdict(&sample),
            line: sample.first().map_or(0, |row| row.line),
            sample: Vec::new(),
            header: None,
            margin,
            titles: layout.rows,
        };

        // STRING and SNAP write the header as a comment. After `# `, it takes real names, since any remark is words.
        let first_looks = purpose.look_at(&sample, is_spreadsheet);
        let commented = comment.filter(|(row, is_remark)| {
            let looks = (purpose.judge)(Top {
                first: row,
                body: &sample,
                is_spreadsheet: false,
            });
            let fits = titles == 0
                && sample
                    .first()
                    .is_some_and(|first| first.cells.len() == row.cells.len());
            let needed = if *is_remark {
                FirstRow::Header
            } else {
                FirstRow::Likely
            };
            purpose.header != Some(false) && fits && looks <= needed && looks < first_looks
        });
        if let Some((row, _)) = commented {
            heading.first_row = FirstRow::Header;
            heading.line = row.line;
            heading.names = column_names(Some(&row), &sample);
        } else if let (FirstRow::Unclear, Some(first)) = (heading.first_row, sample.first()) {
            return Err(unclear_header(
                first.cells.iter(),
                first.line,
                purpose.header_option(),
            ));
        } else {
            let header = (heading.first_row != FirstRow::Data && !sample.is_empty())
                .then(|| sample.remove(0));
            heading.names = column_names(header.as_ref(), &sample);
            heading.header = header.map(|row| row.cells);
        }
        heading.sample = sample;
        Ok(heading)
    }

    pub fn has_header(&self) -> bool {
        self.first_row != FirstRow::Data
    }
}

/// The header's cells, with positions for the columns that it leaves unnamed.
fn column_names(header: Option<&Row>, body: &[Row]) -> Vec<String> {
    let used = body
        .iter()
        .chain(header)
        .map(Row::extent)
        .max()
        .unwrap_or(0);
    let mut names: Vec<String> = match header {
        Some(header) => header
            .cells
            .iter()
            .take(used)
            .map(|name| name.trim().to_owned())
            .collect(),
        None => vec![String::new(); used],
    };
    // R's `write.table` numbers the rows, and gives that column no cell in the header.
    let is_numbered = |(row, number): (&Row, usize)| {
        row.cells.len() == used && row.cells.get(0).parse() == Ok(number)
    };
    if names.len() + 1 == used && body.len() > 1 && body.iter().zip(1..).all(is_numbered) {
        names.insert(0, String::new());
    }
    for (name, position) in names
        .iter_mut()
        .zip(1usize..)
        .filter(|(name, _)| name.is_empty())
    {
        *name = position.to_string();
    }
    names
}

/// The rows of one kind: how many there are, and the line of the first.
#[derive(Clone, Copy, Default)]
pub struct Tally {
    pub count: usize,
    pub line: u64,
}

impl Tally {
    fn add(&mut self, line: u64) {
        if self.count == 0 {
            self.line = line;
        }
        self.count += 1;
    }
}

pub struct Sheet {
    path: PathBuf,
    rows: Box<dyn RowSource>,
    pub heading: Heading,
    /// What is known about the numbers in each column.
    pub notations: Vec<Notation>,
    /// The comment lines above the table.
    pub comments: Vec<String>,
    /// The rows that lack cells.
    pub short_rows: Tally,
    /// Whether a skipped line such as `#rust go` could be a row, and must be asked about.
    doubts_comments: bool,
}

impl Sheet {
    /// A text file, whose separator, comments and header are found from its first rows.
    pub fn open(path: &Path, purpose: &Purpose, options: &ReadOptions) -> Result<Self> {
        let named = match files::extension(path).as_str() {
            "csv" => Some(b','),
            "tsv" => Some(b'\t'),
            _ => None,
        };
        let mut lines = Lines::open(path)?;
        let head = lines.head()?;
        let find_layout = |comments| Layout::of(head, named, purpose.is_edges, comments);
        let mut layout = find_layout(Comments::All)?;
        // If ids that start with `#` occur in the second column, they can start a line too.
        let has_tags = || {
            layout
                .rows
                .iter()
                .any(|row| purpose.is_edges && is_tag(row.cells.get(1)))
        };
        let mut skipped = Comments::All;
        if options
            .comments
            .map_or_else(has_tags, |are_comments| !are_comments)
        {
            skipped = Comments::Remarks;
            layout = find_layout(skipped)?;
        }
        let separator = layout.separator;
        let comments = leading_comments(head, skipped);
        let last_comment = comments
            .last()
            .and_then(|(text, line)| Row::of_comment(text, *line, separator));
        let heading = Heading::find(layout, last_comment, purpose, named.is_some())?;

        let mut rows = Rows::new(lines, separator, skipped);
        if heading.header.is_some() {
            rows.skip_to(heading.line)?;
            rows.advance()?;
            // Below a header, `#rust` is a name.
            rows.comments = Comments::None;
        } else if heading.has_header() {
            rows.skip_to(heading.line + 1)?;
        } else if !heading.titles.is_empty() {
            rows.skip_to(heading.line)?;
        }
        rows.width = heading.names.len();
        if heading.names.is_empty() && rows.advance()? {
            return Err(error!(
                Limit,
                "the table must start within the first 256 KiB of the file"
            )
            .at_line(rows.line));
        }
        let usual = if separator == Separator::Byte(b';') {
            Notation::LikelyComma
        } else {
            Notation::Unknown
        };
        let has_text_ids = !heading.sample.iter().all(|row| is_number(row.cells.get(0)));
        Ok(Self {
            comments: comments.into_iter().map(|(text, _)| text).collect(),
            doubts_comments: options.comments.is_none()
                && (has_text_ids || heading.sample.is_empty()),
            ..Self::new(
                path,
                Box::new(rows),
                heading,
                options.notation().unwrap_or(usual),
            )
        })
    }

    /// A table with a header and this separator, for a format that declares both.
    pub fn open_plain(path: &Path, separator: u8, options: &ReadOptions) -> Result<Self> {
        let mut rows = Rows::new(Lines::open(path)?, Separator::of(separator), Comments::None);
        rows.advance()?;
        let heading = Heading {
            names: rows.cells.iter().map(String::from).collect(),
            first_row: FirstRow::Header,
            line: rows.line,
            sample: Vec::new(),
            header: None,
            margin: 0,
            titles: Vec::new(),
        };
        Ok(Self::new(
            path,
            Box::new(rows),
            heading,
            options.notation().unwrap_or_default(),
        ))
    }

    /// `rows` are those below the heading.
    pub fn new(
        path: &Path,
        rows: Box<dyn RowSource>,
        heading: Heading,
        notation: Notation,
    ) -> Self {
        Self {
            path: path.to_owned(),
            rows,
            notations: vec![notation; heading.names.len()],
            heading,
            comments: Vec::new(),
            short_rows: Tally::default(),
            doubts_comments: false,
        }
    }

    /// Reads the rows into the columns at `kept`, and shows each to `visit` with its line. A missing cell is blank.
    pub fn collect(
        &mut self,
        kept: &[usize],
        warnings: &mut Vec<String>,
        mut visit: impl FnMut(&Texts, u64) -> Result<()>,
    ) -> Result<Table> {
        let Heading { names, margin, .. } = &self.heading;
        let sure_header = self
            .heading
            .header
            .as_ref()
            .filter(|_| self.heading.first_row == FirstRow::Header);
        let mut columns = vec![Texts::default(); kept.len()];
        let mut origin = Origin::new(&self.path);
        let mut repeated_headers = Tally::default();
        let mut count = 0;
        let mut cell_count = 0;
        while let Some((cells, line)) = self.rows.next_row()? {
            let mut add = || {
                if *margin > 0 {
                    drop_margin(cells, *margin)?;
                }
                // Files that were joined end to end have their header again and again.
                if sure_header == Some(cells) {
                    repeated_headers.add(line);
                    return Ok(());
                }
                count += 1;
                cell_count += cells.len();
                next_number(count)?;
                if cells.len() > names.len() {
                    check_no_extra_cells(cells, &self.heading)?;
                } else if cells.len() < names.len() {
                    self.short_rows.add(line);
                    check_implied("cells", count.saturating_mul(names.len()), cell_count)?;
                }
                for (column, &at) in columns.iter_mut().zip(kept) {
                    column.push(cells.get(at));
                }
                origin.push(line);
                visit(cells, line)
            };
            add().map_err(|error: sinew_storage::Error| error.at_line(line))?;
        }
        self.check_comments()?;
        self.report(repeated_headers, warnings);

        let origin = Arc::new(origin);
        let mut table = Table::with_rows(count);
        for (cells, &at) in columns.into_iter().zip(kept) {
            table.push(
                DataColumn::written(&names[at], cells, self.notations[at])
                    .with_origin(origin.clone()),
            )?;
        }
        table.settle_notation(None);
        Ok(table)
    }

    pub fn into_table(mut self, warnings: &mut Vec<String>) -> Result<Table> {
        let all: Vec<_> = (0..self.heading.names.len()).collect();
        self.collect(&all, warnings, |_, _| Ok(()))
    }

    /// Fails if a line was skipped as a comment that may as well be a row.
    pub fn check_comments(&self) -> Result<()> {
        let Some((text, line)) = self
            .rows
            .doubtful_comment()
            .filter(|_| self.doubts_comments)
        else {
            return Ok(());
        };
        Err(error!(
            Format,
            "it is unclear whether {text:?} is a comment, or a row whose id starts with #"
        )
        .with_remedy(
            Remedy::set("comments")
                .to(true)
                .purpose("if it is a comment"),
        )
        .with_remedy(Remedy::set("comments").to(false).purpose("if it is a row"))
        .at_line(line))
    }

    fn report(&self, repeated_headers: Tally, warnings: &mut Vec<String>) {
        let mut warn = |line, message: String| {
            warnings.push(format!("{}, line {line}: {message}", self.path.display()))
        };
        // Excel's `sep=;` is an instruction, and not worth a warning.
        for title in self
            .heading
            .titles
            .iter()
            .filter(|row| !row.cells.get(0).starts_with("sep="))
        {
            let text = excerpt(title.cells.iter().collect::<Vec<_>>().join(" ").trim());
            warn(
                title.line,
                format!("skipped {text:?} as a title above the table"),
            );
        }
        if let Tally {
            count: count @ 1..,
            line,
        } = repeated_headers
        {
            warn(
                line,
                format!("skipped a repeat of the header (rows like it: {count})"),
            );
        }
        if let Tally {
            count: count @ 1..,
            line,
        } = self.short_rows
        {
            let width = self.heading.names.len();
            warn(
                line,
                format!("fewer than {width} cells, so the rest are blank (rows like it: {count})"),
            );
        }
    }
}

fn drop_margin(cells: &mut Texts, margin: usize) -> Result<()> {
    if cells.iter().take(margin).any(|cell| !cell.is_empty()) {
        return Err(error!(
            Format,
            "the row has a cell to the left of the table"
        ));
    }
    *cells = cells.iter().skip(margin).collect();
    Ok(())
}

fn check_no_extra_cells(cells: &Texts, heading: &Heading) -> Result<()> {
    let width = heading.names.len();
    if cells.iter().skip(width).all(str::is_empty) {
        return Ok(());
    }
    let whose = if heading.has_header() {
        "the header has"
    } else {
        "the first rows have"
    };
    Err(error!(
        Format,
        "the row has {} cells, but {whose} {width}; quote any cell that holds the separator",
        cells.len()
    ))
}
