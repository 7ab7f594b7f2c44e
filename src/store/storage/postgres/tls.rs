//! TLS as PostgreSQL's own clients have it: `sslmode` says how much of a certificate is checked.

use std::sync::Arc;

use rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use rustls::client::{verify_server_cert_signed_by_trust_anchor, verify_server_name};
use rustls::crypto::{self, WebPkiSupportedAlgorithms};
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer, ServerName, UnixTime};
use rustls::server::ParsedCertificate;
use rustls::{ClientConfig, DigitallySignedStruct, RootCertStore, SignatureScheme};
use tokio_postgres_rustls::MakeRustlsConnect;

use crate::error::{Error, Result};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Trust {
    /// The connection is encrypted, but nothing says who is at its other end.
    Anyone,
    Issuer,
    /// The issuer, and the host's name.
    Name,
}

pub(super) struct Tls {
    pub trust: Trust,
    /// The file of trusted certificates. `None` for those of the system.
    pub roots: Option<String>,
    /// The files of our own certificate and its key.
    pub identity: Option<(String, String)>,
}

#[derive(Debug)]
struct Verifier {
    trust: Trust,
    /// A server that has signed its own certificate shows one of these itself.
    trusted: Vec<CertificateDer<'static>>,
    roots: RootCertStore,
    algorithms: WebPkiSupportedAlgorithms,
}

fn unusable(parameter: &str, file: &str, cause: impl std::fmt::Display) -> Error {
    Error::bad_request(format!("the store's URL: {parameter}: cannot use {file}: {cause}"))
}

fn certificates(parameter: &str, file: &str) -> Result<Vec<CertificateDer<'static>>> {
    match CertificateDer::pem_file_iter(file).and_then(Iterator::collect::<Result<Vec<_>, _>>) {
        Ok(all) if all.is_empty() => Err(unusable(parameter, file, "it has no PEM certificate")),
        read => read.map_err(|cause| unusable(parameter, file, cause)),
    }
}

impl Tls {
    pub(super) fn connector(&self) -> Result<MakeRustlsConnect> {
        let trusted = match &self.roots {
            _ if self.trust == Trust::Anyone => Vec::new(),
            Some(file) => certificates("sslrootcert", file)?,
            None => rustls_native_certs::load_native_certs().certs,
        };
        // Its successor is a large C library, and the HTTP client has this one already.
        #[allow(deprecated)]
        let (mut roots, provider) = (RootCertStore::empty(), crypto::ring::default_provider());
        roots.add_parsable_certificates(trusted.iter().cloned());
        let algorithms = provider.signature_verification_algorithms;
        let verifier = Arc::new(Verifier { trust: self.trust, trusted, roots, algorithms });
        let builder = ClientConfig::builder_with_provider(provider.into())
            .with_safe_default_protocol_versions()
            .map_err(|cause| Error::bad_request(format!("cannot set up TLS: {cause}")))?
            .dangerous()
            .with_custom_certificate_verifier(verifier);
        let mut config = match &self.identity {
            None => builder.with_no_client_auth(),
            Some((certificate, file)) => {
                let key = PrivateKeyDer::from_pem_file(file)
                    .map_err(|_| unusable("sslkey", file, "no PEM key can be read from it"))?;
                let config =
                    builder.with_client_auth_cert(certificates("sslcert", certificate)?, key);
                config.map_err(|cause| unusable("sslkey", file, cause))?
            }
        };
        // A server asks for this when TLS starts with no request for it.
        config.alpn_protocols = vec![b"postgresql".to_vec()];
        Ok(MakeRustlsConnect::new(config))
    }
}

impl ServerCertVerifier for Verifier {
    fn verify_server_cert(
        &self,
        shown: &CertificateDer<'_>,
        issuers: &[CertificateDer<'_>],
        host: &ServerName<'_>,
        _: &[u8],
        now: UnixTime,
    ) -> Result<ServerCertVerified, rustls::Error> {
        let (parsed, all) = (ParsedCertificate::try_from(shown)?, self.algorithms.all);
        if self.trust != Trust::Anyone && !self.trusted.contains(shown) {
            verify_server_cert_signed_by_trust_anchor(&parsed, &self.roots, issuers, now, all)?;
        }
        if self.trust == Trust::Name {
            verify_server_name(&parsed, host)?;
        }
        Ok(ServerCertVerified::assertion())
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        shown: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, rustls::Error> {
        crypto::verify_tls12_signature(message, shown, signature, &self.algorithms)
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        shown: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, rustls::Error> {
        crypto::verify_tls13_signature(message, shown, signature, &self.algorithms)
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.algorithms.supported_schemes()
    }
}
