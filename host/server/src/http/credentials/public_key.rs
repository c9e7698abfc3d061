//! Public keys, out of their JWK, PEM, DER and X.509 wrappings.

use anyhow::{Context, bail, ensure};
use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use jsonwebtoken::jwk::{AlgorithmParameters, Jwk};
use jsonwebtoken::{Algorithm, AlgorithmFamily, DecodingKey, DecodingKeyKind};
use spki::der::Decode;
use spki::{ObjectIdentifier, SubjectPublicKeyInfoRef};

const RSA: ObjectIdentifier = ObjectIdentifier::new_unwrap("1.2.840.113549.1.1.1");
const ELLIPTIC: ObjectIdentifier = ObjectIdentifier::new_unwrap("1.2.840.10045.2.1");
const P256: ObjectIdentifier = ObjectIdentifier::new_unwrap("1.2.840.10045.3.1.7");
const P384: ObjectIdentifier = ObjectIdentifier::new_unwrap("1.3.132.0.34");
const ED25519: ObjectIdentifier = ObjectIdentifier::new_unwrap("1.3.101.112");

const OTHER_TYPE: &str = "the key is not RSA, P-256, P-384 or Ed25519";

/// One that is strong enough, wherever it came from.
pub(super) struct PublicKey {
    material: DecodingKey,
    pub(super) usual_algorithm: Algorithm,
}

impl PublicKey {
    /// The size of a point tells its curve.
    fn new(material: DecodingKey) -> anyhow::Result<Self> {
        let usual_algorithm = match (material.family(), material.kind()) {
            (_, DecodingKeyKind::RsaModulusExponent { n, .. }) => {
                let bytes = n.iter().skip_while(|&&byte| byte == 0).count();
                ensure!(bytes >= 2_048 / 8, "an RSA key needs 2,048 bits");
                Algorithm::RS256
            }
            (family, DecodingKeyKind::SecretOrDer(point)) => match (family, point.len()) {
                (AlgorithmFamily::Ec, 65) => Algorithm::ES256,
                (AlgorithmFamily::Ec, 97) => Algorithm::ES384,
                (AlgorithmFamily::Ed, 32) => Algorithm::EdDSA,
                _ => bail!(OTHER_TYPE),
            },
        };
        Ok(Self { material, usual_algorithm })
    }

    pub(super) fn from_jwk(jwk: &Jwk) -> anyhow::Result<Self> {
        if let (AlgorithmParameters::Other(_), Some([own, ..])) =
            (&jwk.algorithm, jwk.common.x509_chain.as_deref())
        {
            return Self::from_certificate(&STANDARD.decode(own).context("x5c is not base64")?);
        }
        Self::new(DecodingKey::from_jwk(jwk).context(OTHER_TYPE)?)
    }

    pub(super) fn from_pem(block: &pem::Pem) -> anyhow::Result<Self> {
        match block.tag() {
            "CERTIFICATE" => Self::from_certificate(block.contents()),
            "PUBLIC KEY" => Self::from_spki(block.contents()),
            "RSA PUBLIC KEY" => Self::from_pkcs1(block.contents()),
            _ => bail!("give the public key or its certificate, and nothing else"),
        }
    }

    /// A certificate only wraps the key. It is trusted for where it came from, so its dates and its
    /// signer do not count.
    fn from_certificate(der: &[u8]) -> anyhow::Result<Self> {
        let der = der.into();
        let anchor = webpki::anchor_from_trusted_cert(&der);
        Self::from_spki(&webpki::spki_for_anchor(&anchor.context("the certificate is malformed")?))
    }

    fn from_spki(der: &[u8]) -> anyhow::Result<Self> {
        let info = SubjectPublicKeyInfoRef::from_der(der).ok().context("the key is malformed")?;
        let bytes = info.subject_public_key.raw_bytes();
        match (info.algorithm.oid, info.algorithm.parameters_oid().ok()) {
            (RSA, _) => Self::from_pkcs1(bytes),
            (ELLIPTIC, Some(P256 | P384)) => Self::new(DecodingKey::from_ec_der(bytes)),
            (ED25519, _) => Self::new(DecodingKey::from_ed_der(bytes)),
            _ => bail!(OTHER_TYPE),
        }
    }

    fn from_pkcs1(der: &[u8]) -> anyhow::Result<Self> {
        let key = pkcs1::RsaPublicKeyRef::from_der(der).ok().context("the RSA key is malformed")?;
        let (modulus, exponent) = (key.modulus.as_bytes(), key.public_exponent.as_bytes());
        Self::new(DecodingKey::from_rsa_raw_components(modulus, exponent))
    }

    /// `None` unless the algorithm is one for this type of key.
    pub(super) fn for_algorithm(self, algorithm: Algorithm) -> Option<DecodingKey> {
        let are_rsa = [algorithm.family(), self.material.family()] == [AlgorithmFamily::Rsa; 2];
        (are_rsa || algorithm == self.usual_algorithm).then_some(self.material)
    }
}
