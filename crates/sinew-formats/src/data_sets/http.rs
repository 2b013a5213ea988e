//! Downloading one file, through the user's proxy and with the user's root certificates.

use std::fs::File;
use std::io::{Read, Write};
use std::path::Path;
use std::time::Duration;

use sha2::{Digest, Sha256};
use sinew_storage::internal::{bail, ensure, error};
use sinew_storage::{Error, ErrorKind, Result};
use ureq::http::Uri;
use ureq::tls::{Certificate, RootCerts, TlsConfig};
use ureq::{Agent, Proxy};

use super::{Callback, Download};

/// Bytes that a download may have, or unpack to.
pub const MAX_BYTES: u64 = 64 << 30;

/// The variables that ureq takes a proxy from, in upper or lower case.
const PROXY_VARIABLES: [&str; 3] = ["ALL_PROXY", "HTTPS_PROXY", "HTTP_PROXY"];

/// Writes the file at `url` to `path`. `pinned` is the SHA-256 that it must have.
pub fn download(
    url: &str,
    path: &Path,
    pinned: Option<&str>,
    timeout: Duration,
    progress: &mut Callback,
) -> Result<()> {
    let failed = |cause| match cause {
        ureq::Error::Timeout(_) => {
            error!(Io, "nothing has arrived for {timeout:?}").with_source(cause)
        }
        cause => Error::caused_by(ErrorKind::Io, cause),
    };
    let uri = url
        .parse()
        .map_err(|cause| Error::caused_by(ErrorKind::Io, cause))?;
    let response = agent(&uri, timeout)?.get(uri).call().map_err(failed)?;
    let mut status = Download {
        url: url.to_owned(),
        received: 0,
        total: response.body().content_length(),
    };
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
        let size = status.received.max(status.total.unwrap_or(0));
        ensure!(size <= MAX_BYTES, Limit, "it is larger than 64 GiB");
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
    if let Some(expected) = pinned {
        let digest = digest.finalize();
        let found: String = digest.iter().map(|byte| format!("{byte:02x}")).collect();
        ensure!(
            found == expected,
            Format,
            "its SHA-256 checksum is {found} instead of {expected}"
        );
    }
    Ok(file.sync_all()?)
}

fn agent(uri: &Uri, timeout: Duration) -> Result<Agent> {
    let is_https = uri.scheme_str() == Some("https");
    // A plain HTTP mirror needs certificates only if it redirects, so a fault in them does not stop it.
    let roots = match root_certificates() {
        Err(_) if !is_https => RootCerts::Specific(Default::default()),
        roots => roots?,
    };
    #[allow(
        deprecated,
        reason = "ring lacks post-quantum key exchange, and these downloads hold no secret"
    )]
    let tls = TlsConfig::builder()
        .unversioned_rustls_crypto_provider(rustls::crypto::ring::default_provider().into())
        .root_certs(roots);
    let config = Agent::config_builder()
        .tls_config(tls.build())
        // A redirect must not take a download that began securely to plain HTTP.
        .https_only(is_https)
        .proxy(proxy(uri)?)
        .timeout_resolve(Some(timeout))
        .timeout_connect(Some(timeout))
        .timeout_per_read(Some(timeout))
        .timeout_per_write(Some(timeout));
    Ok(config.build().new_agent())
}

/// Those of `SSL_CERT_FILE` and `SSL_CERT_DIR`, or else the system's. A bare container has none, and
/// gets Mozilla's, which are built in.
fn root_certificates() -> Result<RootCerts> {
    let loaded = rustls_native_certs::load_native_certs();
    if !loaded.certs.is_empty() {
        let certificates = loaded
            .certs
            .iter()
            .map(|der| Certificate::from_der(der).to_owned());
        return Ok(certificates.into());
    }
    match loaded.errors.into_iter().next() {
        Some(cause) => {
            Err(error!(Io, "cannot read the root certificates: {cause}").with_source(cause))
        }
        None => Ok(RootCerts::WebPki),
    }
}

fn proxy(uri: &Uri) -> Result<Option<Proxy>> {
    // A proxy would look for these hosts on its own machine.
    if matches!(uri.host(), Some("localhost" | "127.0.0.1" | "[::1]")) {
        return Ok(None);
    }
    if let Some(proxy) = Proxy::try_from_env() {
        return Ok(Some(proxy));
    }
    // ureq passes over a proxy that it cannot parse, and would connect directly against the user's wish.
    for name in PROXY_VARIABLES
        .into_iter()
        .flat_map(|name| [name.to_owned(), name.to_lowercase()])
    {
        if std::env::var_os(&name).is_some_and(|value| !value.is_empty()) {
            // The value may hold a password, so it is not shown.
            bail!(Input, "{name} is not the URL of an HTTP or SOCKS proxy");
        }
    }
    Ok(None)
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
            std::thread::spawn(move || -> std::io::Result<u64> {
                let (mut stream, _) = listener.accept()?;
                stream.set_read_timeout(Some(Duration::from_secs(20)))?;
                stream.write_all(sent.as_bytes())?;
                std::io::copy(&mut stream, &mut std::io::sink())
            });
            let path = folder.path().join("file");
            let timeout = Duration::from_millis(200);
            let error = download(&url, &path, None, timeout, &mut |_| Continue(())).unwrap_err();
            assert_eq!(error.to_string(), "nothing has arrived for 200ms");
        }
    }
}
