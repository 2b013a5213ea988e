//! Element types, as values and as Rust types.

use std::fmt;
use std::str::FromStr;

use half::{bf16, f16};
use serde::{Deserialize, Deserializer, Serialize, Serializer};

use crate::{Error, Result, error};

mod sealed {
    pub trait Sealed: bytemuck::NoUninit + bytemuck::CheckedBitPattern {}
}

/// A Rust type that a tensor can hold: `bool`, the integers up to 64 bits, and the four floats.
pub trait Element: sealed::Sealed + Copy + PartialOrd + fmt::Debug + Send + Sync + 'static {
    /// This type as a value.
    const DTYPE: DType;
}

macro_rules! element_types {
    ($($variant:ident $type:ident $numpy:literal;)+) => {
        /// The type of a tensor's elements.
        ///
        /// ```
        /// # use sinew_storage::DType;
        /// assert_eq!("float32".parse::<DType>()?, DType::F32);
        /// assert_eq!(DType::F32.to_string(), "f32");
        /// # Ok::<(), sinew_storage::Error>(())
        /// ```
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
        #[non_exhaustive]
        pub enum DType {
            $(#[doc = concat!("`", stringify!($type), "`, NumPy's `", $numpy, "`.")] $variant,)+
        }

        impl DType {
            /// Every element type.
            pub const ALL: &[DType] = &[$(Self::$variant),+];

            /// The short name, as in Rust.
            pub fn name(self) -> &'static str {
                match self { $(Self::$variant => stringify!($type),)+ }
            }

            /// The size of one element in bytes.
            #[inline]
            pub fn size(self) -> usize {
                match self { $(Self::$variant => size_of::<$type>(),)+ }
            }

            fn numpy_name(self) -> &'static str {
                match self { $(Self::$variant => $numpy,)+ }
            }
        }

        $(
            impl sealed::Sealed for $type {}
            impl Element for $type {
                const DTYPE: DType = DType::$variant;
            }
        )+
    };
}

element_types! {
    Bool bool "bool";
    I8 i8 "int8";
    I16 i16 "int16";
    I32 i32 "int32";
    I64 i64 "int64";
    U8 u8 "uint8";
    U16 u16 "uint16";
    U32 u32 "uint32";
    U64 u64 "uint64";
    F16 f16 "float16";
    BF16 bf16 "bfloat16";
    F32 f32 "float32";
    F64 f64 "float64";
}

impl DType {
    /// Whether this is one of the four floating-point types.
    #[inline]
    pub fn is_float(self) -> bool {
        matches!(self, Self::F16 | Self::BF16 | Self::F32 | Self::F64)
    }

    /// Whether this is a signed or unsigned integer; `bool` is not.
    #[inline]
    pub fn is_integer(self) -> bool {
        !self.is_float() && self != Self::Bool
    }
}

impl fmt::Display for DType {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.name())
    }
}

impl FromStr for DType {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let name = if text == "boolean" { "bool" } else { text };
        let found = Self::ALL
            .iter()
            .find(|dtype| dtype.name() == name || dtype.numpy_name() == name);
        found.copied().ok_or_else(|| {
            let names: Vec<_> = Self::ALL.iter().map(|dtype| dtype.name()).collect();
            error!(
                DType,
                "{text:?} is no element type; the types are {}",
                names.join(", ")
            )
        })
    }
}

// Stored by name, so that new types can go anywhere in the list.
impl Serialize for DType {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(self.name())
    }
}

impl<'de> Deserialize<'de> for DType {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        String::deserialize(deserializer)?
            .parse()
            .map_err(serde::de::Error::custom)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_type_parses_from_its_short_name_and_its_numpy_name() {
        for &dtype in DType::ALL {
            assert_eq!(dtype.name().parse::<DType>().unwrap(), dtype);
            assert_eq!(dtype.numpy_name().parse::<DType>().unwrap(), dtype);
        }
        assert_eq!("boolean".parse::<DType>().unwrap(), DType::Bool);
        assert_eq!("uint16".parse::<DType>().unwrap(), DType::U16);
        assert!(
            "f128"
                .parse::<DType>()
                .unwrap_err()
                .to_string()
                .contains("f128")
        );
    }
}
