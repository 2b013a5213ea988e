//! What the names of tables and columns say about keys and times, and finding them as users type them.

use sinew_storage::Result;
use sinew_storage::internal::error;

use crate::names::{Name, is_in, words};
use crate::table::position_by_name;
use crate::words::{excerpt, listed};

const ID_WORDS: &str = "id uuid guid";
/// These often mark a key, as in `order_no`, but also a feature, as in `zip_code`.
const WEAK_ID_WORDS: &str = "key no nr num number code ref sk pk fk";
/// What warehouses and exports add to the name of a table.
const TABLE_AFFIXES: &str = "dim fact fct tbl table dataset data raw stg export";
/// Columns that name another row of their own table.
const SELF_ROLES: &str =
    "parent manager supervisor boss referrer referredby reportsto replyto inreplyto";
/// Words that say no more than that a column holds a time.
const TIME_WORDS: &str = "date time timestamp datetime ts dt at on utc unix epoch ms day when";
/// What a row's own time is called, beside those words.
const WRITTEN: &str = "created creation create inserted added event occurred recorded logged";
/// The first thing that happens to an event.
const STARTED: &str =
    "placed purchase purchased submitted posted issued sent start started booked transaction";
/// The first thing that happens to something that then lasts.
const FOUNDED: &str = "signup signed join joined registered registration since hire hired launch launched \
    opened founded established release released";
/// Tables of things that last, whatever their dates are called.
const THINGS: &str = "customer client user member person employee player driver team account company supplier vendor \
    seller store shop branch product movie film book song device";
const BIRTH: &str = "dob birth birthdate birthday born dateofbirth";

/// How surely a column is named after a table.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Likeness {
    /// As `customer`, `customer_no` or `cust_id` is after `customers`.
    Loose,
    /// As `billing_customer_id` is.
    Role,
    /// As `customer_id` is.
    Exact,
}

/// One spelling for the singular and the plural.
fn stem(word: &str) -> String {
    match word {
        "people" => "person".into(),
        "children" => "child".into(),
        _ => match word.trim_end_matches(['s', 'e']) {
            "" => word.into(),
            stem => stem
                .strip_suffix('y')
                .map_or(stem.into(), |it| it.to_owned() + "i"),
        },
    }
}

/// Whether two lists of words name the same thing, however the words are joined.
fn same_noun(a: &[String], b: &[String]) -> bool {
    let stems = |words: &[String]| words.iter().map(|word| stem(word)).collect::<String>();
    !a.is_empty() && (stems(a) == stems(b) || stem(&a.concat()) == stem(&b.concat()))
}

/// The name of a table or a column, cut into words.
#[derive(Clone, Debug)]
pub struct Words(Vec<String>);

impl Words {
    pub fn of_column(name: &str) -> Self {
        Self(words(name))
    }

    pub fn of_table(name: &str) -> Self {
        let all = words(name);
        let mut own = all.clone();
        own.retain(|word| !is_in(TABLE_AFFIXES, word));
        Self(if own.is_empty() { all } else { own })
    }

    fn has(&self, list: &str) -> bool {
        self.0.iter().any(|word| is_in(list, word))
    }

    /// The words without the first or last, if that is in `list`.
    fn without_mark(&self, list: &str) -> Option<&[String]> {
        match &self.0[..] {
            [rest @ .., last] if is_in(list, last) => Some(rest),
            [first, rest @ ..] if is_in(list, first) => Some(rest),
            _ => None,
        }
    }

    /// The words before `id`, which may be joined to the last of them.
    fn before_id(&self) -> Option<Vec<String>> {
        if let Some(rest) = self.without_mark(ID_WORDS) {
            return Some(rest.to_vec());
        }
        let (last, rest) = self.0.split_last()?;
        Some([rest, &[last.strip_suffix("id")?.to_owned()]].concat())
    }

    pub fn is_plain_id(&self) -> bool {
        self.0 == ["id"]
    }

    pub fn is_same(&self, other: &Self) -> bool {
        self.0.concat() == other.0.concat()
    }

    /// Whether this name is `other` with a role before it, as `home_team_id` is `team_id`.
    pub fn ends_with(&self, other: &Self) -> bool {
        self.0.ends_with(&other.0)
    }

    /// How surely a column of this name is named after `table`.
    pub fn likeness(&self, table: &Self) -> Option<Likeness> {
        let table = &table.0[..];
        let Some(noun) = self.before_id() else {
            let noun = self.without_mark(WEAK_ID_WORDS).unwrap_or(&self.0);
            return same_noun(noun, table).then_some(Likeness::Loose);
        };
        if same_noun(&noun, table) {
            return Some(Likeness::Exact);
        }
        // A role comes before the noun, or a number after it, as in `team1_id`.
        let end = noun
            .iter()
            .rposition(|word| !word.starts_with(char::is_numeric))?;
        if (0..=end).any(|start| same_noun(&noun[start..=end], table)) {
            return Some(Likeness::Role);
        }
        let is_cut_short = noun.len() == table.len()
            && noun.concat().len() >= 3
            && noun.iter().zip(table).all(|(a, b)| b.starts_with(a));
        let lacks_prefix = (1..table.len()).any(|start| same_noun(&noun, &table[start..]));
        (is_cut_short || lacks_prefix).then_some(Likeness::Loose)
    }

    /// Whether a column of this name may count things, as `orders` and `order_number` do. Small counts fit any key.
    pub fn may_count(&self) -> bool {
        let is_plural =
            |word: &String| word.ends_with('s') && !word.ends_with("us") && !word.ends_with("ss");
        self.has("no nr num number") || self.0.last().is_some_and(is_plural)
    }

    /// Whether a column of this name usually refers to its own table.
    pub fn is_self_role(&self) -> bool {
        let noun = self.before_id().unwrap_or_else(|| self.0.clone());
        is_in(SELF_ROLES, &noun.concat())
    }

    /// Whether numbers in a column of this name may be times.
    pub fn suggests_time(&self) -> bool {
        // The last word says what a column holds: `purchase_time`, but `purchase_price`.
        let is_last = |list| self.0.last().is_some_and(|word| is_in(list, word));
        // `posted` and `last_modified` are times, but `amount_received` is not.
        let is_past = match &self.0[..] {
            [word] => word.ends_with("ed"),
            [first, word] => is_in("first last", first) && word.ends_with("ed"),
            _ => false,
        };
        let is_first = self
            .0
            .first()
            .is_some_and(|word| is_in("date time timestamp ts", word));
        is_last(TIME_WORDS)
            || is_last("dob")
            || is_past
            || is_first
            || self.0.concat().ends_with("date")
    }

    /// Whether a column of this name can hardly hold anything but times.
    pub fn promises_time(&self) -> bool {
        // `year_to_date` is an amount.
        if self.has("to") {
            return false;
        }
        match &self.0[..] {
            [_, .., last] if last == "at" => true,
            [.., last] => is_in("date timestamp datetime", last),
            [] => false,
        }
    }

    /// `1.2.10` is a date anywhere else.
    pub fn is_version(&self) -> bool {
        self.has("version") && !self.promises_time()
    }

    pub fn is_birth(&self) -> bool {
        self.has(BIRTH)
    }

    /// Whether a row with a time of this name is a thing that lasts, and no event.
    pub fn is_founding(&self) -> bool {
        self.has(FOUNDED)
    }

    /// Whether a table of this name holds things that last, and no events.
    pub fn is_thing(&self) -> bool {
        let last = self.0.last().map(|word| stem(word));
        THINGS
            .split_whitespace()
            .any(|thing| Some(stem(thing)) == last)
    }

    /// How surely a date of this name is when a row of `table` was written: 2, 1, or 0 for not at all.
    pub fn time_rank(&self, table: &Self) -> u8 {
        let mut rest = self.0.clone();
        rest.retain(|word| !is_in(TIME_WORDS, word));
        let joined = rest.concat();
        let word = joined.strip_suffix("date").unwrap_or(&joined);
        // `ordered_at` is named after `orders`, as `order_date` is.
        let noun = [word.strip_suffix("ed").unwrap_or(word).to_owned()];
        let is_of_table = (0..table.0.len()).any(|start| same_noun(&noun, &table.0[start..]));
        if word.is_empty() || is_in(WRITTEN, word) || is_of_table {
            2
        } else {
            u8::from(self.has(STARTED) || self.has(FOUNDED) || self.has(WRITTEN))
        }
    }
}

/// Whether a column of this name holds ids, whether or not their table is there.
pub fn is_id(name: &str) -> bool {
    let words = Words::of_column(name);
    words.without_mark(ID_WORDS).is_some() || (words.0.len() == 1 && Name::new(name).has_id)
}

/// The text inside quotes or brackets, as SQL writes names and values; otherwise all of it.
pub fn unquoted(text: &str) -> &str {
    let text = text.trim();
    let inside = |(open, close): (char, char)| text.strip_prefix(open)?.strip_suffix(close);
    let pairs = [('"', '"'), ('\'', '\''), ('`', '`'), ('[', ']')];
    pairs.into_iter().find_map(inside).unwrap_or(text)
}

fn find(names: &[&str], name: &str) -> Option<usize> {
    position_by_name(names, name).or_else(|| position_by_name(names, unquoted(name)))
}

pub fn table_position(tables: &[&str], name: &str) -> Result<usize> {
    find(tables, name).ok_or_else(|| {
        let name = excerpt(name);
        let tables = listed(tables, "and");
        error!(
            NotFound,
            "there is no table {name:?}; the tables are {tables}"
        )
    })
}

pub fn column_position(table: &str, columns: &[&str], name: &str) -> Result<usize> {
    find(columns, name).ok_or_else(|| {
        let name = excerpt(name);
        let columns = listed(columns, "and");
        error!(
            NotFound,
            "the table {table:?} has no column {name:?}; its columns are {columns}"
        )
    })
}

/// The table and the column in `TABLE.COL`, or the table alone. Either name may itself have points.
pub fn split_path(tables: &[&str], path: &str) -> Result<(usize, Option<String>)> {
    if let Some(table) = find(tables, path) {
        return Ok((table, None));
    }
    let split = |(at, _)| {
        Some((
            find(tables, &path[..at])?,
            Some(path[at + 1..].trim().to_owned()),
        ))
    };
    match path.rmatch_indices('.').find_map(split) {
        Some(found) => Ok(found),
        None => table_position(tables, path.split('.').next().unwrap_or(path)).map(|at| (at, None)),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_key_is_named_after_its_table_in_any_style() {
        let cases = [
            ("driverId", "drivers", Some(Likeness::Exact)),
            ("CUSTOMERID", "Customer", Some(Likeness::Exact)),
            ("id_category", "dim_categories", Some(Likeness::Exact)),
            ("address_id", "addresses", Some(Likeness::Exact)),
            ("movieId", "movies", Some(Likeness::Exact)),
            ("person_id", "people", Some(Likeness::Exact)),
            (
                "driverStandingsId",
                "driver_standings",
                Some(Likeness::Exact),
            ),
            ("invoice_line_id", "invoicelines", Some(Likeness::Exact)),
            ("home_team_id", "teams", Some(Likeness::Role)),
            ("team2_id", "teams", Some(Likeness::Role)),
            ("qualifyId", "qualifying", Some(Likeness::Loose)),
            ("order_no", "orders", Some(Likeness::Loose)),
            ("item_id", "order_items", Some(Likeness::Loose)),
            ("order_id", "order_items", None),
            ("grid", "groups", None),
            ("id", "orders", None),
        ];
        for (column, table, expected) in cases {
            let likeness = Words::of_column(column).likeness(&Words::of_table(table));
            assert_eq!(likeness, expected, "{column} of {table}");
        }
    }

    #[test]
    fn a_rows_own_time_is_told_from_its_other_dates_by_name() {
        let rank = |name| Words::of_column(name).time_rank(&Words::of_table("orders"));
        let own = ["date", "created_at", "OrderDate", "orderdate", "ordered_at"];
        assert_eq!(own.map(rank), [2; 5]);
        assert_eq!(["placed_at", "shipped_at", "due_date"].map(rank), [1, 0, 0]);
    }
}
