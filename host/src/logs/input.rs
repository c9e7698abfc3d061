//! Files and standard input, as lines.

use std::fs::File;
use std::io::{self, IsTerminal, Read};
use std::path::PathBuf;

use anyhow::{Context, ensure};
use encoding_rs_io::DecodeReaderBytesBuilder;
use flate2::read::MultiGzDecoder;
use indicatif::ProgressBar;

use super::batch::{Batcher, Fault};

const GZIP: [u8; 2] = [0x1f, 0x8b];
const CHUNK_BYTES: usize = 128 * 1024;
/// A longer line is skipped without being kept.
const MAX_LINE_BYTES: usize = 4 << 20;
/// A line that runs on for so long is taken to have no end.
const ENDLESS_BYTES: usize = 256 << 20;

pub(super) enum Input {
    Standard,
    File { path: PathBuf, bytes: Option<u64> },
}

impl Input {
    /// Fails now for a missing file, and not after reading all those before it.
    pub(super) fn list(paths: &[PathBuf]) -> anyhow::Result<Vec<Self>> {
        if paths.is_empty() {
            ensure!(!io::stdin().is_terminal(), "name a file, or pipe one in");
            return Ok(vec![Self::Standard]);
        }
        let input = |path: &PathBuf| {
            if path.as_os_str() == "-" {
                return Ok(Self::Standard);
            }
            let file =
                path.metadata().with_context(|| format!("cannot read {}", path.display()))?;
            ensure!(!file.is_dir(), "{} is a folder", path.display());
            Ok(Self::File { path: path.clone(), bytes: file.is_file().then_some(file.len()) })
        };
        paths.iter().map(input).collect()
    }

    pub(super) fn total_bytes(inputs: &[Self]) -> Option<u64> {
        let bytes = |input: &Self| if let Self::File { bytes, .. } = input { *bytes } else { None };
        inputs.iter().map(bytes).sum()
    }

    pub(super) fn name(&self) -> String {
        match self {
            Self::Standard => "standard input".into(),
            Self::File { path, .. } => path.display().to_string(),
        }
    }

    /// Unzipped, and without a byte-order mark. UTF-16 that has one becomes UTF-8.
    pub(super) fn open(&self, progress: &ProgressBar) -> io::Result<impl Read> {
        let raw: Box<dyn Read> = match self {
            Self::Standard => Box::new(io::stdin()),
            Self::File { path, .. } => Box::new(File::open(path)?),
        };
        let (start, raw) = peek(progress.wrap_read(raw), GZIP.len())?;
        let plain: Box<dyn Read> =
            if start == GZIP { Box::new(MultiGzDecoder::new(raw)) } else { Box::new(raw) };
        Ok(DecodeReaderBytesBuilder::new().utf8_passthru(true).strip_bom(true).build(plain))
    }
}

/// The first bytes, and a reader that still has them.
pub(super) fn peek<R: Read>(
    mut text: R,
    bytes: usize,
) -> io::Result<(Vec<u8>, impl Read + use<R>)> {
    let mut start = Vec::new();
    text.by_ref().take(bytes as u64).read_to_end(&mut start)?;
    Ok((start.clone(), io::Cursor::new(start).chain(text)))
}

/// Parses each line that is not blank, without its line ending.
#[inline(always)]
pub(super) fn each_line(
    mut text: impl Read,
    out: &mut Batcher,
    mut parse: impl FnMut(&[u8], &mut Batcher) -> Result<(), Fault>,
) -> anyhow::Result<()> {
    let mut buffer = vec![0; CHUNK_BYTES];
    // Of the unfinished line, `kept` bytes begin the buffer, and `dropped` came before them.
    let (mut kept, mut dropped) = (0, 0);
    let (mut number, mut is_first) = (0, true);
    loop {
        buffer.resize(buffer.len().max(kept + CHUNK_BYTES), 0);
        let read = match text.read(&mut buffer[kept..kept + CHUNK_BYTES]) {
            Err(error) if error.kind() == io::ErrorKind::Interrupted => continue,
            read => read?,
        };
        // The last line may lack its ending.
        let end = if read == 0 {
            buffer[kept] = b'\n';
            kept + 1
        } else {
            kept + read
        };

        let mut start = 0;
        for offset in memchr::memchr_iter(b'\n', &buffer[kept..end]) {
            let line = &buffer[start..kept + offset];
            let line = line.strip_suffix(b"\r").unwrap_or(line);
            (start, number) = (kept + offset + 1, number + 1);
            if std::mem::take(&mut dropped) + line.len() > MAX_LINE_BYTES {
                out.skip(number, "is longer than 4 MiB", b"");
            } else if !line.iter().all(u8::is_ascii_whitespace) {
                if is_first {
                    // redis-cli prints this before MONITOR's first line.
                    is_first = line == b"OK";
                    out.note_first_line(line);
                }
                match parse(line, out) {
                    Ok(()) => out.note_readable(),
                    Err(fault) => out.skip(number, &fault, line),
                }
            }
        }
        if read == 0 {
            return Ok(());
        }
        // A live pipe may be silent from here on.
        if read < CHUNK_BYTES {
            out.flush()?;
        }

        kept = end - start;
        if dropped + kept > MAX_LINE_BYTES + 1 {
            dropped += std::mem::take(&mut kept);
            ensure!(dropped <= ENDLESS_BYTES, "line {} is too long: over 256 MiB", number + 1);
        } else if start > 0 {
            buffer.copy_within(start..end, 0);
        }
    }
}
