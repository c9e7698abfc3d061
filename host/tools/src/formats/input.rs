//! Files and standard input, as lines.

use std::fs::File;
use std::io::{self, IsTerminal, Read, Seek};
use std::path::PathBuf;

use anyhow::{Context, ensure};
use encoding_rs_io::DecodeReaderBytesBuilder;
use indicatif::ProgressBar;

use super::batch::Fault;
use super::observer::Observer;
use super::unpack::unpack;

pub(super) const NOT_TEXT: &str = "has NUL bytes, so it is not text in UTF-8";
const CHUNK_BYTES: usize = 128 * 1024;
/// A longer line is skipped without being kept.
const MAX_LINE_BYTES: usize = 4 << 20;
/// A line that runs on for so long is taken to have no end.
const ENDLESS_BYTES: usize = 256 << 20;

pub(super) enum Input {
    Standard,
    File {
        path: PathBuf,
        bytes: Option<u64>,
    },
    /// What a pipe gave, in a temporary file that has no name.
    Copy {
        name: String,
        file: File,
        bytes: u64,
    },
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
        inputs.iter().map(Self::bytes).sum()
    }

    /// Unknown for a pipe.
    pub(super) fn bytes(&self) -> Option<u64> {
        match self {
            Self::Standard => None,
            Self::File { bytes, .. } => *bytes,
            Self::Copy { bytes, .. } => Some(*bytes),
        }
    }

    /// Reads a pipe to its end, so that it can be opened more than once.
    pub(super) fn rereadable(self) -> anyhow::Result<Self> {
        if self.bytes().is_some() {
            return Ok(self);
        }
        let (name, mut raw) = (self.name(), self.raw()?);
        let copy = tempfile::tempfile().and_then(|mut it| Ok((io::copy(&mut raw, &mut it)?, it)));
        let (bytes, file) =
            copy.with_context(|| format!("cannot copy {name} to a temporary file; see TMPDIR"))?;
        Ok(Self::Copy { name, file, bytes })
    }

    fn raw(&self) -> io::Result<Box<dyn Read>> {
        Ok(match self {
            Self::Standard => Box::new(io::stdin()),
            Self::File { path, .. } => Box::new(File::open(path)?),
            Self::Copy { file, .. } => {
                let mut file = file.try_clone()?;
                file.rewind()?;
                Box::new(file)
            }
        })
    }

    pub(super) fn name(&self) -> String {
        match self {
            Self::Standard => "standard input".into(),
            Self::File { path, .. } => path.display().to_string(),
            Self::Copy { name, .. } => name.clone(),
        }
    }

    /// Unzipped, and without a byte-order mark. UTF-16 that has one becomes UTF-8.
    pub(super) fn open(&self, progress: &ProgressBar) -> anyhow::Result<impl Read + use<>> {
        let (raw, has_end) = (self.raw()?, self.bytes().is_some());
        let most_zeros = if has_end { u64::MAX } else { ENDLESS_BYTES as u64 };
        let plain = unpack(Box::new(progress.wrap_read(raw)), most_zeros)?;
        Ok(DecodeReaderBytesBuilder::new().utf8_passthru(true).strip_bom(true).build(plain))
    }
}

/// Parses each line that is not blank, without its line ending.
#[inline(always)]
pub(super) fn each_line<O: Observer>(
    text: impl Read,
    out: &mut O,
    mut parse: impl FnMut(&[u8], &mut O) -> Result<(), Fault>,
) -> anyhow::Result<()> {
    each_numbered_line(text, out, |_, line, out| Ok(parse(line, out).map(|()| true)))
}

/// The same with each line's number. An outer error of `parse` ends the reading, and false is
/// for a line that holds no data.
#[inline(always)]
pub(super) fn each_numbered_line<O: Observer>(
    mut text: impl Read,
    out: &mut O,
    mut parse: impl FnMut(u64, &[u8], &mut O) -> anyhow::Result<Result<bool, Fault>>,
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
            if number == 0 && dropped == 0 {
                // With no line feed at all, a carriage return ends a line.
                buffer.iter_mut().filter(|byte| **byte == b'\r').for_each(|byte| *byte = b'\n');
                std::mem::take(&mut kept) + 1
            } else {
                kept + 1
            }
        } else {
            kept + read
        };

        let (mut start, mut has_zero) = (0, None);
        for offset in memchr::memchr_iter(b'\n', &buffer[kept..end]) {
            let line = &buffer[start..kept + offset];
            let mut line = line.strip_suffix(b"\r").unwrap_or(line);
            // Files that were joined may each begin with NULs or a byte-order mark.
            if let [0 | 0xef, ..] = line {
                line = &line[line.iter().take_while(|&&byte| byte == 0).count()..];
                line = line.strip_prefix("\u{feff}".as_bytes()).unwrap_or(line);
            }
            let has_zero =
                *has_zero.get_or_insert_with(|| memchr::memchr(0, &buffer[..end]).is_some());
            (start, number) = (kept + offset + 1, number + 1);
            if std::mem::take(&mut dropped) + line.len() > MAX_LINE_BYTES {
                out.skip(number, "is longer than 4 MiB", b"");
            } else if has_zero && line.contains(&0) {
                out.skip(number, NOT_TEXT, line);
            } else if !line.iter().all(u8::is_ascii_whitespace) {
                if is_first {
                    // redis-cli prints this before MONITOR's first line, so it tells nothing.
                    is_first = line == b"OK";
                    out.note_first_line(line);
                }
                match parse(number, line, out)? {
                    Ok(true) if !is_first => out.note_readable(),
                    Ok(_) => {}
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
