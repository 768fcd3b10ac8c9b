//! The server's certificate, which can be replaced while it serves.

use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use parking_lot::RwLock;
use rustls::ServerConfig;
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use tokio_rustls::TlsAcceptor;

pub struct Tls {
    chain_file: PathBuf,
    key_file: PathBuf,
    acceptor: RwLock<TlsAcceptor>,
}

impl Tls {
    /// Both files are PEM, and may be the same one.
    pub fn read(chain_file: PathBuf, key_file: PathBuf) -> io::Result<Self> {
        Ok(Self { acceptor: read_acceptor(&chain_file, &key_file)?.into(), chain_file, key_file })
    }

    /// Takes effect for new connections. A failure changes nothing.
    pub fn reload(&self) -> io::Result<()> {
        let acceptor = read_acceptor(&self.chain_file, &self.key_file)?;
        *self.acceptor.write() = acceptor;
        Ok(())
    }

    pub(super) fn acceptor(&self) -> TlsAcceptor {
        self.acceptor.read().clone()
    }
}

fn read_acceptor(chain_file: &Path, key_file: &Path) -> io::Result<TlsAcceptor> {
    let (chain_name, key_name) = (chain_file.display(), key_file.display());
    let chain = CertificateDer::pem_file_iter(chain_file).and_then(Iterator::collect);
    let chain =
        chain.map_err(|cause| io::Error::other(format!("Cannot read the certificate {chain_name}: {cause}")))?;
    let key = PrivateKeyDer::from_pem_file(key_file)
        .map_err(|cause| io::Error::other(format!("Cannot read the private key {key_name}: {cause}")))?;
    let mut config = ServerConfig::builder_with_provider(Arc::new(rustls::crypto::aws_lc_rs::default_provider()))
        .with_safe_default_protocol_versions()
        .and_then(|builder| builder.with_no_client_auth().with_single_cert(chain, key))
        .map_err(|cause| {
            io::Error::other(format!("Cannot use the certificate {chain_name} with the key {key_name}: {cause}"))
        })?;
    config.alpn_protocols = vec![b"h2".into(), b"http/1.1".into()];
    Ok(Arc::new(config).into())
}
