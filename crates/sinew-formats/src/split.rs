//! Building a split column from masks or lists of rows.

use sinew_storage::Result;
use sinew_storage::internal::{ensure, out_of_range};
use sinew_table::{DataColumn, Role};

pub const PARTS: [&str; 3] = ["train", "valid", "test"];

pub struct SplitBuilder(Vec<Option<u8>>);

impl SplitBuilder {
    pub fn new(rows: usize) -> Self {
        Self(vec![None; rows])
    }

    /// Puts a row into one of [`PARTS`].
    pub fn assign(&mut self, row: usize, part: usize) -> Result<()> {
        let rows = self.0.len();
        let slot = self
            .0
            .get_mut(row)
            .ok_or_else(|| out_of_range("row", row, rows))?;
        let earlier = usize::from(*slot.get_or_insert(part as u8));
        ensure!(
            earlier == part,
            Format,
            "row {row} is in both the {} and the {} set",
            PARTS[earlier],
            PARTS[part]
        );
        Ok(())
    }

    /// The column, unless no row is in any part.
    pub fn into_column(self) -> Option<DataColumn> {
        let cells = self
            .0
            .iter()
            .map(|part| part.map_or("", |part| PARTS[usize::from(part)]));
        self.0
            .iter()
            .any(Option::is_some)
            .then(|| DataColumn::from_texts("split", cells).with_role(Role::Split))
    }
}
