//! The limits on foreign files. `docs/formats.md` lists them; each keeps a small file from costing much.

use sinew_storage::Result;
use sinew_storage::internal::error;

/// Bytes in a line, a quoted cell or an XML token.
pub const MAX_LINE_BYTES: usize = 16 << 20;
/// Bytes in the name of a GraphML key, or of a tensor or a type in a DGL file.
pub const MAX_KEY_BYTES: usize = 1 << 10;
/// Levels of XML elements, of JSON values, or of branches in a SMILES.
pub const MAX_NESTING: usize = 128;
/// Bytes in a SMILES. A peptide of 200 amino acids fits.
#[cfg(feature = "smiles")]
pub const MAX_SMILES_BYTES: usize = 4096;
/// Rings in a molecule. The time to find them grows faster than their number.
#[cfg(feature = "smiles")]
pub const MAX_SMILES_RINGS: usize = 256;
/// Columns of a table.
pub const MAX_COLUMNS: usize = 1 << 17;
/// Bytes that one archive may unpack to.
pub const MAX_ARCHIVE_BYTES: u64 = 16 << 30;
/// Past that, the bytes that a NumPy archive may unpack to for each of its own.
pub const MAX_LARGE_ARCHIVE_RATIO: u64 = 16;
/// Files of a partitioned table.
#[cfg(feature = "parquet")]
pub const MAX_PARTS: usize = 1 << 14;
/// Bytes that a `.gz` file or a binary table may unpack to however small it is.
pub const MIN_GZIP_BYTES: u64 = 256 << 20;
/// Past that, the bytes that it may unpack to for each of its own.
pub const MAX_GZIP_RATIO: u64 = 500;

/// The bytes that a binary table may still unpack to. Compression, shared strings and computed columns all let a
/// few bytes stand for many.
#[derive(Clone)]
pub struct Allowance(u64);

impl Allowance {
    pub fn of_file(bytes: u64) -> Self {
        Self(bytes.saturating_mul(MAX_GZIP_RATIO).max(MIN_GZIP_BYTES))
    }

    pub fn spend(&mut self, bytes: impl TryInto<u64>) -> Result<()> {
        let rest = self.0.checked_sub(bytes.try_into().unwrap_or(u64::MAX));
        self.0 = rest.ok_or_else(|| {
            error!(
                Limit,
                "the file unpacks to over {MAX_GZIP_RATIO} times its size"
            )
        })?;
        Ok(())
    }
}
