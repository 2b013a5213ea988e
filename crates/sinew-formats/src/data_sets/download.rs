//! Fetching and unpacking a named data set. All work is done in a scratch folder, and moved into place when whole.

use std::fs::{self, File};
use std::io::{self, Read, Write};
use std::path::{Path, PathBuf};
use std::time::Duration;

use sha2::{Digest, Sha256};
use sinew_storage::internal::{ensure, error};
use sinew_storage::{Error, ErrorKind, Result};
use ureq::tls::TlsConfig;

use super::remote::{Remote, checksum};
use super::{Callback, DataSets, Download};

/// For connecting, and for each silence after that. A slow download may take as long as it likes.
const TIMEOUT: Duration = Duration::from_secs(30);
/// Bytes that a download may have, or unpack to.
const MAX_BYTES: u64 = 64 << 30;

impl DataSets {
    /// The path to read a set from, once it is in the cache.
    pub(super) fn fetch(
        &self,
        family: &str,
        name: &str,
        progress: &mut Callback,
    ) -> Result<PathBuf> {
        let remote = Remote::of(family, name)?;
        let cache = self
            .cache
            .clone()
            .or_else(|| Some(dirs::cache_dir()?.join("sinew")));
        let cache = cache
            .ok_or_else(|| error!(NotFound, "there is no cache folder; set SINEW_CACHE to one"))?;
        let folder = cache.join(family);
        let local = folder.join(&remote.local);
        let missing: Vec<_> = remote
            .files
            .iter()
            .filter(|file| !folder.join(file).is_file())
            .collect();
        if if remote.is_archive {
            local.is_dir()
        } else {
            missing.is_empty()
        } {
            return Ok(local);
        }

        let in_cache = |error: io::Error| Error::from(error).in_file(&cache);
        let scratch = fs::create_dir_all(&cache)
            .and_then(|()| tempfile::tempdir_in(&cache))
            .map_err(in_cache)?;
        let host = self
            .mirror
            .as_deref()
            .unwrap_or(remote.host)
            .trim_end_matches('/');
        for file in &missing {
            let url = format!("{host}/{}/{file}", remote.folder);
            download(
                &url,
                &scratch.path().join(file),
                checksum(file),
                TIMEOUT,
                progress,
            )
            .map_err(|cause| {
                if cause.kind() == ErrorKind::Interrupted {
                    return cause;
                }
                let files = missing
                    .iter()
                    .map(|file| file.as_str())
                    .collect::<Vec<_>>()
                    .join(", ");
                let advice = format!(
                    "to do without the network, put {files} in {}",
                    folder.display()
                );
                Error::new(
                    cause.kind(),
                    format_args!("cannot download {url}: {cause}; {advice}"),
                )
                .with_source(cause)
            })?;
        }
        let mut finished = missing;
        if remote.is_archive {
            let archive = if finished.is_empty() {
                &folder
            } else {
                scratch.path()
            }
            .join(&remote.files[0]);
            unpack(&archive, &scratch.path().join(&remote.local))
                .map_err(|error| error.context(&remote.files[0]))?;
            finished = vec![&remote.local];
        }
        fs::create_dir_all(&folder).map_err(in_cache)?;
        for name in finished {
            let moved = fs::rename(scratch.path().join(name), folder.join(name));
            // Another process may have been faster.
            moved.or_else(|error| {
                if folder.join(name).exists() {
                    Ok(())
                } else {
                    Err(in_cache(error))
                }
            })?;
        }
        Ok(local)
    }
}

fn download(
    url: &str,
    path: &Path,
    pinned: Option<&str>,
    timeout: Duration,
    progress: &mut Callback,
) -> Result<()> {
    let mut status = Download {
        url: url.to_owned(),
        received: 0,
        total: None,
    };
    #[allow(
        deprecated,
        reason = "ring lacks post-quantum key exchange, and these downloads hold no secret"
    )]
    let tls = TlsConfig::builder()
        .unversioned_rustls_crypto_provider(rustls::crypto::ring::default_provider().into());
    let mut config = ureq::Agent::config_builder()
        .tls_config(tls.build())
        .timeout_resolve(Some(timeout))
        .timeout_connect(Some(timeout))
        .timeout_per_read(Some(timeout))
        .timeout_per_write(Some(timeout));
    if is_loopback(url) {
        config = config.proxy(None);
    }
    let failed = |cause| match cause {
        ureq::Error::Timeout(_) => error!(Io, "nothing has arrived for {timeout:?}"),
        cause => Error::caused_by(ErrorKind::Io, cause),
    };
    let response = config.build().new_agent().get(url).call().map_err(failed)?;
    status.total = response.body().content_length();
    let mut body = response.into_body().into_reader();
    let mut file = File::create(path)?;
    let mut digest = Sha256::new();
    let mut buffer = vec![0; 1 << 16];
    loop {
        ensure!(
            progress(&status).is_continue(),
            Interrupted,
            "the download was interrupted"
        );
        ensure!(
            status.total.max(Some(status.received)) <= Some(MAX_BYTES),
            Limit,
            "it is larger than 64 GiB"
        );
        let count = body
            .read(&mut buffer)
            .map_err(|cause| failed(cause.into()))?;
        if count == 0 {
            break;
        }
        digest.update(&buffer[..count]);
        file.write_all(&buffer[..count])?;
        status.received += count as u64;
    }
    let found: String = digest
        .finalize()
        .iter()
        .map(|byte| format!("{byte:02x}"))
        .collect();
    let expected = pinned.unwrap_or(&found);
    ensure!(
        found == expected,
        Format,
        "its SHA-256 checksum is {found} instead of {expected}"
    );
    Ok(file.sync_all()?)
}

/// A proxy would look for such a host on its own machine.
fn is_loopback(url: &str) -> bool {
    url.parse::<ureq::http::Uri>()
        .is_ok_and(|url| matches!(url.host(), Some("localhost" | "127.0.0.1" | "[::1]")))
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

#[cfg(test)]
mod tests {
    use std::net::TcpListener;
    use std::ops::ControlFlow::Continue;

    use super::*;

    #[test]
    fn a_download_that_stalls_before_or_within_the_body_is_given_up() {
        for sent in ["", "HTTP/1.1 200 OK\r\nContent-Length: 9\r\n\r\nhalf"] {
            let listener = TcpListener::bind("127.0.0.1:0").unwrap();
            let folder = tempfile::tempdir().unwrap();
            let url = format!("http://{}/file", listener.local_addr().unwrap());
            std::thread::spawn(move || -> io::Result<u64> {
                let (mut stream, _) = listener.accept()?;
                stream.set_read_timeout(Some(Duration::from_secs(20)))?;
                stream.write_all(sent.as_bytes())?;
                io::copy(&mut stream, &mut io::sink())
            });
            let path = folder.path().join("file");
            let timeout = Duration::from_millis(200);
            let error = download(&url, &path, None, timeout, &mut |_| Continue(())).unwrap_err();
            assert_eq!(error.to_string(), "nothing has arrived for 200ms");
        }
    }
}
