//! One file as UTF-8, however it is compressed or encoded.

use std::fs::File;
use std::io::{self, BufRead, BufReader, Read};
use std::os::unix::fs::FileExt;
use std::path::Path;
use std::sync::Arc;

use ruzstd::decoding::errors::{FrameDecoderError, ReadFrameHeaderError};
use ruzstd::decoding::{BlockDecodingStrategy, FrameDecoder};

use crate::encoding::{Encoding, Transcoder};
use crate::watched::{Watch, Watched};
use crate::{Error, Result};

/// How much of a file's start decides how it is read. It depends on no setting, so that the answer does not.
pub(crate) const HEAD_SIZE: usize = 1 << 20;

pub(crate) struct Input {
    pub encoding: Encoding,
    /// How many bytes have been taken.
    pub position: usize,
    stream: Stream,
    /// For a plain file, which the workers read for themselves: all of it that has not been taken.
    rest: Option<Extent>,
}

/// A part of a file that has yet to be read.
#[derive(Clone)]
pub(crate) struct Extent {
    file: Arc<File>,
    offset: u64,
    length: u64,
}

pub(crate) enum Piece {
    Read(Vec<u8>),
    Unread(Extent),
}

impl Input {
    pub(crate) fn open(path: &Path, encoding: Option<&str>, watch: &Watch) -> Result<Input> {
        let failed = Error::io(path);
        let reader = Watched::open(path, File::options().read(true), watch).map_err(&failed)?;
        let file = reader.file.clone();
        let metadata = file.metadata().map_err(&failed)?;
        let mut stream = Stream::new(reader);
        let mut is_plain = metadata.is_file();

        stream.fill(8).map_err(&failed)?;
        match stream.unread() {
            [0x1F, 0x8B, ..] => {
                (stream, is_plain) = (Stream::new(flate2::read::MultiGzDecoder::new(stream.into_reader())), false);
            }
            [0x28, 0xB5, 0x2F, 0xFD, ..] | [0x50..=0x5F, 0x2A, 0x4D, 0x18, ..] => {
                let frames = ZstdFrames { source: BufReader::new(stream.into_reader()), decoder: None };
                (stream, is_plain) = (Stream::new(frames), false);
            }
            _ => {}
        }

        stream.fill(HEAD_SIZE).map_err(&failed)?;
        if let Some(kind) = binary_format(stream.unread()) {
            let cure = if kind.contains("Parquet") { "use read_parquet" } else { "unpack it, or export it as CSV" };
            return Err(Error::unreadable(path, format!("this is {kind}, not text; {cure}")));
        }
        let (encoding, mark) = Encoding::of(stream.unread(), encoding).map_err(|why| Error::unreadable(path, why))?;
        stream.start += mark;
        if encoding != Encoding::UTF_8 {
            (stream, is_plain) = (Stream::new(Transcoder::new(stream.into_reader(), encoding)), false);
        }

        // The length of a file under /proc is not its length.
        let is_plain = is_plain && !stream.has_ended && metadata.len() >= HEAD_SIZE as u64;
        let rest = is_plain.then(|| Extent { file, offset: mark as u64, length: metadata.len() - mark as u64 });
        Ok(Input { encoding, position: 0, stream, rest })
    }

    /// Whether bytes can be passed over without reading them.
    pub(crate) fn can_seek(&self) -> bool {
        self.rest.is_some()
    }

    /// Up to `length` bytes from the start, and whether they are all. Only for use before anything is taken.
    pub(crate) fn head(&mut self, length: usize) -> io::Result<(&[u8], bool)> {
        self.stream.fill(length + 1)?;
        let bytes = self.stream.unread();
        Ok((&bytes[..length.min(bytes.len())], bytes.len() <= length))
    }

    /// Up to `length` bytes, `distance` past those that were taken. Fewer mean that the file ends.
    pub(crate) fn peek(&mut self, distance: usize, length: usize) -> io::Result<Vec<u8>> {
        let Some(rest) = &self.rest else {
            self.stream.fill(distance + length)?;
            let bytes = self.stream.unread().get(distance..).unwrap_or_default();
            return Ok(bytes[..length.min(bytes.len())].to_vec());
        };
        let length = rest.length.saturating_sub(distance as u64).min(length as u64);
        let mut bytes = Vec::new();
        Extent { file: rest.file.clone(), offset: rest.offset + distance as u64, length }.read_into(&mut bytes)?;
        Ok(bytes)
    }

    /// The next `length` bytes or all that are left, which `head` or `peek` has reached.
    pub(crate) fn take(&mut self, length: usize) -> Piece {
        let Some(rest) = &mut self.rest else {
            let bytes = self.stream.unread();
            let bytes = bytes[..length.min(bytes.len())].to_vec();
            self.stream.start += bytes.len();
            self.position += bytes.len();
            return Piece::Read(bytes);
        };
        let taken = Extent { length: rest.length.min(length as u64), ..rest.clone() };
        rest.offset += taken.length;
        rest.length -= taken.length;
        self.position += taken.length as usize;
        Piece::Unread(taken)
    }
}

impl Extent {
    pub(crate) fn read_into(&self, buffer: &mut Vec<u8>) -> io::Result<()> {
        buffer.resize(self.length as usize, 0);
        self.file.read_exact_at(buffer, self.offset).map_err(|error| match error.kind() {
            io::ErrorKind::UnexpectedEof => io::Error::other("the file became shorter while it was being read"),
            _ => error,
        })
    }
}

fn binary_format(head: &[u8]) -> Option<&'static str> {
    let signatures: [(&[u8], _); 6] = [
        (b"PK\x03\x04", "an Excel workbook or a zip archive"),
        (b"\xD0\xCF\x11\xE0", "an Excel workbook"),
        (b"PAR1\x15", "a Parquet file"),
        (b"SQLite format 3\0", "an SQLite database"),
        (b"\xFD7zXZ\0", "an xz archive"),
        (b"BZh91AY&SY", "a bzip2 archive"),
    ];
    signatures.into_iter().find(|(signature, _)| head.starts_with(signature)).map(|(_, kind)| kind)
}

/// A reader that can be looked into as far as needed.
struct Stream {
    reader: Box<dyn Read + Send>,
    buffer: Vec<u8>,
    start: usize,
    has_ended: bool,
}

impl Stream {
    fn new(reader: impl Read + Send + 'static) -> Stream {
        Stream { reader: Box::new(reader), buffer: Vec::new(), start: 0, has_ended: false }
    }

    fn unread(&self) -> &[u8] {
        &self.buffer[self.start..]
    }

    /// Reads until `length` bytes are unread, or there are no more.
    fn fill(&mut self, length: usize) -> io::Result<()> {
        let missing = length.saturating_sub(self.unread().len());
        if missing > 0 && !self.has_ended {
            self.buffer.drain(..std::mem::take(&mut self.start));
            self.buffer.reserve(missing);
            self.has_ended = self.reader.by_ref().take(missing as u64).read_to_end(&mut self.buffer)? < missing;
        }
        Ok(())
    }

    fn into_reader(mut self) -> impl Read + Send {
        self.buffer.drain(..self.start);
        io::Cursor::new(self.buffer).chain(self.reader)
    }
}

/// Decompresses every frame of a Zstandard file. The library's own reader stops after the first.
struct ZstdFrames<R> {
    source: R,
    decoder: Option<FrameDecoder>,
}

impl<R: BufRead> ZstdFrames<R> {
    fn start_frame(&mut self) -> io::Result<()> {
        let mut decoder = FrameDecoder::new();
        match decoder.init(&mut self.source) {
            Ok(()) => self.decoder = Some(decoder),
            Err(FrameDecoderError::ReadFrameHeaderError(ReadFrameHeaderError::SkipFrame { length, .. })) => {
                io::copy(&mut self.source.by_ref().take(length.into()), &mut io::sink())?;
            }
            Err(error) => return Err(damaged(error)),
        }
        Ok(())
    }
}

impl<R: BufRead> Read for ZstdFrames<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        loop {
            match &mut self.decoder {
                None if self.source.fill_buf()?.is_empty() => return Ok(0),
                None => self.start_frame()?,
                Some(decoder) if decoder.can_collect() > 0 => return decoder.read(buffer),
                Some(decoder) if decoder.is_finished() => {
                    if decoder
                        .get_checksum_from_data()
                        .is_some_and(|sum| Some(sum) != decoder.get_calculated_checksum())
                    {
                        return Err(damaged("its checksum is wrong"));
                    }
                    self.decoder = None;
                }
                Some(decoder) => {
                    decoder.decode_blocks(&mut self.source, BlockDecodingStrategy::UptoBlocks(1)).map_err(damaged)?;
                }
            }
        }
    }
}

fn damaged(cause: impl std::fmt::Display) -> io::Error {
    io::Error::other(format!("the Zstandard data is damaged or cut short: {cause}"))
}
