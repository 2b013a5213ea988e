//! A value becomes a postcard body.

use serde::ser::{self, Error as _, Serialize, Serializer};
use sinew_storage::Result;

use super::{Container, Failure, Walk};

type EncodeResult<T = ()> = Result<T, Failure>;

pub(super) fn encode<T: Serialize + ?Sized>(value: &T) -> Result<Container> {
    let mut encoder = Encoder::default();
    value.serialize(&mut encoder).map_err(|failure| failure.0)?;
    Ok(Container {
        holds: encoder.walk.name,
        body: encoder.body,
    })
}

#[derive(Default)]
struct Encoder {
    body: Vec<u8>,
    walk: Walk,
}

impl Encoder {
    fn put<T: Serialize + ?Sized>(&mut self, scalar: &T) -> EncodeResult {
        postcard::to_io(scalar, &mut self.body)
            .map(drop)
            .map_err(Failure::custom)
    }

    fn put_length(&mut self, len: Option<usize>) -> EncodeResult<&mut Self> {
        let unknown = "the native format cannot store a list or map of unknown length, as #[serde(flatten)] makes";
        self.put(&len.ok_or_else(|| Failure::custom(unknown))?)?;
        Ok(self)
    }

    fn named(&mut self, name: &str) -> &mut Self {
        self.walk.meet(name);
        self
    }

    fn variant(&mut self, name: &str, index: u32) -> EncodeResult<&mut Self> {
        self.named(name).put(&index)?;
        Ok(self)
    }

    fn nested<T: Serialize + ?Sized>(&mut self, value: &T) -> EncodeResult {
        self.walk.descend()?;
        value.serialize(&mut *self)?;
        self.walk.depth -= 1;
        Ok(())
    }
}

macro_rules! scalars {
    ($($method:ident $type:ident)+) => {$(
        fn $method(self, value: $type) -> EncodeResult {
            self.named(stringify!($type)).put(&value)
        }
    )+};
}

impl Serializer for &mut Encoder {
    type Ok = ();
    type Error = Failure;
    type SerializeSeq = Self;
    type SerializeTuple = Self;
    type SerializeTupleStruct = Self;
    type SerializeTupleVariant = Self;
    type SerializeMap = Self;
    type SerializeStruct = Self;
    type SerializeStructVariant = Self;

    scalars! {
        serialize_bool bool serialize_char char serialize_f32 f32 serialize_f64 f64
        serialize_i8 i8 serialize_i16 i16 serialize_i32 i32 serialize_i64 i64 serialize_i128 i128
        serialize_u8 u8 serialize_u16 u16 serialize_u32 u32 serialize_u64 u64 serialize_u128 u128
    }

    fn is_human_readable(&self) -> bool {
        false
    }

    fn serialize_str(self, text: &str) -> EncodeResult {
        self.named("text").put(text)
    }

    fn serialize_bytes(self, bytes: &[u8]) -> EncodeResult {
        self.named("bytes").put(&bytes.len())?;
        self.body.extend_from_slice(bytes);
        Ok(())
    }

    fn serialize_none(self) -> EncodeResult {
        self.walk.meet_wrapper("option", true);
        self.put(&false)
    }

    fn serialize_some<T: Serialize + ?Sized>(self, value: &T) -> EncodeResult {
        self.walk.meet_wrapper("option", false);
        self.put(&true)?;
        self.nested(value)
    }

    fn serialize_unit(self) -> EncodeResult {
        self.serialize_unit_struct("unit")
    }

    fn serialize_unit_struct(self, name: &'static str) -> EncodeResult {
        self.walk.meet(name);
        Ok(())
    }

    fn serialize_unit_variant(
        self,
        name: &'static str,
        index: u32,
        _: &'static str,
    ) -> EncodeResult {
        self.named(name).put(&index)
    }

    fn serialize_newtype_struct<T: Serialize + ?Sized>(
        self,
        name: &'static str,
        value: &T,
    ) -> EncodeResult {
        self.named(name).nested(value)
    }

    fn serialize_newtype_variant<T>(
        self,
        name: &'static str,
        index: u32,
        _: &'static str,
        value: &T,
    ) -> EncodeResult
    where
        T: Serialize + ?Sized,
    {
        self.variant(name, index)?.nested(value)
    }

    fn serialize_seq(self, len: Option<usize>) -> EncodeResult<Self> {
        self.walk.meet_wrapper("list", len == Some(0));
        self.put_length(len)
    }

    fn serialize_tuple(self, _: usize) -> EncodeResult<Self> {
        Ok(self.named("tuple"))
    }

    fn serialize_tuple_struct(self, name: &'static str, _: usize) -> EncodeResult<Self> {
        Ok(self.named(name))
    }

    fn serialize_tuple_variant(
        self,
        name: &'static str,
        index: u32,
        _: &'static str,
        _: usize,
    ) -> EncodeResult<Self> {
        self.variant(name, index)
    }

    fn serialize_map(self, len: Option<usize>) -> EncodeResult<Self> {
        self.named("map").put_length(len)
    }

    fn serialize_struct(self, name: &'static str, fields: usize) -> EncodeResult<Self> {
        self.named(name).put_length(Some(fields))
    }

    fn serialize_struct_variant(
        self,
        name: &'static str,
        index: u32,
        _: &'static str,
        fields: usize,
    ) -> EncodeResult<Self> {
        self.variant(name, index)?.put_length(Some(fields))
    }
}

macro_rules! unnamed_parts {
    ($($trait:ident: $($method:ident)+;)+) => {$(
        impl ser::$trait for &mut Encoder {
            type Ok = ();
            type Error = Failure;

            $(fn $method<T: Serialize + ?Sized>(&mut self, value: &T) -> EncodeResult {
                self.nested(value)
            })+

            fn end(self) -> EncodeResult {
                Ok(())
            }
        }
    )+};
}

unnamed_parts! {
    SerializeSeq: serialize_element;
    SerializeTuple: serialize_element;
    SerializeTupleStruct: serialize_field;
    SerializeTupleVariant: serialize_field;
    SerializeMap: serialize_key serialize_value;
}

macro_rules! named_parts {
    ($($trait:ident)+) => {$(
        impl ser::$trait for &mut Encoder {
            type Ok = ();
            type Error = Failure;

            fn serialize_field<T: Serialize + ?Sized>(&mut self, _: &'static str, value: &T) -> EncodeResult {
                self.nested(value)
            }

            // Fields are found by position, so a file that lacks one could never be read.
            fn skip_field(&mut self, name: &'static str) -> EncodeResult {
                Err(Failure::custom(format_args!(
                    "the native format stores every field; remove skip_serializing_if from `{name}`"
                )))
            }

            fn end(self) -> EncodeResult {
                Ok(())
            }
        }
    )+};
}

named_parts!(SerializeStruct SerializeStructVariant);
