//! Arguments that js-api's checks would have stopped still give errors. Results are compared with workerd's in the
//! `crypto` and `node-crypto` probes.

use solid_crypto::{
    Cipher, DiffieHellman, Digest, Direction, Error, Key, KeyFormat, KeyKind, KeyStructure, RsaOperation, RsaPadding,
    ScryptCost, SignatureScheme, generate_prime, scrypt, wrap_key,
};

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
    let scheme = SignatureScheme { digest: Digest::named("sha256").unwrap(), pss_salt_bytes: None, der: false };
    for curve in CURVES {
        let key = generate(curve);
        let public = Key::from_der(&key.to_der(false).unwrap(), false).unwrap();
        assert!(public.sign_hash(scheme, &[0; 32]).is_err(), "{curve}");
        assert!(public.sign_message(b"message").is_err(), "{curve}");
        assert!(public.parts(true).is_err(), "{curve}");
        assert!(key.crypt(RsaOperation::PublicEncrypt, RsaPadding::None, b"message").is_err(), "{curve}");
        assert!(key.agree(&generate(if curve == "P-256" { "X25519" } else { "P-256" })).is_err(), "{curve}");
    }
}

#[test]
fn an_encrypted_key_opens_only_with_its_passphrase() {
    let key = generate("P-256");
    for (structure, pem) in [(KeyStructure::Pkcs8, true), (KeyStructure::Pkcs8, false), (KeyStructure::Sec1, true)] {
        let format = KeyFormat { private: true, pem, structure };
        let encoded = key.encode(format, Some(("aes-128-cbc", b"right"))).unwrap();
        assert_eq!(Key::decode(&encoded, format, Some(b"right")).unwrap().parts(true), key.parts(true));
        for passphrase in [None, Some(&b""[..]), Some(b"wrong"), Some(&[b'x'; 5000])] {
            assert!(Key::decode(&encoded, format, passphrase).is_err(), "{format:?}");
        }
    }
}

#[test]
fn a_key_is_never_written_in_the_clear_when_asked_to_be_encrypted() {
    let format = KeyFormat { private: true, pem: false, structure: KeyStructure::Sec1 };
    let encoded = generate("P-256").encode(format, Some(("aes-128-cbc", b"secret")));
    assert_eq!(encoded, Err(Error::Invalid("format to encrypt")));
}

#[test]
fn a_key_is_written_only_in_structures_that_fit_it() {
    for structure in [KeyStructure::Pkcs1, KeyStructure::Sec1, KeyStructure::Spki] {
        let encoded = generate("Ed25519").encode(KeyFormat { private: true, pem: true, structure }, None);
        assert_eq!(encoded, Err(Error::Invalid("structure for this key")));
    }
}

#[test]
fn work_past_a_limit_is_refused_before_it_starts() {
    let cost = ScryptCost { blocks: 1 << 31, block_size: u32::MAX, passes: u32::MAX, max_memory_bytes: usize::MAX };
    for outcome in [
        Digest::named("sha1").unwrap().pbkdf2(b"", b"", 1_000_000, 5100),
        scrypt(b"", b"", cost, 16),
        scrypt(b"", b"", ScryptCost { blocks: 2, block_size: 1, passes: 1, ..cost }, usize::MAX),
        generate_prime(8193, false, None),
        DiffieHellman::generate_prime(8193, 2),
    ] {
        assert!(matches!(outcome, Err(Error::Limit(_))), "{outcome:?}");
    }
    assert_eq!(generate_prime(64, false, Some((6, 3))), Err(Error::Invalid("modulus and remainder")));
}

#[test]
fn a_degenerate_group_is_refused() {
    for prime in [&[][..], &[0], &[1], &[4]] {
        assert!(DiffieHellman::new(prime, &[2]).and_then(|group| group.generate_keys(None)).is_err());
        assert!(DiffieHellman::new(prime, &[2]).and_then(|group| group.agree(&[2], &[2])).is_err());
    }
}
