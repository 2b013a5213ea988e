//! Features for a column that nobody named: its cells show whether it holds numbers, categories, lists or short texts.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet, HashMap};

use serde::{Deserialize, Serialize};
use sinew_storage::Result;
use sinew_storage::internal::ensure;
use sinew_table::internal::{ColumnExt, TableExt, Values, excerpt, fold, is_blank, is_quantity};
use sinew_table::{DataColumn, Role, Table};

use super::Findings;
use super::coding::{Coding, CodingRules};
use super::quantiles::{NumberCoding, sampled_rows};
use super::scale::Moments;
use super::spelling::spelling_key;
use super::tally::{Tally, ValueRange};

/// A column gets a feature for at most this many of its commonest categories, items or words.
const MAX_NAMES: usize = 256;
/// Nothing can be learnt of a name that occurs once. A rare one that does recur, as a surname, mostly serves to learn
/// rows by heart, so among many rows it takes more.
const MIN_OCCURRENCES: std::ops::RangeInclusive<usize> = 2..=5;
const ROWS_FOR_AN_OCCURRENCE: usize = 100;
/// A name that is met less often than this may have been too rare in training by chance.
const MIN_NEW_OCCURRENCES: usize = 20;
/// This few different whole numbers may be codes, whose order means nothing.
const MAX_CODES: usize = 12;
/// A column of numbers may hold a few words for "unknown", such as `?`. More than this share makes it text.
const MAX_STRAY_SHARE: f64 = 0.05;
/// The words of a longer text are left out, which bounds what one cell costs.
const MAX_WORDS: usize = 100;
/// Later rows may lie far outside the training range, where a network knows nothing.
const MAX_DEVIATIONS: f32 = 6.0;
/// A number that follows its row's time this closely, as a year does, is bound to leave its training range.
const CLOCK_CORRELATION: f64 = 0.8;

/// It is stored, so a new variant goes last.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum KindCoding {
    /// Two features: the number, and whether it is blank.
    Number {
        coding: NumberCoding,
        /// The range in training, if leaving it is a bad sign.
        range: Option<ValueRange>,
        has_stray_words: bool,
    },
    /// Categories, lists and blocks, as for the nodes of a graph.
    Entries(Coding),
    /// A feature for each of these words.
    Words(Vec<String>),
}

/// The rows of a column that its coding is fitted on.
pub struct Fitting<'a> {
    /// What warnings call the column's table.
    pub table: &'a str,
    pub rows: &'a [u32],
    /// Some rows, each as often as it is referred to. A name that stands once in a table of statuses or products may
    /// still be that of most orders.
    pub referred: &'a [u32],
    /// The time of every row.
    pub times: Option<&'a [i64]>,
}

/// The features of every row of one column.
pub enum Cells {
    /// NaN is blank.
    Numbers(Vec<f32>),
    /// Row after row, each feature that is set, with its value.
    Entries {
        starts: Vec<u32>,
        entries: Vec<(u32, f32)>,
    },
}

impl Cells {
    /// Gives each feature of a row that may not be 0, with its value.
    #[inline]
    pub fn visit(&self, row: usize, mut visit: impl FnMut(usize, f32)) {
        match self {
            Self::Numbers(numbers) if numbers[row].is_nan() => visit(1, 1.0),
            Self::Numbers(numbers) => visit(0, numbers[row]),
            Self::Entries { starts, entries } => {
                for &(feature, value) in &entries[starts[row] as usize..starts[row + 1] as usize] {
                    visit(feature as usize, value);
                }
            }
        }
    }
}

impl KindCoding {
    /// None if the column tells the rows nothing, and two if its numbers may be codes.
    pub fn fit(
        column: &DataColumn,
        fitting: &Fitting,
        warnings: &mut Vec<String>,
    ) -> Result<Vec<Self>> {
        let mut rows = Vec::from_iter(sampled_rows(fitting.rows, 1).map(|row| row as u32));
        let mut codings = Vec::new();
        if column.is_block() {
            codings.extend(fit_block(column, &rows));
            return Ok(codings);
        }
        rows.extend(fitting.referred);
        let sample = Table::of(column.clone()).take(&rows)?;
        let sample = &sample.columns()[0];
        match numbers_of(column, sample, fitting.table, warnings) {
            Some((numbers, has_stray_words)) => {
                codings.extend(fit_number(&numbers, fitting, has_stray_words));
                if are_codes(rows.iter().map(|&row| numbers[row as usize])) {
                    codings.push(fit_categories(sample)?);
                }
            }
            None => codings.push(fit_text(sample)?),
        }
        codings.retain(|coding| coding.width() > 0);
        Ok(codings)
    }

    pub fn width(&self) -> usize {
        match self {
            Self::Number { .. } => 2,
            Self::Entries(coding) => coding.width(),
            Self::Words(words) => words.len(),
        }
    }

    pub fn role(&self) -> Role {
        match self {
            Self::Number { .. } => Role::Numeric,
            Self::Entries(coding) => coding.role(),
            Self::Words(_) => Role::Categorical,
        }
    }

    /// Whether each feature stands for a name that a row has or lacks.
    pub fn is_vocabulary(&self) -> bool {
        self.role() == Role::Categorical || matches!(self, Self::Entries(it) if it.is_bag())
    }

    /// `name` is what warnings call the column.
    pub fn encode(
        &self,
        column: &DataColumn,
        name: &str,
        findings: &mut Findings,
    ) -> Result<Cells> {
        let mut tally = Tally::default();
        let cells = match self {
            Self::Number {
                coding,
                range,
                has_stray_words,
            } => {
                let numbers = match has_stray_words {
                    true => without_words(column).quantities()?,
                    false => column.quantities()?,
                };
                let encode = |number: f64| {
                    tally.number(number, range.as_ref());
                    match number.is_nan() {
                        true => f32::NAN,
                        false => coding.apply(number).clamp(-MAX_DEVIATIONS, MAX_DEVIATIONS),
                    }
                };
                Cells::Numbers(numbers.into_iter().map(encode).collect())
            }
            Self::Entries(coding) => collect_entries(column, |sink| {
                let mut bounded = |row, feature, value: f32| {
                    sink(row, feature, value.clamp(-MAX_DEVIATIONS, MAX_DEVIATIONS));
                    Ok(())
                };
                let met = coding.encode(column, &[], &mut bounded)?;
                // Only the commonest names were kept, so most may be unknown in the training data too.
                if coding.width() > 0 && met.knows_no_name() {
                    tally = met;
                } else if let Coding::FoldedCategories(known) = coding {
                    findings.warnings.extend(new_category(column, known, name)?);
                }
                Ok(())
            })?,
            Self::Words(known) => collect_entries(column, |sink| {
                let positions: HashMap<_, _> = known.iter().zip(0..).collect();
                for (row, cell) in column.texts()?.enumerate() {
                    for word in words(&cell) {
                        if let Some(&feature) = positions.get(&word) {
                            sink(row, feature, 1.0);
                        }
                    }
                }
                Ok(())
            })?,
        };
        if let Some(left) = tally.out_of_range(name) {
            findings.warnings.push(left.warning.clone());
            findings.out_of_range.push(left);
        }
        Ok(cells)
    }
}

/// A warning if a category is so common that training would have kept it, as one that was renamed since.
fn new_category(column: &DataColumn, known: &[String], name: &str) -> Result<Option<String>> {
    let all = Vec::from_iter(0..column.num_rows() as u32);
    let sample = sampled_rows(&all, 1).map(|row| column.text(row));
    let sample = sample.collect::<Result<Vec<_>>>()?;
    let mut counts = count(sample.iter().map(|cell| spelling_key(cell)));
    counts.retain(|key, _| !key.is_empty() && !known.contains(key));
    let commonest = counts.into_iter().max_by_key(|&(_, count)| count);
    let is_common = |count| count >= MIN_NEW_OCCURRENCES && count * MAX_NAMES > sample.len();
    Ok(commonest.filter(|it| is_common(it.1)).map(|(key, count)| {
        let percent = 100.0 * count as f64 / sample.len() as f64;
        format!(
            "column {name:?}: the model did not learn the category {:?}, so it reads {percent:.1}% of the cells as having none",
            excerpt(&key)
        )
    }))
}

/// `fill` gives the row, the feature and the value of each entry, in the order of the rows.
fn collect_entries(
    column: &DataColumn,
    fill: impl FnOnce(&mut dyn FnMut(usize, usize, f32)) -> Result<()>,
) -> Result<Cells> {
    let mut starts = Vec::with_capacity(column.num_rows() + 1);
    let mut entries = Vec::new();
    fill(&mut |row, feature, value| {
        starts.resize(row + 1, entries.len() as u32);
        entries.push((feature as u32, value));
    })?;
    ensure!(
        u32::try_from(entries.len()).is_ok(),
        Limit,
        "the column {:?} holds more than 2^32 items",
        column.name()
    );
    starts.resize(column.num_rows() + 1, entries.len() as u32);
    entries.shrink_to_fit();
    Ok(Cells::Entries { starts, entries })
}

/// The numbers of a column that holds some, and whether a few words among them were taken for blanks.
fn numbers_of(
    column: &DataColumn,
    sample: &DataColumn,
    table: &str,
    warnings: &mut Vec<String>,
) -> Option<(Vec<f64>, bool)> {
    if let Ok(numbers) = column.quantities() {
        return Some((numbers, false));
    }
    let filled = Vec::from_iter(sample.texts().ok()?.filter(|cell| !is_blank(cell)));
    let strays = filled.iter().filter(|cell| !is_quantity(cell)).count();
    if filled.is_empty() || strays as f64 > MAX_STRAY_SHARE * filled.len() as f64 {
        return None;
    }
    let numbers = without_words(column).quantities().ok()?;
    let is_stray = |cell: &str| !is_blank(cell) && !is_quantity(cell);
    let stray = column.texts().ok()?.find(|cell| is_stray(cell))?;
    warnings.push(format!(
        "the column {:?} holds numbers, so its words, such as {:?}, count as blank",
        format!("{table}.{}", column.name()),
        excerpt(&stray)
    ));
    Some((numbers, true))
}

fn without_words(column: &DataColumn) -> DataColumn {
    let Values::Text(cells, notation) = column.values() else {
        return column.clone();
    };
    let kept = cells.iter().map(|it| if is_quantity(it) { it } else { "" });
    DataColumn::written(column.name(), kept.collect(), *notation)
}

fn fit_number(numbers: &[f64], fitting: &Fitting, has_stray_words: bool) -> Option<KindCoding> {
    let mut moments = Moments::default();
    for &row in fitting.rows {
        moments.add(numbers[row as usize]);
    }
    let range = moments.range();
    let varies = range.min < range.max || (moments.has_blanks() && moments.count() > 0.0);
    let rows = || sampled_rows(fitting.rows, 1);
    let is_clock = fitting.times.is_some_and(|times| {
        let pairs = rows().map(|row| (numbers[row], times[row] as f64));
        correlation(&Vec::from_iter(pairs.filter(|pair| !pair.0.is_nan()))).abs()
            > CLOCK_CORRELATION
    });
    varies.then(|| KindCoding::Number {
        coding: NumberCoding::fit(&moments, rows().map(|row| numbers[row]).collect()),
        range: Some(range).filter(|_| !is_clock && !moments.has_blanks()),
        has_stray_words,
    })
}

fn correlation(pairs: &[(f64, f64)]) -> f64 {
    let xs = super::Scale::standard(pairs.iter().map(|pair| pair.0));
    let ys = super::Scale::standard(pairs.iter().map(|pair| pair.1));
    let products = pairs
        .iter()
        .map(|&(x, y)| f64::from(xs.apply(x) * ys.apply(y)));
    products.sum::<f64>() / pairs.len() as f64
}

/// Two values need no more than their number.
fn are_codes(numbers: impl Iterator<Item = f64>) -> bool {
    let mut seen = BTreeSet::new();
    for number in numbers.filter(|number| !number.is_nan()) {
        seen.insert(number.to_bits());
        if number.fract() != 0.0 || seen.len() > MAX_CODES {
            return false;
        }
    }
    seen.len() > 2
}

fn fit_block(block: &DataColumn, rows: &[u32]) -> Option<KindCoding> {
    let rules = CodingRules {
        folds: true,
        tames_tails: true,
    };
    let fitted = Coding::fit(block, Role::Numeric, rows, rules).ok()?;
    (fitted.coding.width() > 0).then_some(KindCoding::Entries(fitted.coding))
}

fn fit_text(sample: &DataColumn) -> Result<KindCoding> {
    let all = Vec::from_iter(0..sample.num_rows() as u32);
    if sample.holds_lists() {
        // Equally many numbers with fractions are a vector. Any other list is of names.
        let has_fractions = sample.texts()?.any(|cell| cell.contains('.'));
        if let Some(vector) = has_fractions.then(|| fit_block(sample, &all)).flatten() {
            return Ok(vector);
        }
        let lists = sample.list_items()?;
        let names = Vec::from_iter(lists.feature_names());
        let mut items = Vec::new();
        for row in 0..lists.num_rows() {
            items.extend(lists.entries(row)?.map(|it| spelling_key(&names[it.0])));
        }
        let names = commonest(count(items), sample.num_rows());
        return Ok(KindCoding::Entries(Coding::ListedCategories(names)));
    }
    // Where the cells are too many to be categories, the words in them may still recur.
    let distinct = count(sample.texts()?).len();
    let is_unique = distinct > MAX_CODES && distinct * 2 > sample.num_rows();
    if distinct > MAX_NAMES || is_unique {
        let words = commonest(
            count(sample.texts()?.flat_map(|cell| words(&cell))),
            sample.num_rows(),
        );
        if words.len() > 1 {
            return Ok(KindCoding::Words(words));
        }
    }
    fit_categories(sample)
}

fn fit_categories(sample: &DataColumn) -> Result<KindCoding> {
    let keys = sample.texts()?.map(|cell| spelling_key(&cell).into_owned());
    let names = commonest(count(keys), sample.num_rows());
    Ok(KindCoding::Entries(Coding::FoldedCategories(names)))
}

/// The different words of a text. Digits alone are no word.
fn words(text: &str) -> BTreeSet<String> {
    let folded = fold(if is_blank(text) { "" } else { text });
    let pieces = folded.split(|character: char| !character.is_alphanumeric());
    let words = pieces.filter(|piece| piece.contains(char::is_alphabetic));
    words.take(MAX_WORDS).map(str::to_owned).collect()
}

fn count(names: impl IntoIterator<Item: Into<String>>) -> BTreeMap<String, usize> {
    let mut counts = BTreeMap::new();
    for name in names {
        *counts.entry(name.into()).or_default() += 1;
    }
    counts
}

fn commonest(counts: BTreeMap<String, usize>, rows: usize) -> Vec<String> {
    let least =
        (rows / ROWS_FOR_AN_OCCURRENCE).clamp(*MIN_OCCURRENCES.start(), *MIN_OCCURRENCES.end());
    let mut names = Vec::from_iter(counts);
    names.retain(|(name, count)| !name.is_empty() && *count >= least);
    names.sort_by_key(|&(_, count)| Reverse(count));
    names.truncate(MAX_NAMES);
    names.into_iter().map(|(name, _)| name).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    type Entries = Vec<(usize, f32)>;

    /// The features of each cell, by codings that were fitted on the first `fitted` of them.
    fn encoded(cells: &[&str], fitted: u32) -> Result<(Vec<KindCoding>, Vec<Entries>)> {
        let column = DataColumn::from_texts("x", cells);
        let fitting = Fitting {
            table: "t",
            rows: &Vec::from_iter(0..fitted),
            referred: &[],
            times: None,
        };
        let codings = KindCoding::fit(&column, &fitting, &mut Vec::new())?;
        let features = codings[0].encode(&column, "x", &mut Findings::default())?;
        let mut rows = vec![Vec::new(); cells.len()];
        for (row, entries) in rows.iter_mut().enumerate() {
            features.visit(row, |feature, value| entries.push((feature, value)));
        }
        Ok((codings, rows))
    }

    #[test]
    fn a_blank_number_is_told_from_the_mean_and_later_rows_are_not_fitted_on() -> Result<()> {
        let (_, rows) = encoded(&["1.5", "3.5", r"\N", "2.5", "1e9"], 3)?;
        let wanted = [(0, -1.0), (0, 1.0), (1, 1.0), (0, 0.0), (0, MAX_DEVIATIONS)];
        assert_eq!(rows.concat(), wanted);
        Ok(())
    }

    #[test]
    fn a_stray_word_does_not_turn_numbers_into_text() -> Result<()> {
        let mut cells = Vec::from_iter((0..40).map(|at| format!("{at}.5")));
        cells[7] = "?".into();
        let (codings, rows) = encoded(&Vec::from_iter(cells.iter().map(String::as_str)), 40)?;
        assert_eq!(
            (codings[0].role(), &rows[7][..]),
            (Role::Numeric, &[(1, 1.0)][..])
        );
        Ok(())
    }

    #[test]
    fn a_few_whole_numbers_are_categories_too() -> Result<()> {
        let (codings, _) = encoded(&["1", "2", "7", "1", "2", "7"], 6)?;
        let kinds = Vec::from_iter(codings.iter().map(|it| (it.role(), it.width())));
        assert_eq!(kinds, [(Role::Numeric, 2), (Role::Categorical, 3)]);
        Ok(())
    }

    #[test]
    fn categories_and_items_are_those_that_recur_in_the_fitted_rows() -> Result<()> {
        let (_, rows) = encoded(&["Red", "red", "blue", "new", "new"], 3)?;
        assert_eq!(Vec::from_iter(rows.iter().map(Vec::len)), [1, 1, 0, 0, 0]);
        let (_, rows) = encoded(&["a|b", "b|c", "b|a", "c|c|a"], 3)?;
        assert_eq!(Vec::from_iter(rows.iter().map(Vec::len)), [2, 1, 2, 1]);
        Ok(())
    }

    #[test]
    fn texts_that_all_differ_are_read_by_their_words() -> Result<()> {
        let note = |at: usize| format!("Parcel {at} came {}!", ["late", "Broken"][at % 2]);
        let cells = Vec::from_iter((0..30).map(note));
        let (codings, _) = encoded(&Vec::from_iter(cells.iter().map(String::as_str)), 30)?;
        let wanted = ["came", "parcel", "broken", "late"];
        assert!(matches!(&codings[0], KindCoding::Words(words) if *words == wanted));
        Ok(())
    }
}
