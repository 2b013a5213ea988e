//! The stored forms of columns and frames, which loading checks.

use std::sync::Arc;

use serde::de::Error as _;
use serde::{Deserialize, Deserializer, Serialize, Serializer};
use sinew_tensor::Tensor;

use crate::column::{Column, check_rows};
use crate::fields::{Name, check_distinct, in_field};
use crate::frame::Frame;
use crate::initializer::Initializers;

#[derive(Serialize, Deserialize)]
#[serde(rename = "Column")]
struct ColumnWire {
    values: Tensor,
}

impl Serialize for Column {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        ColumnWire {
            values: self.tensor().clone(),
        }
        .serialize(serializer)
    }
}

impl<'de> Deserialize<'de> for Column {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        Self::new(ColumnWire::deserialize(deserializer)?.values).map_err(D::Error::custom)
    }
}

#[derive(Serialize, Deserialize)]
#[serde(rename = "Frame")]
struct FrameWire {
    num_rows: usize,
    columns: Arc<Vec<(Name, Column)>>,
    initializers: Arc<Initializers>,
}

impl Serialize for Frame {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let Self {
            num_rows,
            columns,
            initializers,
        } = self.clone();
        FrameWire {
            num_rows,
            columns,
            initializers,
        }
        .serialize(serializer)
    }
}

impl<'de> Deserialize<'de> for Frame {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let FrameWire {
            num_rows,
            columns,
            initializers,
        } = FrameWire::deserialize(deserializer)?;
        check_distinct(&columns).map_err(D::Error::custom)?;
        for (name, column) in columns.iter() {
            check_rows(column.tensor(), num_rows)
                .map_err(in_field(name))
                .map_err(D::Error::custom)?;
        }
        Ok(Self {
            num_rows,
            columns,
            initializers,
        })
    }
}
