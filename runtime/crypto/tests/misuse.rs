//! Arguments that js-api's checks would have stopped still give errors. Results are compared with workerd's in the
//! `crypto` probes.

use solid_crypto::{Cipher, Digest, Direction, Error, Key, KeyKind, RsaPadding, SignatureScheme, wrap_key};

const CURVES: [&str; 5] = ["P-256", "P-384", "P-521", "Ed25519", "X25519"];

fn generate(curve: &str) -> Key {
    Key::generate(KeyKind::named(curve).unwrap()).unwrap()
}

#[test]
fn unknown_names_are_refused_by_name() {
    for name in ["", "sha257", "sha256\0", &"x".repeat(100)] {
        assert_eq!(Digest::named(name).err(), Some(Error::Unsupported(name.to_owned())));
    }
}

#[test]
fn a_cipher_refuses_a_key_or_iv_of_the_wrong_length() {
    let start = |name, key: &[u8], iv: &[u8]| Cipher::new(name, Direction::Encrypt, key, iv).err();
    assert_eq!(start("aes-256-cbc", &[0; 16], &[0; 16]), Some(Error::Invalid("key length")));
    assert_eq!(start("aes-128-cbc", &[0; 16], &[0; 15]), Some(Error::Invalid("IV length")));
    assert!(start("aes-128-gcm", &[0; 16], &[]).is_some());
    assert_eq!(wrap_key(Direction::Encrypt, &[0; 15], &[0; 16]), Err(Error::Invalid("key length")));
    assert!(wrap_key(Direction::Decrypt, &[0; 16], &[]).is_err());
}

#[test]
fn a_message_encrypts_the_same_however_it_is_cut() {
    let message: Vec<u8> = (0..100).collect();
    for (name, tag_bytes) in [("aes-128-cbc", 0), ("aes-128-ctr", 0), ("aes-128-gcm", 16)] {
        let encrypt = |piece_bytes| {
            let mut cipher = Cipher::new(name, Direction::Encrypt, &[1; 16], &[2; 16]).unwrap();
            let mut output = Vec::new();
            message.chunks(piece_bytes).for_each(|piece| cipher.update(piece, &mut output).unwrap());
            cipher.finish(tag_bytes, &mut output).unwrap();
            output
        };
        assert!((1..message.len()).all(|piece_bytes| encrypt(piece_bytes) == encrypt(message.len())), "{name}");
    }
}

#[test]
fn a_key_cut_short_is_refused() {
    for (key, private) in CURVES.iter().flat_map(|curve| [(generate(curve), true), (generate(curve), false)]) {
        let der = key.to_der(private).unwrap();
        assert_eq!(Key::from_der(&der, private).unwrap().parts(private), key.parts(private));
        assert!((0..der.len()).all(|length| Key::from_der(&der[..length], private).is_err()));
    }
}

#[test]
fn a_key_refuses_what_its_kind_or_half_cannot_do() {
    let scheme = SignatureScheme { digest: Digest::named("sha256").ok(), pss_salt_bytes: None };
    for curve in CURVES {
        let key = generate(curve);
        let public = Key::from_der(&key.to_der(false).unwrap(), false).unwrap();
        assert!(public.sign(scheme, b"message").is_err(), "{curve}");
        assert!(public.parts(true).is_err(), "{curve}");
        assert!(key.crypt(Direction::Encrypt, RsaPadding::None, b"message").is_err(), "{curve}");
        assert!(key.agree(&generate(if curve == "P-256" { "X25519" } else { "P-256" })).is_err(), "{curve}");
    }
}
