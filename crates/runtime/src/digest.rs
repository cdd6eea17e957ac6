//! The hash objects of `hashlib`.
//!
//! OpenSSL's state cannot be set from outside. So a native hash keeps its input beside its state, and is boxed by
//! hashing that input again. From then on the CPython object is the hash, and the native one declines.

use std::cell::RefCell;

use md5::Md5;
use sha1::Sha1;
use sha2::{Digest as _, Sha224, Sha256, Sha384, Sha512};

use crate::heap::Header;
use crate::{Failure, Outcome, Tag, Value, value_type};

/// The most input that is kept. A longer stream goes on in CPython, whose overhead no longer counts.
const INPUT_LIMIT: usize = 1 << 16;
/// The size of the largest digest, in bytes.
pub const LARGEST: usize = 64;

macro_rules! algorithms {
    ($($algorithm:ident $name:literal $block_size:literal,)*) => {
        /// An algorithm, with what it has absorbed.
        #[derive(Clone)]
        pub enum State { $($algorithm($algorithm),)* }

        impl State {
            /// As `hashlib` names its constructor.
            pub fn name(&self) -> &'static str {
                match self { $(State::$algorithm(_) => $name,)* }
            }

            pub fn block_size(&self) -> usize {
                match self { $(State::$algorithm(_) => $block_size,)* }
            }

            pub fn digest_size(&self) -> usize {
                match self { $(State::$algorithm(_) => $algorithm::output_size(),)* }
            }

            /// Writes the digest of the input so far to the start of `room`.
            #[inline]
            pub fn digest<'a>(&self, room: &'a mut [u8; LARGEST]) -> &'a [u8] {
                let room = &mut room[..self.digest_size()];
                match self { $(State::$algorithm(state) => room.copy_from_slice(&state.clone().finalize()),)* }
                room
            }

            #[inline]
            fn update(&mut self, data: &[u8]) {
                match self { $(State::$algorithm(state) => state.update(data),)* }
            }
        }
    };
}

algorithms! {
    Md5 "md5" 64,
    Sha1 "sha1" 64,
    Sha224 "sha224" 64,
    Sha256 "sha256" 64,
    Sha384 "sha384" 128,
    Sha512 "sha512" 128,
}

value_type! {
    /// A hash object that compiled code made. One that CPython made is a [`Tag::Object`].
    Digest: Digest
}

/// The body of a [`Digest`].
#[derive(Clone)]
pub struct Hashing {
    pub state: State,
    pub input: Vec<u8>,
}

impl Digest {
    /// `state` has absorbed nothing yet.
    #[inline]
    pub fn new(state: State, data: &[u8]) -> Outcome<Digest> {
        let digest = Digest::holding(Hashing { state, input: Vec::new() });
        digest.update(data)?;
        Ok(digest)
    }

    #[inline]
    pub fn update(&self, data: &[u8]) -> Outcome<()> {
        let mut hashing = self.hashing()?.borrow_mut();
        if hashing.input.len() + data.len() > INPUT_LIMIT {
            return Err(Failure::Decline);
        }
        hashing.state.update(data);
        hashing.input.extend_from_slice(data);
        Ok(())
    }

    pub fn copy(&self) -> Outcome<Digest> {
        self.read(|hashing| Digest::holding(hashing.clone()))
    }

    /// Declines once the hash has been boxed.
    #[inline]
    pub fn read<T>(&self, read: impl FnOnce(&Hashing) -> T) -> Outcome<T> {
        Ok(read(&self.hashing()?.borrow()))
    }

    #[inline]
    pub fn header(&self) -> &Header {
        // SAFETY: a digest is always native, and keeps its owner alive.
        unsafe { &*self.0.owner() }
    }

    #[inline]
    fn holding(hashing: Hashing) -> Digest {
        Digest(Value::allocated(Tag::Digest, 0, RefCell::new(hashing)))
    }

    #[inline]
    fn hashing(&self) -> Outcome<&RefCell<Hashing>> {
        if self.0.is_pinned() || !self.header().object.get().is_null() {
            return Err(Failure::Decline);
        }
        // SAFETY: only `holding` makes a value with this tag.
        Ok(unsafe { self.0.body() })
    }
}
