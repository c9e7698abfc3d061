//! Opens a connection that stands for a client's.

use std::io;
use std::time::Duration;

use thumbup_redis::{Address, Dialer, Stream};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::time::timeout;

use crate::buffers::FULL;
use crate::resp::Scanner;

const CONNECT_TIMEOUT: Duration = Duration::from_secs(5);

/// Fails unless Redis accepts each command of the `handshake`. Also gives the last one's reply.
pub(crate) async fn connect(
    dialer: &Dialer,
    address: &Address,
    handshake: Vec<Vec<u8>>,
) -> io::Result<(Box<dyn Stream>, Vec<u8>)> {
    let connect = async {
        let (mut socket, mut reply) = (dialer.dial(address).await?, Vec::new());
        for command in handshake {
            reply = ask(&mut socket, &command).await?;
        }
        Ok((socket, reply))
    };
    timeout(CONNECT_TIMEOUT, connect).await?
}

async fn ask(socket: &mut Box<dyn Stream>, command: &[u8]) -> io::Result<Vec<u8>> {
    socket.write_all(command).await?;
    socket.flush().await?;
    let (mut reply, mut scanner, mut scanned) = (Vec::new(), Scanner::new(1), 0);
    while !scanner.is_done() {
        if socket.read_buf(&mut reply).await? == 0 || reply.len() > FULL {
            return Err(io::ErrorKind::UnexpectedEof.into());
        }
        scanned += scanner.scan(&reply[scanned..]).or(Err(io::ErrorKind::InvalidData))?;
    }
    if let [b'-', error @ ..] = &reply[..] {
        let cause = String::from_utf8_lossy(error.trim_ascii());
        return Err(io::Error::new(io::ErrorKind::PermissionDenied, cause));
    }
    Ok(reply)
}
