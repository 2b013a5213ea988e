//! Downloads through proxies and TLS. Every server is the test's own, on the loopback interface.

use std::io::{Read, Write};
use std::net::{TcpListener, TcpStream};
use std::sync::Arc;

use rcgen::{BasicConstraints, CertificateParams, CertifiedIssuer, IsCa, KeyPair};
use rustls::pki_types::PrivatePkcs8KeyDer;
use rustls::{ServerConfig, ServerConnection, StreamOwned};

use crate::downloads::{archive, found, read_request};
use crate::sandbox::{Ran, Sandbox, assert_holds};

/// Serves each connection with `handle`, and returns the address.
fn listen(host: &str, handle: impl Fn(TcpStream) + Send + 'static) -> String {
    let listener = TcpListener::bind((host, 0)).unwrap();
    let address = listener.local_addr().unwrap().to_string();
    std::thread::spawn(move || listener.incoming().flatten().for_each(handle));
    address
}

fn respond(mut stream: impl Read + Write, response: &[u8]) {
    read_request(&mut stream);
    // The program hangs up early when it refuses a server.
    _ = stream.write_all(response).and_then(|()| stream.flush());
}

/// Downloads a set from `mirror`, with no other proxy or certificate variables than these.
fn fetch(mirror: &str, variables: &[(&str, &str)]) -> Ran {
    let mut sandbox = Sandbox::new();
    sandbox.mirror = mirror.into();
    let mut command = sandbox.command("info tu:SHAPES");
    for name in [
        "ALL_PROXY",
        "HTTPS_PROXY",
        "HTTP_PROXY",
        "NO_PROXY",
        "SSL_CERT_FILE",
        "SSL_CERT_DIR",
    ] {
        command.env_remove(name).env_remove(name.to_lowercase());
    }
    command
        .envs(variables.iter().copied())
        .output()
        .unwrap()
        .into()
}

/// An HTTPS server that gives this response. Returns its URL, and the root that signed its certificate.
fn serve_tls(response: Vec<u8>) -> (String, tempfile::NamedTempFile) {
    let mut authority = CertificateParams::default();
    authority.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
    let authority = CertifiedIssuer::self_signed(authority, KeyPair::generate().unwrap()).unwrap();
    let root = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&root, authority.pem()).unwrap();

    let key = KeyPair::generate().unwrap();
    let certificate = CertificateParams::new(["127.0.0.1".to_owned()])
        .unwrap()
        .signed_by(&key, &authority)
        .unwrap();
    let key = PrivatePkcs8KeyDer::from(key.serialize_der()).into();
    #[allow(deprecated, reason = "a test needs no post-quantum key exchange")]
    let config = ServerConfig::builder()
        .with_no_client_auth()
        .with_single_cert(vec![certificate.into()], key);
    let config = Arc::new(config.unwrap());
    let address = listen("127.0.0.1", move |stream| {
        let connection = ServerConnection::new(config.clone()).unwrap();
        respond(StreamOwned::new(connection, stream), &response);
    });
    (format!("https://{address}"), root)
}

#[test]
fn a_server_is_trusted_only_with_its_root_in_ssl_cert_file() {
    let (mirror, root) = serve_tls(found(&archive()));
    let root = root.path().to_str().unwrap();
    let trusted = fetch(&mirror, &[("SSL_CERT_FILE", root)]);
    assert_eq!(trusted.status, Some(0), "{}", trusted.stderr);
    assert_holds(
        &fetch(&mirror, &[]).stderr,
        &["cannot download", "certificate"],
    );
    let missing = format!("{root}.missing");
    assert_holds(
        &fetch(&mirror, &[("SSL_CERT_FILE", &missing)]).stderr,
        &["cannot read the root certificates"],
    );
}

#[test]
fn a_redirect_from_https_to_http_is_refused() {
    let plain = listen("127.0.0.1", |stream| respond(stream, &found(&archive())));
    let redirect = format!(
        "HTTP/1.1 302 Found\r\nLocation: http://{plain}/a.zip\r\nContent-Length: 0\r\n\r\n"
    );
    let (mirror, root) = serve_tls(redirect.into());
    let ran = fetch(&mirror, &[("SSL_CERT_FILE", root.path().to_str().unwrap())]);
    assert_holds(&ran.stderr, &["cannot download", "https only"]);
}

/// 127.0.0.1 is always reached directly, and only Linux offers a second loopback address by default.
#[cfg(target_os = "linux")]
mod through_a_proxy {
    use super::*;

    /// A mirror that has nothing, so that a download succeeds only if the proxy answers in its place.
    fn empty_mirror() -> String {
        let not_found = b"HTTP/1.1 404 Not Found\r\nContent-Length: 0\r\n\r\n";
        format!(
            "http://{}",
            listen("127.0.0.2", |stream| respond(stream, not_found))
        )
    }

    #[test]
    fn a_socks_proxy_is_used() {
        let proxy = listen("127.0.0.1", |mut stream| {
            let mut greeting = [0; 2];
            stream.read_exact(&mut greeting).unwrap();
            stream.read_exact(&mut vec![0; greeting[1].into()]).unwrap();
            stream.write_all(&[5, 0]).unwrap();
            let mut request = [0; 10];
            stream.read_exact(&mut request).unwrap();
            assert_eq!(request[..8], [5, 1, 0, 1, 127, 0, 0, 2]);
            stream.write_all(&[5, 0, 0, 1, 0, 0, 0, 0, 0, 0]).unwrap();
            respond(stream, &found(&archive()));
        });
        let ran = fetch(
            &empty_mirror(),
            &[("all_proxy", &format!("socks5://{proxy}"))],
        );
        assert_eq!(ran.status, Some(0), "{}", ran.stderr);
    }

    #[test]
    fn an_http_proxy_is_used_unless_no_proxy_names_the_host() {
        let proxy = listen("127.0.0.1", |mut stream| {
            respond(&mut stream, b"HTTP/1.1 200 OK\r\n\r\n");
            respond(stream, &found(&archive()));
        });
        let mirror = empty_mirror();
        let proxy = format!("http://{proxy}");
        let ran = fetch(&mirror, &[("http_proxy", &proxy)]);
        assert_eq!(ran.status, Some(0), "{}", ran.stderr);
        let direct = fetch(
            &mirror,
            &[("http_proxy", &proxy), ("no_proxy", "127.0.0.2")],
        );
        assert_holds(&direct.stderr, &["404"]);
    }

    #[test]
    fn a_proxy_that_cannot_be_used_is_not_bypassed() {
        let ran = fetch(&empty_mirror(), &[("all_proxy", "not a url")]);
        assert_holds(&ran.stderr, &["all_proxy is not the URL"]);
    }
}
