//! The bytes that have come from a socket, and those that are to go.

use std::io;
use std::pin::{Pin, pin};
use std::task::{Context, Poll};

use bytes::{Buf, BufMut, BytesMut};
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWrite};

/// A buffer with so much in it takes no more until it has been emptied.
pub(crate) const FULL: usize = 64 << 10;
const SMALL_READ: usize = 2 << 10;

#[derive(Default)]
pub(crate) struct Buffers {
    pub(crate) inbound: BytesMut,
    pub(crate) outbound: BytesMut,
    /// The peer will send no more.
    pub(crate) has_ended: bool,
    /// The last read had more to give.
    is_busy: bool,
    /// TLS keeps bytes of its own.
    needs_flush: bool,
}

impl Buffers {
    /// Reads once, unless `limit` bytes are waiting. Says whether anything has changed.
    pub(crate) fn receive(
        &mut self,
        socket: &mut (impl AsyncRead + Unpin),
        limit: usize,
        cx: &mut Context<'_>,
    ) -> bool {
        if self.has_ended || self.inbound.len() >= limit {
            return false;
        }
        let wanted = if self.is_busy { FULL } else { SMALL_READ };
        // Asks for half, so that a few bytes left over do not double the buffer.
        if self.inbound.capacity() - self.inbound.len() < wanted / 2 {
            self.inbound.reserve(wanted);
        }
        let room = (self.inbound.capacity() - self.inbound.len()).min(FULL);
        match pin!(socket.read_buf(&mut (&mut self.inbound).limit(room))).poll(cx) {
            Poll::Pending => return false,
            Poll::Ready(Ok(length @ 1..)) => self.is_busy = length >= room.min(FULL / 4),
            Poll::Ready(_) => self.has_ended = true,
        }
        true
    }

    /// Writes once. Says whether anything went.
    pub(crate) fn transmit(
        &mut self,
        socket: &mut (impl AsyncWrite + Unpin),
        cx: &mut Context<'_>,
    ) -> io::Result<bool> {
        let mut written = 0;
        if !self.outbound.is_empty()
            && let Poll::Ready(length) = Pin::new(&mut *socket).poll_write(cx, &self.outbound)?
        {
            (written, self.needs_flush) = (length, true);
            self.outbound.advance(length);
        }
        if self.needs_flush {
            self.needs_flush = Pin::new(socket).poll_flush(cx)?.is_pending();
        }
        Ok(written > 0)
    }

    pub(crate) fn room(&self) -> usize {
        FULL.saturating_sub(self.outbound.len())
    }

    /// Gives back the memory that a burst took.
    pub(crate) fn shrink(&mut self) {
        for buffer in [&mut self.inbound, &mut self.outbound] {
            if buffer.is_empty() {
                *buffer = BytesMut::new();
            }
        }
        self.is_busy = false;
    }
}
