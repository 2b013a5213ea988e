//! From the columns of a data set to labels and matrices of features.

mod by_kind;
mod coding;
mod describe;
pub mod digest;
mod encoder;
pub mod events;
mod feature_rows;
pub mod id_codes;
mod labels;
mod placeholders;
mod quantiles;
mod roles;
mod scale;
mod schema;
mod sides;
mod spelling;
mod tally;
mod target;
pub mod times;

use serde::{Deserialize, Serialize};

pub use by_kind::{Cells, Fitting, KindCoding};
pub use describe::{ColumnSummary, DegreeSummary, Description, describe};
pub use encoder::{Encoder, Feature, Findings};
pub use feature_rows::FeatureRows;
pub use quantiles::sampled_rows;
pub use roles::{Columns, Roles, column, columns, option_for};
pub use scale::Scale;
pub use schema::{EdgeSchema, Encoded, FittingRows, HistoryCoding, LabelColumn, Schema, Thinning};
pub use sides::Sides;
pub use tally::OutOfRange;
pub use target::{Decision, Target};

/// The rules by which a training prepares its data. A checkpoint keeps them, so that it resumes as it began.
#[derive(Clone, Copy, Debug, Default, PartialEq, PartialOrd, Serialize, Deserialize)]
pub enum Preparation {
    /// That of the first release, whose checkpoints do not name it: features are fitted on the labelled training rows,
    /// every spelling is a class or category of its own, and an edge is an edge however often it was listed.
    #[default]
    V1,
    V2,
    /// Recipes are searched, every node has its degree, and skewed numbers are ranked.
    V3,
}

impl Preparation {
    pub const CURRENT: Self = Self::V3;
}
