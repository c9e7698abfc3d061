//! A Redis client that keeps every byte of a reply as it came.

use std::io;

use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader};
use tokio::net::TcpStream;

use crate::GIVE_UP_AFTER;

pub struct Resp(pub BufReader<TcpStream>);

impl Resp {
    pub async fn connect(port: u16) -> Self {
        Self::try_connect(port).await.unwrap()
    }

    pub async fn try_connect(port: u16) -> io::Result<Self> {
        let socket = TcpStream::connect(("127.0.0.1", port)).await?;
        socket.set_nodelay(true)?;
        Ok(Self(BufReader::new(socket)))
    }

    pub fn encode(args: &[impl AsRef<[u8]>]) -> Vec<u8> {
        let mut command = redis::Cmd::new();
        args.iter().for_each(|arg| _ = command.arg(arg.as_ref()));
        command.get_packed_command()
    }

    /// Commands that `;` separates, whose arguments have no spaces. `~~` stands for a space.
    pub fn pipeline(commands: &str) -> Vec<u8> {
        let args = |it: &str| Vec::from_iter(it.split_whitespace().map(|it| it.replace("~~", " ")));
        commands.split(';').flat_map(|command| Self::encode(&args(command))).collect()
    }

    pub async fn write(&mut self, bytes: &[u8]) {
        self.0.write_all(bytes).await.unwrap();
    }

    pub async fn send(&mut self, commands: &str) {
        self.write(&Self::pipeline(commands)).await;
    }

    /// The replies to a [`pipeline`](Self::pipeline), with a space for each CRLF.
    pub async fn ask(&mut self, commands: &str) -> String {
        self.try_ask(commands).await.unwrap_or_else(|error| panic!("{commands}: {error}"))
    }

    pub async fn try_ask(&mut self, commands: &str) -> io::Result<String> {
        self.0.write_all(&Self::pipeline(commands)).await?;
        self.try_hear(commands.split(';').count()).await
    }

    /// The next frames, with a space for each CRLF.
    pub async fn hear(&mut self, frames: usize) -> String {
        self.try_hear(frames).await.unwrap()
    }

    async fn try_hear(&mut self, frames: usize) -> io::Result<String> {
        let bytes = self.frames(frames).await?;
        Ok(String::from_utf8_lossy(&bytes).replace("\r\n", " ").trim_end().into())
    }

    pub async fn frames(&mut self, count: usize) -> io::Result<Vec<u8>> {
        let (mut bytes, mut values) = (Vec::new(), count);
        while values > 0 {
            let start = bytes.len();
            let line = tokio::time::timeout(GIVE_UP_AFTER, self.0.read_until(b'\n', &mut bytes));
            if line.await.expect("a reply comes")? < 3 {
                return Err(io::ErrorKind::UnexpectedEof.into());
            }
            let number = String::from_utf8_lossy(&bytes[start + 1..]).trim().parse::<usize>();
            values -= 1;
            match (bytes[start], number) {
                (b'*' | b'~' | b'>', Ok(count)) => values += count,
                (b'%', Ok(count)) => values += 2 * count,
                (b'$' | b'=', Ok(length)) => {
                    let end = bytes.len();
                    bytes.resize(end + length + 2, 0);
                    self.0.read_exact(&mut bytes[end..]).await?;
                }
                _ => {}
            }
        }
        Ok(bytes)
    }

    /// Everything until the other side closes.
    pub async fn rest(&mut self) -> Vec<u8> {
        let mut bytes = Vec::new();
        let read = tokio::time::timeout(GIVE_UP_AFTER, self.0.read_to_end(&mut bytes));
        _ = read.await.expect("the connection is closed");
        bytes
    }
}
