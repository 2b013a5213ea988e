//! A data set's own split: recognising the names of its parts, and building the column.

use sinew_storage::internal::{ensure, error, out_of_range};
use sinew_storage::{Error, Result};
use sinew_table::{DataColumn, Role};

/// One of the three sets of rows.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum SplitPart {
    Train,
    Valid,
    Test,
}

impl SplitPart {
    pub const ALL: [Self; 3] = [Self::Train, Self::Valid, Self::Test];

    /// Its cell in a split column.
    pub fn name(self) -> &'static str {
        match self {
            Self::Train => "train",
            Self::Valid => "valid",
            Self::Test => "test",
        }
    }

    /// The name of its mask in PyG and DGL.
    pub fn mask_name(self) -> &'static str {
        match self {
            Self::Train => "train_mask",
            Self::Valid => "val_mask",
            Self::Test => "test_mask",
        }
    }

    /// The part that a word stands for, in any letter case.
    pub fn from_word(word: &str) -> Option<Self> {
        match word.to_ascii_lowercase().as_str() {
            "train" | "training" | "trn" => Some(Self::Train),
            "val" | "valid" | "validation" | "dev" => Some(Self::Valid),
            "test" | "testing" | "tst" => Some(Self::Test),
            _ => None,
        }
    }
}

/// What the name of an array or a column says about the split.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum SplitName {
    /// A flag for each row: `val_mask`, `mask_train`.
    Mask(SplitPart),
    /// The numbers of the rows: `train_idx`, `idx_val`.
    Indices(SplitPart),
    /// The part alone, as in `train`, `test_nodes` or `is_valid`. It may also be an ordinary column.
    Bare(SplitPart),
    /// A mask or a list of rows whose part is not clear: `holdout_mask`, `train_idx_20`.
    Unclear,
}

impl SplitName {
    pub fn part(self) -> Option<SplitPart> {
        match self {
            Self::Mask(part) | Self::Indices(part) | Self::Bare(part) => Some(part),
            Self::Unclear => None,
        }
    }

    /// `None` for a name that has nothing to do with a split, such as `test_score`.
    pub fn parse(name: &str) -> Option<Self> {
        let mut parts = Vec::new();
        let mut is_mask = false;
        let mut is_indices = false;
        let mut has_other_words = false;
        let words = words(name);
        for word in &words {
            match word.as_str() {
                "mask" | "masks" => is_mask = true,
                "idx" | "index" | "indices" | "indexes" | "ids" | "id" | "nid" | "nids" => {
                    is_indices = true
                }
                "is" | "node" | "nodes" | "set" | "split" | "splits" => {}
                word => match SplitPart::from_word(word) {
                    Some(part) => parts.push(part),
                    None => has_other_words = true,
                },
            }
        }
        let says_rows = |word: &String| matches!(word.as_str(), "mask" | "masks" | "idx");
        match parts[..] {
            [part] if !has_other_words && is_mask => Some(Self::Mask(part)),
            [part] if !has_other_words && is_indices => Some(Self::Indices(part)),
            [part] if !has_other_words => Some(Self::Bare(part)),
            [_, ..] if is_indices => Some(Self::Unclear),
            _ => words.iter().any(says_rows).then_some(Self::Unclear),
        }
    }
}

/// The words of `snake_case`, `kebab-case` or `camelCase`, in lower case.
fn words(name: &str) -> Vec<String> {
    let mut spaced = String::new();
    let mut previous = ' ';
    for letter in name.chars() {
        if previous.is_lowercase() && !letter.is_lowercase() {
            spaced.push(' ');
        }
        spaced.push(if letter.is_alphanumeric() {
            letter.to_ascii_lowercase()
        } else {
            ' '
        });
        previous = letter;
    }
    spaced.split_whitespace().map(str::to_owned).collect()
}

/// Gathers the parts of a split into one column.
pub struct SplitBuilder {
    parts: Vec<Option<SplitPart>>,
}

impl SplitBuilder {
    pub fn new(rows: usize) -> Self {
        Self {
            parts: vec![None; rows],
        }
    }

    /// Puts a row into a part. It is an error if the row is in another already.
    pub fn assign(&mut self, row: usize, part: SplitPart) -> Result<()> {
        let rows = self.parts.len();
        let slot = self
            .parts
            .get_mut(row)
            .ok_or_else(|| out_of_range("row", row, rows))?;
        let earlier = *slot.get_or_insert(part);
        ensure!(
            earlier == part,
            Format,
            "row {row} is in both the {} and the {} set",
            earlier.name(),
            part.name()
        );
        Ok(())
    }

    /// Refuses to go on without the array or column `name`, which is [`SplitName::Unclear`], if it
    /// may be what the split lacks. Scores on other rows than the file's own would mislead.
    pub fn check_can_ignore(&self, name: &str) -> Result<()> {
        let num_parts = SplitPart::ALL
            .iter()
            .filter(|&&part| self.parts.contains(&Some(part)))
            .count();
        let names_a_part = words(name)
            .iter()
            .any(|word| SplitPart::from_word(word).is_some());
        // With no sign of a split at all, a lone `mask` is likelier a feature.
        if num_parts == 3 || (num_parts == 0 && !names_a_part) {
            return Ok(());
        }
        Err(unclear_split(name))
    }

    /// The column, unless no row is in any part.
    pub fn into_column(self) -> Option<DataColumn> {
        let cells = self
            .parts
            .iter()
            .map(|part| part.map_or("", SplitPart::name));
        let has_rows = self.parts.iter().any(Option::is_some);
        has_rows.then(|| DataColumn::from_texts("split", cells).with_role(Role::Split))
    }
}

fn unclear_split(name: &str) -> Error {
    error!(
        Format,
        "{name:?} looks like a part of the split, but not clearly which; \
         call the parts train_mask, val_mask and test_mask, or give it a name without \"mask\" or \"idx\""
    )
}

#[cfg(test)]
mod tests {
    use super::SplitName::{Bare, Indices, Mask, Unclear};
    use super::SplitPart::{Test, Train, Valid};
    use super::*;

    #[test]
    fn the_parts_of_a_split_are_known_in_their_usual_spellings() {
        for (name, meaning) in [
            ("valid_mask", Some(Mask(Valid))),
            ("Validation-Masks", Some(Mask(Valid))),
            ("trainMask", Some(Mask(Train))),
            ("is_test", Some(Bare(Test))),
            ("idx_val", Some(Indices(Valid))),
            ("test_node_ids", Some(Indices(Test))),
            ("dev", Some(Bare(Valid))),
            ("train_mask2", Some(Unclear)),
            ("train_val_mask", Some(Unclear)),
            ("holdout_idx", Some(Unclear)),
            ("test_score", None),
            ("is_valid_email", None),
            ("node_id", None),
        ] {
            assert_eq!(SplitName::parse(name), meaning, "{name}");
        }
    }
}
