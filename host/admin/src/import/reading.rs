//! The thread that reads the files, a bounded way ahead of the database.

use std::collections::HashSet;
use std::io;
use std::sync::Arc;

use anyhow::Context;
use indicatif::ProgressBar;
use thumbup_tools::records::{Consumer, Fault, File, Record};
use tokio::sync::mpsc;

use super::columns::USERS;
use super::interpreter::Interpreter;
use super::items::{self, Item, ItemError};
use super::options::Options;

const PACKET_ITEMS: usize = 500;
/// A post may take 70 kB, so it counts as so many items.
const POST_WEIGHT: usize = 100;
const PACKETS_AHEAD: usize = 32;

pub(super) enum Message {
    /// A file of this name.
    Begin(String),
    /// Each after its line's number.
    Items(Vec<(u64, Item)>),
    End,
    /// Nothing follows.
    Failed(anyhow::Error),
}

/// It passes over the reactions whose digests are in `except`.
pub(super) fn start(
    files: Arc<[File]>,
    interpreter: Interpreter,
    except: HashSet<u64>,
    progress: ProgressBar,
) -> mpsc::Receiver<Message> {
    let (sender, messages) = mpsc::channel(PACKETS_AHEAD);
    std::thread::spawn(move || {
        // To the other side, a panic would look like the end of the last file.
        let work =
            std::panic::AssertUnwindSafe(|| read(&files, interpreter, except, &progress, &sender));
        let outcome = std::panic::catch_unwind(work);
        if let Err(error) = outcome.unwrap_or_else(|_| Err(anyhow::anyhow!("the reader failed"))) {
            let _ = sender.blocking_send(Message::Failed(error));
        }
    });
    messages
}

pub(super) fn each_row(
    file: &File,
    options: &Options,
    progress: &ProgressBar,
    consumer: &mut impl Consumer,
) -> anyhow::Result<()> {
    let named = options.columns.user_column.as_deref().map(|name| [name]);
    let header = options.columns.header(named.as_ref().map_or(USERS, |named| named));
    file.read(&header, progress, consumer)
}

fn read(
    files: &[File],
    interpreter: Interpreter,
    except: HashSet<u64>,
    progress: &ProgressBar,
    sender: &mpsc::Sender<Message>,
) -> anyhow::Result<()> {
    let options = interpreter.options.clone();
    let mut packer = Packer { interpreter, except, sender, items: Vec::new(), weight: 0 };
    for file in files {
        packer.send(Message::Begin(file.name()))?;
        packer.interpreter.begin_file();
        let outcome = each_row(file, &options, progress, &mut packer);
        packer.flush()?;
        outcome.with_context(|| file.name())?;
        packer.send(Message::End)?;
    }
    Ok(())
}

struct Packer<'a> {
    interpreter: Interpreter,
    except: HashSet<u64>,
    sender: &'a mpsc::Sender<Message>,
    items: Vec<(u64, Item)>,
    weight: usize,
}

impl Packer<'_> {
    fn push(&mut self, line: u64, item: Item) -> io::Result<()> {
        self.weight += if matches!(item, Item::Post(_)) { POST_WEIGHT } else { 1 };
        self.items.push((line, item));
        if self.weight < PACKET_ITEMS { Ok(()) } else { self.flush() }
    }

    fn flush(&mut self) -> io::Result<()> {
        let items = std::mem::take(&mut self.items);
        self.weight = 0;
        if items.is_empty() { Ok(()) } else { self.send(Message::Items(items)) }
    }

    /// Fails once the import has ended.
    fn send(&self, message: Message) -> io::Result<()> {
        self.sender.blocking_send(message).map_err(|_| io::ErrorKind::BrokenPipe.into())
    }
}

impl Consumer for Packer<'_> {
    fn take(&mut self, line: u64, record: &Record) -> anyhow::Result<Result<(), Fault>> {
        match self.interpreter.item(record).map(|(item, _)| item) {
            Ok(Item::Reaction { user, target, kind, .. })
                if !self.except.is_empty()
                    && self.except.contains(&items::digest(&user, &target, &kind)) =>
            {
                Ok(Ok(()))
            }
            Ok(item) => Ok(Ok(self.push(line, item)?)),
            Err(ItemError::Row(fault)) => Ok(Err(fault)),
            Err(ItemError::File(error)) => Err(error.context(format!("line {line}"))),
        }
    }

    fn refuse(&mut self, line: u64, fault: &str) {
        // The flush at the end of the file fails too.
        let _ = self.push(line, Item::Refused(format!("{fault:.500}").into()));
    }
}
