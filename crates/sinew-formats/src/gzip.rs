//! Unpacking gzip, with a limit on how much it may grow.

use std::fs::File;
use std::io::{self, Read};
use std::path::{Path, PathBuf};

use flate2::read::MultiGzDecoder;
use sinew_storage::internal::error;

use crate::limits::{MAX_GZIP_RATIO, MIN_GZIP_BYTES};

/// How much of a tightly packed file is handed on before the whole of it is tried.
const TRIAL_BYTES: u64 = 1 << 20;

/// The unpacked bytes of a file.
pub struct Unpacked {
    gzip: MultiGzDecoder<Counted>,
    bytes: u64,
    /// The bytes that are allowed whatever the ratio.
    allowance: u64,
    /// The file's path, if it can be read a second time and has not been tried yet.
    untried: Option<PathBuf>,
}

impl Unpacked {
    pub fn new(file: File, path: &Path) -> Self {
        Self {
            untried: path.is_file().then(|| path.to_owned()),
            ..Self::with_allowance(file, MIN_GZIP_BYTES)
        }
    }

    fn with_allowance(file: File, allowance: u64) -> Self {
        Self {
            gzip: MultiGzDecoder::new(Counted { file, bytes: 0 }),
            bytes: 0,
            allowance,
            untried: None,
        }
    }
}

impl Read for Unpacked {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let count = self.gzip.read(buffer).map_err(|cause| {
            let error = error!(Format, "the gzip data is damaged or cut short: {cause}");
            io::Error::other(error.with_source(cause))
        })?;
        self.bytes += count as u64;
        if self.bytes <= self.gzip.get_ref().bytes.saturating_mul(MAX_GZIP_RATIO) {
            return Ok(count);
        }
        if self.bytes > self.allowance {
            return Err(io::Error::other(error!(
                Limit,
                "the file unpacks to over {MAX_GZIP_RATIO} times its size; unpack it first"
            )));
        }
        // The file is heading for the limit. Unpacking it without keeping anything finds out whether it gets there,
        // in a fraction of the time and memory that parsing it would take.
        if let Some(path) = self.untried.take_if(|_| self.bytes > TRIAL_BYTES) {
            let mut trial = Self::with_allowance(File::open(path)?, self.allowance);
            io::copy(&mut trial, &mut io::sink())?;
        }
        Ok(count)
    }
}

/// A file that counts the bytes that are read from it. A pipe has no size to ask for.
struct Counted {
    file: File,
    bytes: u64,
}

impl Read for Counted {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        // Small reads keep the count close to what the decoder has used.
        let wanted = buffer.len().min(1 << 13);
        let count = self.file.read(&mut buffer[..wanted])?;
        self.bytes += count as u64;
        Ok(count)
    }
}

#[cfg(test)]
mod tests {
    use std::io::Write;

    use sinew_storage::{Error, ErrorKind};

    use super::*;

    #[test]
    fn a_file_that_unpacks_past_its_limit_is_refused_before_most_of_it_is_handed_on() {
        const BYTES: u64 = 16 << 20;
        let file = tempfile::NamedTempFile::new().unwrap();
        flate2::write::GzEncoder::new(&file, flate2::Compression::default())
            .write_all(&vec![b'0'; BYTES as usize])
            .unwrap();
        let open = |allowance| Unpacked {
            allowance,
            ..Unpacked::new(file.reopen().unwrap(), file.path())
        };
        assert_eq!(io::copy(&mut open(BYTES), &mut io::sink()).unwrap(), BYTES);

        let mut refused = open(BYTES - 1);
        let error = io::copy(&mut refused, &mut io::sink()).unwrap_err();
        assert_eq!(Error::from(error).kind(), ErrorKind::Limit);
        assert!(refused.bytes < BYTES / 2);
    }
}
