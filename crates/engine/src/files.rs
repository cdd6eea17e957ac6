//! Opens files one after another, and cuts them into chunks.
//!
//! Each cut is the first likely start of a row after a multiple of the chunk size. So a reader that begins in the middle
//! of a file, with a [`Span`], makes the same cuts as one that comes from its start.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use crate::chunk::{Chunk, Origin, Spare};
use crate::input::Input;
use crate::{Error, Result, Watch, csv, lines};

/// A line this long is refused even where rows have a lower limit, under which a longer one is only a failing row.
const LONGEST_LINE: usize = 64 << 20;

pub enum Format {
    /// Each line is a row of one string.
    Text {
        skips_blank_lines: bool,
    },
    Csv(csv::Options),
}

/// How to read files.
pub struct Reading {
    pub format: Format,
    /// The name of one of Python's codecs. Without one, the encoding is detected.
    pub encoding: Option<String>,
    /// The most bytes in a row.
    pub max_row_size: usize,
    /// About how many bytes a worker takes at a time.
    pub chunk_size: usize,
    pub watch: Watch,
}

/// The chunks of one file that start from about `start` and before `stop`.
///
/// A file that can only be read from its beginning is all in the span that starts at 0.
#[derive(Clone, Copy)]
pub struct Span {
    pub start: usize,
    /// Whether a chunk is known to start just there. Otherwise the span begins at the next cut.
    pub is_exact: bool,
    pub stop: usize,
}

/// The chunks of some files, in order.
pub struct Files {
    reading: Reading,
    paths: std::vec::IntoIter<PathBuf>,
    table: Option<csv::Table>,
    current: Option<OpenFile>,
    spare: Spare,
}

struct OpenFile {
    input: Input,
    origin: Arc<Origin>,
    /// The line that the next chunk starts on, if it is the file's first.
    first_line: Option<u64>,
    /// Chunks from here on are only for finishing a row.
    stop: usize,
}

impl Files {
    /// Opens the first file that has any rows.
    pub fn open(paths: Vec<PathBuf>, reading: Reading) -> Result<Files> {
        let mut files =
            Files { reading, paths: paths.into_iter(), table: None, current: None, spare: Spare::default() };
        files.open_next()?;
        Ok(files)
    }

    /// Opens a span of the last of `paths`. Those before it may decide the columns. Unless the span starts at 0, its
    /// lines count from 0.
    pub fn open_span(paths: &[PathBuf], reading: Reading, span: Span) -> Result<Files> {
        let mut files = Files::open(Vec::new(), reading)?;
        let Some((path, earlier)) = paths.split_last() else { return Ok(files) };
        for path in earlier {
            if !matches!(files.reading.format, Format::Csv(_)) || files.open_file(path)?.is_some() {
                break;
            }
        }
        let Some(mut file) = files.open_file(path)?.filter(|file| span.start == 0 || file.input.can_seek()) else {
            return Ok(files);
        };
        if file.input.can_seek() {
            file.stop = span.stop;
        }
        if span.start > 0 {
            let mut distance = span.start.saturating_sub(file.input.position);
            if !span.is_exact {
                let Some((cut, _)) = file.find_cut(distance, &files.reading)? else { return Ok(files) };
                distance = cut;
            }
            file.input.take(distance);
            file.first_line = Some(0);
        }
        files.current = Some(file);
        Ok(files)
    }

    /// Where in the open file the next chunk starts.
    pub fn position(&self) -> Option<usize> {
        self.current.as_ref().map(|file| file.input.position)
    }

    /// The names of the columns. Text has none, nor do files with nothing in them.
    pub fn columns(&self) -> Option<&[String]> {
        self.table.as_ref().map(|table| &table.names[..])
    }

    /// What was detected of the open file, as names of options with their values.
    pub fn describe(&self) -> Vec<(&'static str, String)> {
        let Some(file) = &self.current else { return Vec::new() };
        let mut facts = vec![("encoding", file.input.encoding.name().to_owned())];
        if let (Some(layout), Some(table)) = (&file.origin.layout, &self.table) {
            facts.extend(layout.describe(table));
        }
        facts
    }

    fn open_next(&mut self) -> Result<()> {
        while self.current.is_none()
            && let Some(path) = self.paths.next()
        {
            self.current = self.open_file(&path)?;
        }
        Ok(())
    }

    fn open_file(&mut self, path: &Path) -> Result<Option<OpenFile>> {
        let mut input = Input::open(path, self.reading.encoding.as_deref(), &self.reading.watch)?;
        let (mut layout, mut first_line) = (None, 1);
        if let Format::Csv(options) = &self.reading.format {
            let Some(found) = csv::detect(path, &mut input, options, self.reading.max_row_size, &mut self.table)?
            else {
                return Ok(None);
            };
            first_line += lines::count(input.head(found.data_start).map_err(Error::io(path))?.0);
            input.take(found.data_start);
            layout = Some(found);
        }
        let skips_blank_lines = matches!(self.reading.format, Format::Text { skips_blank_lines: true });
        let origin = Origin {
            path: path.to_owned(),
            layout,
            skips_blank_lines,
            max_row_size: self.reading.max_row_size,
            encoding: input.encoding,
            spare: self.spare.clone(),
        };
        Ok(Some(OpenFile { input, origin: Arc::new(origin), first_line: Some(first_line), stop: usize::MAX }))
    }

    fn next_chunk(&mut self) -> Result<Option<Chunk>> {
        self.open_next()?;
        let Some(mut file) = self.current.take() else { return Ok(None) };
        let (start, size) = (file.input.position, self.reading.chunk_size);
        let (cut, preview) = file.find_cut(size - start % size, &self.reading)?.unzip();
        let piece = file.input.take(cut.unwrap_or(usize::MAX));
        let mut chunk =
            Chunk::new(file.origin.clone(), piece, preview.unwrap_or_default(), file.first_line.take(), cut.is_none());
        chunk.past_span = (start >= file.stop).then_some(start);
        self.current = cut.map(|_| file);
        Ok(Some(chunk))
    }
}

impl Iterator for Files {
    type Item = Result<Chunk>;

    fn next(&mut self) -> Option<Result<Chunk>> {
        self.next_chunk().inspect_err(|_| self.paths = Vec::new().into_iter()).transpose()
    }
}

impl OpenFile {
    /// The length of the next chunk, which ends where a line does after `least` bytes, and the lines after it that it
    /// may need to see. `None` if it is all the rest.
    fn find_cut(&mut self, least: usize, reading: &Reading) -> Result<Option<(usize, Vec<u8>)>> {
        let (path, limit) = (&self.origin.path, reading.max_row_size.max(LONGEST_LINE));
        let mut length = 8 << 10;
        loop {
            let window = self.input.peek(least, length).map_err(Error::io(path))?;
            // With a byte after it, a line's end is not half of a `\r\n`, and the next chunk is not empty.
            let line = lines::next(&window, 0);
            if line < window.len() {
                let guess = self.origin.layout.as_ref().and_then(|layout| layout.guess_row_start(&window, line));
                let cut = guess.unwrap_or(line);
                return Ok(Some((least + cut, self.preview(&window[cut..]).to_vec())));
            }
            if window.len() < length {
                return Ok(None);
            }
            if length >= limit {
                let message = format!("a line is longer than {limit} bytes; if that is meant, raise max_row_size=");
                return Err(Error::unreadable(path, message));
            }
            length = (length * 4).min(limit);
        }
    }

    /// The lines of `bytes` up to that of the first quote, if it is whole. It may settle a quote that is open before.
    fn preview<'a>(&self, bytes: &'a [u8]) -> &'a [u8] {
        let quote = self.origin.layout.as_ref().and_then(|layout| memchr::memchr(layout.dialect.quote?, bytes));
        let end = quote.map(|position| lines::next(bytes, position));
        &bytes[..end.filter(|&end| end < bytes.len()).unwrap_or(0)]
    }
}
