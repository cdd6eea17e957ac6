//! A run of whole lines of one file, and the rows in it.
//!
//! A quoted cell can hold line breaks, so a chunk's start is only a guess at the start of a row. The guess was right if
//! the scan of the chunk before used up all its bytes. If not, the [`Splicer`] joins the rest of that chunk to this
//! one, to be scanned anew. What a row is depends only on where it starts, so no answer depends on the cuts.
//! A chunk may also see a few lines past its end. They show that a quote near it is a stray one, which saves a join.

use std::ops::{ControlFlow, Range};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};

use augury_runtime::{Str, Value};

use crate::encoding::Encoding;
use crate::input::{Extent, Piece};
use crate::{Error, Result, csv, lines};

/// The file that a chunk is from.
pub(crate) struct Origin {
    pub path: PathBuf,
    /// None for plain text.
    pub layout: Option<csv::Layout>,
    pub skips_blank_lines: bool,
    pub max_row_size: usize,
    pub encoding: Encoding,
    pub spare: Spare,
}

/// Buffers that are out of use. Fresh memory would cost a page fault for every 4 KB of the file.
pub(crate) type Spare = Arc<Mutex<Vec<Vec<u8>>>>;

pub struct Chunk {
    origin: Arc<Origin>,
    /// Its own, and then those that it sees of the next chunk.
    bytes: Vec<u8>,
    unread: Option<Extent>,
    preview: Vec<u8>,
    reuses_buffer: bool,
    /// Where scanning starts. The rows before it are dealt with.
    start: usize,
    /// For the first chunk of a file, the line that it starts on.
    first_line: Option<u64>,
    is_last: bool,
    /// Where in its file it starts, if that is after the [`crate::Span`]. It is then only for finishing a row.
    pub past_span: Option<usize>,
}

/// How far a scan came.
#[derive(Clone, Copy, Default)]
pub struct Scanned {
    pub end: usize,
    /// The lines of the chunk up to there.
    lines: u64,
}

/// A row, looked at by itself.
pub enum Decoded {
    Cells,
    Blank,
    /// With the cause and the cure.
    Malformed(String),
}

impl Chunk {
    pub(crate) fn new(
        origin: Arc<Origin>,
        piece: Piece,
        preview: Vec<u8>,
        first_line: Option<u64>,
        is_last: bool,
    ) -> Chunk {
        let (bytes, unread) = match piece {
            Piece::Read(mut bytes) => {
                bytes.extend_from_slice(&preview);
                (bytes, None)
            }
            Piece::Unread(extent) => (Vec::new(), Some(extent)),
        };
        let reuses_buffer = unread.is_some();
        Chunk { origin, bytes, reuses_buffer, unread, preview, start: 0, first_line, is_last, past_span: None }
    }

    /// Reads the bytes, if that was left to the worker.
    pub fn load(&mut self) -> Result<()> {
        if let Some(extent) = &self.unread {
            self.bytes = self.origin.spare.lock().ok().and_then(|mut spare| spare.pop()).unwrap_or_default();
            extent.read_into(&mut self.bytes).map_err(Error::io(&self.origin.path))?;
            self.bytes.extend_from_slice(&self.preview);
            self.unread = None;
        }
        Ok(())
    }

    /// Calls `visit` with the bytes of each row, and with `values`, into which it has put the `wanted` columns.
    /// A row that is blank or malformed comes without values: [`Chunk::decode`] tells which.
    ///
    /// # Safety
    /// The values borrow from the chunk. No clone or part of one may be used once the chunk is changed or gone.
    pub unsafe fn scan(
        &self,
        wanted: &[bool],
        values: &mut [Value],
        mut visit: impl FnMut(Range<usize>, Option<&[Value]>) -> ControlFlow<()>,
    ) -> Scanned {
        let data = self.own_bytes();
        let is_ascii = data[self.start..].is_ascii();
        let is_valid = is_ascii || is_utf8(&data[self.start..]);
        let mut visit = |row: Range<usize>, values: Option<&[Value]>| {
            visit(row.clone(), values.filter(|_| is_valid || is_utf8(&data[row])))
        };
        let mut end = self.start;
        if let Some(layout) = &self.origin.layout {
            // SAFETY: as the caller promises.
            let cells = unsafe { csv::Cells::new(layout, &self.bytes, is_ascii) };
            end = csv::scan(&cells, self.start..data.len(), self.is_last, wanted, values, visit);
        } else {
            while end < data.len() {
                let (start, text_end) = (end, lines::text_end(data, end));
                end = lines::after(data, text_end);
                // SAFETY: as the caller promises.
                values[0] = unsafe { csv::view(&data[start..text_end], is_ascii) };
                let is_row = text_end - start <= self.origin.max_row_size && !self.is_blank(&data[start..text_end]);
                if visit(start..end, is_row.then_some(values)).is_break() {
                    break;
                }
            }
        }
        Scanned { end, lines: lines::count(&data[..end]) }
    }

    /// Looks again at a row that [`Chunk::scan`] found, and puts the values of all its columns into `values`.
    ///
    /// # Safety
    /// As for [`Chunk::scan`].
    pub unsafe fn decode(&self, row: Range<usize>, values: &mut Vec<Value>) -> Decoded {
        let text = self.text(row.clone());
        if !is_utf8(text) {
            let encoding = self.origin.encoding.name();
            return Decoded::Malformed(format!("the row is not valid {encoding}; name the file's with encoding="));
        }
        values.clear();
        // SAFETY: as the caller promises.
        unsafe {
            match &self.origin.layout {
                Some(layout) => csv::decode(&csv::Cells::new(layout, &self.bytes, false), row.start, values),
                None if text.len() > self.origin.max_row_size => Decoded::Malformed(format!(
                    "the line is longer than {} bytes; if that is meant, raise max_row_size=",
                    self.origin.max_row_size
                )),
                None if self.is_blank(text) => Decoded::Blank,
                None => {
                    values.push(Str::borrowed(text).into());
                    Decoded::Cells
                }
            }
        }
    }

    fn own_bytes(&self) -> &[u8] {
        &self.bytes[..self.bytes.len() - self.preview.len()]
    }

    #[inline]
    fn is_blank(&self, line: &[u8]) -> bool {
        self.origin.skips_blank_lines && line.trim_ascii_start().is_empty()
    }

    /// A row as it is in the file, without the end of its last line.
    pub fn text(&self, row: Range<usize>) -> &[u8] {
        let text = &self.bytes[row];
        let text = text.strip_suffix(b"\n").unwrap_or(text);
        text.strip_suffix(b"\r").unwrap_or(text)
    }

    pub fn path(&self) -> &Path {
        &self.origin.path
    }

    /// Where scanning starts.
    pub fn start(&self) -> usize {
        self.start
    }

    /// Leaves the rows before `position` out of later scans.
    pub fn resume_at(&mut self, position: usize) {
        self.start = position;
    }
}

impl Drop for Chunk {
    fn drop(&mut self) {
        if self.reuses_buffer
            && let Ok(mut spare) = self.origin.spare.lock()
        {
            spare.push(std::mem::take(&mut self.bytes));
        }
    }
}

fn is_utf8(bytes: &[u8]) -> bool {
    simdutf8::basic::from_utf8(bytes).is_ok()
}

/// Follows scanned chunks in order. It joins those that were cut inside a row, and numbers their lines.
#[derive(Default)]
pub struct Splicer {
    /// The line that the current chunk starts on.
    line: u64,
    /// A position in the current chunk, and how many of its lines come before that.
    counted: (usize, u64),
    /// The start of a row that no chunk has finished, and how long it was when it was last scanned.
    unfinished: Option<(Vec<u8>, usize)>,
}

impl Splicer {
    /// Whether the next chunk starts where a row does, so that its scan counts. If not, it goes to [`Splicer::join`].
    pub fn is_aligned(&self) -> bool {
        self.unfinished.is_none()
    }

    /// Adds the next chunk to an unfinished row. Gives a chunk to scan in its place, unless more should be added.
    pub fn join(&mut self, chunk: Chunk) -> Option<Chunk> {
        let (bytes, scanned) = self.unfinished.as_mut()?;
        bytes.extend_from_slice(chunk.own_bytes());
        // Doubling keeps the work on a long row in proportion to its length.
        if bytes.len() < *scanned * 2 && !chunk.is_last {
            return None;
        }
        Some(Chunk::new(
            chunk.origin.clone(),
            Piece::Read(self.unfinished.take()?.0),
            chunk.preview.clone(),
            None,
            chunk.is_last,
        ))
    }

    /// The line of a position in the current chunk. Positions must be asked for in order.
    pub fn line_at(&mut self, chunk: &Chunk, position: usize) -> u64 {
        self.counted = (position, self.counted.1 + lines::count(&chunk.bytes[self.counted.0..position]));
        chunk.first_line.unwrap_or(self.line) + self.counted.1
    }

    /// Moves past the current chunk.
    pub fn finish(&mut self, chunk: &Chunk, scanned: Scanned) {
        self.line = chunk.first_line.unwrap_or(self.line) + scanned.lines;
        self.counted = (0, 0);
        let rest = &chunk.own_bytes()[scanned.end..];
        self.unfinished = (!rest.is_empty()).then(|| (rest.to_vec(), rest.len()));
    }
}
