//! DGL's two formats: the files of `save_graphs`, and the folders of `CSVDataset`.

mod binary;
mod folder;
mod meta;
mod roles;

use std::path::Path;

use sinew_storage::Result;

pub use self::binary::has_magic;
use crate::ReadOptions;
use crate::typed::draft::TypedDraft;

pub const META: &str = "meta.yaml";

pub fn read(path: &Path, options: &ReadOptions) -> Result<TypedDraft> {
    let mut draft = if path.is_dir() {
        folder::read(path, options)?
    } else {
        binary::read(path)?
    };
    draft.tables_mut().try_for_each(roles::assign)?;
    Ok(draft)
}
