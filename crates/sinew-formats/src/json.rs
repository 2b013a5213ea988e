//! Walking JSON entry by entry, with the line of each, so that no document is held whole.

use std::cell::Cell;
use std::fmt;
use std::io::{self, BufRead, BufReader, Read};
use std::path::Path;
use std::rc::Rc;

use serde::de::{self, Deserialize, DeserializeSeed, Deserializer, MapAccess, SeqAccess, Visitor};
use serde_json::value::RawValue;
use sinew_storage::internal::error;
use sinew_storage::{Error, Result};

use crate::limits::MAX_NESTING;

/// A value as it was written, so that `7`, `7.0` and 20-digit numbers stay what they are.
type Raw = Box<RawValue>;

/// What a reader does with the entries of the outermost object.
pub trait ObjectHandler {
    /// Whether the value under `key` is a long list, to be given to [`ObjectHandler::item`] piece by piece.
    fn is_list(&mut self, _key: &str) -> bool {
        false
    }

    fn entry(&mut self, key: &str, value: &RawValue, line: u64) -> Result<()>;

    fn item(&mut self, _key: &str, _item: &RawValue, _line: u64) -> Result<()> {
        Ok(())
    }
}

/// Gives each entry of the file's outermost object to `handler`.
pub fn walk(path: &Path, handler: &mut dyn ObjectHandler) -> Result<()> {
    let line = Rc::new(Cell::new(1));
    let source = PythonJson {
        source: BufReader::new(crate::text::open(path)?),
        line: line.clone(),
        pending: &[],
        depth: 0,
        in_string: false,
        escaped: false,
    };
    let mut walker = ObjectVisitor {
        handler,
        line,
        failure: None,
    };
    let mut parser = serde_json::Deserializer::from_reader(source);
    let walked = parser
        .deserialize_map(&mut walker)
        .and_then(|()| parser.end());
    walked.map_err(|cause| walker.failure.unwrap_or_else(|| parse_error(cause, true)))
}

/// Parses a part of a document.
pub fn parse<'a, T: Deserialize<'a>>(value: &'a RawValue) -> Result<T> {
    serde_json::from_str(value.get()).map_err(|cause| parse_error(cause, false))
}

/// `knows_line` is false for a part of a document, where the parser counts from the part's start.
fn parse_error(cause: serde_json::Error, knows_line: bool) -> Error {
    if cause.is_io() {
        return io::Error::from(cause).into();
    }
    let line = cause.line();
    let column = cause.column();
    let text = cause.to_string();
    let text = text
        .strip_suffix(&format!(" at line {line} column {column}"))
        .unwrap_or(&text);
    let error = if knows_line {
        error!(Format, "{text}, at column {column}").at_line(line as u64)
    } else {
        error!(Format, "{text}")
    };
    error.with_source(cause)
}

/// A value as a cell: a string's text, nothing for null, and anything else as written.
pub fn cell(value: &RawValue) -> Result<std::borrow::Cow<'_, str>> {
    Ok(match value.get() {
        "null" => "".into(),
        text if text.starts_with('"') => parse::<String>(value)?.into(),
        text => text.into(),
    })
}

/// The members of an object, in their order.
pub struct Members<'a>(pub Vec<(String, &'a RawValue)>);

impl<'de> Deserialize<'de> for Members<'de> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        struct Object;

        impl<'de> Visitor<'de> for Object {
            type Value = Members<'de>;

            fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.write_str("an object")
            }

            fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<Self::Value, A::Error> {
                std::iter::from_fn(|| map.next_entry().transpose())
                    .collect::<Result<_, _>>()
                    .map(Members)
            }
        }

        deserializer.deserialize_map(Object)
    }
}

/// What the parser reads, one byte at a time. It counts lines, bounds the nesting, and makes JSON of
/// what Python adds to it: `NaN` becomes `null`, and `Infinity` a string.
struct PythonJson {
    source: BufReader<Box<dyn Read>>,
    line: Rc<Cell<u64>>,
    pending: &'static [u8],
    depth: usize,
    in_string: bool,
    escaped: bool,
}

impl PythonJson {
    #[inline]
    fn next(&mut self) -> io::Result<Option<u8>> {
        if let Some(&byte) = self.pending.split_off_first() {
            return Ok(Some(byte));
        }
        let Some(byte) = self.peek()? else {
            return Ok(None);
        };
        self.source.consume(1);
        match byte {
            b'\n' => self.line.set(self.line.get() + 1),
            _ if self.escaped => self.escaped = false,
            b'\\' => self.escaped = true,
            b'"' => self.in_string = !self.in_string,
            _ if self.in_string => {}
            b'[' | b'{' if self.depth == MAX_NESTING => {
                let error = error!(
                    Limit,
                    "a value is nested more than {MAX_NESTING} levels deep"
                );
                return Err(io::Error::other(error.at_line(self.line.get())));
            }
            b'[' | b'{' => self.depth += 1,
            b']' | b'}' => self.depth = self.depth.saturating_sub(1),
            b'N' => return self.replace(byte, b"aN", b"null"),
            b'I' => return self.replace(byte, b"nfinity", b"\"Infinity\""),
            b'-' if self.peek()? == Some(b'I') => {
                return self.replace(byte, b"Infinity", b"\"-Infinity\"");
            }
            _ => {}
        }
        Ok(Some(byte))
    }

    #[inline]
    fn peek(&mut self) -> io::Result<Option<u8>> {
        Ok(self.source.fill_buf()?.first().copied())
    }

    /// Gives `replacement` for a word that goes on with `rest` after its `first` byte.
    fn replace(
        &mut self,
        first: u8,
        rest: &[u8],
        replacement: &'static [u8],
    ) -> io::Result<Option<u8>> {
        for &expected in rest {
            if self.peek()? != Some(expected) {
                let error = error!(
                    Format,
                    "expected a value, but found a word that starts with {:?}",
                    char::from(first)
                );
                return Err(io::Error::other(error.at_line(self.line.get())));
            }
            self.source.consume(1);
        }
        self.pending = replacement;
        self.next()
    }
}

impl Read for PythonJson {
    #[inline]
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let Some(slot) = buffer.first_mut() else {
            return Ok(0);
        };
        Ok(self.next()?.map(|byte| *slot = byte).map_or(0, |()| 1))
    }
}

struct ObjectVisitor<'a> {
    handler: &'a mut dyn ObjectHandler,
    line: Rc<Cell<u64>>,
    failure: Option<Error>,
}

impl ObjectVisitor<'_> {
    /// Calls the handler on the value that was just parsed. An error is kept in `failure`, since
    /// turning it into serde's would lose its kind.
    fn handle<E: de::Error>(
        &mut self,
        value: &RawValue,
        call: impl FnOnce(&mut dyn ObjectHandler, u64) -> Result<()>,
    ) -> Result<(), E> {
        // The reader is at the end of the value, and errors name the line of its start.
        let line = self.line.get() - value.get().matches('\n').count() as u64;
        self.failure = call(self.handler, line)
            .err()
            .map(|error| error.at_line(line));
        if self.failure.is_some() {
            Err(E::custom("stopped"))
        } else {
            Ok(())
        }
    }
}

impl<'de> Visitor<'de> for &mut ObjectVisitor<'_> {
    type Value = ();

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("an object")
    }

    fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<(), A::Error> {
        while let Some(key) = map.next_key::<String>()? {
            if self.handler.is_list(&key) {
                map.next_value_seed(ListVisitor {
                    walker: self,
                    key: &key,
                })?;
            } else {
                let value: Raw = map.next_value()?;
                self.handle(&value, |handler, line| handler.entry(&key, &value, line))?;
            }
        }
        Ok(())
    }
}

struct ListVisitor<'a, 'b> {
    walker: &'a mut ObjectVisitor<'b>,
    key: &'a str,
}

impl<'de> DeserializeSeed<'de> for ListVisitor<'_, '_> {
    type Value = ();

    fn deserialize<D: Deserializer<'de>>(self, deserializer: D) -> Result<(), D::Error> {
        deserializer.deserialize_seq(self)
    }
}

impl<'de> Visitor<'de> for ListVisitor<'_, '_> {
    type Value = ();

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "a list under {:?}", self.key)
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut list: A) -> Result<(), A::Error> {
        while let Some(item) = list.next_element::<Raw>()? {
            self.walker
                .handle(&item, |handler, line| handler.item(self.key, &item, line))?;
        }
        Ok(())
    }
}
