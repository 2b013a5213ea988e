//! Bringing a named data set into the cache. All work is done in a scratch folder, and moved into
//! place when whole.

use std::fs::{self, File};
use std::io::{self, Read};
use std::path::{Path, PathBuf};
use std::time::Duration;

use sinew_storage::internal::{ensure, error};
use sinew_storage::{Error, ErrorKind, Result};

use super::http::{MAX_BYTES, download};
use super::remote::{Remote, checksum};
use super::{Callback, DataSets};

/// For connecting, and for each silence after that. A slow download may take as long as it likes.
const TIMEOUT: Duration = Duration::from_secs(30);

impl DataSets {
    /// The path to read a set from, once it is in the cache.
    pub(super) fn fetch(
        &self,
        family: &str,
        name: &str,
        progress: &mut Callback,
    ) -> Result<PathBuf> {
        let remote = Remote::of(family, name)?;
        let cache = self.cache_folder()?;
        let folder = cache.join(family);
        let local = folder.join(&remote.local);
        let files = remote.files.iter().map(String::as_str);
        let missing: Vec<_> = files.filter(|file| !folder.join(file).is_file()).collect();
        let is_cached = if remote.is_archive {
            local.is_dir()
        } else {
            missing.is_empty()
        };
        if is_cached {
            return Ok(local);
        }

        let in_cache = |error: io::Error| Error::from(error).in_file(&cache);
        fs::create_dir_all(&cache).map_err(in_cache)?;
        let scratch = tempfile::tempdir_in(&cache).map_err(in_cache)?;
        let host = self.mirror.as_deref().unwrap_or(remote.host);
        for file in &missing {
            let url = format!("{}/{}/{file}", host.trim_end_matches('/'), remote.folder);
            download(
                &url,
                &scratch.path().join(file),
                checksum(file),
                TIMEOUT,
                progress,
            )
            .map_err(|cause| download_error(cause, &url, &missing, &folder))?;
        }
        let finished = if remote.is_archive {
            // An archive that is not missing was put into the cache by hand.
            let archive_folder = if missing.is_empty() {
                &folder
            } else {
                scratch.path()
            };
            let archive = &remote.files[0];
            unpack(
                &archive_folder.join(archive),
                &scratch.path().join(&remote.local),
            )
            .map_err(|error| error.context(archive))?;
            vec![remote.local.as_str()]
        } else {
            missing
        };

        fs::create_dir_all(&folder).map_err(in_cache)?;
        for name in finished {
            let moved = fs::rename(scratch.path().join(name), folder.join(name));
            // The move also fails if another process has fetched the same set meanwhile.
            if !folder.join(name).exists() {
                moved.map_err(in_cache)?;
            }
        }
        Ok(local)
    }

    fn cache_folder(&self) -> Result<PathBuf> {
        let default = || Some(dirs::cache_dir()?.join("sinew"));
        let cache = self.cache.clone().or_else(default);
        cache.ok_or_else(|| error!(NotFound, "there is no cache folder; set SINEW_CACHE to one"))
    }
}

fn download_error(cause: Error, url: &str, missing: &[&str], folder: &Path) -> Error {
    if cause.kind() == ErrorKind::Interrupted {
        return cause;
    }
    let message = format!(
        "cannot download {url}: {cause}; to do without the network, put {} in {}",
        missing.join(", "),
        folder.display()
    );
    Error::new(cause.kind(), message).with_source(cause)
}

fn unpack(archive: &Path, folder: &Path) -> Result<()> {
    let damaged = |cause: zip::result::ZipError| {
        error!(Format, "the archive is damaged: {cause}").with_source(cause)
    };
    let mut archive = zip::ZipArchive::new(File::open(archive)?).map_err(damaged)?;
    let declared = archive.decompressed_size().unwrap_or(0);
    ensure!(
        declared <= MAX_BYTES.into(),
        Limit,
        "the archive unpacks to more than 64 GiB"
    );
    fs::create_dir(folder)?;
    for position in 0..archive.len() {
        let entry = archive.by_index(position).map_err(damaged)?;
        let inside = entry
            .enclosed_name()
            .ok_or_else(|| error!(Format, "a file would lie outside the archive's folder"))?;
        if entry.is_file() {
            let path = folder.join(inside);
            let size = entry.size();
            fs::create_dir_all(path.parent().unwrap_or(folder))?;
            // One more byte reaches the end of the entry, where its checksum is checked.
            let copied = io::copy(
                &mut entry.take(size.saturating_add(1)),
                &mut File::create(path)?,
            )?;
            ensure!(
                copied == size,
                Format,
                "a file in the archive is not of the size that it declares"
            );
        }
    }
    Ok(())
}
