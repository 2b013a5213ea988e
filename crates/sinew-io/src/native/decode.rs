//! A postcard body becomes a value.

use serde::de::value::U32Deserializer;
use serde::de::{self, Deserialize, DeserializeSeed, Deserializer, Visitor};
use sinew_storage::Result;
use sinew_storage::internal::{ensure, error};

use super::{Container, Failure, Walk};

type DecodeResult<T = ()> = Result<T, Failure>;

pub(super) fn decode<'de, T: Deserialize<'de>>(stored: &'de Container) -> Result<T> {
    let mut decoder = Decoder {
        rest: &stored.body,
        holds: &stored.holds,
        walk: Walk::default(),
    };
    let value = T::deserialize(&mut decoder).map_err(|failure| failure.0)?;
    let holds = &stored.holds;
    let left = decoder.rest.len();
    ensure!(
        left == 0,
        Format,
        "the stored `{holds}` has other fields than this one: {left} bytes are left over"
    );
    Ok(value)
}

struct Decoder<'de> {
    rest: &'de [u8],
    holds: &'de str,
    walk: Walk,
}

impl<'de> Decoder<'de> {
    fn take<T: Deserialize<'de>>(&mut self) -> DecodeResult<T> {
        let (scalar, rest) =
            postcard::take_from_bytes(self.rest).map_err(|cause| self.malformed(&cause))?;
        self.rest = rest;
        Ok(scalar)
    }

    #[cold]
    fn malformed(&self, cause: &postcard::Error) -> Failure {
        Failure(error!(
            Format,
            "the stored `{}` is damaged, or has other fields than this one: {cause}", self.holds
        ))
    }

    /// Checks, as soon as the type that is asked for shows its name, that the file holds that type.
    #[inline]
    fn named(&mut self, name: &str) -> DecodeResult<&mut Self> {
        if !self.walk.named {
            self.walk.meet(name);
            if self.walk.name != self.holds {
                return Err(Failure(error!(
                    Format,
                    "the file holds `{}`, not `{}`", self.holds, self.walk.name
                )));
            }
        }
        Ok(self)
    }

    /// The number of elements in a list or an option.
    fn wrapper(&mut self, name: &str) -> DecodeResult<usize> {
        if !self.walk.named {
            let held = self
                .holds
                .strip_prefix(&self.walk.name)
                .and_then(|rest| rest.strip_prefix(name));
            if held.is_some_and(|rest| rest.starts_with(" of ")) {
                self.walk.meet_wrapper(name, false);
            } else {
                self.named(name)?;
            }
        }
        self.take()
    }

    /// The fields of a struct. Those that the file lacks are left to their `#[serde(default)]`.
    fn fields<V: Visitor<'de>>(&mut self, visitor: V) -> DecodeResult<V::Value> {
        let left = self.take()?;
        let mut parts = Parts {
            decoder: self,
            left,
        };
        let value = visitor.visit_seq(&mut parts)?;
        match parts.left {
            0 => Ok(value),
            more => Err(Failure(error!(
                Unsupported,
                "a struct in the stored `{}` has {more} more fields than this program knows; use a newer release",
                self.holds
            ))),
        }
    }

    fn nested<T>(&mut self, read: impl FnOnce(&mut Self) -> DecodeResult<T>) -> DecodeResult<T> {
        self.walk.descend()?;
        let value = read(self)?;
        self.walk.depth -= 1;
        Ok(value)
    }
}

macro_rules! scalars {
    ($($method:ident $visit:ident $name:literal)+) => {$(
        fn $method<V: Visitor<'de>>(self, visitor: V) -> DecodeResult<V::Value> {
            visitor.$visit(self.named($name)?.take()?)
        }
    )+};
}

impl<'de> Deserializer<'de> for &mut Decoder<'de> {
    type Error = Failure;

    scalars! {
        deserialize_bool visit_bool "bool" deserialize_char visit_char "char"
        deserialize_f32 visit_f32 "f32" deserialize_f64 visit_f64 "f64"
        deserialize_i8 visit_i8 "i8" deserialize_i16 visit_i16 "i16" deserialize_i32 visit_i32 "i32"
        deserialize_u8 visit_u8 "u8" deserialize_u16 visit_u16 "u16" deserialize_u32 visit_u32 "u32"
        deserialize_i64 visit_i64 "i64" deserialize_i128 visit_i128 "i128"
        deserialize_u64 visit_u64 "u64" deserialize_u128 visit_u128 "u128"
        deserialize_str visit_borrowed_str "text" deserialize_string visit_borrowed_str "text"
        deserialize_bytes visit_borrowed_bytes "bytes" deserialize_byte_buf visit_borrowed_bytes "bytes"
    }

    serde::forward_to_deserialize_any!(identifier ignored_any);

    fn is_human_readable(&self) -> bool {
        false
    }

    fn deserialize_any<V: Visitor<'de>>(self, _: V) -> DecodeResult<V::Value> {
        Err(Failure(error!(
            Unsupported,
            "the native format does not describe itself, so it cannot fill an untagged or internally tagged enum, \
             or a value of any type such as JSON's"
        )))
    }

    fn deserialize_option<V: Visitor<'de>>(self, visitor: V) -> DecodeResult<V::Value> {
        match self.wrapper("option")? {
            0 => visitor.visit_none(),
            1 => self.nested(|decoder| visitor.visit_some(decoder)),
            _ => Err(self.malformed(&postcard::Error::DeserializeBadOption)),
        }
    }

    fn deserialize_unit<V: Visitor<'de>>(self, visitor: V) -> DecodeResult<V::Value> {
        self.deserialize_unit_struct("unit", visitor)
    }

    fn deserialize_unit_struct<V: Visitor<'de>>(
        self,
        name: &'static str,
        visitor: V,
    ) -> DecodeResult<V::Value> {
        self.named(name)?;
        visitor.visit_unit()
    }

    fn deserialize_newtype_struct<V: Visitor<'de>>(
        self,
        name: &'static str,
        visitor: V,
    ) -> DecodeResult<V::Value> {
        self.named(name)?
            .nested(|decoder| visitor.visit_newtype_struct(decoder))
    }

    fn deserialize_seq<V: Visitor<'de>>(self, visitor: V) -> DecodeResult<V::Value> {
        let left = self.wrapper("list")?;
        visitor.visit_seq(Parts {
            decoder: self,
            left,
        })
    }

    fn deserialize_tuple<V: Visitor<'de>>(self, len: usize, visitor: V) -> DecodeResult<V::Value> {
        self.deserialize_tuple_struct("tuple", len, visitor)
    }

    fn deserialize_tuple_struct<V>(
        self,
        name: &'static str,
        len: usize,
        visitor: V,
    ) -> DecodeResult<V::Value>
    where
        V: Visitor<'de>,
    {
        visitor.visit_seq(Parts {
            decoder: self.named(name)?,
            left: len,
        })
    }

    fn deserialize_map<V: Visitor<'de>>(self, visitor: V) -> DecodeResult<V::Value> {
        let left = self.named("map")?.take()?;
        visitor.visit_map(Parts {
            decoder: self,
            left,
        })
    }

    fn deserialize_struct<V>(
        self,
        name: &'static str,
        _: &[&str],
        visitor: V,
    ) -> DecodeResult<V::Value>
    where
        V: Visitor<'de>,
    {
        self.named(name)?.fields(visitor)
    }

    fn deserialize_enum<V: Visitor<'de>>(
        self,
        name: &'static str,
        _: &[&str],
        visitor: V,
    ) -> DecodeResult<V::Value> {
        visitor.visit_enum(self.named(name)?)
    }
}

/// The elements of a list, a tuple or a struct, or the entries of a map.
struct Parts<'a, 'de> {
    decoder: &'a mut Decoder<'de>,
    left: usize,
}

impl<'de> de::SeqAccess<'de> for Parts<'_, 'de> {
    type Error = Failure;

    fn next_element_seed<S: DeserializeSeed<'de>>(
        &mut self,
        seed: S,
    ) -> DecodeResult<Option<S::Value>> {
        let Some(left) = self.left.checked_sub(1) else {
            return Ok(None);
        };
        self.left = left;
        self.decoder
            .nested(|decoder| seed.deserialize(decoder))
            .map(Some)
    }

    // Collections reserve this much, so it may not pass what the file can hold.
    fn size_hint(&self) -> Option<usize> {
        Some(self.left.min(self.decoder.rest.len()))
    }
}

impl<'de> de::MapAccess<'de> for Parts<'_, 'de> {
    type Error = Failure;

    fn next_key_seed<S: DeserializeSeed<'de>>(
        &mut self,
        seed: S,
    ) -> DecodeResult<Option<S::Value>> {
        de::SeqAccess::next_element_seed(self, seed)
    }

    fn next_value_seed<S: DeserializeSeed<'de>>(&mut self, seed: S) -> DecodeResult<S::Value> {
        self.decoder.nested(|decoder| seed.deserialize(decoder))
    }
}

impl<'de> de::EnumAccess<'de> for &mut Decoder<'de> {
    type Error = Failure;
    type Variant = Self;

    fn variant_seed<S: DeserializeSeed<'de>>(self, seed: S) -> DecodeResult<(S::Value, Self)> {
        let variant = seed.deserialize(U32Deserializer::<Failure>::new(self.take()?));
        let unknown = |cause| {
            let holds = self.holds;
            Failure(error!(
                Unsupported,
                "the stored `{holds}` may be of a newer release: it has an {cause}"
            ))
        };
        Ok((variant.map_err(unknown)?, self))
    }
}

impl<'de> de::VariantAccess<'de> for &mut Decoder<'de> {
    type Error = Failure;

    fn unit_variant(self) -> DecodeResult {
        Ok(())
    }

    fn newtype_variant_seed<S: DeserializeSeed<'de>>(self, seed: S) -> DecodeResult<S::Value> {
        self.nested(|decoder| seed.deserialize(decoder))
    }

    fn tuple_variant<V: Visitor<'de>>(self, len: usize, visitor: V) -> DecodeResult<V::Value> {
        visitor.visit_seq(Parts {
            decoder: self,
            left: len,
        })
    }

    fn struct_variant<V: Visitor<'de>>(self, _: &[&str], visitor: V) -> DecodeResult<V::Value> {
        self.fields(visitor)
    }
}
