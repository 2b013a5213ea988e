//! One NumPy array: the `.npy` format, which is also what an `.npz` archive holds.

use std::io::{Read, Write};

use sinew_io::internal::read_bytes;
use sinew_storage::internal::{Array, bail, element_count, ensure, error};
use sinew_storage::{DType, Result, bf16, f16};
use sinew_table::internal::{Dense, Texts, Values, check_implied};

use crate::spill::{Spill, SpilledColumn};
use crate::text::lines::{excerpt, parse_count};

const MAGIC: &[u8; 6] = b"\x93NUMPY";
/// NumPy's own limit.
const MAX_RANK: usize = 64;
/// About so many numbers of a matrix are spilled at a time.
const CELLS_AT_ONCE: usize = 1 << 20;

const CODES: [(&str, DType); 12] = [
    ("b1", DType::Bool),
    ("i1", DType::I8),
    ("i2", DType::I16),
    ("i4", DType::I32),
    ("i8", DType::I64),
    ("u1", DType::U8),
    ("u2", DType::U16),
    ("u4", DType::U32),
    ("u8", DType::U64),
    ("f2", DType::F16),
    ("f4", DType::F32),
    ("f8", DType::F64),
];

pub enum Npy {
    Numbers(Array),
    /// In the order of the file, without a shape.
    Text(Texts),
    /// A matrix of features that has gone to a [`Spill`].
    Spilled(Values),
}

impl Npy {
    /// The size of the first axis. A single number has none.
    pub fn num_rows(&self) -> Option<usize> {
        match self {
            Self::Numbers(array) => array.dims().first().copied(),
            Self::Text(cells) => Some(cells.len()),
            Self::Spilled(values) => Some(values.num_rows()),
        }
    }
}

/// What the bytes of an array mean.
pub struct NpyHeader<'a> {
    /// Byte order and type, such as `<f4`.
    pub descr: &'a str,
    pub is_fortran: bool,
    pub dims: Vec<usize>,
}

pub fn read(reader: &mut dyn Read) -> Result<Npy> {
    read_spilling(reader, None)
}

/// As [`read`], but a matrix of numbers whose rows lie one after another goes to `spill`, as `f32`.
pub fn read_spilling(reader: &mut dyn Read, spill: Option<&Spill>) -> Result<Npy> {
    let start = read_bytes(reader, 8)?;
    ensure!(
        start.starts_with(MAGIC),
        Format,
        "this is not a NumPy array"
    );
    let length_bytes = match start[6] {
        1 => 2,
        2 | 3 => 4,
        version => bail!(
            Unsupported,
            "the array has format version {version}; versions 1 to 3 are read"
        ),
    };
    let len = read_bytes(reader, length_bytes)?
        .iter()
        .rfold(0, |len, &byte| len << 8 | u64::from(byte));
    ensure!(
        len <= 1 << 16,
        Limit,
        "the array's header is longer than 64 KiB"
    );
    let header = String::from_utf8_lossy(&read_bytes(reader, len)?).replace('"', "'");
    let header = NpyHeader::parse(&header)?;
    let array = match (spill, &header.dims[..]) {
        (Some(spill), &[rows, width])
            if rows > 0 && width > 1 && !header.is_fortran && header.dtype().is_some() =>
        {
            header.spill(reader, rows, width, spill)?
        }
        _ => header.read(reader)?,
    };
    // Reading to the end is also what makes an archive verify its checksum.
    ensure!(
        reader.read(&mut [0])? == 0,
        Format,
        "there are bytes after the end of the array"
    );
    Ok(array)
}

impl<'a> NpyHeader<'a> {
    /// From a header such as `{'descr': '<f4', 'fortran_order': False, 'shape': (2, 3), }`.
    fn parse(header: &'a str) -> Result<Self> {
        let malformed = || {
            error!(
                Format,
                "the array's header is damaged: {:?}",
                excerpt(header.trim())
            )
        };
        let after = |key| {
            Some(
                header
                    .split_once(key)?
                    .1
                    .trim_start()
                    .strip_prefix(':')?
                    .trim_start(),
            )
        };
        let between = |key, open, close| Some(after(key)?.strip_prefix(open)?.split_once(close)?.0);
        let is_record = after("'descr'").is_some_and(|descr| descr.starts_with('['));
        ensure!(
            !is_record,
            Unsupported,
            "this is a structured array; save each field as an array of its own"
        );
        let is_fortran = match after("'fortran_order'") {
            Some(rest) if rest.starts_with("True") => true,
            Some(rest) if rest.starts_with("False") => false,
            _ => return Err(malformed()),
        };
        let sizes = between("'shape'", '(', ')')
            .ok_or_else(malformed)?
            .split(',')
            .filter(|size| !size.trim().is_empty());
        let dims = sizes
            .map(|size| parse_count(size.trim_end_matches('L'), "a size"))
            .collect::<Result<_>>()?;
        Ok(Self {
            descr: between("'descr'", '\'', '\'').ok_or_else(malformed)?,
            is_fortran,
            dims,
        })
    }

    /// The type without its byte order.
    fn code(&self) -> &str {
        self.descr.trim_start_matches(['<', '>', '|', '='])
    }

    /// `None` unless the elements are real numbers.
    fn dtype(&self) -> Option<DType> {
        let found = CODES.iter().find(|(known, _)| *known == self.code());
        found.map(|&(_, dtype)| dtype)
    }

    fn spill(
        &self,
        reader: &mut dyn Read,
        rows: usize,
        width: usize,
        spill: &Spill,
    ) -> Result<Npy> {
        let mut column = SpilledColumn::new(spill, Some(width));
        let step = CELLS_AT_ONCE.div_ceil(width);
        for start in (0..rows).step_by(step) {
            let piece = Self {
                dims: vec![step.min(rows - start), width],
                ..*self
            };
            if let Npy::Numbers(array) = piece.read(reader)? {
                let values = elements(&array, |value| value as f32);
                column.push(Values::Dense(Dense { width, values }))?;
            }
        }
        Ok(Npy::Spilled(column.into_values()))
    }

    pub fn read(&self, reader: &mut dyn Read) -> Result<Npy> {
        let Self { descr, dims, .. } = self;
        ensure!(
            dims.len() <= MAX_RANK,
            Limit,
            "the array has more than {MAX_RANK} axes"
        );
        let count = element_count(dims)?;
        let is_big_endian = descr.starts_with('>');
        let mut read_units = |size: usize, units: usize| {
            let mut bytes = read_bytes(reader, (units as u64).saturating_mul(size as u64))?;
            if is_big_endian {
                bytes.chunks_exact_mut(size).for_each(<[u8]>::reverse);
            }
            Result::<_>::Ok(bytes)
        };
        if let Some(dtype) = self.dtype() {
            let bytes = read_units(dtype.size(), count)?;
            let bytes = if self.is_fortran {
                to_row_major(&bytes, dims, dtype.size())
            } else {
                bytes
            };
            return Array::from_le_bytes(dtype, dims, &bytes).map(Npy::Numbers);
        }
        match self
            .code()
            .split_at_checked(1)
            .map(|(kind, len)| (kind, len.parse::<usize>()))
        {
            Some((kind @ ("U" | "S"), Ok(len @ 1..))) => {
                let size = if kind == "U" { 4 } else { 1 };
                let bytes = read_units(size, count.saturating_mul(len))?;
                let decode = |cell: &[u8]| match kind {
                    "U" => cell
                        .as_chunks()
                        .0
                        .iter()
                        .map(|&unit| char::from_u32(u32::from_le_bytes(unit)))
                        .collect(),
                    _ => String::from_utf8(cell.to_vec()).ok(),
                };
                let cells = bytes
                    .chunks(size.saturating_mul(len))
                    .map(|cell| Some(decode(cell)?.trim_end_matches('\0').to_owned()));
                cells
                    .collect::<Option<_>>()
                    .map(Npy::Text)
                    .ok_or_else(|| error!(Format, "the array's text is not Unicode"))
            }
            Some(("O", _)) => bail!(
                Unsupported,
                "this is an object array, which only Python can unpickle; save numbers or text"
            ),
            _ => bail!(
                Unsupported,
                "the element type {:?} is not a real number or text",
                excerpt(descr)
            ),
        }
    }
}

/// Reorders elements of `size` bytes whose first axis varies fastest.
fn to_row_major(bytes: &[u8], dims: &[usize], size: usize) -> Vec<u8> {
    let strides: Vec<_> = dims
        .iter()
        .scan(size, |stride, &len| {
            Some(std::mem::replace(stride, *stride * len))
        })
        .collect();
    let mut ordered = Vec::with_capacity(bytes.len());
    let mut position = vec![0; dims.len()];
    let mut from = 0;
    while ordered.len() < bytes.len() {
        ordered.extend_from_slice(&bytes[from..from + size]);
        // Advances the position like an odometer, last axis first.
        for axis in (0..dims.len()).rev() {
            position[axis] += 1;
            from += strides[axis];
            if position[axis] < dims[axis] {
                break;
            }
            position[axis] = 0;
            from -= dims[axis] * strides[axis];
        }
    }
    ordered
}

pub fn write(out: &mut dyn Write, array: &Npy) -> Result<()> {
    match array {
        Npy::Numbers(array) => {
            let dtype = array.dtype();
            let code = CODES.iter().find(|(_, known)| *known == dtype);
            let (code, _) = code.ok_or_else(|| {
                error!(
                    DType,
                    "NumPy has no {dtype}; convert the tensor to f32 first"
                )
            })?;
            write_header(
                out,
                &format!("{}{code}", if dtype.size() == 1 { '|' } else { '<' }),
                array.dims(),
            )?;
            out.write_all(&array.to_le_bytes())?;
        }
        Npy::Spilled(_) => bail!(Input, "the array is not in memory"),
        Npy::Text(cells) => {
            let lengths = || cells.iter().map(|cell| cell.chars().count());
            let len = lengths().max().unwrap_or(0).max(1);
            check_implied(
                "characters",
                len.saturating_mul(cells.len()),
                lengths().sum::<usize>() + cells.len(),
            )?;
            write_header(out, &format!("<U{len}"), &[cells.len()])?;
            for cell in cells.iter() {
                let padded = cell
                    .chars()
                    .map(u32::from)
                    .chain(std::iter::repeat(0))
                    .take(len);
                out.write_all(&padded.flat_map(u32::to_le_bytes).collect::<Vec<_>>())?;
            }
        }
    }
    Ok(())
}

fn write_header(out: &mut dyn Write, descr: &str, dims: &[usize]) -> Result<()> {
    ensure!(
        dims.len() <= MAX_RANK,
        Limit,
        "NumPy has no arrays of more than {MAX_RANK} axes"
    );
    let sizes: String = dims.iter().map(|size| format!("{size},")).collect();
    let fields = format!("{{'descr': '{descr}', 'fortran_order': False, 'shape': ({sizes}), }}");
    // The ten bytes before the text, the text and a line ending are padded so that the data is aligned.
    let len = (10 + fields.len() + 1).next_multiple_of(64) - 10;
    out.write_all(&[&MAGIC[..], &[1, 0], &(len as u16).to_le_bytes()].concat())?;
    Ok(writeln!(out, "{fields:0$}", len - 1)?)
}

/// Every element, passed through `convert` as an `f64`.
pub fn elements<T>(array: &Array, convert: impl Fn(f64) -> T) -> Vec<T> {
    macro_rules! each {
        ($type:ty, $widen:expr) => {
            array
                .data::<$type>()
                .iter()
                .copied()
                .map($widen)
                .map(convert)
                .collect()
        };
    }
    match array.dtype() {
        DType::I8 => each!(i8, f64::from),
        DType::I16 => each!(i16, f64::from),
        DType::I32 => each!(i32, f64::from),
        DType::I64 => each!(i64, |value| value as f64),
        DType::U16 => each!(u16, f64::from),
        DType::U32 => each!(u32, f64::from),
        DType::U64 => each!(u64, |value| value as f64),
        DType::F16 => each!(f16, f64::from),
        DType::BF16 => each!(bf16, f64::from),
        DType::F32 => each!(f32, f64::from),
        DType::F64 => each!(f64, f64::from),
        _ => each!(u8, f64::from),
    }
}

/// Every element as a position below `bound`; `what` is a singular noun for the error.
pub fn positions(array: &Array, what: &str, bound: usize) -> Result<Vec<u32>> {
    let bound = bound.min(u32::MAX as usize);
    let check = |value: f64| {
        ensure!(
            value.fract() == 0.0,
            Format,
            "{what} {value} is not a whole number"
        );
        ensure!(
            (0.0..bound as f64).contains(&value),
            OutOfRange,
            "{what} {value} is out of range: the count is {bound}"
        );
        Ok(value as u32)
    };
    elements(array, |value| value)
        .into_iter()
        .map(check)
        .collect()
}
