//! A stream of numbered lines of bounded length, with any line ending.

use std::io::{self, Read};
use std::ops::Range;
use std::path::Path;

use sinew_storage::internal::{bail, error};
use sinew_storage::{Remedy, Result};

pub use sinew_table::internal::excerpt;

use crate::limits::MAX_LINE_BYTES;

const CHUNK: usize = 1 << 18;

pub struct Lines {
    source: Box<dyn Read>,
    buffer: Vec<u8>,
    start: usize,
    exhausted: bool,
    /// Whether the buffer has a NUL byte, which no text has. Looking once spares each line a search.
    has_nul: bool,
    /// The number of the line that was given last, from 1.
    pub number: u64,
}

impl Lines {
    pub fn open(path: &Path) -> Result<Self> {
        Ok(Self {
            source: super::open(path)?,
            exhausted: false,
            ..Self::of(&[])
        })
    }

    pub fn of(bytes: &[u8]) -> Self {
        Self {
            source: Box::new(io::empty()),
            buffer: bytes.to_vec(),
            start: 0,
            exhausted: true,
            has_nul: bytes.contains(&0),
            number: 0,
        }
    }

    /// Calls `visit` on each line of a file that is not blank, and names file and line in any error.
    pub fn for_each(path: &Path, mut visit: impl FnMut(&str, u64) -> Result<()>) -> Result<()> {
        let mut lines = Self::open(path)?;
        while let Some((line, number)) = lines.next().map_err(|error| error.in_file(path))? {
            if !line.trim_ascii().is_empty() {
                visit(line.trim_ascii(), number)
                    .map_err(|error| error.in_file(path).at_line(number))?;
            }
        }
        Ok(())
    }

    /// The first whole lines, which are still to be given afterwards.
    pub fn head(&mut self) -> Result<&[u8]> {
        while !self.exhausted
            && self.buffer.len() <= MAX_LINE_BYTES
            && memchr::memchr2_iter(b'\n', b'\r', &self.buffer)
                .nth(32)
                .is_none()
        {
            self.fill()?;
        }
        let whole = if self.exhausted {
            None
        } else {
            memchr::memrchr2(b'\n', b'\r', &self.buffer)
        };
        Ok(&self.buffer[..whole.unwrap_or(self.buffer.len())])
    }

    /// The next line without its ending, and its number.
    #[inline]
    pub fn next(&mut self) -> Result<Option<(&str, u64)>> {
        let number = self.number + 1;
        let Some(span) = self.next_span().map_err(|error| error.at_line(number))? else {
            return Ok(None);
        };
        self.number = number;
        let bytes = &self.buffer[span];
        match str::from_utf8(bytes) {
            Ok(line) if !(self.has_nul && bytes.contains(&0)) => Ok(Some((line, number))),
            _ if self.has_nul => Err(error!(Format, "this is a binary file of no known format")
                .with_remedy(Remedy::set("format").purpose("if its extension misleads"))
                .with_remedy(
                    Remedy::set("encoding")
                        .to("utf-16le")
                        .purpose("if it is UTF-16 without a byte-order mark"),
                )),
            _ => Err(super::not_utf8().at_line(number)),
        }
    }

    #[inline]
    fn next_span(&mut self) -> Result<Option<Range<usize>>> {
        loop {
            let rest = &self.buffer[self.start..];
            let len = memchr::memchr2(b'\n', b'\r', rest).unwrap_or(rest.len());
            if len > MAX_LINE_BYTES {
                bail!(
                    Limit,
                    "the line is longer than {} MiB",
                    MAX_LINE_BYTES >> 20
                );
            }
            // The byte after a carriage return is needed too, to tell `\r\n` from `\r`.
            if len + 1 < rest.len() || self.exhausted {
                let line = self.start..self.start + len;
                let ending = if rest[len..].starts_with(b"\r\n") {
                    2
                } else {
                    rest.len().min(len + 1) - len
                };
                self.start += len + ending;
                return Ok((!rest.is_empty()).then_some(line));
            }
            self.fill()?;
        }
    }

    #[cold]
    fn fill(&mut self) -> Result<()> {
        self.buffer.drain(..std::mem::take(&mut self.start));
        let wanted = self.buffer.len().max(CHUNK);
        self.exhausted = self
            .source
            .by_ref()
            .take(wanted as u64)
            .read_to_end(&mut self.buffer)?
            < wanted;
        self.has_nul = memchr::memchr(0, &self.buffer).is_some();
        Ok(())
    }
}

/// A whole number in a file, such as a count or a position; `what` names it in the error.
pub fn parse_count(text: &str, what: &str) -> Result<usize> {
    text.trim()
        .parse()
        .map_err(|_| error!(Format, "expected {what}, but found {:?}", excerpt(text)))
}

#[cfg(test)]
mod tests {
    use super::*;
    use sinew_storage::ErrorKind;

    fn streamed(source: impl Read + 'static) -> Result<Vec<String>> {
        let mut lines = Lines {
            source: Box::new(source),
            exhausted: false,
            ..Lines::of(&[])
        };
        std::iter::from_fn(|| {
            lines
                .next()
                .map(|line| line.map(|(line, _)| line.to_owned()))
                .transpose()
        })
        .collect()
    }

    #[test]
    fn any_line_ending_ends_one_line_even_across_chunks() {
        assert_eq!(
            streamed(&b"a\r\nb\rc\n\nd"[..]).unwrap(),
            ["a", "b", "c", "", "d"]
        );
        for len in CHUNK - 3..CHUNK + 2 {
            let text = format!("{}\r\nb\r\n", "a".repeat(len));
            assert_eq!(streamed(io::Cursor::new(text)).unwrap()[1..], ["b"]);
        }
    }

    #[test]
    fn an_endless_line_is_refused() {
        let error = streamed(b"a\n".chain(io::repeat(b'x'))).unwrap_err();
        assert_eq!((error.kind(), error.line()), (ErrorKind::Limit, Some(2)));
    }
}
