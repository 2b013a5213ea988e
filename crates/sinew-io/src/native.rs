//! The native container: a header, a postcard body and a checksum. `docs/internals/storage.md` gives the layout.
//!
//! Postcard's error type cannot carry a message, so [`encode`] and [`decode`] walk compound values themselves
//! and leave the scalars to it. The bytes are postcard's, with each struct written as the list of its fields, so
//! that it can gain some. The walk also learns the name of the outermost type, and bounds the nesting.

mod decode;
mod encode;
#[cfg(test)]
mod tests;

use std::fmt::{self, Display};
use std::fs::File;
use std::io::{BufReader, Read, Write};
use std::path::Path;

use serde::Serialize;
use serde::de::DeserializeOwned;
use sinew_storage::internal::{ensure, error};
use sinew_storage::{Error, ErrorKind, Result};

use crate::write_atomically;

/// The first byte and the line ending reveal a transfer in text mode.
const MAGIC: &[u8; 8] = b"\x89SINEW\r\n";
const VERSION: u32 = 1;
const MAX_DEPTH: usize = 512;

/// Writes `value` to a file in the native format, atomically.
///
/// The value is any serde type: a tensor, a graph, a function, a model, a list of them, or your own struct.
/// Old files still load once a struct has gained fields, if those come last and have `#[serde(default)]`.
///
/// # Errors
/// If the file cannot be written, or the value refuses to be stored. The format has no field names, so serde's
/// `flatten` and `skip_serializing_if` are errors too. The old file then stays whole.
///
/// ```
/// # use sinew_io::{load, save, stored_type};
/// #[derive(serde::Serialize, serde::Deserialize)]
/// struct Run {
///     losses: Vec<f32>,
/// }
///
/// # let folder = tempfile::tempdir()?;
/// let path = folder.path().join("run.sinew");
/// save(&path, &Run { losses: vec![0.9, 0.4] })?;
/// assert_eq!(stored_type(&path)?, "Run");
/// assert_eq!(load::<Run>(&path)?.losses, [0.9, 0.4]);
/// # Ok::<(), sinew_storage::Error>(())
/// ```
pub fn save<T: Serialize + ?Sized>(path: impl AsRef<Path>, value: &T) -> Result<()> {
    write_atomically(path, |out| save_to(out, value))
}

/// As [`save`], to any writer.
pub fn save_to<T: Serialize + ?Sized>(mut writer: impl Write, value: &T) -> Result<()> {
    encode::encode(value)?.write(&mut writer)
}

/// Reads a file that [`save`] wrote. Nothing is decoded until the checksum has been verified.
///
/// # Errors
/// If the file is cut short, altered, of a newer format version, or holds another type, which the error names.
pub fn load<T: DeserializeOwned>(path: impl AsRef<Path>) -> Result<T> {
    let path = path.as_ref();
    Container::read_file(path)
        .and_then(|stored| decode::decode(&stored))
        .map_err(|error| error.in_file(path))
}

/// As [`load`], from any reader. It reads exactly one value, so more may follow in the stream.
pub fn load_from<T: DeserializeOwned>(mut reader: impl Read) -> Result<T> {
    decode::decode(&Container::read(&mut reader)?)
}

/// The name of the type in a native file, such as `Graph`, `Function` or `list of Tensor`. Reads only the header.
///
/// # Errors
/// If this is no native file, or one of a newer format version.
pub fn stored_type(path: impl AsRef<Path>) -> Result<String> {
    let read = |path| Ok(Header::read(&mut File::open(path)?)?.holds());
    read(path.as_ref()).map_err(|error: Error| error.in_file(&path))
}

/// As [`stored_type`], but reads the whole file and verifies its checksum.
///
/// # Errors
/// If the file is cut short or altered, and as [`stored_type`].
pub fn verify_stored(path: impl AsRef<Path>) -> Result<String> {
    let path = path.as_ref();
    let container = Container::read_file(path).map_err(|error| error.in_file(path))?;
    Ok(container.holds)
}

struct Header {
    name: Vec<u8>,
    body_len: u64,
}

impl Header {
    fn to_bytes(&self) -> Vec<u8> {
        let name_len = (self.name.len() as u16).to_le_bytes();
        [
            &MAGIC[..],
            &VERSION.to_le_bytes(),
            &name_len,
            &self.name,
            &self.body_len.to_le_bytes(),
        ]
        .concat()
    }

    fn read(reader: &mut dyn Read) -> Result<Self> {
        let mut magic = Vec::new();
        reader.take(MAGIC.len() as u64).read_to_end(&mut magic)?;
        ensure!(!magic.is_empty(), Format, "the file is empty");
        ensure!(
            MAGIC.starts_with(&magic),
            Format,
            "this is not a file in Sinew's native format"
        );
        let version = u32::from_le_bytes(read_array(reader)?);
        ensure!(
            version <= VERSION,
            Unsupported,
            "the file has format version {version}, and this Sinew reads up to {VERSION}; use a newer release"
        );
        ensure!(
            version != 0,
            Format,
            "the file is damaged: there is no format version 0"
        );
        let name_len = u16::from_le_bytes(read_array(reader)?);
        let name = read_bytes(reader, name_len.into())?;
        Ok(Self {
            name,
            body_len: u64::from_le_bytes(read_array(reader)?),
        })
    }

    fn holds(&self) -> String {
        String::from_utf8_lossy(&self.name).replace(char::is_control, "\u{fffd}")
    }
}

struct Container {
    holds: String,
    body: Vec<u8>,
}

impl Container {
    fn write(&self, writer: &mut dyn Write) -> Result<()> {
        let header = Header {
            name: self.holds.clone().into(),
            body_len: self.body.len() as u64,
        }
        .to_bytes();
        for part in [&header[..], &self.body, &checksum(&header, &self.body)] {
            writer.write_all(part)?;
        }
        Ok(writer.flush()?)
    }

    fn read(reader: &mut dyn Read) -> Result<Self> {
        let header = Header::read(reader)?;
        let body = read_bytes(reader, header.body_len)?;
        let intact = read_array(reader)? == checksum(&header.to_bytes(), &body);
        ensure!(
            intact,
            Format,
            "the file is damaged: its checksum does not match its contents"
        );
        Ok(Self {
            holds: header.holds(),
            body,
        })
    }

    fn read_file(path: &Path) -> Result<Self> {
        let mut reader = BufReader::new(File::open(path)?);
        let container = Self::read(&mut reader)?;
        ensure!(
            reader.read(&mut [0])? == 0,
            Format,
            "the file is damaged: there are bytes after its end"
        );
        Ok(container)
    }
}

fn checksum(header: &[u8], body: &[u8]) -> [u8; 4] {
    let mut hasher = crc32fast::Hasher::new();
    hasher.update(header);
    hasher.update(body);
    hasher.finalize().to_le_bytes()
}

/// Reads `len` bytes. Memory grows with what arrives, so a false length costs nothing.
pub fn read_bytes(reader: &mut dyn Read, len: u64) -> Result<Vec<u8>> {
    let mut bytes = Vec::new();
    let missing = len - reader.take(len).read_to_end(&mut bytes)? as u64;
    ensure!(
        missing == 0,
        Format,
        "the file is cut short or damaged: it ends at least {missing} bytes early"
    );
    Ok(bytes)
}

fn read_array<const N: usize>(reader: &mut dyn Read) -> Result<[u8; N]> {
    let bytes = read_bytes(reader, N as u64)?;
    Ok(std::array::from_fn(|at| bytes[at]))
}

/// What the walk over a value keeps track of: the outermost type's name so far, and the depth.
#[derive(Default)]
struct Walk {
    name: String,
    named: bool,
    depth: usize,
}

impl Walk {
    /// Ends the name with a type that is not looked into.
    #[inline]
    fn meet(&mut self, name: &str) {
        if !self.named {
            self.name.push_str(name);
            self.named = true;
        }
    }

    /// Begins the name of a list or an option, which goes on with that of its first element, if it has one.
    #[inline]
    fn meet_wrapper(&mut self, name: &str, is_empty: bool) {
        if is_empty {
            self.meet(name);
        } else if !self.named {
            self.name.extend([name, " of "]);
        }
    }

    #[inline]
    fn descend(&mut self) -> Result<(), Failure> {
        self.depth += 1;
        if self.depth > MAX_DEPTH {
            return Err(Failure(error!(
                Limit,
                "the value is nested more than {MAX_DEPTH} levels deep"
            )));
        }
        Ok(())
    }
}

/// An [`Error`] that serde impls can raise.
#[derive(Debug)]
struct Failure(Error);

impl Display for Failure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

impl std::error::Error for Failure {}

impl serde::ser::Error for Failure {
    fn custom<T: Display>(message: T) -> Self {
        Self(Error::new(ErrorKind::Input, message))
    }
}

impl serde::de::Error for Failure {
    fn custom<T: Display>(message: T) -> Self {
        Self(Error::new(ErrorKind::Format, message))
    }
}
