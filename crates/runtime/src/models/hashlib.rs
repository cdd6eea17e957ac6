//! `hashlib`, the checksums of `zlib`, and bytes as text: `base64` and `binascii`.

use base64::Engine;
use base64::engine::general_purpose::{STANDARD, URL_SAFE};

use crate::digest::{Digest, LARGEST, State};
use crate::model::{Maybe, Models};
use crate::{Bytes, Failure, Outcome, Str, StrBuilder, Tag, Value};

/// The longest input of a checksum or an encoding, in bytes.
const LIMIT: usize = 1 << 28;

pub(super) fn declare(models: &mut Models) {
    declare_hashes(models);
    models.add("zlib.crc32(data, value=0, /)", crc32);
    models.add("binascii.crc32(data, crc=0, /)", crc32);
    models.add("binascii.hexlify(data)", hexlify);
    models.add("binascii.b2a_hex(data)", hexlify);
    models.add("base64.b64encode(s)", |data: &Bytes| encode(&STANDARD, data));
    models.add("base64.urlsafe_b64encode(s)", |data: &Bytes| encode(&URL_SAFE, data));
    models.add("base64.b64decode(s)", |text: &Value| decode(&STANDARD, text)).takes(0, Tag::Str | Tag::Bytes);
    models.add("base64.urlsafe_b64decode(s)", |text: &Value| decode(&URL_SAFE, text)).takes(0, Tag::Str | Tag::Bytes);
}

fn declare_hashes(models: &mut Models) {
    macro_rules! constructors {
        ($($name:literal $algorithm:ident,)*) => {$(
            models.add(
                concat!("hashlib.", $name, "(data=b'', /, *, usedforsecurity=True)"),
                |data: Maybe<&Bytes>, _: Maybe<bool>| {
                    Digest::new(State::$algorithm(Default::default()), data.0.map_or(&[], Bytes::bytes))
                },
            );
        )*};
    }
    constructors! { "md5" Md5, "sha1" Sha1, "sha224" Sha224, "sha256" Sha256, "sha384" Sha384, "sha512" Sha512, }
    models.add("hashlib.HASH.update(self, data, /)", |hash: &Digest, data: &Bytes| hash.update(data.bytes())).mutates();
    models.add("hashlib.HASH.copy(self)", Digest::copy);
    models.add("hashlib.HASH.digest(self)", |hash: &Digest| {
        hash.read(|hashing| Bytes::new(hashing.state.digest(&mut [0; LARGEST])))
    });
    models.add("hashlib.HASH.hexdigest(self)", |hash: &Digest| {
        hash.read(|hashing| hexadecimal(hashing.state.digest(&mut [0; LARGEST])).finish())
    });
    models.add("hashlib.HASH.name", |hash: &Digest| hash.read(|hashing| Str::literal(hashing.state.name())));
    models.add("hashlib.HASH.digest_size", |hash: &Digest| hash.read(|hashing| hashing.state.digest_size() as i64));
    models.add("hashlib.HASH.block_size", |hash: &Digest| hash.read(|hashing| hashing.state.block_size() as i64));
}

#[inline]
fn limited(data: &[u8]) -> Outcome<&[u8]> {
    if data.len() <= LIMIT { Ok(data) } else { Err(Failure::Decline) }
}

fn crc32(data: &Bytes, start: Maybe<i64>) -> Outcome<i64> {
    // From 3.15, a start that has more bits is deprecated.
    let start = Some(start.0.unwrap_or(0)).filter(|start| (-1 << 31..1 << 32).contains(start));
    let mut hasher = crc32fast::Hasher::new_with_initial(start.ok_or(Failure::Decline)? as u32);
    hasher.update(limited(data.bytes())?);
    Ok(hasher.finalize().into())
}

fn hexlify(data: &Bytes) -> Outcome<Bytes> {
    Ok(hexadecimal(limited(data.bytes())?).finish_bytes())
}

#[inline]
fn hexadecimal(data: &[u8]) -> StrBuilder {
    let digit = |nibble: u8| nibble + if nibble < 10 { b'0' } else { b'a' - 10 };
    let mut out = StrBuilder::with_capacity(2 * data.len());
    let mut pairs = [[0; 2]; LARGEST];
    for chunk in data.chunks(LARGEST) {
        for (pair, byte) in pairs.iter_mut().zip(chunk) {
            *pair = [digit(byte >> 4), digit(byte & 15)];
        }
        out.push_bytes(pairs[..chunk.len()].as_flattened());
    }
    out
}

/// How many groups of three bytes, or four letters, go through the stack at once.
const GROUPS: usize = 64;

fn encode(engine: &impl Engine, data: &Bytes) -> Outcome<Bytes> {
    let data = limited(data.bytes())?;
    let mut out = StrBuilder::with_capacity(data.len().div_ceil(3) * 4);
    let mut room = [0; 4 * GROUPS];
    for chunk in data.chunks(3 * GROUPS) {
        let length = engine.encode_slice(chunk, &mut room).map_err(|_| Failure::Decline)?;
        out.push_bytes(&room[..length]);
    }
    Ok(out.finish_bytes())
}

/// Takes only canonical text. What CPython skips or forgives in any other differs between its versions.
fn decode(engine: &impl Engine, text: &Value) -> Outcome<Bytes> {
    let text = Str::of(text).map(Str::bytes).or_else(|| Bytes::of(text).map(Bytes::bytes));
    let text = limited(text.ok_or(Failure::Decline)?)?;
    let mut out = StrBuilder::with_capacity(text.len() / 4 * 3);
    let mut room = [0; 3 * GROUPS];
    for chunk in text.chunks(4 * GROUPS) {
        let follows_padding = !out.len().is_multiple_of(3);
        let length = engine.decode_slice(chunk, &mut room).ok().filter(|_| !follows_padding);
        out.push_bytes(&room[..length.ok_or(Failure::Decline)?]);
    }
    Ok(out.finish_bytes())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn call(name: &str, args: &[Value]) -> Outcome<Value> {
        crate::models::all().named(&format!("hashlib.{name}")).next().expect("it is declared").1.call(args)
    }

    fn hexdigest(hash: &Value) -> Vec<u8> {
        let text = call("HASH.hexdigest", std::slice::from_ref(hash)).unwrap();
        Str::of(&text).unwrap().bytes().to_vec()
    }

    #[test]
    fn a_copy_goes_on_by_itself() {
        let digests_of_abc = [
            ("md5", "900150983cd24fb0", 16),
            ("sha1", "a9993e364706816a", 20),
            ("sha224", "23097d223405d822", 28),
            ("sha256", "ba7816bf8f01cfea", 32),
            ("sha384", "cb00753f45a35e8b", 48),
            ("sha512", "ddaf35a193617aba", 64),
        ];
        for (name, start, size) in digests_of_abc {
            let first = call(name, &[Bytes::new(b"a").into(), Value::ABSENT]).unwrap();
            let before = hexdigest(&first);
            let copy = call("HASH.copy", std::slice::from_ref(&first)).unwrap();
            call("HASH.update", &[copy.clone(), Bytes::new(b"bc").into()]).unwrap();
            assert!(hexdigest(&copy).starts_with(start.as_bytes()), "{name}");
            assert_eq!(hexdigest(&copy).len(), 2 * size);
            assert_eq!(hexdigest(&first), before);
        }
    }

    #[test]
    fn a_long_stream_declines_and_changes_nothing() {
        let hash = call("md5", &[Value::ABSENT, Value::ABSENT]).unwrap();
        let before = hexdigest(&hash);
        let outcome = call("HASH.update", &[hash.clone(), Bytes::new(&vec![0; 1 << 20]).into()]);
        assert_eq!(outcome.err(), Some(Failure::Decline));
        assert_eq!(hexdigest(&hash), before);
    }
}
