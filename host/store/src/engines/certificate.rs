//! What the drivers that use TLS have in common.

use rustls::CertificateError;

/// Whether the certificate was refused for naming another host.
pub(super) fn is_wrong_name(fault: &CertificateError) -> bool {
    use CertificateError::{NotValidForName, NotValidForNameContext};
    matches!(fault, NotValidForName | NotValidForNameContext { .. })
}
