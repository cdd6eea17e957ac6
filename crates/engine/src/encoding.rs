//! Detects a file's encoding, and turns any other into UTF-8.

use std::io::{self, Read};

use encoding_rs::{Decoder, DecoderResult, UTF_8, UTF_16BE, UTF_16LE, WINDOWS_1252};

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Encoding {
    /// The web standard takes this name for Windows-1252, and Python does not.
    Latin1,
    Standard(&'static encoding_rs::Encoding),
}

impl Encoding {
    pub(crate) const UTF_8: Encoding = Encoding::Standard(UTF_8);

    /// The encoding of a file that starts with `head`, and the length of its byte order mark. `name` is that of one of
    /// Python's codecs.
    pub(crate) fn of(head: &[u8], name: Option<&str>) -> Result<(Encoding, usize), String> {
        if head.starts_with(b"\xFF\xFE\0\0") || head.starts_with(b"\0\0\xFE\xFF") {
            return Err("the file is in UTF-32, which cannot be read; save it as UTF-8".into());
        }
        let marked = encoding_rs::Encoding::for_bom(head).map(|(found, length)| (Encoding::Standard(found), length));
        match (name, marked) {
            (None | Some("utf-16"), Some(marked)) => Ok(marked),
            (None, None) => Ok((Encoding::guessed(head)?, 0)),
            (Some(name), _) => {
                let named = Encoding::named(name).ok_or(format!("encoding={name:?} is not supported"))?;
                Ok(marked.filter(|marked| marked.0 == named).unwrap_or((named, 0)))
            }
        }
    }

    pub(crate) fn name(self) -> &'static str {
        match self {
            Encoding::Latin1 => "Latin-1",
            Encoding::Standard(encoding) => encoding.name(),
        }
    }

    fn named(name: &str) -> Option<Encoding> {
        let label = match name {
            "iso8859-1" => return Some(Encoding::Latin1),
            "ascii" | "utf-8-sig" => "utf-8",
            "utf-16-le" => "utf-16le",
            "utf-16-be" => "utf-16be",
            "mac-roman" => "macintosh",
            "cp874" => "windows-874",
            "cp932" => "shift_jis",
            "cp949" | "euc_kr" => "euc-kr",
            "cp950" => "big5",
            "euc_jp" => "euc-jp",
            other => other,
        };
        encoding_rs::Encoding::for_label_no_replacement(label.as_bytes()).map(Encoding::Standard)
    }

    fn guessed(head: &[u8]) -> Result<Encoding, String> {
        let start = &head[..head.len().min(4096)];
        let zeros = |parity| start.iter().skip(parity).step_by(2).filter(|&&byte| byte == 0).count();
        for (high, low, encoding) in [(zeros(1), zeros(0), UTF_16LE), (zeros(0), zeros(1), UTF_16BE)] {
            if high > 1 && high > start.len() / 4 && low * 8 < high {
                return Ok(Encoding::Standard(encoding));
            }
        }
        // The head may end in the middle of a character.
        let Some(error) = simdutf8::compat::from_utf8(head).err().filter(|error| error.error_len().is_some()) else {
            return Ok(Encoding::UTF_8);
        };
        let (mut valid, mut invalid) = (0, 0);
        for part in head.utf8_chunks() {
            valid += part.valid().bytes().filter(|byte| !byte.is_ascii()).count();
            invalid += part.invalid().len();
        }
        if valid > invalid * 2 {
            // Damaged UTF-8, of which only the damaged rows should fail.
            return Ok(Encoding::UTF_8);
        }
        // In Western languages an accent seldom follows two others. In other scripts most letters would.
        let crowded = head.windows(3).filter(|bytes| bytes.iter().all(|byte| !byte.is_ascii())).count();
        if crowded * 5 < valid + invalid {
            return Ok(Encoding::Standard(WINDOWS_1252));
        }
        let line = crate::lines::count(&head[..error.valid_up_to()]) + 1;
        Err(format!("line {line} is neither UTF-8 nor Western text; name the encoding, as in encoding=\"cp1251\""))
    }
}

/// Reads another encoding as UTF-8. What cannot be decoded becomes a byte that UTF-8 forbids, so that its row fails.
pub(crate) struct Transcoder<R> {
    source: R,
    /// None for Latin-1.
    decoder: Option<Decoder>,
    decoded: io::Cursor<Vec<u8>>,
    has_ended: bool,
}

impl<R: Read> Transcoder<R> {
    pub(crate) fn new(source: R, encoding: Encoding) -> Self {
        let decoder = match encoding {
            Encoding::Latin1 => None,
            Encoding::Standard(encoding) => Some(encoding.new_decoder_without_bom_handling()),
        };
        Transcoder { source, decoder, decoded: io::Cursor::default(), has_ended: false }
    }

    fn decode_more(&mut self) -> io::Result<()> {
        let mut raw = [0; 1 << 15];
        let length = self.source.read(&mut raw)?;
        self.has_ended = length == 0;
        let mut raw = &raw[..length];
        self.decoded.set_position(0);
        let out = self.decoded.get_mut();
        // No byte takes more than three, and a decoder holds back only a few.
        out.resize(raw.len() * 3 + 64, 0);
        let mut filled = 0;
        match &mut self.decoder {
            None => filled = encoding_rs::mem::convert_latin1_to_utf8(raw, out),
            Some(decoder) => loop {
                let (result, read, written) =
                    decoder.decode_to_utf8_without_replacement(raw, &mut out[filled..], self.has_ended);
                raw = &raw[read..];
                filled += written;
                if result == DecoderResult::InputEmpty {
                    break;
                }
                out[filled] = 0xFF;
                filled += 1;
            },
        }
        out.truncate(filled);
        Ok(())
    }
}

impl<R: Read> Read for Transcoder<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        loop {
            let length = self.decoded.read(buffer)?;
            if length > 0 || self.has_ended || buffer.is_empty() {
                return Ok(length);
            }
            self.decode_more()?;
        }
    }
}
